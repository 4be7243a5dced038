import { seededRandom } from '../../support/random.ts';
import { Simulation } from '../../support/simulation.ts';
import { CEILING, HEADLINE, OTHERS, VARIANTS } from './hosts.ts';
import { LIMITERS } from './limiters.ts';
import { score } from './score.ts';

export type RateRange = [low: number, high: number];

export function makeHost(kind: string, seed: number, seconds: number, [low, high]: RateRange) {
  const random = seededRandom(
    [...kind].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 1_000_003, seed * 7919),
  );
  const rate = low + random() * (high - low);
  const make = HEADLINE[kind] ?? OTHERS[kind] ?? VARIANTS[kind];
  if (!make) throw new Error(`No host of kind "${kind}"`);
  return { host: make(rate, random, seconds), random, rate };
}

export async function simulate(kind: string, seed: number, seconds: number, range: RateRange) {
  const { host, random, rate } = makeHost(kind, seed, seconds, range);
  const oneWayMs = 0.5 + random() * 15;
  const site = { ...host, networkMs: () => oneWayMs + random() * 3 };
  const simulation = await new Simulation({ site }, { maxRate: CEILING }, { seed }).run(seconds);
  return { simulation, rate, score: score(host, simulation.exchanges, seconds) };
}

/** Ten minutes of default settings against a model of a real limiter. */
export async function simulateLimiter(kind: string, seed: number, seconds = 600) {
  const random = seededRandom(seed * 7919 + kind.length * 104_729);
  const host = LIMITERS[kind](random);
  const oneWayMs = 0.2 + random() * 10;
  // Now and then a request is held up on its way, and so arrives just before the next.
  const site = { ...host, networkMs: () => oneWayMs + random() * 3 + (random() < 0.002 ? random() * 60 : 0) };
  const simulation = await new Simulation({ site }, {}, { seed }).run(seconds);
  return { simulation, rate: host.allowed(1), score: score(host, simulation.exchanges, seconds) };
}
