import { describe, expect, it } from 'vitest';
import {
  announcedQuota,
  challengeWall,
  crawlDelay,
  dropsAndReturns,
  type HiddenLimit,
  type LimitAnswer,
  noLimit,
  slidingWindow,
  slowsUnderLoad,
  tokenBucket,
} from '../../src/demo/limits.ts';

function offer(limit: HiddenLimit, ratePerSecond: number, seconds: number, startMs = 0): LimitAnswer[] {
  return Array.from({ length: ratePerSecond * seconds }, (_, n) => limit.answer(startMs + (n * 1000) / ratePerSecond));
}
const served = (answers: LimitAnswer[]): number =>
  answers.filter(({ status, challenge }) => status === 200 && !challenge).length;

describe.each<[string, () => HiddenLimit]>([
  ['tokenBucket', () => tokenBucket({ ratePerSecond: 3, burst: 1 })],
  ['slidingWindow', () => slidingWindow({ maxRequests: 6, windowMs: 2000 })],
  ['crawlDelay', () => crawlDelay({ delaySeconds: 1 / 3 })],
  ['challengeWall', () => challengeWall({ ratePerSecond: 3, burst: 3, penaltyMs: 5000 })],
  ['slowsUnderLoad', () => slowsUnderLoad({ capacityPerSecond: 3, baseDelayMs: 20, maxQueueMs: 1000 })],
  ['announcedQuota', () => announcedQuota({ quota: 30, windowSeconds: 10 })],
])('%s at 3 a second', (_, create) => {
  it('serves a client that keeps to it', () => expect(served(offer(create(), 3, 60))).toBe(180));
  it('serves no more to a faster one', () => expect(served(offer(create(), 12, 60))).toBeLessThanOrEqual(185));
});

it('noLimit serves everything', () => {
  expect(served(offer(noLimit(), 1000, 1))).toBe(1000);
});

it('tokenBucket says when to come back', () => {
  const limit = tokenBucket({ ratePerSecond: 1, burst: 1, retryAfterSeconds: 3 });
  expect(offer(limit, 2, 1)[1]).toMatchObject({ status: 429, headers: [['Retry-After', '3']] });
});

it('slidingWindow can lock out a client that never slows down', () => {
  expect(served(offer(slidingWindow({ maxRequests: 6, windowMs: 2000, countsRefused: true }), 4, 60))).toBe(6);
});

it('challengeWall challenges with a 200 until the penalty is over', () => {
  const limit = challengeWall({ ratePerSecond: 1, burst: 1, penaltyMs: 5000 });
  const answers = [0, 100, 5099, 5100].map((nowMs) => limit.answer(nowMs));
  expect(answers.map(({ challenge }) => challenge)).toEqual([false, true, true, false]);
  expect(answers.every(({ status }) => status === 200)).toBe(true);
});

it('slowsUnderLoad answers later and later, and recovers', () => {
  const limit = slowsUnderLoad({ capacityPerSecond: 4, baseDelayMs: 20, maxQueueMs: 2000 });
  expect([0, 0, 0, 1000].map((nowMs) => limit.answer(nowMs).delayMs)).toEqual([20, 270, 520, 20]);
});

it('announcedQuota counts down', () => {
  const limit = announcedQuota({ quota: 2, windowSeconds: 10 });
  expect([0, 1500, 4000, 10_000].map((nowMs) => Object.fromEntries(limit.answer(nowMs).headers))).toMatchObject([
    { RateLimit: '"default";r=1;t=10', 'RateLimit-Policy': '"default";q=2;w=10' },
    { RateLimit: '"default";r=0;t=9' },
    { RateLimit: '"default";r=0;t=6', 'Retry-After': '6' },
    { RateLimit: '"default";r=1;t=10' },
  ]);
});

it('dropsAndReturns counts from the first request', () => {
  const limit = dropsAndReturns({
    ratePerSecond: 8,
    droppedRatePerSecond: 2,
    burst: 1,
    dropsAfterMs: 10_000,
    dropLastsMs: 10_000,
  });
  expect([50_000, 60_000, 70_000].map((startMs) => served(offer(limit, 8, 10, startMs)))).toEqual([80, 20, 80]);
});
