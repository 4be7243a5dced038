import { expect, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { addHistory, readHistory, thinHistory, WHOLE_RUN } from '../../src/collection/history.ts';
import { ANY_CAPTURE } from '../../src/protocol/analysis.ts';
import { type Input, type RequestName, requestSchemas } from '../../src/protocol/requests.ts';
import { noVerdicts, totalOf } from '../../src/protocol/verdicts.ts';
import { engineEventSchema } from '../../src/protocol/views.ts';
import { crawl, tempDir, testEngine } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

function smallSite() {
  return startSite({
    '/robots.txt': { headers: { 'Content-Type': 'text/plain' }, body: 'User-agent: *\nDisallow: /no\n' },
    '/': page('Home', '/a', '/gone', '/no/1'),
    '/a': page('A', '/a/deep'),
    '/a/deep': page('Deep', '/a/deeper'),
    '/late.png': { headers: { 'Content-Type': 'image/png' }, body: 'png' },
  });
}

test('answers and events have the shapes that the protocol declares', async () => {
  const site = await smallSite();
  const { engine, events, captures } = await crawl({ seeds: [site.origin] });
  const [id, target, paging] = [captures[1]?.id ?? 0, '127.0.0.1', { offset: 0, limit: 10 }];
  const requests: { [Name in RequestName]?: Input<Name> } = {
    snapshot: {},
    summary: {},
    why: { url: site.origin },
    history: { target: null, lastMs: null, maxPoints: 10 },
    urls: { state: 'skipped', target, search: '', ...paging },
    urlCounts: {},
    robots: { target },
    facets: {},
    captures: { filter: ANY_CAPTURE, newestFirst: true, ...paging },
    search: { text: 'home', filter: ANY_CAPTURE, ...paging },
    capture: { id },
    inspectCapture: { id },
    compare: { beforeId: id, afterId: id + 1 },
    tryRules: { target, rules: [{ type: 'forbid-text', value: 'Home' }] },
    replay: { url: site.origin, timeMs: 0, captureId: null },
    previewPruning: { olderThanDays: 0, match: null },
    runJob: { job: { type: 'verify' } },
  };
  for (const [name, input] of Object.entries(requests)) {
    const { error } = requestSchemas[name as RequestName].output.safeParse(await engine.handle({ name, input }));
    expect(error?.message, name).toBeUndefined();
  }
  expect(events.map(({ type }) => type)).toContain('update');
  for (const event of events) expect(engineEventSchema.safeParse(event).error?.message).toBeUndefined();
});

test('"why" names what happened to a URL, or the rule that would stop it', async () => {
  const site = await smallSite();
  const { engine } = await crawl({ seeds: [site.origin], maxDepth: 2, exclude: ['secret'] });
  const why = (url: string) => engine.request('why', { url: url.startsWith('/') ? site.origin + url : url });
  expect(await why('/a/deep#part')).toMatchObject({
    answer: 'It was saved.',
    depth: 2,
    referrers: [`${site.origin}/a`, `${site.origin}/`],
  });
  const answers = {
    '/gone': /It failed.*404/,
    '/no/1': /It was skipped.*Disallow: \/no/,
    '/a/deeper': /It was skipped.*maxDepth/,
    '/no/2': /would be skipped.*Disallow: \/no/,
    '/secret': /would be skipped.*Excluded by secret/,
    'http://other.localhost/': /would be skipped.*Out of scope/,
    '/unlinked': /No rule known so far/,
    'ftp://127.0.0.1/': /http/,
  };
  for (const [url, answer] of Object.entries(answers)) expect((await why(url)).answer).toMatch(answer);
  for (const path of ['/no/1', '/gone', '/a/deeper']) {
    const { isForbidden } = await why(path);
    expect(isForbidden, path).toBe(path === '/no/1');
  }
  expect((await why('/secret')).isForbidden).toBe(true);
});

test('a missing requisite can be queued after the run, but not against robots.txt', async () => {
  const site = await smallSite();
  const { engine, ended } = await crawl({ seeds: [site.origin] });
  expect(
    await engine.request('queueMissing', { urls: [`${site.origin}/late.png`, `${site.origin}/no/x.png`] }),
  ).toEqual({
    added: 1,
    refused: [{ url: `${site.origin}/no/x.png`, reason: expect.stringContaining('robots.txt says') }],
  });
  const before = site.paths().length;
  await engine.request('resume', {});
  await ended();
  expect(site.paths().slice(before)).toEqual(['/late.png']);
});

test('the seed preview reads each robots.txt once, and fetches no page', async () => {
  const [site, broken] = [await smallSite(), await startSite(() => ({ status: 503 }))];
  const preview = await testEngine().engine.request('previewSeeds', {
    urls: [site.origin, `${site.origin}/no`, broken.origin],
    config: {},
  });
  expect(preview.map(({ isAllowed }) => isAllowed)).toEqual([true, false, null]);
  expect(site.hits.map(({ path }) => path)).toEqual(['/robots.txt']);
});

test('history is thinned with age and loses no request', () => {
  const collection = Collection.openForWriting(tempDir(), { create: true });
  const { db } = collection;
  const [startMs, seconds] = [Date.UTC(2026, 0, 1), 8 * 3600];
  const gauges = { seconds: 1, latencyMs: 20, allowedRate: null, learnedLimit: null, queued: 5, done: 1 };
  db.transaction(() => {
    for (let second = 0; second < seconds; second++) {
      const atMs = startMs + second * 1000;
      addHistory(db, 1, WHOLE_RUN, {
        ...gauges,
        atMs,
        verdicts: { ...noVerdicts(), ok: 2, throttled: Number(second % 100 === 0) },
      });
      if (second % 600 === 599) thinHistory(db, 1, atMs);
    }
  });
  const whole = readHistory(db, 1, WHOLE_RUN, { lastMs: null, maxPoints: 150 });
  const lastMinute = readHistory(db, 1, WHOLE_RUN, { lastMs: 60_000, maxPoints: 150 });
  const rows = db.get<{ count: number }>('SELECT count(*) AS count FROM history')?.count;
  collection.close();
  expect(rows).toBeLessThan(3000);
  expect(whole.reduce((sum, { verdicts }) => sum + totalOf(verdicts), 0)).toBe(seconds * 2 + seconds / 100);
  expect(whole.every((point) => point.verdicts.ok / point.seconds === 2)).toBe(true);
  expect(lastMinute).toHaveLength(60);
});
