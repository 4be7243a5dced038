import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Script } from '../../src/backend/redis/script.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { cli, spawnCli, startCli, tempDir, until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { redirect, startSite, tree } from '../support/site.ts';
import { allPaths, savedPaths, startWorker } from './support.ts';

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

  test("is retuned and fed through a worker's collection", async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(100_000))];
    const founder = await startWorker(redis.url, { seeds: [`${site.origin}/0`], maxRate: 5 });
    const { dir } = await startWorker(redis.url);
    expect((await cli('add', dir, `${site.origin}/99999`)).stdout).toMatch(/^Added 1 URL/);
    await until(() => site.paths().includes('/99999'));
    expect(await cli('set', dir, '--duration', '5')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("duration is a worker's own"),
    });
    await cli('set', dir, '--max-rate', '7');
    await until(async () => (await founder.engine.request('outline', {})).config.maxRate === 7);

    await cli('pause', dir, '--target', '127.0.0.1');
    // Nobody has steered the founder, so it leaves once only a paused target is left.
    expect((await founder.ended()).endReason).toBe('parked');
    const before = site.paths().length;
    expect((await cli('resume', dir, '--target', '127.0.0.1')).code).toBe(0);
    await until(() => site.paths().length > before);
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
    const status = JSON.parse((await spawnCli('fleet', 'test', '--redis', redis.url, '--json')).stdout);
    expect(status).toMatchObject({ state: 'ended', endReason: 'done', queued: 0 });
    expect(status.workers.map(({ state }) => state).sort()).toEqual(['left', 'lost']);
  });

  test('loses no URL when Redis restarts without its last writes', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(120))];
    const workers = [
      await startWorker(redis.url, { seeds: [`${site.origin}/0`], mode: 'fixed', maxRate: 40 }),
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

  test("parks a target for all workers when blocks spread over one worker's exits", async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    const blocking = { status: 403, body: '<title>Access denied</title><p>Sorry, you have been blocked</p>' };
    const exits = [await startSite(() => blocking), await startSite(() => blocking)];
    const direct = await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 10, maxRate: 10 });
    await until(() => site.hits.length > 5);
    const blocked = await startWorker(redis.url, { proxies: exits.map(({ origin }) => ({ url: origin })) });
    for (const { ended } of [blocked, direct]) expect((await ended()).endReason).toBe('parked');
  });

  test('names a parked target in the summary of a worker', async () => {
    const redis = await startRedis();
    const site = await startSite({ '/': { status: 429, headers: { 'Retry-After': '90000' } } });
    const summary = await (await startWorker(redis.url, { seeds: [site.origin], preset: 'own-site' })).ended();
    expect(summary).toMatchObject({
      endReason: 'parked',
      parked: [{ target: '127.0.0.1', reason: 'Retry-After', queued: 1 }],
    });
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
