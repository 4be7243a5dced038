import { expect, test } from 'vitest';
import { smallServer } from '../bench/pacing/limiters.ts';
import { seededRandom } from '../support/random.ts';
import { Simulation } from '../support/simulation.ts';
import { oneSite, reply, scripted } from './support.ts';

const SECONDS = 600;

async function crawl(workers: number, names: string[], seed: number) {
  const random = seededRandom(seed);
  const limit = smallServer(workers, () => 80 + random() * 820);
  const hosts = Object.fromEntries(names.map((name) => [name, { limit, server: 'one' }]));
  const simulation = await new Simulation(hosts, {}, { seed }).run(SECONDS);
  return { simulation, busyWorkers: limit.busyMs / 1000 / SECONDS };
}

test.each([1, 2, 3, 4])('a server with one worker keeps much of its time for visitors (seed %i)', async (seed) => {
  const { simulation, busyWorkers } = await crawl(1, ['site'], seed);
  expect(busyWorkers).toBeGreaterThan(0.3);
  expect(busyWorkers).toBeLessThan(0.65);
  expect(simulation.decisions.map(({ text }) => text).join()).toContain('works on 1 page at a time');
});

test.each([1, 2])('and so it does under four names (seed %i)', async (seed) => {
  const { busyWorkers } = await crawl(1, ['a', 'b', 'c', 'd'], seed);
  expect(busyWorkers).toBeGreaterThan(0.3);
  expect(busyWorkers).toBeLessThan(0.65);
});

test.each([1, 2])('one with workers to spare gets more requests in flight (seed %i)', async (seed) => {
  expect((await crawl(32, ['site'], seed)).busyWorkers).toBeGreaterThan(3);
});

test.each([2, 5, 8])('one whose first pages are cheap is not left idle for its costly ones (seed %i)', async (seed) => {
  const random = seededRandom(seed);
  let pages = 0;
  const limit = smallServer(1, () => 80 + random() * (pages++ < 15 ? 10 : 820));
  await new Simulation({ site: { limit } }, {}, { seed }).run(SECONDS);
  expect(limit.busyMs / 1000 / SECONDS).toBeGreaterThan(0.3);
  expect(limit.busyMs / 1000 / SECONDS).toBeLessThan(0.65);
});

test.each([0.8, 1.2])(
  'a limiter that queues beyond %d a second is used well, though it looks like one worker',
  async (rate) => {
    let nextSeconds = 0;
    const limit = scripted((seconds) => {
      const startSeconds = Math.max(seconds, nextSeconds);
      nextSeconds = startSeconds + 1 / rate;
      return reply(200, {}, (startSeconds - seconds) * 1000 + 160);
    });
    expect((await oneSite(limit).run(SECONDS)).rate(0, SECONDS)).toBeGreaterThan(rate * 0.85);
  },
);
