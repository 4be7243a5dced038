import { describe, expect, test } from 'vitest';
import { tokenBucket } from '../../src/demo/limits.ts';
import { connectionLimit, haproxy, LIMITERS } from '../bench/pacing/limiters.ts';
import { summarise } from '../bench/pacing/score.ts';
import { simulateLimiter } from '../bench/pacing/virtual.ts';
import { seededRandom } from '../support/random.ts';
import { Simulation } from '../support/simulation.ts';
import { memoryOf, oneSite, refusals, reply, scripted } from './support.ts';

const shutFrom = (seconds: number, answer = reply(429)) => scripted((now) => now > seconds && answer);

describe('the refusal budget', () => {
  test('holds against models of nginx, HAProxy and express-rate-limit, which are used well', async () => {
    const scores = [];
    for (const kind of Object.keys(LIMITERS)) scores.push((await simulateLimiter(kind, 1)).score);
    const { use, worstUse, refusals } = summarise(scores);
    expect(refusals).toBeLessThanOrEqual(4);
    expect(use).toBeGreaterThan(0.8);
    expect(worstUse).toBeGreaterThan(0.55);
  });

  test('is kept across a resume', async () => {
    const first = await oneSite(shutFrom(20)).run(400);
    expect(refusals(first)).toHaveLength(4);
    expect(first.view()).toMatchObject({ refusalsLeft: 0, stateText: 'Out of refusals' });
    const second = await oneSite(scripted(), {}, { refusedAtMs: memoryOf(first).refusedAtMs }).run(700);
    expect(second.exchanges[0].sentMs).toBeGreaterThan(620_000);
  });

  test('is a setting, which own-site does without', async () => {
    const counts = [];
    for (const config of [{ refusalBudget: 2 }, { preset: 'own-site' as const, maxRate: 10 }])
      counts.push(refusals(await oneSite(shutFrom(20), config).run(300)).length);
    expect(counts[0]).toBe(2);
    expect(counts[1]).toBeGreaterThan(4);
  });

  test('covers the requests that are in flight when a slow site shuts', async () => {
    const limit = scripted((seconds) => reply(seconds > 60 ? 429 : 200, {}, 500));
    expect(refusals(await oneSite(limit).run(600)).length).toBeLessThanOrEqual(4);
  });

  test.each([2, 5, 9])('one stray refusal at second %i does not slow the crawl for good', async (at) => {
    let hasRefused = false;
    const limit = scripted((seconds) => {
      if (seconds < at || hasRefused) return false;
      hasRefused = true;
      return reply(429);
    });
    expect((await oneSite(limit).run(240)).rate(200, 240)).toBeGreaterThan(9);
  });

  test('tells a number of connections from a rate', async () => {
    const simulation = await oneSite(connectionLimit(2, () => 500)).run(300);
    expect(simulation.view().stateText).toBe('The site allows 2 at once');
    expect(simulation.rate(60, 300)).toBeGreaterThan(3.4);
  });
});

/** A limiter that allows no burst and answers 503, behind a link that holds up this share of the packets. */
function behindPoorLink(share: number, longestMs: number, seed: number) {
  const [random, bucket] = [seededRandom(seed), tokenBucket({ ratePerSecond: 9, burst: 1 })];
  const site = {
    limit: scripted((seconds) => bucket.answer(seconds * 1000).status > 200 && reply(503)),
    networkMs: () => 1 + random() * 3 + (random() < share ? random() * longestMs : 0),
  };
  return new Simulation({ site }).run(600);
}

test.each([1, 2, 3])('503s for requests that arrived together are not put down to chance (seed %i)', async (seed) => {
  const simulation = await behindPoorLink(0.1, 150, seed);
  expect(refusals(simulation).length).toBeLessThanOrEqual(4);
  expect(simulation.rate(0, 600)).toBeGreaterThan(9 / 3);
});

