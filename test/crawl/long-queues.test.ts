// Seeding in bulk, and changes to queues that are too long for one transaction.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { createRun } from '../../src/collection/runs.ts';
import { groupByTarget } from '../../src/collection/seed-sorter.ts';
import { seedOrigins } from '../../src/collection/urls.ts';
import { applyConfig } from '../../src/crawl/apply-config.ts';
import { done } from '../../src/crawl/commit/robots-outcomes.ts';
import { openRun, type Run } from '../../src/crawl/run.ts';
import type { NewUrl, Release } from '../../src/frontier/frontier.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { parseSeedUrl } from '../../src/settings/seed-url.ts';
import { tempDir, testEngine } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

const ORIGIN = 'https://a.test';
const many = <Item>(length: number, item: (index: number) => Item) => Array.from({ length }, (_, at) => item(at));

function newRun(config: Config = {}) {
  const collection = Collection.openForWriting(join(tempDir(), 'crawl'), { create: true });
  onTestFinished(() => collection.close());
  return openRun(collection, createRun(collection.db, config, null));
}

/** By state, after a check that the stored counts are those of the rows. */
function counts({ collection: { db }, queues }: Run) {
  const counted = (columns: string) =>
    db.all(`SELECT ${columns}, count(*) AS count FROM urls WHERE errand = '' GROUP BY ${columns} ORDER BY ${columns}`);
  expect(db.all('SELECT target, state, count FROM url_counts WHERE count != 0')).toEqual(counted('target, state'));
  expect(db.all('SELECT state, count FROM url_totals WHERE count != 0')).toEqual(counted('state'));
  return Object.fromEntries(Object.entries(queues.localUrls.countByState()).filter(([, count]) => count > 0));
}

async function release({ queues }: Run, origins: string[], state: Release['state'] = 'queued') {
  const outcomes = origins.map((origin) => ({
    ...done(queues.localFrontier.table.find(`${origin}/robots.txt`, origin)),
    release: { origin, target: queues.targetOf(origin), state, reason: null },
  }));
  await queues.frontier.acknowledge(outcomes, () => {});
}

async function lease({ queues }: Run, count: number) {
  const [{ leases }] = await queues.frontier.lease([{ target: 'a.test', count, pages: count }], count, Date.now());
  return leases.map(({ url }) => url);
}

async function withLinks(facts: Partial<NewUrl>, config: Config = {}) {
  const run = newRun({ ...config, targets: { 'a.test': { ignoreRobots: true } } });
  await run.queues.addSeeds([[`${ORIGIN}/`]]);
  await run.queues.frontier.acknowledge([done(run.queues.localFrontier.table.find(`${ORIGIN}/`))], () => {});
  const link = { target: 'a.test', kind: 'page', depth: 1, referrerId: 1, hops: 0, isSeed: false } as const;
  const fresh = { ...link, robotsOrigin: '', state: 'queued', reason: null } as const;
  run.queues.localFrontier.addNow(many(2500, (at) => ({ ...fresh, url: `${ORIGIN}/${at}`, ...facts })));
  return run;
}

/** As after a kill: nothing but the database is left. */
const reopened = ({ collection, record, settings }: Run) => openRun(collection, { ...record, config: settings.config });

test('an address that is taken as it is would have been parsed to the same', () => {
  const hosts = [
    'a.test',
    'A.test',
    'xn--a.test',
    'a.1',
    'a.0x1',
    '1.2.3.4',
    '1.2.3.04',
    '1.2.3.256',
    'a.test.',
    'http',
  ];
  const ports = ['', '', ':80', ':443', ':8080', ':080', ':65536', ':'];
  const path = fc.string({ unit: fc.constantFrom(..."a/.?#%;,:@|^'( \\~", '..', '%2e', '%2E'), maxLength: 6 });
  const parts = [['http://', 'https://'], hosts, ports].map((choices) => fc.constantFrom(...choices));
  const text = fc.tuple(...parts, fc.constant('/'), path).map((pieces) => pieces.join(''));
  // A leading space makes it go the long way.
  const isSame = (url: string) => JSON.stringify(parseSeedUrl(url)) === JSON.stringify(parseSeedUrl(` ${url}`));
  fc.assert(fc.property(text, isSame), { numRuns: 3000 });
});

