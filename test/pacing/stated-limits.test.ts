import { describe, expect, test } from 'vitest';
import { announcedQuota } from '../../src/demo/limits.ts';
import { retryAfterMs, statedQuotas } from '../../src/pacing/rate-headers.ts';
import { Simulation } from '../support/simulation.ts';
import { EPOCH_MS } from '../support/virtual-clock.ts';
import { cuts, gapsOf, memoryOf, oneSite, refusals, reply, scripted } from './support.ts';

const refusingOnce = (retryAfter: string, status = 429) =>
  scripted((_seconds, count) => count === 1 && reply(status, { 'Retry-After': retryAfter }));

describe('Retry-After', () => {
  test.each([
    ['3', 3000],
    ['1.5', 1500],
    ['2, 7', 7000],
    ['Sun, 06 Nov 1994 08:49:37 GMT', 30_000],
    ['Sunday, 06-Nov-94 08:49:37 GMT', 30_000],
    ['Sun Nov  6 08:49:37 1994', 30_000],
    ['Sun, 06 Nov 1994 08:00:00 GMT', null],
    ['soon', null],
    ['-1', null],
    ['0', null],
  ])("%s is a wait of %s ms by the server's clock", (value, waitMs) => {
    const headers = reply(429, { Date: 'Sun, 06 Nov 1994 08:49:07 GMT', 'Retry-After': value }).headers;
    expect(retryAfterMs(headers, EPOCH_MS)).toBe(waitMs);
  });

  test.each([429, 503, 302])('on a %i holds its target and no other', async (status) => {
    const hosts = { site: { limit: refusingOnce('20', status) }, other: { limit: scripted() } };
    const simulation = await new Simulation(hosts).run(19);
    expect(simulation.view()).toMatchObject({ state: 'holding', stateText: 'Retry-After', allowedRate: 0 });
    await simulation.run(11);
    expect(simulation.rate(0.1, 20)).toBe(0);
    expect(simulation.rate(20, 30)).toBeGreaterThan(0);
    expect(simulation.rate(10, 20, 'other')).toBeGreaterThan(9);
  });

  test.each(['0', 'soon', '-1'])('of %s still backs off, ever longer', async (value) => {
    const limit = scripted(() => reply(429, { 'Retry-After': value }));
    const { exchanges } = await oneSite(limit, { preset: 'own-site', concurrency: 1 }).run(35);
    const gapsMs = gapsOf(exchanges.map(({ sentMs }) => sentMs));
    expect(gapsMs[0]).toBeGreaterThan(1000);
    expect(gapsMs.at(-1)).toBeGreaterThan(8000);
  });

  test('that is huge parks the target, and the crawl ends', async () => {
    const simulation = await oneSite(refusingOnce('99999999999')).run(7200);
    expect(simulation.exchanges).toHaveLength(1);
    expect(simulation.view().state).toBe('parked');
    expect(simulation.drainedAtMs).toBeLessThan(1000);
  });

  test('outlasts retuning, unparking and a restart', async () => {
    const unpaced = { preset: 'own-site', mode: 'fixed', concurrency: 1 } as const;
    const first = await oneSite(refusingOnce('60')).run(5);
    first.limiter.unpark('site', first.clock.now);
    first.retune(unpaced);
    expect((await first.run(5)).exchanges).toHaveLength(1);
    const second = await oneSite(scripted(), unpaced, memoryOf(first)).run(61);
    expect(second.exchanges[0]?.sentMs).toBeGreaterThanOrEqual(60_000);
  });
});

