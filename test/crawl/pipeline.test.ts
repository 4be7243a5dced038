import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { runJob } from '../../src/engine/jobs.ts';
import { filesHolding } from '../archive/support.ts';
import { capturesIn, startCrawl, tempDir, testEngine, until } from '../support/crawl.ts';
import { page, startSite, tree, typed } from '../support/site.ts';

test('a request with no lease waits for a permit ahead of a full queue, and is archived with its body', async () => {
  const [pages, bodies] = [tree(500), [] as string[]];
  const site = await startSite(async (path, request) => {
    if (request.method === 'GET') return pages(path);
    bodies.push(`${request.method} ${request.headers['content-type']} ${await text(request)}`);
    return request.method === 'HEAD'
      ? { headers: { 'Content-Length': '5000' } }
      : typed('application/json', '{"found":1}');
  });
  const run = await startCrawl({ seeds: [`${site.origin}/0`], mode: 'fixed', maxRate: 20, burst: 1 });
  await until(() => site.paths().length > 2);
  const [url, parent, hitsBefore] = [`${site.origin}/0`, `${site.origin}/1`, site.hits.length];
  const headers = [['Content-Type', 'text/plain']];
  const results = await Promise.all([
    run.engine.capture({ url, purpose: 'requisite', method: 'POST', headers, body: Buffer.from('q=zanzibar'), parent }),
    run.engine.capture({ url, purpose: 'requisite', method: 'HEAD' }),
  ]);
  expect(results).toMatchObject([
    { status: 200, verdict: 'ok' },
    { status: 200, failure: null },
  ]);
  expect(bodies).toEqual(['POST text/plain q=zanzibar', 'HEAD undefined ']);
  // At most one queued URL had its permit already.
  expect(site.hits.slice(hitsBefore, hitsBefore + 3).filter(({ path }) => path === '/0')).toHaveLength(2);

  await run.engine.request('stop', {});
  expect((await run.ended()).requests).toBe(site.hits.length);
  await run.engine.request('close', {});
  expect(filesHolding(run.dir, '\r\n\r\nq=zanzibar')).toHaveLength(1);
  for (const _time of ['as crawled', 'reindexed']) {
    const verdicts = capturesIn(run.dir).flatMap((capture) => (capture.url === url ? [capture.verdict] : []));
    expect(verdicts).toEqual(['ok', 'suspect', 'suspect']);
    await runJob(run.dir, { type: 'reindex' });
  }
  expect((await runJob(run.dir, { type: 'verify' })).problems).toEqual([]);
});

test('a request with no lease is held by a pause, and refused by a parked target', async () => {
  const site = await startSite((path) => (path === '/' ? page('Home', '/slow') : path === '/slow' ? null : page(path)));
  const { engine } = await startCrawl({ seeds: [site.origin], headerTimeoutSeconds: 30 });
  await until(() => site.paths().includes('/slow'));
  await engine.request('pause', {});
  const held = engine.capture({ url: `${site.origin}/held`, purpose: 'page' });
  await until(async () => (await engine.request('snapshot', {})).run?.state === 'paused');
  await engine.request('history', { target: null, lastMs: null, maxPoints: 2 });
  expect(site.paths()).not.toContain('/held');
  await engine.request('resume', {});
  expect(await held).toMatchObject({ verdict: 'ok' });
  await engine.request('park', { targets: ['127.0.0.1'] });
  await expect(engine.capture({ url: `${site.origin}/parked`, purpose: 'page' })).rejects.toThrow(
    '127.0.0.1 is parked',
  );
  site.close();
});

test('the engine says when a run starts, a target is parked and the run ends', async () => {
  const site = await startSite((path) =>
    path === '/' ? { status: 429, headers: { 'Retry-After': '99999' } } : undefined,
  );
  const [{ engine }, dir, heard] = [testEngine(), tempDir(), [] as unknown[]];
  for (const name of ['runStarted', 'targetParked', 'runEnded']) engine.on(name, (event) => heard.push([name, event]));
  await Promise.all([
    once(engine, 'runEnded'),
    engine.request('start', { dir, config: { seeds: [site.origin], preset: 'own-site' } }),
  ]);
  expect(heard).toMatchObject([
    ['runStarted', { dir, runId: 1 }],
    ['targetParked', { dir, target: '127.0.0.1' }],
    ['runEnded', { dir, runId: 1, reason: 'parked', failure: null }],
  ]);
});