test.each(['host', 'domain', 'prefix'] as const)('seeds become the same in bulk as one by one: %s', async (scope) => {
  const origins = [ORIGIN, 'http://a.test', 'https://www.a.test', 'https://read.test', 'https://free.test'];
  const paths = ['/x', '/x/1', '/private/1', '/#/route', `/${'long'.repeat(600)}`, '/known', '/skipped'];
  const seeds = [...paths, ...many(40, (at) => `/y/${at}`), '/x'].flatMap((path) => origins.map((at) => at + path));
  const seeded = async (batches: string[][]) => {
    const run = newRun({ scope, targets: { 'free.test': { ignoreRobots: true } } });
    const { queues, collection } = run;
    queues.robots.learn('https://read.test', Buffer.from('User-agent: *\nDisallow: /private'), Date.now());
    const link = { target: 'a.test', kind: 'page', depth: 2, referrerId: 9, hops: 0, isSeed: false } as const;
    queues.localFrontier.addNow([
      { ...link, robotsOrigin: '', url: `${ORIGIN}/known`, state: 'waiting', reason: null },
      { ...link, robotsOrigin: '', url: `${ORIGIN}/skipped`, state: 'skipped', reason: 'Removed by you' },
    ]);
    await queues.addSeeds(batches);
    const rows = collection.db.all<object>('SELECT * FROM urls ORDER BY url').map((row) => ({ ...row, id: 0 }));
    const inScope = origins.map((origin) => queues.isInScope(`${origin}/y/next`));
    return { rows, inScope, counts: counts(run), origins: seedOrigins(collection.db, 1, true) };
  };
  const inBulk = await seeded([seeds.toSorted()]);
  expect(inBulk).toEqual(await seeded(seeds.toSorted().map((seed) => [seed])));
  expect(inBulk.origins).toEqual(origins.toSorted());
});

test("a long shuffled list is grouped by target, and keeps each target's order", async () => {
  const list = many(120_000, (at) => `http://${['b', 'a', 'www.b'][at % 3]}/${(at * 7919) % 120_000}`);
  const targetOf = (url: string) => url.split('/')[2].replace('www.', '');
  const grouped: string[] = [];
  for await (const { urls } of groupByTarget([list], targetOf)) grouped.push(...urls);
  const expected = ['a', 'b'].flatMap((target) => list.filter((url) => targetOf(url) === target));
  expect(grouped.join() === expected.join()).toBe(true);
});

test("a long queue is freed from its head, past a kill, and another origin's URLs go on waiting", async () => {
  const run = newRun();
  const seeds = many(9000, (at) => `${at % 3 === 2 ? 'http://a.test' : ORIGIN}/${9000 - at}`);
  await run.queues.addSeeds([seeds]);
  await release(run, [ORIGIN]);
  expect(counts(run).queued).toBeLessThan(4000);
  expect([...(await lease(run, 2)), ...(await lease(run, 2))]).toEqual([
    'http://a.test/robots.txt',
    ...seeds.slice(0, 2),
  ]);
  await reopened(run).queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ queued: 6000, waiting: 3000 });
  expect(run.queues.localFrontier.hasWaitingPages(ORIGIN, 'a.test')).toBe(false);
});

test('URLs behind those of an unreachable origin are reached, but none that came after the failure', async () => {
  const run = newRun();
  await run.queues.addSeeds([many(4000, (at) => `http://a.test/${at}`), many(1500, (at) => `${ORIGIN}/${at}`)]);
  await release(run, [ORIGIN], 'failed');
  await run.queues.addSeeds([[`${ORIGIN}/later`]]);
  await run.queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ failed: 1500, waiting: 4001 });
});

test('one commit does only so much for all the queues that it frees', async () => {
  const [run, origins] = [newRun(), many(20, (at) => `https://site-${at}.test`)];
  await run.queues.addSeeds(origins.map((origin) => many(1000, (at) => `${origin}/${at}`)));
  await release(run, origins);
  expect(counts(run).waiting).toBeGreaterThan(0);
  await run.queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ queued: 20_000 });
});

test('no URL that new rules leave out is leased before they have reached it, also after a kill', async () => {
  const first = await withLinks({ depth: 3 });
  applyConfig(first, { ...first.settings.config, maxDepth: 2 });
  const run = reopened(first);
  expect(counts(run).queued).toBeGreaterThan(1000);
  expect([await lease(run, 4), await lease(run, 4)]).toEqual([[], []]);
  await run.queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ done: 1, skipped: 2500 });
});

