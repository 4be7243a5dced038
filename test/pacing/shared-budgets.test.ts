import { expect, test } from 'vitest';
import type { Permit } from '../../src/pacing/limiter.ts';
import { LocalLimiter } from '../../src/pacing/local-limiter.ts';
import { SharedBudgets } from '../../src/pacing/shared-budgets.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { tuningSchema } from '../../src/protocol/settings-schema.ts';
import { resolveSettings, targetSettings } from '../../src/settings/resolve.ts';

const FEEDBACK = { verdict: 'ok', status: 200, kind: 'page', repeated: false, timedOut: false } as const;

/** Crawls that always have work, in virtual time. */
function crawls(latencyMs: number, ...wanted: [target: string, config: Config][]) {
  const budgets = new SharedBudgets();
  let nowMs = 1000;
  const members = wanted.map(([target, config]) => {
    const tuning = tuningSchema.parse(targetSettings(resolveSettings({ mode: 'fixed', ...config }), target));
    const local = new LocalLimiter({ tuningFor: () => tuning, memoryOf: () => ({}), random: () => 0.5 });
    const own = { target, isCrawling: true, dueAtMs: 0, open: [] as [number, Permit][] };
    const wake = () => Object.assign(own, { dueAtMs: 0 });
    const limiter = budgets.join({ name: target, limiter: local, isCrawling: () => own.isCrawling, wake, note() {} });
    return Object.assign(own, { limiter });
  });
  async function run(seconds: number) {
    const result = { sent: members.map(() => 0), mostInFlight: 0 };
    for (const endMs = nowMs + seconds * 1000; nowMs < endMs; nowMs += 5) {
      for (const [index, member] of members.entries()) {
        const { limiter, open, target } = member;
        while (open[0] && open[0][0] <= nowMs) {
          await limiter.report(
            [{ type: 'judged', permit: open.shift()[1], feedback: { ...FEEDBACK, latencyMs } }],
            nowMs,
          );
          member.dueAtMs = 0;
        }
        if (!member.isCrawling || member.dueAtMs > nowMs) continue;
        const [{ permits, retryAtMs }] = await limiter.acquire([{ target, count: 4 }], nowMs);
        member.dueAtMs = retryAtMs ?? Infinity;
        for (const permit of permits) open.push([nowMs + latencyMs, permit]);
        result.sent[index] += permits.length;
        result.mostInFlight = Math.max(result.mostInFlight, members.flatMap((one) => one.open).length);
      }
    }
    return result;
  }
  return { members, run, nowMs: () => nowMs };
}

test.each([
  ['a.test', 'a.test'],
  ['www.a.test', '*.a.test'],
  ['*.a.test', 'a.test'],
])('crawls of %s and %s take turns under the lower ceiling, for as long as both crawl', async (first, second) => {
  const { members, run } = crawls(20, [first, { maxRate: 10 }], [second, { maxRate: 4 }]);
  await run(1);
  for (const count of (await run(20)).sent) expect(count).toBeCloseTo(40, -0.7);
  members[1].isCrawling = false;
  await run(2);
  expect((await run(10)).sent[0]).toBeCloseTo(100, -1);
});

test('other hosts are not held back', async () => {
  const { run } = crawls(20, ['a.test', { maxRate: 10 }], ['*.b.a.test', { maxRate: 4 }]);
  expect((await run(10)).sent).toEqual([expect.closeTo(100, -1), expect.closeTo(40, -1)]);
});

test('the cap on requests in flight is shared, and a crawl that ends gives its slots back', async () => {
  const config = { maxRate: 100, concurrency: 2 };
  const { members, run, nowMs } = crawls(500, ['a.test', config], ['a.test', config]);
  await run(2);
  expect(await run(10)).toEqual({ mostInFlight: 2, sent: [expect.closeTo(20, -0.7), expect.closeTo(20, -0.7)] });
  Object.assign(members[1], { isCrawling: false, open: [] }).limiter.leave(nowMs());
  expect((await run(10)).sent[0]).toBeCloseTo(40, -0.7);
});
