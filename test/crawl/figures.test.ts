import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'cheerio';
import { expect, test } from 'vitest';
import { ProgressLine } from '../../src/cli/run-crawl.ts';
import { Collection } from '../../src/collection/collection.ts';
import { addHistory, NO_GAUGES, readHistory, relabelHistory, thinHistory } from '../../src/collection/history.ts';
import { Meter } from '../../src/crawl/statistics.ts';
import { nextTry } from '../../src/protocol/next-try.ts';
import { noVerdicts, totalOf, VERDICTS } from '../../src/protocol/verdicts.ts';
import { capturesIn, cli, crawl, startCrawl, tempDir, testEngine, until } from '../support/crawl.ts';
import { hasProxies, startTinyproxy } from '../support/proxies.ts';
import { page, redirect, startSite, typed } from '../support/site.ts';

const HOST = '127.0.0.1';

async function report(dir, ...flags) {
  const path = join(tempDir(), 'report.html');
  expect(await cli('report', dir, path, ...flags)).toMatchObject({ code: 0 });
  const html = readFileSync(path, 'utf8');
  const $ = load(html);
  const cells = (row) => $(row).find('td').toArray();
  const rows = (table) => [...$(`${table} tr:has(td)`)].map((row) => cells(row).map((cell) => $(cell).text()));
  return { html, rows, facts: Object.fromEntries(rows('.facts')) };
}

function sumVerdicts(parts) {
  return Object.fromEntries(VERDICTS.map((name) => [name, parts.reduce((sum, part) => sum + part.verdicts[name], 0)]));
}

/** Each page leads to the next, so the crawl never ends by itself. The first three are sold out when first asked for. */
function endlessSite() {
  const asked = new Set();
  return startSite((path) => {
    if (path === '/robots.txt') return typed('text/plain', 'User-agent: *\nDisallow: /private');
    const number = Number(/\d+/.exec(path));
    const isSoldOut = /^\/[123]$/.test(path) && !asked.has(path);
    asked.add(path);
    return page(`${path} ${isSoldOut ? 'Sold out' : ''}`, `/${number + 1}`, `/private/${number}`);
  });
}

async function pauseFully(engine) {
  await engine.request('pause', {});
  await until(async () => (await engine.request('snapshot', {})).run.totals.inFlight === 0);
}

const set = (engine, key, value) => engine.request('edit', { patch: [{ op: 'set', path: [key], value }] });

