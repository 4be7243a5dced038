// What the crawl loop relies on, of both limiters. Redis keeps its own time, so these tests use the real clock,
// and assert only what no delay can make untrue.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { SharedLimiter } from '../../src/backend/redis/shared-limiter.ts';
import type { Feedback, Limiter, Permit } from '../../src/pacing/limiter.ts';
import { LocalLimiter } from '../../src/pacing/local-limiter.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { resolveSettings, targetSettings } from '../../src/settings/resolve.ts';
import { until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';

const UNPACED: Config = { preset: 'own-site' };
const OK: Feedback = { verdict: 'ok', status: 200, kind: 'page', latencyMs: 5, repeated: false, timedOut: false };

function localLimiter(config: Config) {
  const tuningFor = (target: string) => targetSettings(resolveSettings(config), target);
  return new LocalLimiter({ tuningFor, memoryOf: () => ({}), random: () => 0 });
}

/** `skewMs` sets this process's clock wrong. */
function client(limiter: Limiter, local: LocalLimiter, skewMs = 0) {
  const now = () => Date.now() + skewMs;
  const ask = async (count = 1, target = 'site') => (await limiter.acquire([{ target, count }], now()))[0];
  return {
    now,
    ask,
    view: () => local.view('site', now()),
    async take() {
      for (;;) {
        const { permits, retryAtMs } = await ask();
        if (permits[0]) return permits[0];
        await sleep((retryAtMs ?? now() + 10) - now());
      }
    },
    isPermitValid: (permit: Permit) => limiter.isPermitValid(permit, now()),
    report: (...reports: Parameters<Limiter['report']>[0]) => limiter.report(reports, now()),
    finish: (permit: Permit, feedback = OK) => limiter.report([{ type: 'judged', permit, feedback }], now()),
    refuse: (permit: Permit, headers: [string, string][] = []) =>
      limiter.report(
        [
          { type: 'answered', permit, status: 429, headers },
          { type: 'judged', permit, feedback: null },
        ],
        now(),
      ),
  };
}

async function processOn(redis: Awaited<ReturnType<typeof startRedis>>, config: Config, skewMs = 0) {
  const local = localLimiter(config);
  const limiter = new SharedLimiter(await redis.link(), local, () => Date.now() + skewMs);
  onTestFinished(() => limiter.close());
  return { ...client(limiter, local, skewMs), die: () => limiter.close() };
}

const kinds = {
  local: async (config: Config) => {
    const local = localLimiter(config);
    return client(local, local);
  },
  ...(hasRedis() && { redis: async (config: Config) => processOn(await startRedis(), config) }),
};

describe.each(Object.entries(kinds))('the %s limiter', (_name, make) => {
  test('grants one permit at the start, and says when the next is due', async () => {
    const limiter = await make({ rate: 0.05, minRate: 0.05, maxRate: 1000 });
    const { permits, retryAtMs } = await limiter.ask(4);
    expect(permits).toHaveLength(1);
    expect(retryAtMs - Date.now()).toBeGreaterThan(15_000);
    expect((await limiter.ask()).permits).toEqual([]);
    expect((await limiter.ask(1, 'other')).permits).toHaveLength(1);
  });

  test('tells when a permit could be had, without granting one', async () => {
    const limiter = await make({ rate: 0.05, minRate: 0.05 });
    const { permits, retryAtMs } = await limiter.ask(0);
    expect([permits, retryAtMs !== null && retryAtMs <= Date.now()]).toEqual([[], true]);
    await limiter.take();
    expect((await limiter.ask(0)).retryAtMs - Date.now()).toBeGreaterThan(15_000);
  });

  test('never exceeds its ceiling by more than a burst', async () => {
    const limiter = await make({ rate: 40, maxRate: 40 });
    const startMs = Date.now();
    for (let count = 0; count < 22; count++) await limiter.finish(await limiter.take());
    expect(Date.now() - startMs).toBeGreaterThanOrEqual((20 / 40) * 1000 - 5);
  });

  test('takes an unused permit back', async () => {
    const limiter = await make({ rate: 0.05, minRate: 0.05 });
    await limiter.report({ type: 'crawl-delay', target: 'site', seconds: 20 });
    await limiter.report({ type: 'unused', permit: await limiter.take() });
    expect((await limiter.ask()).permits).toHaveLength(1);
  });

  test('caps the requests in flight, until one has been received', async () => {
    const limiter = await make({ ...UNPACED, concurrency: 3 });
    const { permits, retryAtMs } = await limiter.ask(5);
    expect([permits.length, retryAtMs]).toEqual([3, null]);
    await limiter.report({ type: 'received', permit: permits[0] });
    expect((await limiter.ask(5)).permits).toHaveLength(1);
  });

  test('holds for Retry-After, and takes back the permits that it has granted', async () => {
    const limiter = await make(UNPACED);
    const [first, second] = (await limiter.ask(2)).permits;
    expect(await limiter.isPermitValid(first)).toBe(true);
    const decisions = await limiter.refuse(first, [['Retry-After', '600']]);
    expect(decisions.map(({ kind }) => kind)).toEqual(['cut', 'hold']);
    expect(await limiter.isPermitValid(second)).toBe(false);
    const grant = await limiter.ask();
    expect(grant).toMatchObject({ permits: [], parked: false });
    expect(grant.retryAtMs - Date.now()).toBeGreaterThan(590_000);
  });

  test('parks a target that asks for too long a wait', async () => {
    const limiter = await make(UNPACED);
    await limiter.refuse(await limiter.take(), [['Retry-After', '99999999999']]);
    expect(await limiter.ask()).toMatchObject({ permits: [], parked: true });
  });

  test('keeps to Crawl-delay', async () => {
    const limiter = await make(UNPACED);
    await limiter.report({ type: 'crawl-delay', target: 'site', seconds: 30 });
    const { permits, retryAtMs } = await limiter.ask(4);
    expect(permits).toHaveLength(1);
    expect(retryAtMs - Date.now()).toBeGreaterThan(25_000);
  });

  test('stops at an hourly budget', async () => {
    const limiter = await make({ ...UNPACED, hourlyBudget: 3 });
    for (let count = 0; count < 3; count++) await limiter.finish(await limiter.take());
    expect((await limiter.ask()).permits).toEqual([]);
    expect(limiter.view().stateText).toBe('Hourly budget spent');
  });

  test('halves its rate once for a burst of refusals', async () => {
    const limiter = await make({ rate: 100, maxRate: 100 });
    const permits = [await limiter.take(), await limiter.take(), await limiter.take()];
    await sleep(2);
    const decisions = [];
    for (const permit of permits) decisions.push(...(await limiter.refuse(permit)));
    expect(decisions.filter(({ kind }) => kind === 'cut')).toHaveLength(1);
  });
});

describe.runIf(hasRedis())('processes that share a Redis', () => {
  test('share one bucket, however wrong their clocks are', async () => {
    const redis = await startRedis();
    const config = { rate: 0.05, minRate: 0.05 };
    const [first, second] = [await processOn(redis, config, -3_600_000), await processOn(redis, config, 3_600_000)];
    await first.take();
    const { permits, retryAtMs } = await second.ask();
    expect(permits).toEqual([]);
    expect(retryAtMs - second.now()).toBeGreaterThan(15_000);
    // The next turn is kept for the first process, which has been told of it.
    expect(retryAtMs - second.now()).toBeLessThanOrEqual(40_001);
  });

  test('keep to the strictest ceiling, and each gets turns', async () => {
    const redis = await startRedis();
    const [strict, eager] = [await processOn(redis, { rate: 10, maxRate: 10 }), await processOn(redis, UNPACED)];
    await strict.finish(await strict.take());
    const startMs = Date.now();
    let eagerCount = 0;
    let isOver = false;
    const eagerLoop = (async () => {
      for (; !isOver; eagerCount++) await eager.finish(await eager.take());
    })();
    for (let count = 0; count < 4; count++) await strict.finish(await strict.take());
    isOver = true;
    await eagerLoop;
    expect(eagerCount + 4).toBeLessThanOrEqual((Date.now() - startMs) / 100 + 3);
    expect(eager.view().stateText).toBe('At the ceiling of another process');
  });

  test('share a hold, also with a process that starts later', async () => {
    const redis = await startRedis();
    const [first, second] = [await processOn(redis, UNPACED), await processOn(redis, UNPACED)];
    const [refused, granted] = [await first.take(), await second.take()];
    await first.refuse(refused, [['Retry-After', '600']]);
    expect(await second.isPermitValid(granted)).toBe(false);
    const late = await processOn(redis, UNPACED);
    expect((await late.ask()).permits).toEqual([]);
    expect(late.view()).toMatchObject({ state: 'holding', stateText: 'Retry-After' });
  });

  test('share a bucket that Shopify says is full', async () => {
    const redis = await startRedis();
    const [first, second] = [await processOn(redis, UNPACED), await processOn(redis, UNPACED)];
    await second.finish(await second.take());
    const permit = await first.take();
    await first.report({
      type: 'answered',
      permit,
      status: 200,
      headers: [['X-Shopify-Shop-Api-Call-Limit', '40/40']],
    });
    await first.finish(permit);
    // It hears of the quota with this answer.
    await second.ask();
    expect(second.view()).toMatchObject({ state: 'holding', stateText: 'Quota used up' });
  });

  test('learn one limit from all of their traffic', async () => {
    const redis = await startRedis();
    const config = { rate: 20, maxRate: 20 };
    const pair = [await processOn(redis, config), await processOn(redis, config)];
    for (let count = 0; count < 20; count++) await pair[count % 2].finish(await pair[count % 2].take());
    const [cut] = await pair[0].refuse(await pair[0].take());
    expect(cut.kind).toBe('cut');
    await pair[1].finish(await pair[1].take());
    const [first, second] = pair.map((one) => one.view());
    expect(second.allowedRate).toBeLessThan(11);
    expect(second.learnedLimit / first.learnedLimit).toBeCloseTo(1, 0);
    const late = await processOn(redis, config);
    await late.ask();
    expect(late.view().learnedLimit / first.learnedLimit).toBeCloseTo(1, 0);
    expect(late.view().allowedRate).toBeLessThan(11);
  });

  test('count one budget', async () => {
    const redis = await startRedis();
    const config = { ...UNPACED, hourlyBudget: 10 };
    const three = [await processOn(redis, config), await processOn(redis, config), await processOn(redis, config)];
    let granted = 0;
    await Promise.all(
      three.map(async (one) => {
        while (one.view().state !== 'holding') {
          for (const permit of (await one.ask(4)).permits) {
            granted++;
            await one.finish(permit);
          }
        }
      }),
    );
    expect(granted).toBe(10);
  });

  test('count requests that are still in flight when a process joins', async () => {
    const redis = await startRedis();
    const config = { ...UNPACED, hourlyBudget: 3 };
    const [first, late] = [await processOn(redis, config), await processOn(redis, config)];
    await first.finish(await first.take());
    await first.take();
    await late.finish(await late.take());
    expect((await late.ask()).permits).toEqual([]);
  });

  test('send nothing past a budget that they hear is spent while they wait to ask', async () => {
    const redis = await startRedis();
    const config = { ...UNPACED, hourlyBudget: 2 };
    const [first, second] = [await processOn(redis, config), await processOn(redis, config)];
    const permit = await first.take();
    await first.report({ type: 'received', permit });
    await second.take();
    const [, { permits }] = await Promise.all([first.finish(permit), first.ask()]);
    expect(permits).toEqual([]);
  });

  test("get a dead process's slots back, but not a live one's", async () => {
    const redis = await startRedis();
    const config = { ...UNPACED, concurrency: 2 };
    const [dead, slow, waiting] = [
      await processOn(redis, config),
      await processOn(redis, config),
      await processOn(redis, config),
    ];
    await slow.take();
    await dead.take();
    dead.die();
    expect((await waiting.ask()).permits).toEqual([]);
    await waiting.take();
    expect((await waiting.ask()).permits).toEqual([]);
  });

  test('put back a hold that they were sitting out when Redis came back empty', async () => {
    const redis = await startRedis();
    const first = await processOn(redis, UNPACED);
    await first.refuse(await first.take(), [['Retry-After', '600']]);
    await redis.kill();
    rmSync(join(redis.dir, 'appendonlydir'), { recursive: true });
    await redis.restart();
    const late = await processOn(redis, UNPACED);
    await until(async () => {
      for (const permit of (await late.ask()).permits) await late.report({ type: 'unused', permit });
      return late.view().state === 'holding';
    });
  });

  test('get no permit while Redis is lost, and put a hold back that it has forgotten', async () => {
    const redis = await startRedis();
    const [first, second] = [await processOn(redis, UNPACED), await processOn(redis, UNPACED)];
    const [refused, unsent] = (await first.ask(2)).permits;
    await redis.kill();
    expect(await first.isPermitValid(unsent)).toBe(false);
    expect((await second.ask()).permits).toEqual([]);
    await first.refuse(refused, [['Retry-After', '600']]);
    await redis.restart();
    await until(async () => {
      for (const permit of (await second.ask()).permits) await second.report({ type: 'unused', permit });
      return second.view().state === 'holding';
    });
  });
});
