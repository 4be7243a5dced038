import { describe, expect, test } from 'vitest';
import { slidingWindow, slowsUnderLoad, tokenBucket } from '../../src/demo/limits.ts';
import { Simulation } from '../support/simulation.ts';
import { cuts, gapsOf, memoryOf, oneSite, refusals, reply, scripted } from './support.ts';

const bucket = (ratePerSecond: number) => tokenBucket({ ratePerSecond, burst: 5 });

describe('the controller', () => {
  test('starts low and climbs to the ceiling', async () => {
    const simulation = await oneSite(scripted()).run(30);
    expect(simulation.rate(0, 2)).toBeLessThanOrEqual(1.5);
    expect(simulation.rate(20, 30)).toBeCloseTo(10, 0);
    expect(simulation.view().stateText).toBe('At your ceiling');
  });

  test.each([
    ['429s', reply(429)],
    ['challenges', { ...reply(), challenge: true }],
    ['503s', reply(503)],
    ['time-outs', reply(0)],
  ])('cuts hard on %s and recovers by steps', async (_name, answer) => {
    const simulation = await oneSite(scripted((seconds) => seconds > 20 && seconds < 20.15 && answer)).run(20.5);
    expect(cuts(simulation)[0]?.text).toMatch(/^Cut from 10\/s to [\d.]+\/s after a /);
    const rates = [];
    for (let step = 0; step < 200; step++) rates.push((await simulation.run(0.1)).limiter.view('site', Infinity));
    const allowed = rates.map(({ allowedRate }) => allowedRate as number);
    expect(allowed[0]).toBeLessThan(6.5);
    expect(Math.max(...gapsOf(allowed))).toBeLessThan(1.5);
    expect(allowed.at(-1)).toBeGreaterThan(allowed[0] as number);
  });

  test('cuts once for a whole burst of refusals', async () => {
    const limit = scripted((seconds) => seconds > 20 && seconds < 21 && reply(429, {}, (21 - seconds) * 1000));
    const simulation = await oneSite(limit, { concurrency: 6, refusalBudget: null }).run(30);
    expect(refusals(simulation)).toHaveLength(6);
    expect(cuts(simulation)).toHaveLength(1);
  });

  test('cruises under the limit, and probes ever more rarely', async () => {
    const simulation = await oneSite(bucket(2)).run(2400);
    expect(simulation.rate(60, 2400)).toBeGreaterThan(1.7);
    const gapsMs = gapsOf(simulation.decisions.filter(({ kind }) => kind === 'probe').map(({ atMs }) => atMs));
    expect(gapsMs.length).toBeGreaterThan(1);
    expect(gapsMs).toEqual(gapsMs.toSorted((a, b) => a - b));
    expect(refusals(simulation).length).toBeLessThan(9);
  });

  test('remembers the limit in the next run', async () => {
    const memory = memoryOf(await oneSite(bucket(5)).run(100));
    expect(memory.limit).toBeCloseTo(5, 1);
    const second = await oneSite(bucket(5), {}, { limit: memory.limit }).run(35);
    expect(refusals(second)).toEqual([]);
    expect(second.view().stateText).toBe('Cruising under its limit');
  });

  test.each([
    [8, 3],
    [3, 8],
  ])('follows a limit that moves from %i to %i', async (from, to) => {
    const [before, after] = [bucket(from), bucket(to)];
    const simulation = await oneSite({ answer: (nowMs) => (nowMs < 60_000 ? before : after).answer(nowMs) }).run(900);
    expect(simulation.rate(800, 900) / to).toBeGreaterThan(0.85);
    expect(refusals(simulation).length / simulation.exchanges.length).toBeLessThan(0.02);
  });

  test('is not misled by a second refusal from a window that is still full', async () => {
    const simulation = await oneSite(slidingWindow({ maxRequests: 45, windowMs: 10_000 }), { maxRate: 20 }).run(50);
    expect(simulation.rate(20, 50)).toBeGreaterThan(3.8);
  });

  test('does not grow an allowance that is not being used', async () => {
    const limit = scripted(() => reply(200, {}, 2000));
    const simulation = await oneSite(limit, { concurrency: 1 }).run(300);
    expect(simulation.view().allowedRate).toBeLessThan(1.5);
    expect(simulation.view().stateText).toBe('Leaving a small server room');
  });

  test('takes a 404 for neither strain nor health', async () => {
    const simulation = await oneSite(scripted(() => reply(404))).run(60);
    expect(simulation.decisions).toEqual([]);
    expect(simulation.view().allowedRate).toBe(1);
  });

  test('does not take fast errors for the normal latency', async () => {
    const simulation = await oneSite(
      scripted((_seconds, count) => (count % 3 > 0 ? reply(404) : reply(200, {}, 300))),
    ).run(90);
    expect(cuts(simulation)).toEqual([]);
    expect(simulation.rate(70, 90)).toBeGreaterThan(9);
  });

  test('cuts when the valid rate falls, but not for a stray error', async () => {
    const failing = (every: number) =>
      oneSite(scripted((seconds, count) => seconds > 20 && count % every === 0 && reply(500)));
    expect((await failing(2).run(60)).rate(40, 60)).toBeLessThan(3);
    expect(cuts(await failing(40).run(60))).toEqual([]);
  });
});

