import * as limits from '../../../src/demo/limits.ts';
import type { RandomSource } from '../../../src/pacing/limiter.ts';
import { EPOCH_MS } from '../../support/virtual-clock.ts';

export interface BenchHost {
  limit: limits.HiddenLimit;
  /** Valid pages that the host allows in this many seconds. */
  allowed(seconds: number): number;
  /** A response that takes over three times this long is harm. Unset where slowness has nothing to do with load. */
  normalMs?: number;
  crawlDelaySeconds?: number;
  /** Its errors have nothing to do with pace, so they are not harm. */
  errorsAreRandom?: boolean;
}

export const CEILING = 20;

type Make = (rate: number, random: RandomSource, seconds: number) => BenchHost;

export const between = (random: RandomSource, low: number, high: number) => low + random() * (high - low);
export const oneOf = <T>(random: RandomSource, values: T[]) => values[Math.floor(random() * values.length)] as T;
const burstFor = (rate: number, random: RandomSource) => Math.max(2, Math.round(rate * between(random, 0.5, 2.5)));
const steady = (rate: number) => (seconds: number) => Math.min(rate, CEILING) * seconds;
export const answer = (status: number, delayMs: number) => ({ status, headers: [], challenge: false, delayMs });

/** Gives a limit the time that a healthy server takes to answer. */
function taking(random: RandomSource, limit: limits.HiddenLimit): limits.HiddenLimit {
  const workMs = between(random, 10, 80);
  return {
    answer(nowMs) {
      const reply = limit.answer(nowMs);
      return { ...reply, delayMs: reply.status === 200 ? workMs * between(random, 0.85, 1.15) : 2 };
    },
  };
}

function windowFor(rate: number, random: RandomSource, choices: number[]) {
  const seconds = oneOf(random, choices) * (rate < 1 ? 10 : rate < 3 ? 3 : 1);
  const size = Math.max(1, Math.round(rate * seconds));
  return { seconds, size };
}

const bucketWith =
  (retryAfter: boolean): Make =>
  (rate, random) => {
    const retryAfterSeconds = retryAfter ? oneOf(random, [1, 1, 2, 3, 5]) : undefined;
    const limit = limits.tokenBucket({ ratePerSecond: rate, burst: burstFor(rate, random), retryAfterSeconds });
    return { limit: taking(random, limit), allowed: steady(rate) };
  };

const windowOf =
  (choices: number[]): Make =>
  (rate, random) => {
    const { seconds, size } = windowFor(rate, random, choices);
    const limit = limits.slidingWindow({ maxRequests: size, windowMs: seconds * 1000, countsRefused: random() < 0.3 });
    return { limit: taking(random, limit), allowed: steady(size / seconds) };
  };

/** The eight kinds of host that the headline figures are a mean of. */
export const HEADLINE: Record<string, Make> = {
  'token bucket, Retry-After': bucketWith(true),
  'sliding window, bare 429': windowOf([1, 2, 5, 10]),
  'challenge as 200, with a penalty': (rate, random) => {
    const options = { ratePerSecond: rate, burst: burstFor(rate, random), penaltyMs: between(random, 2000, 10_000) };
    return { limit: taking(random, limits.challengeWall(options)), allowed: steady(rate) };
  },
  'server that slows down': (rate, random) => {
    if (random() < 0.5) {
      const normalMs = (1000 / rate) * between(random, 0.6, 1.5);
      const limit = limits.slowsUnderLoad({ capacityPerSecond: rate, baseDelayMs: normalMs, maxQueueMs: 30_000 });
      return { limit, normalMs, allowed: steady(rate * 0.6) };
    }
    // Latency follows 1 / (1 - load), as a queue with other visitors in it does.
    const normalMs = between(random, 30, 80);
    const spanMs = Math.max(2000, 8000 / rate);
    let arrivals: number[] = [];
    const limit = {
      answer(nowMs: number) {
        arrivals = arrivals.filter((atMs) => atMs > nowMs - spanMs);
        const load = Math.min(0.95, (arrivals.length / spanMs / rate) * 1000);
        arrivals.push(nowMs);
        return answer(200, normalMs / (1 - load));
      },
    };
    return { limit, normalMs, allowed: steady(rate * 0.6) };
  },
  'quota headers': (rate, random) => {
    const { seconds, size } = windowFor(rate, random, [2, 5, 10, 30]);
    return {
      limit: taking(random, limits.announcedQuota({ quota: size, windowSeconds: seconds })),
      allowed: steady(size / seconds),
    };
  },
  'limit that drops and returns': (rate, random, seconds) => {
    const dropped = rate * between(random, 0.25, 0.5);
    const [after, lasts] = [seconds * between(random, 0.25, 0.4), seconds * between(random, 0.25, 0.35)];
    const limit = limits.dropsAndReturns({
      ratePerSecond: rate,
      droppedRatePerSecond: dropped,
      burst: burstFor(dropped * 2, random),
      dropsAfterMs: after * 1000,
      dropLastsMs: lasts * 1000,
    });
    return { limit: taking(random, limit), allowed: (total) => rate * (total - lasts) + dropped * lasts };
  },
  'Crawl-delay': (rate, random) => {
    const crawlDelaySeconds = rate < 3 ? Math.ceil(1 / rate) : oneOf(random, [0.25, 0.5, 1, 2]);
    return { limit: taking(random, limits.noLimit()), crawlDelaySeconds, allowed: steady(1 / crawlDelaySeconds) };
  },
  'no limit': (_rate, random) => ({ limit: taking(random, limits.noLimit()), allowed: steady(CEILING) }),
};

