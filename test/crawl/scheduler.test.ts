import { expect, test } from 'vitest';
import { cuts, oneSite, reply, scripted } from '../pacing/support.ts';
import { Simulation } from '../support/simulation.ts';

test('slow targets that could fill every socket do not starve a quick one', async () => {
  const slow = () => ({ limit: scripted(() => reply(200, {}, 20_000)) });
  const hosts = { a: slow(), b: slow(), c: slow(), site: { limit: scripted() } };
  const simulation = await new Simulation(hosts, { maxSockets: 16, concurrency: 16 }).run(60);
  expect(simulation.rate(20, 60)).toBeGreaterThan(9);
});

test('targets share scarce sockets evenly', async () => {
  const names = [...'abcdefgh'];
  const hosts = Object.fromEntries(names.map((name) => [name, { limit: scripted(() => reply(200, {}, 200)) }]));
  const simulation = await new Simulation(hosts, { preset: 'own-site', maxSockets: 3 }).run(60);
  const rates = names.map((name) => simulation.rate(0, 60, name));
  expect(Math.min(...rates) / Math.max(...rates)).toBeGreaterThan(0.85);
});

test('nothing wakes during a hold', async () => {
  const simulation = await oneSite(scripted(() => reply(429, { 'Retry-After': '600' }))).run(5);
  const { timersFired } = simulation.clock;
  expect((await simulation.run(590)).clock.timersFired).toBe(timersFired);
});

test('a hold does not delay the end when nothing is queued', async () => {
  const limit = scripted(() => reply(302, { 'Retry-After': '600' }));
  expect((await new Simulation({ site: { limit, pages: 1 } }).run(5)).drainedAtMs).toBeLessThan(100);
});

test('each retuning takes effect within a second', async () => {
  const simulation = await oneSite(scripted()).run(20);
  const steps = [
    [{ maxRate: 2, minRate: 0.01 }, 2],
    [{ maxRate: 0.01, minRate: 0.01 }, 0],
    [{ targets: { site: { minRate: 6, maxRate: 6 } } }, 6],
    [{ mode: 'fixed', maxRate: 40 }, 40],
    [{ mode: 'fixed', maxRate: 40, targets: { site: { paused: true } } }, 0],
    [{ mode: 'fixed', maxRate: 1000, concurrency: 1 }, 50],
  ] as const;
  for (const [config, rate] of steps) {
    const fromSeconds = simulation.elapsedMs / 1000 + 1;
    simulation.retune(config);
    await simulation.run(5);
    expect(Math.abs(simulation.rate(fromSeconds, fromSeconds + 4) - rate)).toBeLessThanOrEqual(rate * 0.15);
  }
});

test('fixed mode makes no cuts, but rests after a 429', async () => {
  const simulation = await oneSite(
    scripted((_seconds, count) => count === 9 && reply(429)),
    { mode: 'fixed', maxRate: 8 },
  ).run(12);
  expect(cuts(simulation)).toEqual([]);
  expect(simulation.rate(1.2, 2)).toBe(0);
  expect((await simulation.run(10)).rate(14, 22)).toBeCloseTo(8, 0);
  expect(simulation.view().stateText).toBe('Fixed at 8/s');
});

test('in a long line each target sends eight requests in a row, on one connection, and none is left out', async () => {
  const site = { limit: { answer: () => ({ status: 200, headers: [], challenge: false, delayMs: 30 }) } };
  const names = Array.from({ length: 300 }, (_, index) => `site${index}`);
  const hosts = Object.fromEntries(names.map((name) => [name, site]));
  const { exchanges } = await new Simulation(hosts, { preset: 'own-site', maxSockets: 1 }).run(130);
  const order = exchanges.map(({ target }) => target);
  expect(order.slice(80, 96)).toEqual([...Array(8).fill('site10'), ...Array(8).fill('site11')]);
  expect(new Set(order).size).toBe(300);
});
