import { describe, expect, test } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { gapsOf, reply, scripted } from '../pacing/support.ts';
import { type SimulatedHost, Simulation } from '../support/simulation.ts';

const answer = (status: number, ...headers: [string, string][]) => reply(status, Object.fromEntries(headers), 20);
const BLOCK = answer(403, ['X-Sucuri-Block', 'BNP005']);
const open = scripted(() => answer(200));
const pool = (labels: string) => [...labels].map((label) => ({ url: `http://${label}.invalid:1`, label }));

function simulate(config: Config, byExit?: SimulatedHost['byExit'], others: Record<string, SimulatedHost> = {}) {
  return new Simulation({ site: { limit: open, byExit }, ...others }, { proxies: pool('abcd'), ...config });
}

const sent = (run: Simulation, from = 0, to = Infinity) =>
  run.exchanges.filter(({ sentMs, target }) => target === 'site' && sentMs >= from * 1000 && sentMs < to * 1000);
const exitsUsed = (...args: Parameters<typeof sent>) =>
  [...new Set(sent(...args).map(({ exit }) => exit))].sort().join('');
const log = (run: Simulation) => run.decisions.map(({ text }) => text).join('\n');

describe('one budget', () => {
  test('four exits share a ceiling evenly', async () => {
    const run = await simulate({ rate: 5, maxRate: 5 }).run(100);
    expect(run.rate(0, 100)).toBeCloseTo(5, 1);
    for (const label of 'abcd') expect(sent(run).filter(({ exit }) => exit === label).length / 125).toBeCloseTo(1, 1);
  });

  test('each exit keeps to its own rate, and the pace does not climb past what they carried', async () => {
    const run = await simulate({ maxRate: 100, exitRate: 3 }).run(600);
    expect(run.rate(300, 600)).toBeCloseTo(12, 0);
    const times = sent(run).flatMap(({ exit, sentMs }) => (exit === 'a' ? [sentMs] : []));
    expect(Math.min(...gapsOf(times))).toBeGreaterThan(320);
    expect(run.view().allowedRate).toBeLessThan(16);
  });

  test('a distant exit does not pass for a straining server', async () => {
    const run = await simulate({}, ({ exit }) => ({
      ...answer(200),
      delayMs: exit > 'a' ? 250 : 20,
    })).run(300);
    expect(run.decisions.filter(({ kind }) => kind === 'cut')).toEqual([]);
    expect(run.rate(200, 300)).toBeGreaterThan(9.5);
  });
});

describe('a rate signal', () => {
  test.each([
    ['a 429', answer(429)],
    ['a Retry-After', answer(503, ['Retry-After', '3'])],
    ['a challenge', { ...answer(200), challenge: true }],
  ])('%s on one exit is waited out on that exit', async (_name, signal) => {
    const run = await simulate({}, ({ exit }, nowMs) => (exit === 'b' && nowMs < 15_000 ? signal : undefined)).run(120);
    const first = run.exchanges.findIndex(({ answer }) => answer === signal);
    const served = run.exchanges.findIndex(({ answer, exit }) => exit === 'b' && answer !== signal);
    expect(new Set(run.exchanges.slice(first, served + 1).map(({ exit, session }) => exit + session)).size).toBe(1);
    expect(run.exchanges[served]?.sentMs).toBeGreaterThan(14_900);
    expect(exitsUsed(run, 60)).toBe('abcd');
  });

  test('one that never ends parks the target, though another exit would be served', async () => {
    const run = await simulate({ proxies: pool('ab') }, ({ exit }) => (exit === 'a' ? answer(429) : undefined)).run(
      600,
    );
    expect(exitsUsed(run)).toBe('a');
    expect(run.view().state).toBe('parked');
    expect(log(run)).toMatch(/Parked after .* 429/);
  });

  test('a sticky session that expires during the hold is still the one that asks again', async () => {
    const hold = answer(429, ['Retry-After', '30']);
    const run = await simulate({ stickySeconds: 10 }, (_permit, nowMs) =>
      nowMs > 5000 && nowMs < 50_000 ? hold : undefined,
    ).run(100);
    const served = run.exchanges.findLastIndex(({ answer }) => answer === hold) + 1;
    expect(new Set(run.exchanges.slice(0, served + 1).map(({ session }) => session))).toEqual(new Set(['s1']));
    expect(run.exchanges.at(-1)?.session).not.toBe('s1');
  });
});

