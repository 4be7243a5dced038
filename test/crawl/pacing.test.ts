import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { tokenBucket } from '../../src/demo/limits.ts';
import { gapsOf } from '../pacing/support.ts';
import { crawl, startCrawl, testEngine } from '../support/crawl.ts';
import { type Hit, page, type Route, startSite } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

type Harness = ReturnType<typeof testEngine>;

const TARGET = '127.0.0.1';
/** The server's clock counts whole milliseconds. */
const ROUNDING_MS = 2;
const PATIENTLY = { timeout: 30_000, interval: 25 };

const pathsTo = (count: number) => Array.from({ length: count }, (_, index) => `/p${index}`);
const named = (name: string, { port }: { port: number }) => `http://${name}.localhost:${port}`;
const pageHits = (hits: Hit[]) => hits.filter(({ path }) => path !== '/robots.txt');
const gapsMs = (hits: Hit[]) => gapsOf(pageHits(hits).map(({ atMs }) => atMs));
const refusal = (retryAfter: string) => ({ status: 429, headers: { 'Retry-After': retryAfter } });
const cutsOf = async ({ decisions }: Harness) => (await decisions()).filter(({ kind }) => kind === 'cut');

/** A front page that links to `count` others, which `route` may answer for. */
const siteOf = (count: number, route: Route = () => undefined, robots?: string) =>
  startSite(async (path, ...rest) => {
    if (path === '/robots.txt') return robots ? { headers: { 'Content-Type': 'text/plain' }, body: robots } : undefined;
    return path === '/' ? page('home', ...pathsTo(count)) : ((await route(path, ...rest)) ?? page(path));
  });

const viewOf = async ({ engine }: Harness, name = TARGET) =>
  (await engine.request('snapshot', {})).targets.find((target) => target.name === name);
const says = (harness: Harness, text: string, name = TARGET) =>
  vi.waitFor(async () => expect((await viewOf(harness, name))?.stateText).toBe(text), PATIENTLY);

describe('Retry-After', () => {
  test.each([
    ['seconds', () => '2', 2000],
    ['a fraction', () => '1.5', 1500],
    ['a date', () => new Date(Date.now() + 3000).toUTCString(), 2000],
    ['junk', () => 'soon', 1000],
    ['a negative number', () => '-1', 1000],
  ])('as %s holds its target while another carries on', async (_form, value, leastMs) => {
    skipWaits();
    let refusals = 1;
    const held = await siteOf(2, () => (refusals-- > 0 ? refusal(value()) : undefined));
    const other = await siteOf(7);
    const targets = { 'b.localhost': { mode: 'fixed', maxRate: 5, burst: 1 } } as const;
    const { summary } = await crawl({ seeds: [held.origin, named('b', other)], concurrency: 1, targets });
    const [, refused, next] = pageHits(held.hits) as [Hit, Hit, Hit];
    expect(next.atMs - refused.atMs).toBeGreaterThanOrEqual(leastMs - ROUNDING_MS);
    expect(other.hits.some(({ atMs }) => atMs > refused.atMs && atMs < next.atMs)).toBe(true);
    expect(summary).toMatchObject({ saved: 11, failed: 0 });
  });

  test('that is huge parks the target, in a new run too', async () => {
    const site = await siteOf(3, () => refusal('99999999999'));
    const config = { seeds: [site.origin], concurrency: 1 };
    const { summary, dir } = await crawl(config);
    expect(summary).toMatchObject({
      endReason: 'parked',
      resumable: true,
      parked: [{ reason: 'Retry-After', queued: 3 }],
    });
    expect((await crawl(config, { dir })).summary.endReason).toBe('parked');
    expect(site.paths()).toEqual(['/', '/p0']);
  });

  test('survives a restart', async () => {
    skipWaits();
    let refusals = 1;
    const site = await siteOf(1, () => (refusals-- > 0 ? refusal('4') : undefined));
    const first = await startCrawl({ seeds: [site.origin] });
    await says(first, 'Retry-After');
    await first.engine.request('close', {});
    const second = testEngine();
    await second.engine.request('open', { dir: first.dir });
    await second.engine.request('resume', {});
    expect((await second.ended()).saved).toBe(2);
    expect(gapsMs(site.hits)[1]).toBeGreaterThanOrEqual(4000 - ROUNDING_MS);
  });
});

