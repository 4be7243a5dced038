import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { applyPatch, diff, rebase } from '../../src/protocol/patch.ts';
import { patchSchema } from '../../src/protocol/patch-schema.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { startWatch, startWorker } from '../backend/support.ts';
import { connectTo, startServer } from '../remote/support.ts';
import { until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { page, startSite } from '../support/site.ts';

test('a patch turns one config into another, also after a trip as JSON', () => {
  const list = fc.array(fc.oneof(fc.constantFrom('a', 'b'), fc.record({ url: fc.constantFrom('a', 'b') })));
  const keys = fc.constantFrom('a', 'b', 'constructor');
  const holding = (inner: fc.Arbitrary<unknown>) =>
    fc.dictionary(keys, fc.oneof(fc.constantFrom(null, 1, 'x'), list, inner), { noNullPrototype: true });
  const config = holding(holding(holding(fc.boolean())));
  fc.assert(
    fc.property(config, config, (before, after) => {
      const patch = patchSchema.parse(JSON.parse(JSON.stringify(diff(before, after))));
      expect(applyPatch(before, patch)).toEqual(after);
    }),
    { seed: 1, numRuns: 300 },
  );
  expect(rebase(['a', 'b'], ['a', 'c'], ['z', 'a', 'b'])).toEqual(['z', 'c', 'a']);
});

/** Two clients of one server, on a run that has ended. */
async function twoTabs(config: Config = {}) {
  const [site, { base, ended }] = [await startSite({ '/': page('Home') }), await startServer()];
  const one = await connectTo(base);
  await one.request('start', { dir: 'crawl', config: { seeds: [site.origin], preset: 'own-site', ...config } });
  await ended();
  const other = await connectTo(base);
  return { one, other, now: async () => (await one.request('snapshot', {})).config };
}

const [A, B] = [{ url: 'http://127.0.0.1:1' }, { url: 'http://127.0.0.1:2' }];

test('Undo keeps the proxy and the pattern that another tab has added', async () => {
  const { one, other, now } = await twoTabs();
  const tuned = await one.request('tune', { targets: ['127.0.0.1'], override: { maxRate: 3 } });
  const added = await one.request('edit', { patch: diff({}, { proxies: [A], exclude: ['/a'] }) });
  await other.request('edit', { patch: diff({}, { proxies: [B], exclude: ['/b'] }) });
  for (const { undo } of [tuned, added]) await one.request('edit', { patch: undo, mayGoDirect: true });
  expect(await now()).toEqual({ preset: 'own-site', proxies: [B], exclude: ['/b'] });

  const removed = await one.request('edit', { patch: diff(['/b'], [], ['exclude']) });
  await other.request('edit', { patch: diff([], ['/c'], ['exclude']) });
  await one.request('edit', { patch: removed.undo });
  expect((await now()).exclude).toEqual(['/b', '/c']);
});

test('two tabs that each remove one of two proxies do not go direct', async () => {
  const { one, other, now } = await twoTabs();
  await one.request('configure', { config: { proxies: [A, B] } });
  await one.request('edit', { patch: diff([A, B], [B], ['proxies']) });
  await expect(other.request('edit', { patch: diff([A, B], [A], ['proxies']) })).rejects.toThrow('go direct');
  expect((await now()).proxies).toEqual([B]);
});

test('a draft keeps a ceiling that was set meanwhile, and a bad one changes nothing', async () => {
  const { one, other, now } = await twoTabs();
  const draft = diff({}, { maxDepth: 2, targets: { '127.0.0.1': { stickyRequests: 5 } } });
  await other.request('tune', { targets: ['127.0.0.1'], override: { maxRate: 3 } });
  const { undo } = await one.request('edit', { patch: draft });
  expect(await now()).toMatchObject({ maxDepth: 2, targets: { '127.0.0.1': { stickyRequests: 5, maxRate: 3 } } });
  await one.request('edit', { patch: undo });
  await expect(one.request('edit', { patch: diff({}, { maxDepth: 1, maxRat: 1 }) })).rejects.toThrow('"maxRate"?');
  expect(await now()).toEqual({ preset: 'own-site', targets: { '127.0.0.1': { maxRate: 3 } } });
});

describe.runIf(hasRedis())('in a fleet', () => {
  test('edits that two monitors make at once all hold, and no secret reaches Redis', async () => {
    const [redis, site] = [await startRedis(), await startSite({ '/': page('Home') })];
    const headers = { 'X-Member': 'first-member' };
    const worker = await startWorker(redis.url, { seeds: [site.origin], targets: { '127.0.0.1': { headers } } });
    await until(() => site.hits.length > 0);
    expect(site.hits[0]?.headers['x-member']).toBe('first-member');
    await worker.engine.request('stop', {});
    const monitors = [await startWatch(redis.url), await startWatch(redis.url)];
    const edits = await Promise.all(
      monitors.map(({ engine }, index) => engine.request('edit', { patch: diff({}, { proxies: [[A, B][index]] }) })),
    );
    await monitors[0].engine.request('edit', { patch: edits[0].undo, mayGoDirect: true });
    const patch = diff('', 'second-member', ['targets', '127.0.0.1', 'headers', 'X-Member']);
    expect((await monitors[1].engine.request('edit', { patch })).note).toContain('from its own environment');
    const { config } = await (await startWatch(redis.url)).snapshot();
    expect(config.proxies).toEqual([B]);
    expect(JSON.stringify(config)).not.toContain('-member');
  });
});