describe('an address signal', () => {
  test.each(['exit', 'tunnel'] as const)('a failing %s is rested with back-off and the pace is kept', async (kind) => {
    let tries = 0;
    const run = await simulate({ rate: 5, maxRate: 5 }, ({ exit }, nowMs) =>
      exit === 'a' && nowMs < 200_000 && ++tries ? kind : undefined,
    ).run(400);
    expect(tries).toBeLessThan(12);
    expect(exitsUsed(run, 0, 200)).toBe('bcd');
    expect(run.rate(0, 200)).toBeGreaterThan(4.9);
    expect(exitsUsed(run, 300)).toBe('abcd');
    expect(log(run)).toMatch(/Exit a rests.*Exit a works again/s);
  });

  test('with every exit down the crawl holds, says so and goes on by itself', async () => {
    const run = await simulate({}, (_permit, nowMs) => (nowMs < 3_600_000 ? 'exit' : undefined)).run(3700);
    expect(run.drainedAtMs).toBeNull();
    expect(sent(run, 0, 3599)).toEqual([]);
    expect(sent(run, 3600).length).toBeGreaterThan(30);
    expect(log(run).match(/All exits are down/g)).toHaveLength(1);
  });

  test.each(['a', 'abcd'])('a dead site behind healthy exits (%s) is parked and rests none of them', async (labels) => {
    const dead = { limit: open, byExit: () => 'tunnel' as const };
    const run = await simulate({ proxies: pool(labels), rate: 5, maxRate: 5 }, undefined, { dead }).run(120);
    expect(run.view('dead').state).toBe('parked');
    expect(run.rate(0, 120)).toBeGreaterThan(4.9);
    expect(run.exits.exits.map(({ failures }) => failures)).toEqual([...labels].map(() => 0));
  });

  test('a dead site that is the only one does not keep the crawl going for ever', async () => {
    expect((await simulate({}, () => 'tunnel').run(300)).drainedAtMs).not.toBeNull();
  });

  test.each([
    ['a block page', BLOCK],
    ['a run of 403s', answer(403)],
  ])('%s on one exit rests it for that target alone, and the pace does not rise', async (_name, block) => {
    const run = simulate({ maxRate: 50 }, ({ exit }, nowMs) => (exit === 'c' && nowMs > 5000 ? block : undefined), {
      other: { limit: open },
    });
    while (!log(run).includes('Exit c is blocked') && run.elapsedMs < 60_000) await run.run(0.5);
    const [rate, blockedAt] = [run.view().allowedRate ?? 0, run.elapsedMs / 1000];
    await run.run(200);
    expect(exitsUsed(run, blockedAt)).toBe('abd');
    expect(run.view().allowedRate).toBeLessThanOrEqual(rate * 1.1);
    expect(
      run.exchanges
        .filter(({ target }) => target === 'other')
        .slice(-4)
        .map(({ exit }) => exit),
    ).toContain('c');
  });

  test('blocks that spread park the target before the pool is burnt', async () => {
    const run = await simulate({}, (_permit, nowMs) => (nowMs > 3000 ? BLOCK : undefined)).run(60);
    expect(run.exchanges.filter(({ answer }) => answer === BLOCK)).toHaveLength(2);
    expect(run.view().state).toBe('parked');
    expect(log(run)).toContain('blocks have spread');
  });
});

describe('sticky sessions', () => {
  test('one lasts its number of requests, at a stricter rate, and the next takes another exit', async () => {
    const run = await simulate({ stickyRequests: 10 }).run(39);
    expect(run.exchanges.map(({ exit }) => exit).join('')).toMatch(/^a{10}b{10}c{10}d{10}a+$/);
    expect(run.rate(0, 39)).toBeLessThan(1.15);
  });

  test('one lasts its time, but not past the death of its exit', async () => {
    const run = await simulate({ stickySeconds: 30 }, ({ exit }, nowMs) =>
      exit === 'b' && nowMs > 40_000 ? 'exit' : undefined,
    ).run(65);
    expect([exitsUsed(run, 0, 29), exitsUsed(run, 31, 39), exitsUsed(run, 41)]).toEqual(['a', 'b', 'c']);
  });
});

test('exits can be added and removed while a crawl runs', async () => {
  const run = await simulate({ proxies: [] }).run(10);
  run.retune({ proxies: pool('ab') });
  await run.run(10);
  run.retune({ proxies: pool('bc') });
  await run.run(10);
  expect([exitsUsed(run, 0, 10), exitsUsed(run, 10.1, 20), exitsUsed(run, 20.1)]).toEqual(['direct', 'ab', 'bc']);
});

test.each([
  ['keeps its session with a gateway', 'http://ann-{session}:x@a.invalid:1', ['s1']],
  ['leaves nothing behind with a plain proxy', 'http://ann:x@a.invalid:1', ['s1', 's2']],
])('a target that is let go of as idle %s', async (_name, url, sessions) => {
  const run = await simulate({ proxies: [{ url }] }).run(5);
  run.exits.forget('site');
  await run.run(5);
  expect(sent(run, 6).length).toBeGreaterThan(0);
  expect([...new Set(sent(run).map(({ session }) => session))]).toEqual(sessions);
});