describe('429s', () => {
  test('six at once make one cut', async () => {
    skipWaits();
    const { promise: allArrived, release } = gate();
    let arrived = 0;
    const site = await siteOf(6, async () => {
      if (++arrived > 6) return undefined;
      if (arrived === 6) release();
      await allArrived;
      return { status: 429 };
    });
    const result = await crawl({ seeds: [site.origin], concurrency: 6, minRate: 10 });
    expect(result.summary).toMatchObject({ saved: 7, verdicts: { throttled: 6 } });
    expect(await cutsOf(result)).toHaveLength(1);
  });

  test('with Retry-After: 0 back off, keep Crawl-delay and use no attempts', async () => {
    skipWaits();
    let refusals = 2;
    const site = await siteOf(2, () => (refusals-- > 0 ? refusal('0') : undefined), 'User-agent: *\nCrawl-delay: 1');
    const started = await startCrawl({ seeds: [site.origin], maxAttempts: 1 });
    await says(started, 'Crawl-delay: 1 s');
    expect(await started.ended()).toMatchObject({ saved: 3, failed: 0 });
    expect(Math.min(...gapsMs(site.hits))).toBeGreaterThanOrEqual(1000 - ROUNDING_MS);
    expect(gapsMs(site.hits)[2]).toBeGreaterThanOrEqual(2000 - ROUNDING_MS);
  });

  test('without end park the target with its queue, while another finishes', async () => {
    skipWaits();
    const [refusing, other] = [await siteOf(8, () => ({ status: 429 })), await siteOf(8)];
    const result = await crawl({ seeds: [refusing.origin, named('b', other)], concurrency: 1, patienceSeconds: 1 });
    expect(result.summary).toMatchObject({ endReason: 'parked', resumable: true, saved: 10, failed: 0 });
    expect(result.summary.parked).toEqual([{ target: TARGET, reason: expect.stringContaining('a 429'), queued: 8 }]);
    expect((await result.decisions()).filter(({ kind }) => kind === 'park')).toHaveLength(1);
  });

  test('teach a limit that the next run starts with', async () => {
    const limit = tokenBucket({ ratePerSecond: 10, burst: 8 });
    const site = await siteOf(14, () => (limit.answer(performance.now()).status === 429 ? { status: 429 } : undefined));
    const first = await crawl({ seeds: [site.origin] });
    const learnedLimit = (await viewOf(first))?.learnedLimit;
    expect(learnedLimit).toBeGreaterThan(0);
    const second = await crawl({ seeds: [site.origin], maxPages: 1 }, { dir: first.dir });
    expect((await viewOf(second))?.learnedLimit).toBe(learnedLimit);
  });
});

function gate() {
  let release = () => {};
  const promise = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { promise, release };
}

describe('failures', () => {
  test('a dead host of requisites fails them and lets the crawl end', async () => {
    skipWaits();
    const dead = await startSite((path) => (path === '/robots.txt' ? undefined : { status: 502 }));
    const images = pathsTo(40).map((path) => `<img src="${named('cdn', dead)}${path}.png">`);
    const site = await startSite({ '/': page('home') + images.join('') });
    const { summary } = await crawl({ seeds: [site.origin], allowPrivate: true, concurrency: 1, minRate: 20 });
    expect(summary).toMatchObject({ endReason: 'done', saved: 1, failed: 40, queued: 0 });
    expect(dead.paths().length).toBeLessThan(30);
  });

  test('retries are bounded, backed off, and at most one request in five while new URLs wait', async () => {
    skipWaits();
    const broken = ['/p0', '/p3', '/p6', '/p9'];
    const site = await siteOf(70, (path) => (broken.includes(path) ? { status: 500 } : undefined));
    const pace = { mode: 'fixed', maxRate: 30, concurrency: 1 } as const;
    const { summary } = await crawl({ seeds: [site.origin], maxAttempts: 2, ...pace });
    const paths = site.paths();
    const retries = paths.flatMap((path, index) => (paths.indexOf(path) < index ? [index] : []));
    expect(summary).toMatchObject({ saved: 67, failed: 4 });
    expect(retries).toHaveLength(4);
    expect(Math.min(...gapsOf(retries.filter((index) => index < paths.indexOf('/p69'))))).toBeGreaterThanOrEqual(5);
    expect(gapsMs(site.hits.filter(({ path }) => path === '/p0'))[0]).toBeGreaterThanOrEqual(1000 - ROUNDING_MS);
  });
});

describe('ceilings', () => {
  test('subdomains brought in by domain scope share one budget', async () => {
    const site = await startSite((path) =>
      path === '/' ? page('home', named('a.shop', site), named('b.shop', site)) : undefined,
    );
    const started = await startCrawl({
      seeds: [named('shop', site)],
      scope: 'domain',
      allowPrivate: true,
      hourlyBudget: 4,
    });
    await says(started, 'Hourly budget spent', '*.shop.localhost');
    await sleep(300);
    expect(site.hits).toHaveLength(4);
    expect(new Set(site.hits.map(({ host }) => host)).size).toBeGreaterThan(1);
  });

  test('tuning takes effect, is named in the state, and is saved', async () => {
    const site = await siteOf(500);
    const started = await startCrawl({ seeds: [site.origin], maxRate: 20 });
    const tune = (override: object) => started.engine.request('tune', { targets: [TARGET], override });
    await says(started, 'At your ceiling');
    await tune({ paused: true });
    await says(started, 'Paused by you');
    await vi.waitFor(async () => expect((await viewOf(started))?.inFlight).toBe(0), PATIENTLY);
    const [before, resumedAtMs] = [site.hits.length, Date.now()];
    await tune({ paused: false, mode: 'fixed', maxRate: 2, burst: 1 });
    await says(started, 'Fixed at 2/s');
    await vi.waitFor(() => expect(site.hits.length).toBeGreaterThan(before + 3), PATIENTLY);
    expect((site.hits[before + 3] as Hit).atMs - resumedAtMs).toBeGreaterThanOrEqual(1500 - ROUNDING_MS);
    await started.engine.request('close', {});
    const reopened = testEngine();
    await reopened.engine.request('open', { dir: started.dir });
    expect((await viewOf(reopened))?.tuning).toMatchObject({ mode: 'fixed', maxRate: 2, burst: 1 });
  });

  test.each([
    [{ concurrency: 2 }, 'At its cap of 2 in flight'],
    [{ maxSockets: 1 }, 'Held back by our own sockets'],
  ])('%j is named when it binds', async (config, text) => {
    const site = await siteOf(100, () => sleep(800));
    const started = await startCrawl({ seeds: [site.origin, named('b', site)], ...config });
    await says(started, text);
  });
});