export const OTHERS: Record<string, Make> = {
  'token bucket, bare 429': bucketWith(false),
  'token bucket, bare 503': (rate, random, seconds) => {
    const host = bucketWith(false)(rate, random, seconds);
    const limit = {
      answer(nowMs: number) {
        const reply = host.limit.answer(nowMs);
        return reply.status === 429 ? { ...reply, status: 503 } : reply;
      },
    };
    return { ...host, limit };
  },
  'noisy latency': (_rate, random) => {
    const [medianMs, sigma] = [between(random, 30, 90), between(random, 0.3, 0.8)];
    const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
    return { limit: { answer: () => answer(200, medianMs * Math.exp(sigma * normal())) }, allowed: steady(CEILING) };
  },
  'random 500, 502 and 503': (_rate, random) => {
    const share = between(random, 0.01, 0.05);
    const limit = { answer: () => answer(random() < share ? oneOf(random, [500, 502, 503]) : 200, 0) };
    return { limit: taking(random, limit), allowed: steady(CEILING * (1 - share)), errorsAreRandom: true };
  },
};

/** Latency as a function of the arrivals in the last second or two, as a share of capacity. */
const slowingBy =
  (factorAt: (load: number) => number): Make =>
  (rate, random) => {
    const normalMs = between(random, 15, 80);
    const spanMs = Math.max(oneOf(random, [1000, 2000]), 3000 / rate);
    let arrivals: number[] = [];
    const limit = {
      answer(nowMs: number) {
        arrivals = [...arrivals.filter((atMs) => atMs > nowMs - spanMs), nowMs];
        return answer(200, normalMs * factorAt((arrivals.length / spanMs / rate) * 1000) * between(random, 0.95, 1.05));
      },
    };
    return { limit, normalMs, allowed: steady(rate * 0.6) };
  };

/** Harder relatives of the headline hosts. */
export const VARIANTS: Record<string, Make> = {
  'token bucket, burst of 3 to 8 s': (rate, random) => {
    const burst = Math.round(rate * between(random, 3, 8));
    const limit = limits.tokenBucket({ ratePerSecond: rate, burst, retryAfterSeconds: oneOf(random, [1, 2, 5, 10]) });
    return { limit: taking(random, limit), allowed: steady(rate) };
  },
  'sliding window of 5 or 10 s': windowOf([5, 10]),
  'sliding window of 20 to 60 s': windowOf([20, 30, 60]),
  'fixed window, bare 429': (rate, random) => {
    const { seconds, size } = windowFor(rate, random, [1, 2, 5, 10]);
    const quota = limits.announcedQuota({ quota: size, windowSeconds: seconds });
    const limit = { answer: (nowMs: number) => ({ ...quota.answer(nowMs), headers: [] }) };
    return { limit: taking(random, limit), allowed: steady(size / seconds) };
  },
  'challenge, penalty of 10 to 30 s': (rate, random) => {
    const options = { ratePerSecond: rate, burst: burstFor(rate, random), penaltyMs: between(random, 10_000, 30_000) };
    return { limit: taking(random, limits.challengeWall(options)), allowed: steady(rate) };
  },
  'challenge past a window, with a penalty': (rate, random, total) => {
    const host = windowOf([1, 2, 5, 10])(rate, random, total);
    const penaltyMs = between(random, 2000, 10_000);
    let penaltyEndsAtMs = 0;
    const limit = {
      answer(nowMs: number) {
        const reply = host.limit.answer(nowMs);
        if (reply.status === 429 && nowMs >= penaltyEndsAtMs) penaltyEndsAtMs = nowMs + penaltyMs;
        return { ...reply, status: 200, challenge: nowMs < penaltyEndsAtMs };
      },
    };
    return { ...host, limit };
  },
  'latency that rises past a knee': (rate, random, seconds) => {
    const slope = between(random, 3, 15);
    return slowingBy((load) => 1 + Math.max(0, load - 1) * slope)(rate, random, seconds);
  },
  'latency that rises with load squared': slowingBy((load) => 1 + 3 * load ** 2),
  'X-RateLimit, reset as epoch time': (rate, random) => {
    const { seconds, size } = windowFor(rate, random, [2, 5, 10, 30, 60]);
    const [originMs, round] = [EPOCH_MS + random() * 1000, oneOf(random, [Math.ceil, Math.floor])];
    let [resetsAtMs, remaining] = [0, 0];
    const limit = {
      answer(elapsedMs: number) {
        const nowMs = originMs + elapsedMs;
        if (nowMs >= resetsAtMs) [resetsAtMs, remaining] = [nowMs + seconds * 1000, size];
        const status = remaining-- > 0 ? 200 : 429;
        const headers: [string, string][] = [
          ['Date', new Date(nowMs).toUTCString()],
          ['X-RateLimit-Limit', `${size}`],
          ['X-RateLimit-Remaining', `${Math.max(0, remaining)}`],
          ['X-RateLimit-Reset', `${round(resetsAtMs / 1000)}`],
        ];
        return { ...answer(status, 0), headers };
      },
    };
    return { limit: taking(random, limit), allowed: steady(size / seconds) };
  },
};
