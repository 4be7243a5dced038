import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { MAX_UNCOMMITTED } from '../../src/crawl/commit/committer.ts';
import { Engine, sharedParts } from '../../src/engine/engine.ts';
import { runJob, runMaintenance } from '../../src/engine/jobs.ts';
import { filesHolding } from '../archive/support.ts';
import { capturesIn, startCrawl, tempDir, testEngine, until, warcsIn } from '../support/crawl.ts';
import { listen, page, startSite, toLoopback, tree, typed } from '../support/site.ts';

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
    const captures = capturesIn(run.dir).filter((capture) => capture.url === url);
    expect(captures.map(({ method, kind, verdict }) => `${method} ${kind} ${verdict}`).sort()).toEqual([
      'GET page ok',
      'HEAD requisite ok',
      'POST requisite ok',
    ]);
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

test('a request with no lease can be made when the run starts, and the run does not end under it', async () => {
  const [{ engine, ended }, results] = [testEngine(), [] as Promise<unknown>[]];
  const send = (path: string) => engine.capture({ url: site.origin + path, purpose: 'requisite' });
  // Asked for while the last queued page is in flight, so its permit comes after that page's commit.
  const site = await startSite((path) => {
    if (path === '/') results.push(send('/late'));
    return page('Any');
  });
  engine.on('runStarted', () => results.push(send('/login')));
  const config = { seeds: [site.origin], preset: 'own-site', mode: 'fixed', maxRate: 4, burst: 1, sitemaps: false };
  await engine.request('start', { dir: tempDir(), config });
  await until(() => results.length === 2);
  expect(await Promise.all(results)).toMatchObject([{ verdict: 'ok' }, { verdict: 'ok' }]);
  expect((await ended()).endReason).toBe('done');
});

test('requests that wait for one target hold up no other, and hear at once that it is parked', async () => {
  const [held, other] = [await startSite(() => ({ status: 429, headers: { 'Retry-After': '600' } })), tree(5000)];
  const site = await startSite(other);
  const seeds = [`http://held.test:${held.port}/`, `${site.origin}/0`];
  const { engine } = await startCrawl({ seeds, mode: 'fixed', maxRate: 20 }, { lookup: toLoopback });
  await until(async () => (await engine.request('snapshot', {})).targets.some(({ untilMs }) => untilMs));
  const urls = Array.from({ length: MAX_UNCOMMITTED + 1 }, (_, index) => `${seeds[0]}${index}`);
  const waiting = Promise.allSettled(urls.map((url) => engine.capture({ url, purpose: 'requisite' })));
  const hitsBefore = site.hits.length;
  await until(() => site.hits.length > hitsBefore + 10);
  await engine.request('park', { targets: ['held.test'] });
  expect(new Set((await waiting).map(({ reason }) => reason.message))).toEqual(new Set(['held.test is parked']));
});

test('after a crash, the answer to a POST is not taken for the queued page at its URL', async () => {
  let sendHome: (() => void) | undefined;
  const site = await startSite(async (path, { method }) => {
    if (path === '/')
      await new Promise<void>((resolve) => {
        sendHome = resolve;
      });
    return method === 'POST' ? page('Thanks') : page('Home', '/form');
  });
  const config = { seeds: [site.origin], mode: 'fixed', maxRate: 1, burst: 1, sitemaps: false };
  const [{ engine, dir, urls }, copy] = [await startCrawl(config), tempDir()];
  await until(() => sendHome);
  await engine.request('pause', {});
  sendHome?.();
  await until(async () => (await urls('queued')).some(({ url }) => url.endsWith('/form')));
  const posted = engine.capture({ url: `${site.origin}/form`, purpose: 'page', method: 'POST' });
  using database = Collection.openForReading(dir);
  database.db.run('VACUUM INTO ?', join(copy, DATABASE_NAME));
  await Promise.all([posted, engine.request('resume', {})]);
  await engine.request('pause', {});
  for (const file of warcsIn(dir)) cpSync(file, join(copy, basename(file)));
  await runMaintenance(copy, Date.now());
  expect(capturesIn(copy).filter(({ title }) => title === 'Thanks')).toMatchObject([
    { method: 'POST', kind: 'requisite' },
  ]);
});

test('a start that fails keeps no secret, and announces no run', async () => {
  const [site, heard] = [await startSite(tree(1)), [] as unknown[]];
  const freeBytes = () => {
    throw new Error('No such disk');
  };
  const engine = new Engine(
    { freeBytes },
    sharedParts({}, (_dir, values) => heard.push(...Object.values(values))),
  );
  for (const name of ['runStarted', 'runEnded']) engine.on(name, () => heard.push(name));
  const config = { seeds: [site.origin], targets: { '127.0.0.1': { headers: { Authorization: 'Bearer zanzibar' } } } };
  await expect(engine.request('start', { dir: tempDir(), config })).rejects.toThrow('No such disk');
  await engine.request('close', {});
  expect(heard).toEqual([]);
});

test('the preview asks a proxy that refuses a site only once', async () => {
  let connects = 0;
  const refuse = (socket) => socket.once('data', () => socket.end(`HTTP/1.1 502 No ${++connects}\r\n\r\n`));
  const [proxy, site] = [await listen(createServer(refuse)), await startSite({})];
  const input = { urls: [`https://127.0.0.1:${site.port}/`], config: { proxies: [{ url: proxy.origin }] } };
  expect(await testEngine().engine.request('previewSeeds', input)).toMatchObject([{ isAllowed: null }]);
  expect(connects).toBe(1);
});
