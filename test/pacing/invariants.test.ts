import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CEILING, HEADLINE } from '../bench/pacing/hosts.ts';
import { summarise } from '../bench/pacing/score.ts';
import { simulate } from '../bench/pacing/virtual.ts';
import { type Exchange, Simulation } from '../support/simulation.ts';
import { gapsOf, reply, scripted } from './support.ts';

const delayMs = fc.oneof(fc.integer({ min: 0, max: 60 }), fc.integer({ min: 0, max: 3000 }));
const answer = fc.oneof(
  { weight: 12, arbitrary: delayMs.map((ms) => reply(200, {}, ms)) },
  fc.tuple(fc.constantFrom(0, 404, 429, 500, 503), delayMs).map(([status, ms]) => reply(status, {}, ms)),
  fc.tuple(fc.nat(5), delayMs).map(([seconds, ms]) => reply(429, { 'Retry-After': `${seconds}` }, ms)),
  fc.tuple(fc.nat(50), fc.nat(5)).map(([left, seconds]) => reply(200, { RateLimit: `"a";r=${left};t=${seconds}` })),
);
const crawls = fc.record({
  answers: fc.array(answer, { minLength: 1, maxLength: 80, size: 'max' }),
  crawlDelaySeconds: fc.constantFrom(0, 0, 0.2, 1.5),
  seed: fc.nat(),
  config: fc.record({
    mode: fc.constantFrom('adaptive' as const, 'fixed' as const),
    rate: fc.constantFrom(0.5, 5, null),
    maxRate: fc.integer({ min: 1, max: 30 }),
    burst: fc.integer({ min: 1, max: 8 }),
    concurrency: fc.integer({ min: 1, max: 8 }),
  }),
});
type Crawl = typeof crawls extends fc.Arbitrary<infer Value> ? Value : never;

function holds(name: string, check: (exchanges: Exchange[], crawl: Crawl, simulation: Simulation) => void) {
  const property = fc.asyncProperty(crawls, async (crawl) => {
    const { answers, crawlDelaySeconds, config, seed } = crawl;
    const limit = scripted((_seconds, count) => answers[count % answers.length] ?? false);
    const simulation = await new Simulation({ site: { limit, crawlDelaySeconds } }, config, { seed }).run(40);
    expect(simulation.exchanges.length).toBeGreaterThan(0);
    check(simulation.exchanges, crawl, simulation);
  });
  test(name, () => fc.assert(property, { seed: 20_260_101, numRuns: 100 }));
}

holds('no window exceeds rate × time + burst', (exchanges, { config }) => {
  let [leastLead, greatestExcess] = [Infinity, 0];
  for (const [index, { sentMs }] of exchanges.entries()) {
    const lead = index - (sentMs / 1000) * config.maxRate;
    leastLead = Math.min(leastLead, lead);
    greatestExcess = Math.max(greatestExcess, lead - leastLead + 1);
  }
  expect(greatestExcess).toBeLessThanOrEqual(config.burst + 0.01);
});

holds('the in-flight cap holds', (exchanges, { config }) => {
  const inFlightAt = (atMs: number) => exchanges.filter((e) => e.sentMs <= atMs && e.answeredMs > atMs).length;
  expect(Math.max(...exchanges.map(({ sentMs }) => inFlightAt(sentMs)))).toBeLessThanOrEqual(config.concurrency);
});

holds('nothing is sent during a hold', (exchanges) => {
  const inside = exchanges.flatMap(({ answer, answeredMs }) => {
    const untilMs = answeredMs + Number(new Map(answer.headers).get('Retry-After') ?? 0) * 1000;
    return exchanges.filter(({ sentMs }) => sentMs > answeredMs && sentMs < untilMs - 0.01);
  });
  expect(inside).toEqual([]);
});

holds('Crawl-delay is never shortened', (exchanges, { crawlDelaySeconds }) => {
  expect(Math.min(...gapsOf(exchanges.map(({ sentMs }) => sentMs)))).toBeGreaterThanOrEqual(crawlDelaySeconds * 1000);
});

holds('every decision is a sentence with real numbers', (_exchanges, _crawl, simulation) => {
  expect(simulation.view().allowedRate).not.toBeNull();
  for (const { text, rate } of simulation.decisions) {
    expect(text).toMatch(/\.$/);
    expect(text).not.toMatch(/NaN|Infinity|undefined|unpaced/);
    expect(rate).not.toBeNull();
  }
});

test('a small sample comes close to the headline figures', async () => {
  const scores = [];
  for (const kind of Object.keys(HEADLINE)) {
    for (const seed of [1, 2, 3, 4, 5, 6]) scores.push((await simulate(kind, seed, 120, [3, CEILING])).score);
  }
  const { use, refusals, harm, insideRetryAfter } = summarise(scores);
  expect(use).toBeGreaterThanOrEqual(0.8);
  expect(refusals).toBeLessThanOrEqual(4);
  expect(harm).toBeLessThanOrEqual(0.0033);
  expect(insideRetryAfter).toBe(0);
});
