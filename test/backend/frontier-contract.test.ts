// What the crawl loop and the user's edits rely on, of both back ends.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { SqliteFrontier } from '../../src/backend/local/sqlite-frontier.ts';
import { SqliteUrls } from '../../src/backend/local/sqlite-urls.ts';
import type { RedisConnection } from '../../src/backend/redis/connection.ts';
import { heartbeatScript } from '../../src/backend/redis/fleet-scripts.ts';
import { FleetStore, openFleet } from '../../src/backend/redis/fleet-store.ts';
import { RedisFrontier } from '../../src/backend/redis/redis-frontier.ts';
import { RedisUrls } from '../../src/backend/redis/redis-urls.ts';
import { Script } from '../../src/backend/redis/script.ts';
import { Database } from '../../src/collection/database.ts';
import { migrate } from '../../src/collection/schema.ts';
import { done } from '../../src/crawl/commit/robots-outcomes.ts';
import type { Frontier, Lease, NewUrl, Outcome } from '../../src/frontier/frontier.ts';
import type { RunUrls } from '../../src/frontier/run-urls.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { resolveSettings } from '../../src/settings/resolve.ts';
import { hasRedis, startRedis } from '../support/redis.ts';

const ORIGIN = 'https://site.test';

function link(path: string, facts: Partial<NewUrl> = {}): NewUrl {
  const defaults = {
    target: 'site.test',
    kind: 'page',
    depth: 1,
    referrerId: null,
    hops: 0,
    isSeed: false,
    robotsOrigin: '',
  } as const;
  return { ...defaults, url: ORIGIN + path, state: 'queued', reason: null, ...facts };
}
const robots = link('/robots.txt', { kind: 'robots', robotsOrigin: ORIGIN, depth: 0, again: true });
const pathsOf = (leases: Lease[]) => leases.map(({ url }) => url.replace(ORIGIN, ''));

function driver(frontier: Frontier, urls: RunUrls) {
  const offer = async (count: number, { pages = Infinity, pagesInAll = Infinity, target = 'site.test' } = {}) =>
    (await frontier.lease([{ target, count, pages }], pagesInAll, Date.now()))[0];
  return {
    frontier,
    urls,
    idOf: async (path: string) => (await urls.find(ORIGIN + path)).row.id,
    offer,
    add: (...links: NewUrl[]) => frontier.add(links),
    take: async (count = 1) => (await offer(count)).leases,
    end: (lease: Lease, outcome: Partial<Outcome> = {}) =>
      frontier.acknowledge(
        [{ ...done(lease), spent: { isPage: lease.kind === 'page', bytes: 100 }, ...outcome }],
        () => {},
      ),
  };
}

function inSqlite(config: Config = {}) {
  const db = new Database(':memory:');
  onTestFinished(() => db.close());
  migrate(db);
  const frontier = new SqliteFrontier(db, 1, { settings: resolveSettings(config), admission: null, nowMs: Date.now });
  return driver(frontier, new SqliteUrls(db, 1, frontier));
}

async function inRedis(redis: RedisConnection, name: string, config: Config = {}) {
  const store = new FleetStore(
    redis,
    await openFleet(redis, name, { config }),
    () => resolveSettings(config),
    () => {},
  );
  const frontier = new RedisFrontier(store, (_outcomes, alongside) => alongside(), Date.now);
  return { ...driver(frontier, new RedisUrls(store, frontier)), store };
}

const kinds = {
  SQLite: async (config?: Config) => inSqlite(config),
  ...(hasRedis() && { Redis: async (config?: Config) => inRedis(await (await startRedis()).link(), 'test', config) }),
};

