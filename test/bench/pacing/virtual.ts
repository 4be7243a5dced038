import { seededRandom } from '../../support/random.ts';
import { Simulation } from '../../support/simulation.ts';
import { CEILING, HEADLINE, OTHERS, VARIANTS } from './hosts.ts';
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