test('a change of order that is taken back halfway leaves the old one', async () => {
  const run = await withLinks({ depth: 3 });
  const positions = () => run.collection.db.all(`SELECT DISTINCT position FROM urls WHERE state = 'queued' ORDER BY 1`);
  applyConfig(run, { ...run.settings.config, order: 'dfs' });
  run.queues.localFrontier.sweeps.step();
  expect(positions()).toEqual([{ position: -3 }, { position: 3 }]);
  applyConfig(run, { ...run.settings.config, order: 'bfs' });
  await run.queues.localFrontier.sweeps.finish();
  expect(positions()).toEqual([{ position: 3 }]);
});

test("a dead host's requisites all fail, and are all retried, a slice at a time", async () => {
  const run = await withLinks({ kind: 'requisite' });
  const { queues } = run;
  queues.failIfOnlyRequisites('a.test', 'Given up');
  expect(counts(run).failed).toBeLessThan(2500);
  await queues.localFrontier.sweeps.finish();
  expect(queues.urls.edit('retry', null)).toBe(2500);
  expect(counts(run).queued).toBeLessThan(2500);
  await queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ done: 1, queued: 2500 });
});

/** As from a list of over 100,000 URLs. */
function withEarlySeeds() {
  const run = newRun();
  const seeds = many(2500, (at) => `${ORIGIN}/${at}`);
  for (const batch of run.queues.admitSeeds(seeds)) run.queues.localFrontier.addSeeds(batch, true);
  const robots = done(run.queues.localFrontier.table.find(`${ORIGIN}/robots.txt`, ORIGIN));
  const retry = { ...robots, state: 'retrying', dueAtMs: Date.now() + 1e6 } as const;
  return { run, failRobots: () => run.queues.frontier.acknowledge([retry], () => {}) };
}

test('early seeds come after their robots.txt, wait once it has failed, and are freed when it is read', async () => {
  const { run, failRobots } = withEarlySeeds();
  const { admission, localFrontier } = run.queues;
  expect([counts(run), await lease(run, 4)]).toEqual([{ queued: 2500 }, [`${ORIGIN}/robots.txt`]]);
  expect(admission.passes(localFrontier.table.find(`${ORIGIN}/0`), Date.now())).toBe(false);
  expect(localFrontier.hasWaitingPages(ORIGIN, 'a.test')).toBe(true);
  await failRobots();
  await reopened(run).queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ waiting: 2500 });
  await release(run, [ORIGIN]);
  expect(counts(run)).toEqual({ queued: 2500 });
});

test.each(['release', 'ignoreRobots'])(
  'early seeds that were only partly held back are all freed by %s',
  async (how) => {
    const { run, failRobots } = withEarlySeeds();
    await failRobots();
    if (how === 'release') await release(run, [ORIGIN]);
    else applyConfig(run, { targets: { 'a.test': { ignoreRobots: true } } });
    await run.queues.localFrontier.sweeps.finish();
    expect(counts(run)).toEqual({ queued: 2500 });
  },
);

test('early seeds share the fate of an origin that is given up', async () => {
  const { run } = withEarlySeeds();
  await release(run, [ORIGIN], 'skipped');
  await run.queues.localFrontier.sweeps.finish();
  expect(counts(run)).toEqual({ skipped: 2500 });
});

test('a crawl ends only when its queue is free, and fetches nothing that robots.txt forbids', async () => {
  const robots = { headers: { 'Content-Type': 'text/plain' }, body: 'User-agent: *\nDisallow: /private' };
  const site = await startSite((path) => (path === '/robots.txt' ? robots : page(path)));
  const seeds = many(9000, (at) => `${site.origin}/${at < 3 ? 'private' : 'open'}/${at}`);
  const [{ engine, ended }, dir] = [testEngine(), join(tempDir(), 'crawl')];
  await engine.request('start', { dir, config: { seeds, preset: 'own-site', maxPages: 2 } });
  expect(await ended()).toMatchObject({ endReason: 'max-pages', saved: 2 });
  expect(site.paths().sort()).toEqual(['/open/3', '/open/4']);
  using collection = Collection.openForReading(dir);
  expect(counts(openRun(collection, { id: 1, config: {} } as never))).toEqual({ done: 2, skipped: 3, queued: 8995 });
});