describe.each(Object.entries(kinds))('the frontier in %s', (_name, make) => {
  test('leases each URL once, and says which queues have changed', async () => {
    const { add, take, end, offer } = await make();
    const elsewhere = link('', { url: 'https://other.test/', target: 'other.test' });
    const skipped = link('', {
      url: 'https://out.test/',
      target: 'out.test',
      state: 'skipped',
      reason: 'No \ud800 "quotes"',
    });
    expect((await add(link('/a'), link('/a'), link('/b'), elsewhere, skipped)).sort()).toEqual([
      'other.test',
      'site.test',
    ]);
    const leases = await take(5);
    expect(leases).toMatchObject([
      { url: `${ORIGIN}/a`, attempts: 0, referrerId: null, isSeed: false },
      { url: `${ORIGIN}/b` },
    ]);
    expect(await take(5)).toEqual([]);
    await end(leases[0], { links: [link('/a'), link('/b'), link('/c', { referrerId: leases[0].id })] });
    expect(await take(5)).toMatchObject([{ url: `${ORIGIN}/c`, referrerId: leases[0].id }]);
    expect((await offer(5, { target: 'out.test' })).nextDueMs).toBeNull();
  });

  test.each([
    ['bfs', ['/style', '/near', '/near2', '/far']],
    ['dfs', ['/style', '/far', '/near', '/near2']],
  ] as const)('gives requisites first, then pages in %s order', async (order, expected) => {
    const { add, take } = await make({ order });
    await add(
      link('/far', { depth: 3 }),
      link('/near'),
      link('/near2'),
      link('/style', { kind: 'requisite', depth: 2 }),
    );
    expect(pathsOf(await take(9))).toEqual(expected);
  });

  test('tells of work without leasing it', async () => {
    const { add, offer } = await make();
    await add(link('/a'));
    expect(await offer(0)).toMatchObject({ leases: [], nextDueMs: expect.any(Number) });
    expect(await offer(1)).toMatchObject({ leases: [{ url: `${ORIGIN}/a` }], nextDueMs: null });
  });

  test('bounds pages, but not what completes them', async () => {
    const { add, offer } = await make();
    await add(link('/a'), link('/b'), link('/c'), link('/moved', { hops: 1 }), link('/style', { kind: 'requisite' }));
    expect(await offer(9, { pages: 0 })).toMatchObject({
      leases: [{ hops: 1 }, { kind: 'requisite' }],
      nextDueMs: null,
    });
    expect(pathsOf((await offer(9, { pagesInAll: 2 })).leases)).toEqual(['/a', '/b']);
  });

  test('keeps a retry until it is due', async () => {
    const { add, take, end, offer } = await make();
    await add(link('/late'), link('/soon'));
    const [late, soon] = await take(2);
    await end(late, { state: 'retrying', attempts: 1, dueAtMs: Date.now() + 600_000 });
    await end(soon, { state: 'retrying', attempts: 1, refusals: 2, dueAtMs: Date.now() + 20 });
    await sleep(40);
    const { leases, nextDueMs, dormant } = await offer(5);
    expect(leases).toMatchObject([{ url: `${ORIGIN}/soon`, attempts: 1, refusals: 2 }]);
    expect(nextDueMs - Date.now()).toBeGreaterThan(590_000);
    expect(dormant).toBe(false);
  });

  test('gives retries one turn in five while fresh URLs wait', async () => {
    const { add, take, end } = await make();
    await add(link('/x'), link('/y'));
    for (const lease of await take(2)) await end(lease, { state: 'retrying', attempts: 1, dueAtMs: 0 });
    await add(...[1, 2, 3, 4, 5, 6, 7].map((number) => link(`/${number}`)));
    expect(pathsOf(await take(9))).toEqual(['/1', '/2', '/x', '/3', '/4', '/5', '/6', '/y', '/7']);
  });

  test('holds URLs until their robots.txt has been read', async () => {
    const { add, take, end, offer, frontier } = await make();
    await add(robots, link('/a', { state: 'waiting' }));
    const [first, ...others] = await take(5);
    expect([first.kind, others]).toEqual(['robots', []]);
    expect(frontier.hasWaitingPages(ORIGIN, 'site.test')).toBe(true);
    await end(first, { state: 'retrying', attempts: 6, dueAtMs: Date.now() + 20 });
    expect(await offer(0)).toMatchObject({ leases: [], dormant: true });
    await sleep(40);
    const release = { origin: ORIGIN, target: 'site.test', state: 'queued', reason: null } as const;
    expect(await end((await take())[0], { release })).toEqual(['site.test']);
    expect(pathsOf(await take(5))).toEqual(['/a']);
  });

  test('fetches a finished URL again only when asked to, and revives a skipped one', async () => {
    const { add, take, end } = await make();
    await add(
      link('/a'),
      link('/b', { state: 'skipped', reason: 'Too deep' }),
      link('/c', { state: 'skipped', reason: 'Removed by you' }),
    );
    await end((await take())[0], { links: [link('/a'), link('/b'), link('/c')] });
    const [revived] = await take(5);
    expect(revived.url).toBe(`${ORIGIN}/b`);
    await end(revived, { links: [link('/b', { again: true })] });
    expect(pathsOf(await take(5))).toEqual(['/b']);
  });

  test('offers a page again that is found nearer a seed, if depth is limited', async () => {
    const { add, take, end } = await make({ maxDepth: 3 });
    await add(link('/a', { depth: 3 }), link('/b', { depth: 3 }));
    const [a, b] = await take(2);
    await end(a);
    await add(link('/a'), link('/b'));
    await end(b);
    expect((await take(5)).map(({ depth }) => depth)).toEqual([1, 1]);
  });

  test('drops the links of a page that turns out to be suspect', async () => {
    const { add, take, end } = await make();
    await add(link('/gate'), link('/kept', { depth: 5 }));
    const [gate] = await take();
    await end(gate, {
      links: [link('/junk', { referrerId: gate.id }), link('/kept', { depth: 5, referrerId: gate.id })],
    });
    await end(gate, { state: 'retrying', dueAtMs: Date.now() + 600_000, dropsLinks: true, spent: undefined });
    expect(pathsOf(await take(5))).toEqual(['/kept']);
  });

  test('finishes nothing if the index cannot be written', async () => {
    const { add, take, frontier } = await make();
    await add(link('/a'));
    const outcome = { ...done((await take())[0]), links: [link('/b')] };
    const full = () => {
      throw new Error('disk full');
    };
    await expect(frontier.acknowledge([outcome], full)).rejects.toThrow('disk full');
    expect(await take(5)).toEqual([]);
    await frontier.acknowledge([outcome], () => {});
    expect(pathsOf(await take(5))).toEqual(['/b']);
  });

  test('lists, moves, removes and retries URLs for the user', async () => {
    const { add, take, end, urls, idOf } = await make();
    await add(link('/done'), link('/failed'), link('/later'), link('/a'), link('/b'));
    const [first, failed, later] = await take(3);
    await end(first, { links: [link('/c', { depth: 3, referrerId: first.id })] });
    await end(failed, { state: 'failed', attempts: 3, reason: '500' });
    await end(later, { state: 'retrying', attempts: 1, dueAtMs: Date.now() + 600_000 });
    expect(await urls.find(`${ORIGIN}/c`)).toMatchObject({ row: { state: 'queued' }, referrers: [first.url] });
    expect(await urls.find(`${ORIGIN}/unknown`)).toBeNull();
    expect(await urls.edit('remove', [await idOf('/a'), first.id, 999])).toBe(1);
    const known = await urls.lookUp(['/a', '/b', '/unknown'].map((path) => ORIGIN + path));
    expect([...known].map(([url, { state }]) => [url, state])).toEqual([
      [`${ORIGIN}/a`, 'skipped'],
      [`${ORIGIN}/b`, expect.not.stringMatching('skipped')],
    ]);
    expect(await urls.edit('front', [later.id, await idOf('/c'), failed.id])).toBe(2);
    expect(await urls.edit('retry', null)).toBe(1);
    const skipped = await urls.list({ state: 'skipped', target: null, search: '/A' }, 0, 10);
    expect(skipped).toMatchObject({ total: 1, rows: [{ reason: 'Removed by you' }] });
    expect(await urls.edit('retry', [await idOf('/a'), await idOf('/b')])).toBe(1);
    // A better claim does not take a URL from the front.
    await add(link('/c', { depth: 2 }));
    expect(pathsOf(await take(9))).toEqual(['/later', '/a', '/c', '/failed', '/b']);
    expect(await urls.edit('retry', [first.id])).toBe(1);
    expect(pathsOf(await take(9))).toEqual(['/done']);
  });

  test('tries an unreachable robots.txt afresh when asked to', async () => {
    const { add, take, end, urls } = await make();
    await add(robots);
    await end((await take())[0], { state: 'retrying', attempts: 6, dueAtMs: Date.now() + 600_000 });
    await urls.retryRobots('other.test');
    expect(await take()).toEqual([]);
    await urls.retryRobots('site.test');
    expect(await take()).toMatchObject([{ kind: 'robots', attempts: 0 }]);
  });

  test('takes a page with thousands of links', async () => {
    const { add, take, end } = await make();
    await add(link('/index'));
    await end((await take())[0], { links: Array.from({ length: 2200 }, (_, index) => link(`/${index}`)) });
    expect(pathsOf(await take(3000))).toEqual(Array.from({ length: 2200 }, (_, index) => `/${index}`));
  });
});