describe('a server that slows down', () => {
  test('is given about 60% of its capacity', async () => {
    const limit = slowsUnderLoad({ capacityPerSecond: 8, baseDelayMs: 125, maxQueueMs: 30_000 });
    const simulation = await oneSite(limit, { maxRate: 20 }).run(120);
    expect(simulation.rate(30, 120) / 8).toBeGreaterThan(0.5);
    expect(simulation.rate(30, 120) / 8).toBeLessThan(0.7);
    expect(simulation.view().stateText).toBe('Leaving a slow server room');
  });

  test.each([0.5, 1.1, 1.7])('is not flooded when it manages only %d a second', async (capacity) => {
    const arrivalsMs: number[] = [];
    const limit = scripted((seconds) => {
      const load = arrivalsMs.filter((atMs) => atMs > (seconds - 8 / capacity) * 1000).length / 8;
      arrivalsMs.push(seconds * 1000);
      return reply(200, {}, 50 / (1 - Math.min(0.95, load)));
    });
    expect((await oneSite(limit).run(300)).rate(100, 300)).toBeLessThan(capacity * 0.8);
  });

  test('is not imagined when our own lag stretched the first handshake', async () => {
    const handshakeMs = (nowMs: number) => (nowMs < 8000 ? 60 : 1);
    const site = { limit: scripted(() => reply(200, {}, 50)), networkMs: () => 0.5, handshakeMs };
    expect(cuts(await new Simulation({ site }).run(30))).toEqual([]);
  });

  test('gets its pace back when our load was not the cause', async () => {
    const simulation = await oneSite(scripted((seconds) => reply(200, {}, seconds < 30 ? 50 : 200))).run(90);
    expect(cuts(simulation).length).toBeGreaterThan(0);
    expect(simulation.rate(70, 90)).toBeGreaterThan(9);
  });
});

describe('a fragile site', () => {
  test.each([
    ['500s', reply(500)],
    ['429s', reply(429)],
    ['challenges', { ...reply(), challenge: true }],
  ])('that only gives %s is probed at growing intervals, then parked', async (_name, answer) => {
    const hosts = {
      site: { limit: scripted((seconds) => seconds > 10 && answer) },
      other: { limit: scripted(), pages: 1000 },
    };
    const simulation = await new Simulation(hosts).run(900);
    const sentMs = simulation.exchanges.filter(({ target }) => target === 'site').map(({ sentMs }) => sentMs);
    const gapsMs = gapsOf(sentMs.slice(-4));
    expect(gapsMs).toEqual(gapsMs.toSorted((a, b) => a - b));
    expect(gapsMs.at(-1)).toBeGreaterThan(10_000);
    expect(simulation.view().stateText).toMatch(/^Parked: \d+ failures in a row/);
    expect(simulation.exchanges.length - sentMs.length).toBe(1000);
    expect(simulation.drainedAtMs).toBeLessThan(answer.status === 429 ? 700_000 : 150_000);
  });

  test.each([20, 400])('is not allowed more while our own sockets hold it and %i others back', async (length) => {
    const slow = { limit: { answer: () => ({ status: 200, headers: [], challenge: false, delayMs: 500 }) } };
    const hosts = Object.fromEntries(Array.from({ length }, (_, index) => [`site${index}`, slow]));
    const simulation = await new Simulation(hosts, { maxSockets: length / 10 }).run(300);
    expect(simulation.rate(0, 300, 'site0')).toBeGreaterThan(0.1);
    expect(simulation.view('site0').allowedRate).toBeLessThan(2);
  });

  test('is not parked by a longer window that the first climb has spent', async () => {
    const simulation = await oneSite(slidingWindow({ maxRequests: 60, windowMs: 100_000 })).run(1500);
    expect(simulation.decisions.filter(({ kind }) => kind === 'park')).toEqual([]);
    expect(simulation.rate(700, 1500)).toBeGreaterThan(0.3);
  });

  test('is not parked by a limit that counts by the minute', async () => {
    const simulation = await oneSite(slidingWindow({ maxRequests: 20, windowMs: 60_000 })).run(200);
    expect(simulation.decisions.filter(({ kind }) => kind === 'park')).toEqual([]);
    expect(simulation.rate(60, 200)).toBeGreaterThan(0.2);
  });

  test('that comes back is crawled again', async () => {
    const simulation = await oneSite(scripted((seconds) => seconds > 10 && seconds < 25 && reply(503))).run(750);
    expect(simulation.decisions.map(({ text }) => text).join()).toContain('Answering again');
    expect(simulation.rate(700, 750)).toBeGreaterThan(8);
  });
});
