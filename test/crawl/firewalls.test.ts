import { describe, expect, test } from 'vitest';
import { crawl } from '../support/crawl.ts';
import { page, type Reply, startSite } from '../support/site.ts';
import { skipWaits, testNowMs } from '../support/skipping-clock.ts';

const pathsTo = (count: number, prefix = '/p') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** Crawls, with default settings, a front page and its links. `refuse` may answer for any of them. */
async function crawlSite(links: string[], refuse: (path: string) => Reply | undefined) {
  skipWaits();
  const site = await startSite((path) =>
    path === '/robots.txt' ? undefined : (refuse(path) ?? page(path, ...(path === '/' ? links : []))),
  );
  const { summary, engine, decisions } = await crawl({ preset: 'standard', seeds: [site.origin] });
  const [target] = (await engine.request('snapshot', {})).targets;
  return { site, summary, target, decisions: await decisions() };
}

describe('a firewall that blocks for 3 s', () => {
  test.each<[string, number, Reply]>([
    ['a bare 403', 10, { status: 403 }],
    ['a 403 with Retry-After', 10, { status: 403, headers: { 'Retry-After': '3' } }],
    ['a 403 with a spent quota', 10, { status: 403, headers: { 'X-RateLimit-Remaining': '0' } }],
    ['a 430', 10, { status: 430 }],
    ['a bare 403 at the last page', 13, { status: 403 }],
  ])('with %s loses no page', async (_form, pagesBefore, refusal) => {
    let [asked, refused, opensAtMs] = [0, 0, 0];
    const { summary, target } = await crawlSite(pathsTo(13), () => {
      if (asked++ === pagesBefore) opensAtMs = testNowMs() + 3000;
      if (testNowMs() >= opensAtMs) return undefined;
      refused++;
      return refusal;
    });
    expect(summary).toMatchObject({ endReason: 'done', saved: 14, failed: 0 });
    expect(refused).toBeLessThanOrEqual(2);
    expect(target?.refusalsLeft).toBe(4 - refused);
  });

  test('from the first page to its first retry loses no page', async () => {
    let refusals = 2;
    const { summary } = await crawlSite(pathsTo(2), () => (refusals-- > 0 ? { status: 403 } : undefined));
    expect(summary).toMatchObject({ endReason: 'done', saved: 3, failed: 0 });
  });
});

describe('links that always fail', () => {
  const staff = pathsTo(20, '/staff');
  const [first, scattered] = [[...staff, ...pathsTo(10)], pathsTo(10).flatMap((path) => [`/staff${path}`, path])];

  test.each([
    [403, 'before', first],
    [401, 'before', first],
    [503, 'before', first],
    [403, 'among', scattered],
  ])('with %i, %s the public pages, teach no limit and hold nothing up', async (status, _where, links) => {
    const { site, summary, target, decisions } = await crawlSite(links, (path) =>
      path.startsWith('/staff') ? { status } : undefined,
    );
    expect(summary).toMatchObject({ endReason: 'done', saved: 11, failed: links.length - 10 });
    expect(target).toMatchObject({ learnedLimit: null, refusalsLeft: 4 });
    expect(decisions.filter(({ kind }) => kind === 'hold')).toEqual([]);
    // The clock also skips while a worker thread starts, so this counts from the first link.
    const timesMs = site.hits.slice(2).map(({ atMs }) => atMs);
    expect(Math.max(...timesMs) - Math.min(...timesMs)).toBeLessThan(60_000);
  });
});

describe.each<[string, Reply]>([
  ['429', { status: 429 }],
  ['503 with Retry-After', { status: 503, headers: { 'Retry-After': '1' } }],
])('one URL that always answers %s', (_form, refusal) => {
  test.each([
    ['among other pages', [...pathsTo(10), '/report', ...pathsTo(30, '/q')], 3],
    ['as the last page', [...pathsTo(40), '/report'], 4],
  ])('%s fails alone, within the budget, and teaches no limit', async (_where, links, refusals) => {
    const { site, summary, target } = await crawlSite(links, (path) => (path === '/report' ? refusal : undefined));
    expect(summary).toMatchObject({ endReason: 'done', saved: 41, failed: 1 });
    expect(site.hits.filter(({ path }) => path === '/report')).toHaveLength(refusals);
    expect(target).toMatchObject({ learnedLimit: null, refusalsLeft: 4 - refusals });
  });
});