describe.runIf(hasRedis())('the frontier in Redis', () => {
  test('leases in the same order as SQLite, whatever is added', async () => {
    const redis = await (await startRedis()).link();
    const anyLink = fc
      .record({
        path: fc.integer({ min: 0, max: 12 }),
        kind: fc.constantFrom('page', 'requisite'),
        depth: fc.integer({ min: 0, max: 4 }),
        hops: fc.constantFrom(0, 0, 1),
        state: fc.constantFrom('queued', 'queued', 'skipped'),
      })
      .map(({ path, ...facts }) => link(`/${path}`, facts));
    let fleets = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.array(anyLink, { maxLength: 6 }), { minLength: 4, maxLength: 12 }),
        async (pages) => {
          const orders = [];
          for (const { add, take, end } of [inSqlite(), await inRedis(redis, `fleet${++fleets}`)]) {
            const order = [];
            await add(link('/seed'));
            for (let [lease] = await take(); lease; [lease] = await take()) {
              await end(lease, { links: pages[order.push([lease.url, lease.kind, lease.depth]) - 1] ?? [] });
            }
            orders.push(order);
          }
          expect(orders[1]).toEqual(orders[0]);
        },
      ),
      { seed: 7, numRuns: 60 },
    );
  });

  test('gives each URL to one worker, and counts the limits over all of them', async () => {
    const server = await startRedis();
    const config = { maxPages: 5 };
    const [first, second] = [
      await inRedis(await server.link(), 'x', config),
      await inRedis(await server.link(), 'x', config),
    ];
    await first.add(...[1, 2, 3, 4, 5, 6, 7, 8].map((number) => link(`/${number}`)));
    const [mine, theirs] = await Promise.all([first.take(3), second.take(3)]);
    expect(pathsOf([...mine, ...theirs]).sort()).toEqual(['/1', '/2', '/3', '/4', '/5']);
    await first.end(mine[0], { state: 'queued', spent: undefined });
    expect(await second.take(3)).toMatchObject([{ url: mine[0].url }]);
  });

  test('finishes a page in one round trip, unless one of its links betters a known URL', async () => {
    const redis = await (await startRedis()).link();
    const { add, take, end, urls } = await inRedis(redis, 'x');
    await add(link('/a'), link('/b'), link('/known', { depth: 3 }));
    const [a, b] = await take(2);
    const run = vi.spyOn(redis, 'run');
    await end(a, { links: [link('/new', { depth: 4 }), link('/known', { depth: 3 }), link('/a'), link('/b')] });
    expect(run).toHaveBeenCalledTimes(1);
    await end(b, { links: [link('/known', { depth: 2 })] });
    expect(run).toHaveBeenCalledTimes(3);
    expect((await urls.find(`${ORIGIN}/known`)).row.depth).toBe(2);
  });

  test.each([
    ['before the second round trip', 1, 'in-flight'],
    ['before its last reply', 2, 'done'],
  ])('keeps a page and its links together when cut off %s', async (_when, callsThatArrive, state) => {
    const redis = await (await startRedis()).link();
    const { add, take, end, urls, frontier } = await inRedis(redis, 'x', { maxPages: 2 });
    await add(link('/page'), link('/deep', { state: 'skipped', reason: 'Too deep' }));
    const [page] = await take();
    const run = redis.run.bind(redis);
    vi.spyOn(redis, 'run')
      .mockImplementationOnce(run)
      .mockImplementationOnce(async (script, input) => {
        if (callsThatArrive === 2) await run(script, input);
        throw new Error('cut off');
      });
    await expect(end(page, { links: [link('/deep'), link('/new')] })).rejects.toThrow('cut off');
    expect((await urls.find(page.url)).row.state).toBe(state);
    const found = await urls.lookUp([`${ORIGIN}/deep`, `${ORIGIN}/new`]);
    expect([...found.values()].filter((row) => row.state !== 'skipped')).toHaveLength(state === 'done' ? 2 : 0);
    await frontier.add([]);
    // The page has counted once toward the limit of two.
    expect(pathsOf(await take(9))).toEqual(['/deep']);
    expect((await urls.find(`${ORIGIN}/new`)).row.state).toBe('queued');
  });

  test('leaves alone a URL that a worker leases while an edit is on its way', async () => {
    const server = await startRedis();
    const redis = await server.link();
    const [monitor, worker] = [await inRedis(redis, 'x'), await inRedis(await server.link(), 'x')];
    await worker.add(link('/a'), link('/b'));
    const run = redis.run.bind(redis);
    vi.spyOn(redis, 'run').mockImplementationOnce((script, input) => run(script, input).finally(() => worker.take()));
    expect(await monitor.urls.edit('remove', [1, 2])).toBe(1);
    expect((await monitor.urls.find(`${ORIGIN}/a`)).row.state).toBe('in-flight');
  });

  test('goes on with a fleet that the first release left in Redis', async () => {
    const redis = await (await startRedis()).link();
    const commands = JSON.parse(readFileSync(new URL('released-fleet.json', import.meta.url), 'utf8'));
    await redis.run(new Script('for _, call in ipairs(input.commands) do redis.call(unpack(call)) end'), { commands });
    const { add, take, end, store } = await inRedis(redis, 'old');
    const heartbeat = () => store.run(heartbeatScript, { changes: 0, configVersion: 0, heldIds: [] });
    await heartbeat();
    await add(link('/', { depth: 2 }), link('/deep', { depth: 2 }));
    const leases = await take(9);
    expect(pathsOf(leases)).toEqual(['/held', '/fresh', '/deep', '/retry']);
    expect(leases[3]).toMatchObject({ attempts: 1, robotsOrigin: '', referrer: `${ORIGIN}/` });
    for (const lease of leases) await end(lease);
    expect(await heartbeat()).toMatchObject({ totals: [0, 0, 0, 5, 0, 0], leases: 0, pagesTried: 5 });
  });

  test('does not ask again for a robots.txt that another worker has just read', async () => {
    const server = await startRedis();
    const [first, second] = [await inRedis(await server.link(), 'x'), await inRedis(await server.link(), 'x')];
    await first.add(robots);
    await first.end((await first.take())[0], {
      release: { origin: ORIGIN, target: 'site.test', state: 'queued', reason: null },
    });
    await second.add(robots, link('/a', { state: 'waiting' }));
    expect(pathsOf(await second.take(5))).toEqual(['/a']);
  });
});