describe('quota headers', () => {
  const separate = (prefix: string, reset: string) => ({ [`${prefix}-Remaining`]: '40', [`${prefix}-Reset`]: reset });

  test.each<Record<string, string>>([
    { RateLimit: '"hour";r=40;t=90', 'RateLimit-Policy': '"hour";q=500;w=3600' },
    { RateLimit: '"short";r=40', 'RateLimit-Policy': '"short";q=500;w=90' },
    { RateLimit: '"x";a=40;w=90' },
    { RateLimit: '"x";a=40;w=90', 'RateLimit-Policy': '"x";q=500;w=3600' },
    { RateLimit: 'limit=500, remaining=40, reset=90' },
    separate('RateLimit', '90'),
    separate('X-RateLimit', '90'),
    separate('X-RateLimit', '90000'),
    separate('X-RateLimit', '1m30s'),
    separate('X-RateLimit', `${EPOCH_MS / 1000 + 90}`),
    separate('X-RateLimit', `${EPOCH_MS + 90_000}`),
    separate('X-Rate-Limit', new Date(EPOCH_MS + 90_000).toUTCString()),
    separate('X-Rate-Limit', new Date(EPOCH_MS + 90_000).toISOString()),
    { 'x-ratelimit-remaining': '40.0', 'x-ratelimit-reset-after': '90' },
  ])('%j leaves 40 for 90 s', (headers) => {
    expect(statedQuotas(Object.entries(headers), EPOCH_MS)).toMatchObject([{ remaining: 40, resetInMs: 90_000 }]);
  });

  test.each<Record<string, string>>([
    { RateLimit: '"hour";r=;;' },
    { RateLimit: '"b";r=40;t=90', 'RateLimit-Policy': '"b";q=500;qu="content-bytes"' },
    { ...separate('X-RateLimit', '90'), Age: '30' },
    separate('X-RateLimit', 'later'),
    { 'X-Shopify-Shop-Api-Call-Limit': '3/0' },
    { 'X-Shopify-Shop-Api-Call-Limit': 'many' },
  ])('%j is ignored', (headers) => {
    expect(statedQuotas(Object.entries(headers), EPOCH_MS)).toEqual([]);
  });

  test.each([
    [5, 60],
    [30, 10],
    [8, 1],
  ])('%i in %i s is used without a 429', async (quota, windowSeconds) => {
    const simulation = await oneSite(announcedQuota({ quota, windowSeconds })).run(240);
    expect(refusals(simulation)).toEqual([]);
    expect(simulation.rate(0, 240)).toBeGreaterThan((quota / windowSeconds) * 0.8);
  });

  test.each([
    [40, 2],
    [80, 4],
    [40, 1],
  ])("Shopify's bucket of %i that leaks %i a second is used without a 429", async (size, leak) => {
    let [level, lastSeconds] = [0, 0];
    const bucket = scripted((seconds) => {
      [level, lastSeconds] = [Math.max(0, level - (seconds - lastSeconds) * leak), seconds];
      if (level + 1 > size) return reply(429);
      return reply(200, { 'X-Shopify-Shop-Api-Call-Limit': `${Math.ceil(++level)}/${size}` });
    });
    const simulation = await oneSite(bucket).run(300);
    expect(refusals(simulation)).toEqual([]);
    expect(simulation.rate(120, 300)).toBeGreaterThan(leak * 0.9);
  });

  test('a quota that is used up stays so after a restart', async () => {
    const first = await oneSite(announcedQuota({ quota: 1, windowSeconds: 100 })).run(5);
    expect(first.view().stateText).toBe('Quota used up');
    const second = await oneSite(scripted(), {}, memoryOf(first)).run(101);
    expect(second.exchanges[0]?.sentMs).toBeGreaterThanOrEqual(100_000);
  });
});

test('Crawl-delay and back-off keep separate clocks', async () => {
  const limit = scripted((_seconds, count) => count === 3 && reply(429, { 'Retry-After': '0' }));
  const simulation = await new Simulation({ site: { limit, crawlDelaySeconds: 3 } }).run(600);
  expect(Math.min(...gapsOf(simulation.exchanges.map(({ sentMs }) => sentMs)))).toBeGreaterThanOrEqual(3000);
  expect(cuts(simulation)).toHaveLength(1);
  expect(simulation.view().stateText).toBe('Crawl-delay: 3 s');
});

test.each([
  ['hourlyBudget', 3600, 'Hourly budget spent'],
  ['dailyBudget', 86_400, 'Daily budget spent'],
])('%s holds across a restart, and then renews', async (key, seconds, stateText) => {
  const first = await oneSite(scripted(), { [key]: 25 }).run(60);
  expect(first.exchanges).toHaveLength(25);
  const second = await oneSite(scripted(), { [key]: 25 }, memoryOf(first)).run(seconds);
  expect(second.exchanges).toEqual([]);
  expect(second.view().stateText).toBe(stateText);
  expect((await second.run(120)).exchanges).toHaveLength(25);
});
