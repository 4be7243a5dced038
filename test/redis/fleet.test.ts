import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { Script } from '../../src/redis/script.ts';
import { capturesIn, cli, startCli, startCrawl, tempDir, testEngine, until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { type Hit, page, redirect, startSite, tree } from '../support/site.ts';

const allPaths = (count: number) => Array.from({ length: count }, (_, number) => `/${number}`).sort();
const savedPaths = (...dirs: string[]) =>
  [
    ...new Set(
      dirs
        .flatMap(capturesIn)
        .filter(({ kind, verdict }) => kind === 'page' && verdict === 'ok')
        .map(({ url }) => new URL(url).pathname),
    ),
  ].sort();

/** The most requests that arrived within any one span of this length. */
const peak = (hits: Hit[], spanMs: number) =>
  Math.max(...hits.map(({ atMs }) => hits.filter((hit) => hit.atMs >= atMs && hit.atMs < atMs + spanMs).length));

async function startWorker(redis: string, config: Config = {}, dir = join(tempDir(), 'part')) {
  const harness = testEngine({ unattended: true });
  await harness.engine.request('joinFleet', { dir, name: 'test', config: { redis, ...config } });
  return { ...harness, dir };
}

async function startWatch(redis: string) {
  const { engine, urls, decisions } = testEngine();
  await engine.request('watchFleet', { redis, name: 'test' });
  return { engine, urls, decisions, snapshot: () => engine.request('snapshot', {}) };
}

describe.runIf(hasRedis())('a shared budget', () => {
  test('three unrelated crawls against a ceiling of 5/s give 5/s, and one Retry-After stops them all', async () => {
    const redis = await startRedis();
    let refusedAtMs = 0;
    const site = await startSite((path) => {
      if (site.hits.length !== 36) return tree(1000)(path);
      refusedAtMs = Date.now();
      return { status: 429, headers: { 'Retry-After': '3' } };
    });
    const flags = ['--redis', redis.url, '--rate', '5', '--max-rate', '5'];
    const crawls = ['a', 'b', 'c'].map((name) =>
      startCli('crawl', `${site.origin}/0`, '--out', join(tempDir(), name), '--user-agent', name, ...flags),
    );
    await until(() => site.hits.length >= 39);
    for (const { child } of crawls) child.kill('SIGINT');
    const before = site.hits.slice(0, 36);
    expect(peak(before, 4000)).toBeLessThanOrEqual(4 * 5 + 3);
    expect(peak(before, 4000)).toBeGreaterThanOrEqual(4 * 5 - 4);
    expect(new Set(before.map(({ headers }) => headers['user-agent']))).toEqual(new Set(['a', 'b', 'c']));
    // One may have been on its way already.
    expect(site.hits.filter(({ atMs }) => atMs > refusedAtMs + 150 && atMs < refusedAtMs + 3000)).toEqual([]);
    for (const { result } of crawls) expect((await result).code).toBe(130);
  });

  test('a crawl holds while Redis is lost, says so, and goes on', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(30))];
    const crawl = await startCrawl({ seeds: [`${site.origin}/0`], redis: redis.url, rate: 20, maxRate: 20 });
    await until(() => site.hits.length > 5);
    await redis.kill();
    await until(async () =>
      (await crawl.engine.request('snapshot', {})).run.pauseReason?.includes('cannot be reached'),
    );
    const sentBefore = site.hits.length;
    await sleep(700);
    expect(site.hits).toHaveLength(sentBefore);
    await redis.restart();
    expect(await crawl.ended()).toMatchObject({ endReason: 'done', saved: 30 });
  });

  test('the password of Redis is not stored, and resume asks for it', async () => {
    const password = 'p@ss/w0rd-of-redis';
    const [redis, site, dir] = [await startRedis({ password }), await startSite(tree(4)), join(tempDir(), 'crawl')];
    const first = await cli(
      'crawl',
      `${site.origin}/0`,
      '--out',
      dir,
      '--redis',
      redis.url,
      '--preset',
      'own-site',
      '--max-pages',
      '2',
    );
    expect(first.code).toBe(0);
    const files = readdirSync(dir).map((name) =>
      (name.endsWith('.gz') ? gunzipSync : Buffer.from)(readFileSync(join(dir, name))),
    );
    expect(`${Buffer.concat(files)}${first.stderr}${first.stdout}`).not.toContain('w0rd-of-redis');
    expect(await cli('resume', dir, '--max-pages', '9')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('ANDANTE_REDIS'),
    });
    expect(site.paths()).toHaveLength(2);
    expect((await cli('resume', dir, '--max-pages', '9', '--redis', redis.url)).code).toBe(0);
    expect(site.paths()).toHaveLength(4);
    const wrong = await cli('resume', dir, '--redis', redis.url.replace('w0rd', 'word'));
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('refused the password') });
    const inQuery = `redis://${new URL(redis.url).host}?password=${encodeURIComponent(password)}`;
    expect(await cli('resume', dir, '--redis', inQuery)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('kept secret'),
    });
  });

  test('nothing is sent if Redis cannot be reached at the start', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(4))];
    await redis.kill();
    const result = await cli('crawl', site.origin, '--out', join(tempDir(), 'crawl'), '--redis', redis.url);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot reach Redis') });
    expect(site.hits).toEqual([]);
  });
});

