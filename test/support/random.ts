import type { RandomSource } from '../../src/pacing/limiter.ts';

/** A small seeded generator of numbers in [0, 1), so that a simulated run can be repeated. */
export function seededRandom(seed: number): RandomSource {
  let counter = Math.imul(seed, 0x2c1b3c6d) >>> 0;
  return () => {
    counter = (counter + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}