test.skipIf(!hasProxies)("totals, charts, exits and the report agree with the server's log", async () => {
  const [site, other] = [await endlessSite(), await startSite({ '/': page('Other') })];
  const [one, two] = [await startTinyproxy(), await startTinyproxy()];
  const proxies = [one, two].map(({ url }, index) => ({ url, label: `proxy-${index}`, pricePerGb: 5000 }));
  const seeds = [`${site.origin}/0`, `http://localhost:${other.port}/`];
  const first = await startCrawl({
    seeds,
    proxies,
    userAgent: 'First/1',
    mode: 'fixed',
    maxRate: 20,
    everything: true,
  });
  const { engine, dir } = first;
  const tune = (override) => engine.request('tune', { targets: [HOST], override });
  async function crawlOn(crawling, count) {
    const wanted = site.hits.length + count;
    await crawling.request('resume', {});
    await until(() => site.hits.length >= wanted);
    await pauseFully(crawling);
  }
  await crawlOn(engine, 8);
  // With every answer committed, nothing else is left that would save the log.
  await until(() => capturesIn(dir).length === site.hits.length + other.hits.length);
  await set(engine, 'userAgent', 'Unused/1');
  await set(engine, 'userAgent', 'Second/2');
  await until(async () => (await first.decisions()).some(({ text }) => text === 'You set userAgent to Second/2.'));
  await tune({ ignoreRobots: true, maxRate: 40 });
  await crawlOn(engine, 8);
  await tune({ ignoreRobots: false, rules: [{ type: 'forbid-text', value: 'Sold out' }] });
  await until(async () => (await engine.request('snapshot', {})).run.totals.verdicts.challenge === 3);
  await set(engine, 'proxies', proxies.slice(1));
  await crawlOn(engine, 6);
  await engine.request('close', {});

  const second = testEngine();
  await second.engine.request('open', { dir });
  await crawlOn(second.engine, 6);
  await second.engine.request('stop', {});
  await set(second.engine, 'userAgent', 'Afterwards/3');

  const summary = await second.ended();
  const [history, own] = await Promise.all(
    [null, HOST].map((target) => second.engine.request('history', { target, lastMs: null, maxPoints: 2000 })),
  );
  const exits = await second.engine.request('exits', {});
  expect(summary.requests).toBe(site.hits.length + other.hits.length);
  expect(summary.verdicts.challenge).toBe(3);
  expect.soft(sumVerdicts(history)).toEqual(summary.verdicts);
  expect.soft(sumVerdicts(exits)).toEqual(summary.verdicts);
  expect.soft(exits.map(({ label, state }) => `${label} ${state}`)).toEqual(['proxy-1 healthy', 'proxy-0 removed']);
  const captures = capturesIn(dir).filter(({ target }) => target === HOST);
  for (const { atMs, verdicts } of own) {
    const sent = captures.filter(({ timeMs }) => timeMs >= atMs && timeMs < atMs + 1000);
    expect
      .soft([totalOf(verdicts), verdicts.challenge])
      .toEqual([sent.length, sent.filter(({ verdict }) => verdict === 'challenge').length]);
  }
  expect(totalOf(sumVerdicts(own))).toBe(site.hits.length);
  const log = (await second.decisions()).map(({ text }) => text);
  expect.soft(log).toEqual(expect.arrayContaining(['The crawl was stopped.', 'The crawl was resumed.']));

  const whole = await report(dir);
  expect.soft(whole.html).toContain('as <code>First/1</code> and as <code>Second/2</code>.');
  expect.soft(whole.html).toContain(`saved in ${summary.requests} requests`);
  expect(whole.rows('.exits').reduce((sum, row) => sum + Number(row[2]), 0)).toBe(summary.requests);

  const { html, rows, facts } = await report(dir, '--target', `${site.origin.toUpperCase()}/5`);
  const sentAs = (agent) => site.hits.filter(({ headers }) => headers['user-agent'] === agent).length;
  const periods = rows('.periods');
  expect(periods.map((row) => [row[4], row[6], row[7]])).toEqual([
    ['20/s, fixed, 16 in flight', 'obeyed', 'First/1'],
    ['40/s, fixed, 16 in flight', 'switched off', 'Second/2'],
    ['40/s, fixed, 16 in flight', 'obeyed', 'Second/2'],
  ]);
  const sent = periods.map((row) => Number(row[2]));
  expect([sent[0], sent[1] + sent[2]]).toEqual([sentAs('First/1'), sentAs('Second/2')]);
  const disallowed = site.paths().filter((path) => path.startsWith('/private')).length;
  expect(facts['robots.txt']).toContain(
    `switched off by the operator for ${sent[1]} of ${site.hits.length} requests; ${disallowed} requests went to URLs`,
  );
  expect(rows('.targets')[0].slice(0, 2)).toEqual([HOST, String(site.hits.length)]);
  expect(html).not.toMatch(/localhost|prox|cost|Unused|Afterwards|andante-test/i);
});

test('any run can be reported on, also one of the release', async () => {
  const site = await startSite({ '/': page('Home') });
  const { dir } = await crawl({ seeds: [site.origin], userAgent: 'First/1' });
  await crawl({ seeds: [site.origin], userAgent: 'Second/2' }, { dir });
  expect((await report(dir, '--run', '1')).facts['User-Agent']).toBe('First/1');
  expect((await report(dir)).facts['User-Agent']).toBe('Second/2');
  const refusal = async (...flags) => (await cli('report', dir, join(tempDir(), 'report.html'), ...flags)).stderr;
  expect(await refusal('--run', '3')).toContain('The last run is 2');
  expect(await refusal('--target', 'other.test')).toContain(`It has ${HOST}`);

  const released = join(tempDir(), 'released');
  cpSync(join(import.meta.dirname, '../collection/released/format-1/collection'), released, { recursive: true });
  expect((await report(released, '--run', '1', '--target', 'site.localhost')).facts).toMatchObject({
    'User-Agent': expect.stringMatching(/^Andante\/0\.1/),
    'robots.txt': 'obeyed; 1 URL left alone',
  });
});

test.skipIf(!hasProxies)('a proxy that has died is still down when the run has ended', async () => {
  const [site, doomed, good] = [await endlessSite(), await startTinyproxy(), await startTinyproxy()];
  const proxies = [doomed, good].map(({ url }) => ({ url }));
  // One exit's own ceiling makes sure that the other is tried.
  const { engine } = await startCrawl({ seeds: [`${site.origin}/4`], proxies, exitRate: 1, everything: true });
  const exit = async () => (await engine.request('exits', {}))[0];
  await until(async () => (await exit()).verdicts.ok > 0);
  // A page that broke off might lose the only link onward.
  await pauseFully(engine);
  await doomed.stop();
  await engine.request('resume', {});
  await until(async () => (await exit()).state === 'resting');
  await engine.request('stop', {});
  expect(await exit()).toMatchObject({ state: 'resting', stateText: expect.stringContaining('Down when last tried') });
});

