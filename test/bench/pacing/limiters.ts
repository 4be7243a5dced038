// Models of the real limiters in real.ts, for tuning and testing in virtual time.
import { type HiddenLimit, tokenBucket } from '../../../src/demo/limits.ts';
import type { RandomSource } from '../../../src/pacing/limiter.ts';
import { answer, type BenchHost, between, oneOf } from './hosts.ts';

const WINDOWS = [5, 10, 15, 20, 30, 60];
const allowing = (rate: number) => (seconds: number) => Math.min(rate, 10) * seconds;

function host(rate: number, status: number, admits: (nowMs: number) => boolean, random: RandomSource): BenchHost {
  const workMs = oneOf(random, [1, 1, 20]);
  const limit = {
    answer: (nowMs) => (admits(nowMs) ? answer(200, workMs * between(random, 0.7, 1.3)) : answer(status, 0.2)),
  };
  return { limit, allowed: allowing(rate) };
}

function nginx(ratePerSecond: number, burst: number, status: number, random: RandomSource) {
  const bucket = tokenBucket({ ratePerSecond, burst: burst + 1 });
  return host(ratePerSecond, status, (nowMs) => bucket.answer(nowMs).status === 200, random);
}

/** This period's requests, refused ones too, and a fading part of the last period's. */
export function haproxy(size: number, periodMs: number): (nowMs: number) => boolean {
  let [startMs, count, lastCount] = [-Infinity, 0, 0];
  return (nowMs) => {
    if (nowMs - startMs >= 2 * periodMs) [startMs, count, lastCount] = [nowMs, 0, 0];
    else if (nowMs - startMs >= periodMs) [startMs, count, lastCount] = [startMs + periodMs, 0, count];
    return Math.floor(++count + lastCount * (1 - (nowMs - startMs) / periodMs)) <= size;
  };
}

const stickTable = (status: number) => (random: RandomSource) => {
  const seconds = oneOf(random, WINDOWS);
  const size = Math.round(9 ** random() * seconds);
  return host(size / seconds, status, haproxy(size, seconds * 1000), random);
};

export function connectionLimit(connections: number, workMs: () => number): HiddenLimit {
  let busyUntilMs: number[] = [];
  return {
    answer(nowMs) {
      busyUntilMs = busyUntilMs.filter((atMs) => atMs > nowMs);
      if (busyUntilMs.length >= connections) return answer(503, 0.2);
      const delayMs = workMs();
      busyUntilMs.push(nowMs + delayMs);
      return answer(200, delayMs);
    },
  };
}

/** `workers` take requests in turn. `busyMs` counts their time. */
export function smallServer(workers: number, workMs: () => number) {
  const idleAtMs = new Array(workers).fill(0);
  const server = {
    busyMs: 0,
    answer(nowMs: number) {
      const [worker, costMs] = [idleAtMs.indexOf(Math.min(...idleAtMs)), workMs()];
      idleAtMs[worker] = Math.max(nowMs, idleAtMs[worker]) + costMs;
      server.busyMs += costMs;
      return answer(200, idleAtMs[worker] - nowMs);
    },
  };
  return server;
}

export const LIMITERS: Record<string, (random: RandomSource) => BenchHost> = {
  'nginx, no burst, 503': (random) => nginx(Math.round(between(random, 1.5, 8.5)), 0, 503, random),
  'nginx, burst, 429': (random) =>
    nginx(Math.round(between(random, 1.5, 8.5)), oneOf(random, [5, 10, 20, 30, 50]), 429, random),
  'nginx, excess queued': (random) => {
    const [rate, workMs] = [Math.round(between(random, 1.5, 8.5)), oneOf(random, [1, 1, 20])];
    let nextMs = 0;
    const limit = {
      answer(nowMs: number) {
        const startMs = Math.max(nowMs, nextMs);
        nextMs = startMs + 1000 / rate;
        return answer(200, startMs - nowMs + workMs);
      },
    };
    return { limit, allowed: allowing(rate) };
  },
  'nginx, by the minute, 429': (random) =>
    nginx(Math.round(between(random, 20, 100)) / 60, oneOf(random, [0, 5, 10, 20]), 429, random),
  'nginx, connections': (random) => {
    const [connections, workMs, spread] = [
      oneOf(random, [1, 2, 2, 3]),
      between(random, 350, 700),
      oneOf(random, [0.02, 0.4]),
    ];
    const limit = connectionLimit(connections, () => workMs * between(random, 1 - spread, 1 + spread));
    return { limit, allowed: allowing((connections * 1000) / workMs) };
  },
  'HAProxy, 429': stickTable(429),
  'HAProxy, 403': stickTable(403),
  'express-rate-limit, silent': (random) => {
    const seconds = oneOf(random, WINDOWS);
    const size = Math.round(9 ** random() * seconds);
    let [resetMs, count] = [0, 0];
    const admits = (nowMs: number) => {
      if (nowMs >= resetMs) [resetMs, count] = [nowMs + seconds * 1000, 0];
      return ++count <= size;
    };
    return host(size / seconds, 429, admits, random);
  },
};