describe.runIf(hasRedis())('a fleet', () => {
  test('shares the work, robots.txt and the scope, and fetches nothing twice', async () => {
    const redis = await startRedis();
    const site = await startSite((path) =>
      path === '/robots.txt' ? { body: 'User-agent: *\nDisallow: /59' } : tree(60)(path),
    );
    const door = await startSite({ '/': redirect(`${site.origin}/0`) });
    const founder = await startWorker(redis.url, { seeds: [door.origin], rate: 30, maxRate: 30 });
    const workers = [founder, await startWorker(redis.url), await startWorker(redis.url)];
    const summaries = await Promise.all(workers.map(({ ended }) => ended()));
    expect(site.hits.map(({ path }) => path).sort()).toEqual([...allPaths(59), '/robots.txt']);
    expect(savedPaths(...workers.map(({ dir }) => dir))).toEqual(allPaths(59));
    expect(summaries.map(({ endReason }) => endReason)).toEqual(['done', 'done', 'done']);
    expect(summaries.filter(({ saved }) => saved > 0).length).toBeGreaterThan(1);
  });

  test('loses no URL to a killed worker, and import merges what each has saved', async () => {
    const redis = await startRedis();
    let isStalling = false;
    let stalled = 0;
    const site = await startSite((path) => {
      if (!isStalling) return tree(80)(path);
      stalled++;
      return null;
    });
    const [killed, kept, merged] = ['killed', 'kept', 'merged'].map((name) => join(tempDir(), name));
    const worker = (dir: string, ...more: string[]) =>
      startCli('worker', '--redis', redis.url, '--name', 'test', '--out', dir, ...more);
    const victim = worker(killed, `${site.origin}/0`, '--rate', '40', '--max-rate', '40');
    await until(() => site.hits.length > 20);
    isStalling = true;
    await until(() => stalled >= 2);
    victim.child.kill('SIGKILL');
    await victim.result;
    isStalling = false;
    expect((await worker(kept).result).code).toBe(0);
    expect((await cli('import', merged, killed, kept)).code).toBe(0);
    expect(savedPaths(merged)).toEqual(allPaths(80));
    expect((await cli('verify', merged)).code).toBe(0);
    const status = JSON.parse((await cli('fleet', 'test', '--redis', redis.url, '--json')).stdout);
    expect(status).toMatchObject({ state: 'ended', endReason: 'done', queued: 0 });
    expect(status.workers.map(({ state }) => state).sort()).toEqual(['left', 'lost']);
  });

  test('loses no URL when Redis restarts without its last writes', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(120))];
    const workers = [
      await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 40, maxRate: 40 }),
      await startWorker(redis.url),
    ];
    await until(() => site.hits.length > 15);
    // An older copy of the append-only file stands for the writes that a power cut takes.
    const copy = tempDir();
    redis.signal('SIGSTOP');
    cpSync(redis.dir, copy, { recursive: true });
    redis.signal('SIGCONT');
    await until(() => site.hits.length > 45);
    await redis.kill();
    rmSync(redis.dir, { recursive: true });
    cpSync(copy, redis.dir, { recursive: true });
    await redis.restart();
    for (const { ended } of workers) expect((await ended()).endReason).toBe('done');
    expect(savedPaths(...workers.map(({ dir }) => dir))).toEqual(allPaths(120));
    expect(site.paths().length).toBeGreaterThan(120);
  });

  test('has one page limit, which resume can raise, and old flags do not undo a change', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(50))];
    const config: Config = { seeds: [`${site.origin}/0`], preset: 'own-site', maxPages: 10 };
    const workers = await Promise.all([startWorker(redis.url, config), startWorker(redis.url, config)]);
    for (const { ended } of workers) expect(await ended()).toMatchObject({ endReason: 'max-pages', resumable: true });
    expect(site.paths()).toHaveLength(10);
    expect((await cli('fleet', 'test', '--redis', redis.url, '--max-pages', '20')).code).toBe(0);
    await (await startWorker(redis.url, config)).ended();
    expect(site.paths()).toHaveLength(20);
    await workers[0].engine.request('resume', { config: { maxPages: null } });
    expect(await workers[0].ended()).toMatchObject({ endReason: 'done', run: 1 });
    expect(site.paths().sort()).toEqual(allPaths(50));
  });

  test('is shown, retuned, edited, paused and stopped by a monitor', async () => {
    const redis = await startRedis();
    const site = await startSite((path) => (path === '/extra' ? page('Extra') : tree(5000)(path)));
    const config = { seeds: [`${site.origin}/0`], rate: 20, maxRate: 20, exclude: ['/2$'] };
    const workers = [await startWorker(redis.url, config), await startWorker(redis.url)];
    const { engine, snapshot, urls, decisions } = await startWatch(redis.url);
    await until(async () => (await snapshot()).run.totals.saved > 20);

    await engine.request('pause', {});
    await until(async () => {
      const { run, targets } = await snapshot();
      const isCounted = [run.totals, targets[0]].every(({ saved }) => saved === site.paths().length);
      return isCounted && run.fleet.workers.every(({ state }) => state === 'paused');
    });
    const { run, targets } = await snapshot();
    expect(run).toMatchObject({ state: 'paused', totals: { skipped: 1 }, fleet: { name: 'test', workers: [{}, {}] } });
    expect(targets).toMatchObject([{ name: '127.0.0.1', queued: run.totals.queued }]);
    expect(await engine.request('history', { target: null, lastMs: null, maxPoints: 100 })).not.toEqual([]);
    expect((await engine.request('why', { url: `${site.origin}/2` })).answer).toBe('It was skipped. Excluded by /2$.');
    const [removed] = await urls('queued');
    expect(await engine.request('editUrls', { action: 'remove', ids: [removed.id] })).toEqual({ changed: 1 });
    expect(await engine.request('addUrls', { text: `${site.origin}/extra\n${site.origin}/0` })).toMatchObject({
      added: 1,
    });
    await engine.request('configure', { config: { rate: 20, maxRate: 20 } });
    await engine.request('tune', { targets: ['127.0.0.1'], override: { maxRate: 7 } });
    for (const worker of workers) {
      await until(async () => (await worker.engine.request('snapshot', {})).targets[0].tuning.maxRate === 7);
    }

    await engine.request('resume', {});
    await until(() => site.paths().includes('/2') && site.paths().includes('/extra'));

    await engine.request('stop', {});
    for (const { ended } of workers) expect((await ended()).endReason).toBe('stopped');
    expect(site.paths()).not.toContain(new URL(removed.url).pathname);
    await until(async () => (await snapshot()).run.state === 'ended');
    expect((await decisions()).filter(({ text }) => text === 'You set the ceiling to 7/s.')).toHaveLength(1);
    await expect(engine.request('resume', {})).rejects.toThrow('No worker is running');
  });

  test('holds a worker that lacks the password of a proxy which the monitor has added', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    const worker = await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 10 });
    const { engine, snapshot } = await startWatch(redis.url);
    const proxy = await startSite({});
    await engine.request('configure', {
      config: { proxies: [{ url: `http://user:hush-hush@127.0.0.1:${proxy.port}` }] },
    });
    await until(async () => (await snapshot()).run.pauseReason?.includes('ANDANTE_PROXY'));
    const sentBefore = site.hits.length;
    await sleep(3500);
    expect([site.hits.length, proxy.hits.length]).toEqual([sentBefore, 0]);
    await worker.engine.request('stop', {});
    const stored = readdirSync(redis.dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const text = stored.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join();
    expect(text).toContain(`127.0.0.1:${proxy.port}`);
    expect(text).not.toContain('hush-hush');
  });

  test('waits for its founder, and ends with 1 if no worker could fetch anything', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(3))];
    const early = startWorker(redis.url);
    await sleep(500);
    await startWorker(redis.url, { seeds: [`${site.origin}/0`], preset: 'own-site' });
    expect((await (await early).ended()).endReason).toBe('done');

    const closed = await startSite({ '/robots.txt': { body: 'User-agent: *\nDisallow: /' } });
    const result = await cli('worker', closed.origin, '--redis', redis.url, '--name', 'closed', '--out', tempDir());
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('No seed could be fetched') });
  });

  test('loses no seed to a founder that is killed while it queues them', async () => {
    const [redis, site, list] = [await startRedis(), await startSite(tree(1)), join(tempDir(), 'seeds.txt')];
    writeFileSync(list, Array.from({ length: 8000 }, (_, number) => `${site.origin}/${number}`).join('\n'));
    const link = await redis.link();
    const known = new Script<object, number>(`return redis.call('HLEN', 'andante:fleet:test:seen')`);
    const founder = startCli('worker', '--seeds', list, '--redis', redis.url, '--name', 'test', '--out', tempDir());
    await until(async () => (await link.run(known, {})) > 0);
    founder.child.kill('SIGKILL');
    await founder.result;
    const { ended } = await startWorker(redis.url, { maxPages: 1 });
    expect(await ended()).toMatchObject({ endReason: 'max-pages', queued: 7999 });
  });

  test('keeps a parked target from a worker that joins, until all have left', async () => {
    const redis = await startRedis();
    const [parked, other] = [await startSite(tree(5000)), await startSite(tree(5000))];
    const seeds = [`${parked.origin}/0`, `http://localhost:${other.port}/0`];
    const first = await startWorker(redis.url, { seeds, rate: 20, maxRate: 20 });
    const { engine, snapshot } = await startWatch(redis.url);
    await engine.request('park', { targets: ['127.0.0.1'] });
    await until(async () => (await snapshot()).targets.some(({ state }) => state === 'parked'));
    await sleep(300);
    const sentBefore = parked.hits.length;
    const second = await startWorker(redis.url);
    await until(async () => (await second.engine.request('snapshot', {})).run.totals.saved > 5);
    expect(parked.hits).toHaveLength(sentBefore);
    for (const worker of [first, second]) await worker.engine.request('stop', {});
    await first.engine.request('resume', {});
    await until(() => parked.hits.length > sentBefore);
  });

  test("parks a target for all workers when blocks spread over one worker's exits", async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    const blocking = { status: 403, body: '<title>Access denied</title><p>Sorry, you have been blocked</p>' };
    const exits = [await startSite(() => blocking), await startSite(() => blocking)];
    const direct = await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 10, maxRate: 10 });
    await until(() => site.hits.length > 5);
    const blocked = await startWorker(redis.url, { proxies: exits.map(({ origin }) => ({ url: origin })) });
    for (const { ended } of [blocked, direct]) expect((await ended()).endReason).toBe('parked');
  });

  test('stays paused when it is founded again in an empty Redis', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    const worker = await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 20 });
    const { engine, snapshot } = await startWatch(redis.url);
    await engine.request('pause', {});
    await until(async () => (await worker.engine.request('snapshot', {})).run.state === 'paused');
    await redis.kill();
    await until(async () => (await snapshot()).run.pauseReason !== null);
    rmSync(join(redis.dir, 'appendonlydir'), { recursive: true });
    await redis.restart();
    await until(async () => (await snapshot()).run.pauseReason === null);
    const link = await redis.link();
    const isPaused = new Script<object, string>(`return redis.call('HGET', 'andante:fleet:test:meta', 'paused')`);
    expect(await link.run(isPaused, {})).toBe('1');
  });

  test('is named in errors, listed and deleted', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(3))];
    await (await startWorker(redis.url, { seeds: [`${site.origin}/0`], preset: 'own-site' })).ended();
    const worker = (name: string) =>
      cli('worker', '--redis', redis.url, '--name', name, '--out', join(tempDir(), 'part'));
    expect(await worker('tset')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no fleet named "tset". It has test.'),
    });
    expect((await worker('test')).code).toBe(0);
    expect((await cli('fleet', '--redis', redis.url)).stdout).toContain('test: done. 3 pages saved');
    expect(await cli('fleet', 'test', '--redis', redis.url, '--duration', '5')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("duration is each worker's own"),
    });
    expect((await cli('fleet', 'test', '--redis', redis.url, '--delete')).code).toBe(0);
    expect((await cli('fleet', '--redis', redis.url)).stdout).toBe('');
  });
});