test('503s that come by chance, with no other error, do not stop a crawl', async () => {
  const random = seededRandom(1);
  const simulation = await oneSite(scripted(() => random() < 0.02 && reply(503))).run(600);
  expect(simulation.rate(0, 600)).toBeGreaterThan(4);
});

describe('a limit is not underrated', () => {
  test('where one request in fifty is held up on its way', async () => {
    expect((await behindPoorLink(0.02, 80, 1)).rate(0, 600)).toBeGreaterThan(9 * 0.55);
  });

  test('where a large burst runs out at the ceiling', async () => {
    const simulation = await oneSite(tokenBucket({ ratePerSecond: 6, burst: 58 })).run(600);
    expect(simulation.rate(0, 600)).toBeGreaterThan(6 * 0.85);
  });

  test.each([37, 40, 51, 52])(
    'where HAProxy allows %i in 15 s, and is still shut after the first rest',
    async (size) => {
      const admits = haproxy(size, 15_000);
      const simulation = await oneSite(scripted((seconds) => !admits(seconds * 1000) && reply(429))).run(600);
      expect(refusals(simulation).length).toBeLessThan(4);
      expect(simulation.rate(0, 600)).toBeGreaterThan((size / 15) * 0.6);
    },
  );
});

test.each([0.3, 0.4, 0.58])(
  'a slow limiter of %d a second that answers a bare 503 is not taken for broken URLs',
  async (rate) => {
    const bucket = tokenBucket({ ratePerSecond: rate, burst: 2 });
    const simulation = await oneSite(
      scripted((seconds) => bucket.answer(seconds * 1000).status > 200 && reply(503)),
    ).run(600);
    expect(refusals(simulation).length).toBeLessThanOrEqual(4);
    // Slower than this, telling the two apart takes the whole budget.
    if (rate > 1 / 3) expect(simulation.rate(0, 600)).toBeGreaterThan(rate * 0.55);
  },
);

test.each([
  [120, 120],
  [459, 60],
])('a window of %i requests in %i s is waited out, and used', async (size, windowSeconds) => {
  const admits = haproxy(size, windowSeconds * 1000);
  const simulation = await oneSite(scripted((seconds) => !admits(seconds * 1000) && reply(429))).run(600);
  expect(refusals(simulation).length).toBeLessThanOrEqual(3);
  expect(simulation.rate(0, 600)).toBeGreaterThan((size / windowSeconds) * 0.55);
});

describe('a bare 403', () => {
  test('counts from the first request after a resume, if the site has refused of late', async () => {
    const { refusedAtMs } = memoryOf(await oneSite(shutFrom(20)).run(22));
    expect(refusedAtMs).toHaveLength(1);
    expect(refusals(await oneSite(shutFrom(0, reply(403)), {}, { refusedAtMs }).run(500)).length).toBeLessThanOrEqual(
      3,
    );
  });

  test('from a firewall is backed off from', async () => {
    let shutAt = Infinity;
    const limit = scripted((seconds, count) => {
      if (count === 11) shutAt = seconds;
      return seconds >= shutAt && seconds < shutAt + 3 && reply(403);
    });
    const simulation = await new Simulation({ site: { limit, pages: 40 } }).run(120);
    expect(refusals(simulation).length).toBeLessThanOrEqual(2);
    expect(simulation.exchanges.length - refusals(simulation).length).toBeGreaterThanOrEqual(40);
  });

  test('to several requests in flight is not taken for a private section', async () => {
    const limit = scripted((seconds) => reply(seconds > 20 && seconds < 22 ? 403 : 200, {}, 400));
    const simulation = await oneSite(limit).run(90);
    expect(refusals(simulation).length).toBeGreaterThan(1);
    expect(simulation.view().refusalsLeft).toBe(4 - refusals(simulation).length);
  });

  test('from a slow private section spends nothing, however many are in flight', async () => {
    const limit = scripted(() => reply(200, {}, 400));
    const site = { limit, pages: 130, isPrivate: (page: number) => page >= 100 && page < 120 };
    const simulation = await new Simulation({ site }).run(120);
    expect(simulation.drainedAtMs).toBeLessThan(60_000);
    expect(simulation.view()).toMatchObject({ learnedLimit: null, refusalsLeft: 4 });
  });

  test('from a private section teaches no limit and spends nothing', async () => {
    const site = { limit: scripted(), pages: 31, isPrivate: (page: number) => page >= 1 && page <= 20 };
    const simulation = await new Simulation({ site }).run(60);
    expect(simulation.drainedAtMs).toBeLessThan(20_000);
    expect(simulation.view()).toMatchObject({ learnedLimit: null, refusalsLeft: 4 });
  });
});

