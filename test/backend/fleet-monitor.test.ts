import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Script } from '../../src/backend/redis/script.ts';
import { LocalFigures } from '../../src/engine/views/local-figures.ts';
import { until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { page, startSite, tree } from '../support/site.ts';
import { startWatch, startWorker } from './support.ts';

describe.runIf(hasRedis())("a fleet's monitor", () => {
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
    expect(targets).toMatchObject([{ name: '127.0.0.1', queued: run.totals.queued, refusalsLeft: 4 }]);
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

    const again = await engine.request('fetchAgain', { urls: [`${site.origin}/1`, `${site.origin}/unknown`] });
    expect(again).toMatchObject({ queued: 1, refused: [{ url: `${site.origin}/unknown` }] });

    await engine.request('resume', {});
    await until(() => site.paths().includes('/2') && site.paths().includes('/extra'));
    await until(() => site.paths().filter((path) => path === '/1').length === 2);

    await engine.request('stop', {});
    for (const { ended } of workers) expect((await ended()).endReason).toBe('stopped');
    expect(site.paths()).not.toContain(new URL(removed.url).pathname);
    await until(async () => (await snapshot()).run.state === 'ended');
    expect((await decisions()).filter(({ text }) => text === 'You set the ceiling to 7/s.')).toHaveLength(1);
    await expect(engine.request('resume', {})).rejects.toThrow('No worker is running');
  });

  test('shows the refusal budget as the workers report it, and makes none up for an older worker', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    const worker = await startWorker(redis.url, { seeds: [`${site.origin}/0`], refusalBudget: 7 });
    const { snapshot } = await startWatch(redis.url);
    await until(async () => (await snapshot()).targets[0]?.refusalsLeft === 7);
    const { target } = LocalFigures.prototype;
    const asOlder = vi.spyOn(LocalFigures.prototype, 'target').mockImplementation(function (
      this: LocalFigures,
      ...given
    ) {
      return { ...target.apply(this, given), refusalsLeft: undefined };
    });
    onTestFinished(() => asOlder.mockRestore());
    await until(async () => (await snapshot()).targets[0]?.refusalsLeft === undefined);
    await worker.engine.request('stop', {});
  });

  test('answers while other questions still wait for a stalled Redis', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(1))];
    await (await startWorker(redis.url, { seeds: [`${site.origin}/0`] })).ended();
    const { engine } = await startWatch(redis.url);
    redis.signal('SIGSTOP');
    const order: string[] = [];
    const asked = (['inFlight', 'exits'] as const).map((name) =>
      engine.request(name, {}).catch(() => order.push(name)),
    );
    await engine.request('snapshot', {});
    order.push('snapshot');
    await Promise.all([...asked, engine.request('close', {})]);
    redis.signal('SIGCONT');
    expect(order[0]).toBe('snapshot');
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

  test('keeps a parked target from a worker that joins or resumes, until it is unparked', async () => {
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
    const resumed = other.hits.length;
    await until(() => other.hits.length > resumed + 5);
    expect(parked.hits).toHaveLength(sentBefore);
    await engine.request('unpark', { targets: ['127.0.0.1'] });
    await until(() => parked.hits.length > sentBefore);
  });

  test('shows no rates while Redis is lost, and live ones once it is back', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(5000))];
    await startWorker(redis.url, { seeds: [`${site.origin}/0`], rate: 20, maxRate: 20 });
    const { engine } = await startWatch(redis.url);
    const shown = { run: null, target: null };
    engine.on('message', (event) => {
      if (event.type === 'update') Object.assign(shown, { run: event.run, target: event.targets[0] ?? shown.target });
    });
    const isLive = () => shown.run?.totals.rate > 0 && shown.target?.rate > 0;
    await until(isLive);
    await redis.kill();
    await until(() => shown.run.pauseReason !== null);
    const still = { rate: 0, inFlight: 0 };
    expect(shown).toMatchObject({
      run: { totals: still, fleet: { workers: [{ state: 'paused', totals: still }] } },
      target: { ...still, stateText: 'Waiting for Redis' },
    });
    await redis.restart();
    await until(isLive);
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
});