test('"why" follows a redirect to its end, and counts a hold in the time of a retry', async () => {
  const site = await startSite({
    '/': page('Home', '/old'),
    '/old': redirect('/newer'),
    '/newer': redirect('/gone'),
    '/busy': { status: 429, headers: { 'Retry-After': '7200' } },
  });
  const { engine } = await crawl({ seeds: [site.origin] });
  const why = async (path) => (await engine.request('why', { url: site.origin + path })).answer;
  expect.soft(await why('/old')).toMatch(/Redirects to \S+newer\. That redirects to \S+gone\. That failed\. .*404/);
  await engine.request('start', {
    dir: join(tempDir(), 'held'),
    config: { seeds: [`${site.origin}/busy`], preset: 'own-site', maxWaitSeconds: 10_000 },
  });
  await until(async () => (await why('/busy')).includes('tried again'));
  expect(await why('/busy')).toMatch(/tried again in 2 h \(.*Retry-After/);
  const paused = { state: 'paused', stateText: 'Paused by you', untilMs: null };
  expect(nextTry({ dueAtMs: 0 }, paused, { state: 'crawling' }, 1)).toBe('once its target goes on (Paused by you)');
  expect(nextTry({ dueAtMs: 0 }, undefined, { state: 'ended' }, 1)).toBe('once the crawl is resumed');
});

test('the log has the first rest after a challenge', async () => {
  const site = await startSite({ '/': { status: 403, headers: { 'cf-mitigated': 'challenge' } } });
  const { decisions } = await startCrawl({ seeds: [site.origin] });
  await until(async () => (await decisions()).some(({ kind }) => kind === 'hold'));
  expect((await decisions()).findLast(({ kind }) => kind === 'hold').text).toMatch(/^Resting after a challenge page/);
});

test('a plain progress line says why nothing is being fetched', async () => {
  const site = await startSite((_path, _request, response) => {
    response.write('# slowly\n');
    return null;
  });
  const { events } = await startCrawl({ seeds: [site.origin] });
  await until(() => events.some(({ type }) => type === 'update'));
  site.close();
  const { run, targets } = events.find(({ type }) => type === 'update');
  let text = '';
  const progress = new ProgressLine({ write: (line) => (text += line) });
  Object.assign(progress, { printedAtMs: 0 }).update(run, targets, []);
  expect(text).toContain(`${HOST}: Reading robots.txt`);
});

test.each([
  [0.02, 1],
  [0.8, 1],
  [0.8, 4],
  [3, 1],
  [16, 16],
  [500, 1],
])('a rate of %d/s in bursts of %d is shown as that', (perSecond, burst) => {
  const [meter, gapMs] = [new Meter(), (burst * 1000) / perSecond];
  const count = Math.max(12, 3000 / gapMs);
  for (let turn = 0; turn < count; turn++) {
    const atMs = 1e12 + 300 + turn * gapMs;
    for (let sent = 0; sent < burst; sent++) meter.sent(atMs);
    if (turn < count - 2) continue;
    for (const share of [0, 0.4, 0.9]) expect(meter.rate(atMs + gapMs * share) / perSecond).toBeCloseTo(1, 1);
  }
  expect(meter.rate(1e12 + 3000 + (count + 3) * gapMs)).toBe(0);
});

test('the peak is of any second, and not of a second of the clock', () => {
  const meter = new Meter();
  for (const ms of [0, 700, 800, 900, 1100, 1200, 1300, 1700, 5000]) meter.sent(1e12 + ms);
  expect(meter.counts.peakPerSecond).toBe(6);
});

test('a late answer and a relabelling find their time in history that has been thinned', () => {
  using collection = Collection.openForWriting(tempDir(), { create: true });
  const [{ db }, startMs] = [collection, Date.UTC(2026, 0, 1)];
  const add = (second) =>
    addHistory(db, 1, '', {
      ...NO_GAUGES,
      atMs: startMs + second * 1000,
      seconds: 1,
      verdicts: { ...noVerdicts(), ok: 1 },
    });
  for (const second of [0, 3, 20]) add(second);
  thinHistory(db, 1, startMs + 3600_000);
  add(7);
  relabelHistory(db, 1, '', startMs + 3000, 'ok', 'suspect');
  thinHistory(db, 1, startMs + 3700_000);
  const points = readHistory(db, 1, '', { lastMs: null, maxPoints: 100 });
  expect(points.map(({ seconds, verdicts }) => [seconds, verdicts.ok, verdicts.suspect])).toEqual([
    [15, 2, 1],
    [15, 1, 0],
  ]);
});