describe('hosts on one address', () => {
  const names = ['a', 'b', 'c', 'd'];

  test('that share a limiter share its refusals', async () => {
    const limit = tokenBucket({ ratePerSecond: 6, burst: 10 });
    const hosts = Object.fromEntries(names.map((name) => [name, { limit, server: 'one' }]));
    const simulation = await new Simulation(hosts).run(600);
    expect(refusals(simulation).length).toBeLessThanOrEqual(4);
    expect(simulation.exchanges.length / 600).toBeGreaterThan(6 * 0.7);
    for (const name of names) expect(simulation.rate(100, 600, name)).toBeGreaterThan(0.5);
  });

  test('are not slowed by a neighbour that has a limit of its own', async () => {
    const limited = { limit: tokenBucket({ ratePerSecond: 2, burst: 4 }), server: 'one' };
    const simulation = await new Simulation({ limited, site: { limit: scripted(), server: 'one' } }).run(200);
    expect(simulation.rate(20, 200)).toBeGreaterThan(9.5);
  });
});

test('a ceiling that is raised again is back at its old rate within 2 s', async () => {
  const simulation = await oneSite(scripted()).run(30);
  simulation.retune({ maxRate: 0.5 });
  await simulation.run(30);
  simulation.retune({});
  expect((await simulation.run(3)).rate(61, 63)).toBeGreaterThan(9);
});

test('a refusal behind a request that was held up is not taken for a limit that has dropped', async () => {
  let trips = 0;
  const networkMs = () => (simulation.elapsedMs > 60_000 && trips++ < 1 ? 150 : 2);
  const site = { limit: tokenBucket({ ratePerSecond: 4, burst: 1 }), networkMs, handshakeMs: () => 4 };
  const simulation: Simulation = new Simulation({ site }, {}, { memories: { site: { limit: 4 } } });
  await simulation.run(100);
  expect(refusals(simulation).at(-1)?.sentMs).toBeGreaterThan(60_000);
  expect(simulation.rate(75, 100)).toBeGreaterThan(2.2);
});

test('a limit that was learned from a 503 is forgotten once the site is seen to fail by chance', async () => {
  const errors = { 12: 503, 30: 500, 40: 502 };
  const simulation = await oneSite(scripted((_seconds, count) => count in errors && reply(errors[count]))).run(50);
  expect(simulation.view()).toMatchObject({ learnedLimit: null, refusalsLeft: 4 });
  expect(simulation.rate(40, 50)).toBeGreaterThan(9);
});

test('look-alike pages that prove real give the pace back at once', async () => {
  const { limiter, clock, scheduler } = await oneSite(scripted()).run(30);
  scheduler.pause();
  const suspect = {
    verdict: 'suspect',
    status: 200,
    kind: 'page',
    latencyMs: 20,
    repeated: false,
    timedOut: false,
  } as const;
  for (let count = 0; count < 3; count++) {
    await clock.advance(5000);
    limiter.apply({ type: 'judged', permit: limiter.issue('site', clock.now), feedback: suspect }, clock.now);
  }
  await clock.advance(5000);
  expect(limiter.view('site', clock.now).allowedRate).toBeLessThan(3);
  limiter.apply({ type: 'false-alarm', target: 'site' }, clock.now);
  expect(limiter.view('site', clock.now)).toMatchObject({ allowedRate: 10, learnedLimit: null });
});
