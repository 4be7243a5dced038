import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { createRun } from '../../src/collection/runs.ts';
import { listTraps } from '../../src/collection/urls.ts';
import { done } from '../../src/crawl/commit/robots-outcomes.ts';
import { IdleTargets } from '../../src/crawl/idle-targets.ts';
import { openRun, saveRun } from '../../src/crawl/run.ts';
import type { NewUrl } from '../../src/frontier/frontier.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { tempDir } from '../support/crawl.ts';

function newRun(config: Config) {
  const collection = Collection.openForWriting(join(tempDir(), 'crawl'), { create: true });
  onTestFinished(() => collection.close());
  return openRun(collection, createRun(collection.db, config, null));
}

test('a target with nothing to do is let go of, and comes back with its figures and its hold', async () => {
  const run = newRun({ targets: { 'idle.test': { ignoreRobots: true } } });
  const { statistics, limiter } = run;
  const { frontier } = run.queues;
  const nowMs = Date.now();
  await run.queues.addSeeds([['https://idle.test/', 'https://queued.test/']]);
  const [{ leases }] = await frontier.lease([{ target: 'idle.test', count: 1, pages: 1 }], 1, nowMs);
  limiter.restoreRetryAfter('idle.test', 429, [['Retry-After', '600']], nowMs);
  for (const target of ['idle.test', 'queued.test']) {
    statistics.count(target, (meter) => {
      meter.sent(nowMs);
      meter.counts.saved++;
    });
  }
  await frontier.acknowledge([done(leases[0])], () => saveRun(run));

  const forgotten: string[] = [];
  const idle = new IdleTargets(run, { isBusy: () => false }, [{ forget: (target) => forgotten.push(target) }]);
  const pace = limiter.paceOf('idle.test', nowMs);
  idle.sweep(nowMs + 30_000);
  expect(forgotten).toEqual([]);
  idle.sweep(nowMs + 90_000);
  expect(forgotten).toEqual(['idle.test']);
  expect(limiter.paceOf('idle.test', nowMs + 90_000)).not.toBe(pace);
  expect(limiter.view('idle.test', nowMs + 90_000)).toMatchObject({ state: 'holding', untilMs: nowMs + 600_000 });
  expect([statistics.of('idle.test').counts.saved, statistics.whole.counts.saved]).toEqual([1, 2]);
});

test("an idle target's robots.txt leaves memory, and is read from the collection when it is needed again", () => {
  const run = newRun({});
  const [origin, body, nowMs] = ['https://a.test', Buffer.from('User-agent: *\nDisallow: /private'), Date.now()];
  const rules = run.queues.robots.learn(origin, body, nowMs);
  run.queues.robots.store.save(origin, 'a.test', 200, body, nowMs);
  run.statistics.of('a.test').sent(nowMs);
  new IdleTargets(run, { isBusy: () => false }, []).sweep(nowMs + 90_000);
  const again = run.queues.robots.rulesFor(origin, nowMs + 90_000);
  expect(again).not.toBe(rules);
  expect(again.forbids(new URL('/private', origin))).toBe('Disallow: /private');
});

test.each(['host', 'prefix'] as const)(
  'a run that is opened again has the %s scope of all its seeds',
  async (scope) => {
    const seeds = [
      'http://a/x/',
      'https://a.test/x/1',
      'https://a.test/y/2',
      'https://a.test:8443/x/',
      'https://a.test.b/x/',
    ];
    const first = newRun({ scope });
    await first.queues.addSeeds([seeds]);
    const again = openRun(first.collection, first.record).queues.admission.scope;
    expect(seeds.map((seed) => again.excludes(new URL('next', seed)))).toEqual(seeds.map(() => null));
    expect(again.isGivenHost('a.test.b')).toBe(true);
    expect(again.excludes(new URL('https://a.test:9/x/'))).toMatch(/Out of scope/);
    expect(again.excludes(new URL('https://a.test/z/')) === null).toBe(scope === 'host');
  },
);

test('links that no longer repeat are let go of, but one into a trap is not judged again', async () => {
  const run = newRun({ targets: { 'a.test': { ignoreRobots: true } } });
  await run.queues.addSeeds([['https://a.test/']]);
  const idle = new IdleTargets(run, { isBusy: () => true }, []);
  const admitted = (...paths: string[]) => {
    const found: NewUrl[] = [];
    for (const path of paths) {
      const link = {
        url: `https://a.test${path}`,
        kind: 'page',
        depth: 1,
        referrerId: 1,
        hops: 0,
        isSeed: false,
      } as const;
      run.queues.admission.admit(link, 'https://a.test/', Date.now(), found);
    }
    run.queues.localFrontier.addNow(found.filter(({ url }) => url.endsWith('/menu')));
    return found.map(({ url }) => new URL(url).pathname);
  };
  const trap = '/news'.repeat(4);
  expect(admitted('/menu', '/once', trap)).toEqual(['/menu', '/once', trap]);
  for (const minute of [1, 2, 3]) {
    idle.sweep(Date.now() + minute * 60_000);
    expect(admitted('/menu')).toEqual([]);
  }
  expect(admitted('/menu', '/once', trap)).toEqual(['/once']);
  saveRun(run);
  expect(listTraps(run.collection.db, run.record.id)).toMatchObject([{ count: 1 }]);
});

test('a link to a known URL goes no further, unless it has a better claim or may show a calendar its present', async () => {
  const run = newRun({ targets: { 'a.test': { ignoreRobots: true } }, maxDepth: 3 });
  await run.queues.addSeeds([['https://a.test/']]);
  const admitted = (path: string, kind: 'page' | 'requisite', depth: number) => {
    const found: NewUrl[] = [];
    const link = { url: `https://a.test${path}`, kind, depth, referrerId: 1, hops: 0, isSeed: false };
    run.queues.admission.forgetSeen();
    run.queues.admission.admit(link, 'https://a.test/', Date.now(), found);
    run.queues.localFrontier.addNow(found);
    return found.map((url) => url.state).join();
  };
  expect([4, 4, 3, 3, 4, 2].map((depth) => admitted('/x', 'page', depth))).toEqual([
    'skipped',
    'skipped',
    'queued',
    '',
    '',
    'queued',
  ]);
  expect([2, 2].map((depth) => admitted('/x', 'requisite', depth))).toEqual(['queued', '']);
  expect([2, 2].map((depth) => admitted('/events/today', 'page', depth))).toEqual(['queued', 'queued']);
});
