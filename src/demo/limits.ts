/**
 * The ways in which servers limit a crawler. No I/O and no clock: time is an argument, so the practice web and
 * benchmarks in virtual time can share them.
 */

export interface LimitAnswer {
  status: number;
  headers: [string, string][];
  /** The body is a challenge page instead of the content. */
  challenge: boolean;
  /** How long the server takes before it answers. */
  delayMs: number;
}

export interface HiddenLimit {
  /** Counts one request that arrives at `nowMs`. Time must not run backwards; its origin does not matter. */
  answer(nowMs: number): LimitAnswer;
}

/** Rounding must not refuse a client that keeps exactly to the limit. */
const EPSILON = 1e-6;

function reply(status: number, headers: [string, string][] = []): LimitAnswer {
  return { status, headers, challenge: false, delayMs: 0 };
}

/** Returns a function that takes a token, if there is one, from a bucket that starts full. */
function bucket(burst: number): (nowMs: number, ratePerSecond: number) => boolean {
  let tokens = burst;
  let filledAtMs: number | null = null;
  return (nowMs, ratePerSecond) => {
    tokens = Math.min(burst, tokens + ((nowMs - (filledAtMs ?? nowMs)) / 1000) * ratePerSecond);
    filledAtMs = nowMs;
    if (tokens < 1 - EPSILON) return false;
    tokens -= 1;
    return true;
  };
}

export function noLimit(): HiddenLimit {
  return { answer: () => reply(200) };
}

/** Answers 429 when the bucket is empty, with Retry-After if `retryAfterSeconds` is given. */
export function tokenBucket(options: {
  ratePerSecond: number;
  burst: number;
  retryAfterSeconds?: number;
}): HiddenLimit {
  const { ratePerSecond, burst, retryAfterSeconds } = options;
  const take = bucket(burst);
  return {
    answer(nowMs) {
      if (take(nowMs, ratePerSecond)) return reply(200);
      return reply(429, retryAfterSeconds === undefined ? [] : [['Retry-After', String(retryAfterSeconds)]]);
    },
  };
}

/** Answers a bare 429 while the last `windowMs` hold `maxRequests`. With `countsRefused`, refusals fill it too. */
export function slidingWindow(options: {
  maxRequests: number;
  windowMs: number;
  countsRefused?: boolean;
}): HiddenLimit {
  const { maxRequests, windowMs, countsRefused = false } = options;
  const latestArrivalsMs: number[] = new Array(maxRequests).fill(Number.NEGATIVE_INFINITY);
  let oldest = 0;
  return {
    answer(nowMs) {
      const hasRoom = nowMs - (latestArrivalsMs[oldest] ?? nowMs) >= windowMs - EPSILON;
      if (hasRoom || countsRefused) {
        latestArrivalsMs[oldest] = nowMs;
        oldest = (oldest + 1) % maxRequests;
      }
      return reply(hasRoom ? 200 : 429);
    },
  };
}

/** Enforces a robots.txt Crawl-delay, with room for network jitter. */
export function crawlDelay({ delaySeconds, burst = 4 }: { delaySeconds: number; burst?: number }): HiddenLimit {
  return tokenBucket({ ratePerSecond: 1 / delaySeconds, burst, retryAfterSeconds: Math.ceil(delaySeconds) });
}

/** Once the bucket runs dry, every request for `penaltyMs` gets a challenge page, by default with status 200. */
export function challengeWall(options: {
  ratePerSecond: number;
  burst: number;
  penaltyMs: number;
  status?: number;
}): HiddenLimit {
  const { ratePerSecond, burst, penaltyMs, status = 200 } = options;
  const take = bucket(burst);
  let penaltyEndsAtMs = Number.NEGATIVE_INFINITY;
  return {
    answer(nowMs) {
      if (nowMs >= penaltyEndsAtMs) {
        if (take(nowMs, ratePerSecond)) return reply(200);
        penaltyEndsAtMs = nowMs + penaltyMs;
      }
      return { ...reply(status), challenge: true };
    },
  };
}

/** Works off a queue at `capacityPerSecond`. Answers come later as it grows, and are 503 past `maxQueueMs`. */
export function slowsUnderLoad(options: {
  capacityPerSecond: number;
  baseDelayMs: number;
  maxQueueMs: number;
}): HiddenLimit {
  const { capacityPerSecond, baseDelayMs, maxQueueMs } = options;
  let idleAtMs = Number.NEGATIVE_INFINITY;
  return {
    answer(nowMs) {
      const queueMs = Math.max(0, idleAtMs - nowMs);
      if (queueMs > maxQueueMs) return { ...reply(503), delayMs: baseDelayMs };
      idleAtMs = nowMs + queueMs + 1000 / capacityPerSecond;
      return { ...reply(200), delayMs: baseDelayMs + queueMs };
    },
  };
}

/** A quota for each fixed window, announced on every answer in the IETF draft's RateLimit headers. */
export function announcedQuota({ quota, windowSeconds }: { quota: number; windowSeconds: number }): HiddenLimit {
  let resetsAtMs = Number.NEGATIVE_INFINITY;
  let remaining = 0;
  return {
    answer(nowMs) {
      if (nowMs >= resetsAtMs) {
        resetsAtMs = nowMs + windowSeconds * 1000;
        remaining = quota;
      }
      const allowed = remaining > 0;
      if (allowed) remaining--;
      const resetSeconds = String(Math.max(1, Math.ceil((resetsAtMs - nowMs) / 1000 - EPSILON)));
      const headers: [string, string][] = [
        ['RateLimit-Policy', `"default";q=${quota};w=${windowSeconds}`],
        ['RateLimit', `"default";r=${remaining};t=${resetSeconds}`],
      ];
      return allowed ? reply(200, headers) : reply(429, [...headers, ['Retry-After', resetSeconds]]);
    },
  };
}

/** A bucket with bare 429s, whose rate drops `dropsAfterMs` after the first request and returns `dropLastsMs` later. */
export function dropsAndReturns(options: {
  ratePerSecond: number;
  droppedRatePerSecond: number;
  burst: number;
  dropsAfterMs: number;
  dropLastsMs: number;
}): HiddenLimit {
  const { ratePerSecond, droppedRatePerSecond, burst, dropsAfterMs, dropLastsMs } = options;
  const take = bucket(burst);
  let dropsAtMs: number | undefined;
  return {
    answer(nowMs) {
      dropsAtMs ??= nowMs + dropsAfterMs;
      const isDropped = nowMs >= dropsAtMs && nowMs < dropsAtMs + dropLastsMs;
      return reply(take(nowMs, isDropped ? droppedRatePerSecond : ratePerSecond) ? 200 : 429);
    },
  };
}
