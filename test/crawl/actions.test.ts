import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli, crawl, reasons, startCrawl, tempDir, testEngine } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { page, startSite, toLoopback, tree, typed } from '../support/site.ts';

const TARGET = '127.0.0.1';

test('added URLs are counted by what becomes of them', async () => {
  let isBroken = true;
  const site = await startSite((path) => {
    if (path === '/robots.txt') return typed('text/plain', 'User-agent: *\nDisallow: /no');
    if (path === '/broken' && isBroken) return undefined;
    return path === '/' ? page('Home', '/broken') : page(path);
  });
  const unread = await startSite({ '/': page('Another site') });
  const { engine, ended } = await crawl({ seeds: [site.origin] });
  isBroken = false;
  const text = [...['/', '/broken', '/no', '/new'].map((path) => site.origin + path), unread.origin].join('\n');
  expect(await engine.request('addUrls', { text })).toEqual({
    added: 3,
    waiting: 1,
    known: 1,
    refused: [{ url: `${site.origin}/no`, reason: 'robots.txt says "Disallow: /no"' }],
    problems: [],
  });
  const before = site.paths().length;
  await engine.request('resume', {});
  expect(await ended()).toMatchObject({ saved: 4, failed: 0 });
  expect(site.paths().slice(before).sort()).toEqual(['/broken', '/new']);
});

test.each(['fetchAgain', 'editUrls'] as const)("%s fetches another site's link, and no more of it", async (request) => {
  const other = await startSite(tree(5));
  const link = `http://other.test:${other.port}/0`;
  const site = await startSite({ '/': page('Home', link) });
  const { engine, ended, urls } = await crawl({ seeds: [site.origin], allowPrivate: true }, { lookup: toLoopback });
  const ids = (await urls('skipped')).filter(({ url }) => url === link).map(({ id }) => id);
  await engine.request(request, request === 'fetchAgain' ? { urls: [link] } : { action: 'retry', ids });
  await engine.request('resume', {});
  await ended();
  expect(other.paths()).toEqual(['/0']);
});

test('a private address is refused with its reason, until it is allowed', async () => {
  const inner = await startSite(() => typed('image/png'));
  const [literal, named, unmet] = ['localhost:%/a', 'inner.test:%/b', 'localhost:%/c'].map(
    (rest) => `http://${rest.replace('%', String(inner.port))}.png`,
  );
  const site = await startSite({ '/': `${page('Home')}<img src="${literal}"><img src="${named}">` });
  const crawled = await crawl({ seeds: [site.origin] }, { lookup: toLoopback });
  const { engine, ended } = crawled;
  const refusal = (url: string) => ({ url, reason: expect.stringContaining('Private address') });
  const urls = [literal, named, unmet];
  expect(await engine.request('queueMissing', { urls })).toEqual({ added: 0, refused: urls.map(refusal) });
  expect(await engine.request('fetchAgain', { urls: [named] })).toEqual({ queued: 0, refused: [refusal(named)] });
  expect(await reasons(crawled, 'queued')).toEqual({});
  await engine.request('edit', { patch: [{ op: 'set', path: ['allowPrivate'], value: true }] });
  expect(await engine.request('queueMissing', { urls })).toEqual({ added: 3, refused: [] });
  await engine.request('resume', {});
  await ended();
  expect(inner.paths().sort()).toEqual(['/a.png', '/b.png', '/c.png']);
});

test('a program may take the ceiling from a fixed pace, and a bad value is refused in plain words', async () => {
  const site = await startSite(tree(1));
  const { engine } = await crawl({ seeds: [`${site.origin}/0`], mode: 'fixed', maxRate: 50 });
  const tune = (override: object, targets: string[] | null = [TARGET]) => engine.request('tune', { targets, override });
  await expect(tune({ maxRate: 0 })).rejects.toThrow(/^maxRate must be at least 0.001, but is 0\.$/);
  await expect(tune({ concurrency: 1.5 })).rejects.toThrow(/^concurrency must be a whole number\.$/);
  const tuning = async () => (await engine.request('snapshot', {})).targets[0]?.tuning;
  for (const lift of [
    () => tune({ maxRate: null }),
    () => tune({ maxRate: null }, null),
    () => engine.request('edit', { patch: [{ op: 'set', path: ['maxRate'], value: null }] }),
  ]) {
    await tune({ maxRate: 50 }, null);
    expect(await tuning()).toMatchObject({ mode: 'fixed', maxRate: 50 });
    await lift();
    expect(await tuning()).toMatchObject({ mode: 'fixed', maxRate: null });
  }
});

test('a target that the user parked stays so on resume, until it is unparked or crawled anew', async () => {
  const site = await startSite(tree(3));
  const { engine, ended, dir } = await startCrawl({
    seeds: [`${site.origin}/0`],
    targets: { [TARGET]: { paused: true } },
  });
  await engine.request('park', { targets: [TARGET] });
  await engine.request('tune', { targets: [TARGET], override: { paused: false } });
  await ended();
  await engine.request('resume', {});
  expect(await ended()).toMatchObject({ endReason: 'parked' });
  await engine.request('close', {});
  expect((await cli('resume', dir)).stdout).toContain(`--unpark ${TARGET}`);
  expect(site.paths()).toEqual([]);
  expect((await cli('resume', dir, '--unpark', 'other.test')).stderr).toContain(`Parked targets: ${TARGET}.`);
  expect((await cli('resume', dir, '--unpark', TARGET)).stdout).toContain('Done: 3 pages');

  const again = testEngine();
  await again.engine.request('open', { dir });
  await again.engine.request('park', { targets: [TARGET] });
  await again.engine.request('crawlAgain', {});
  expect(await again.ended()).toMatchObject({ run: 2, endReason: 'done', saved: 3 });
});

test('a new crawl on the command line says which queue it abandons, and goes ahead', async () => {
  const [site, dir] = [await startSite(tree(3)), join(tempDir(), 'crawl')];
  const start = (...flags: string[]) =>
    cli('crawl', `${site.origin}/0`, '--out', dir, '--preset', 'own-site', ...flags);
  expect((await start('--max-pages', '1')).stderr).not.toContain('abandons');
  expect(await start()).toMatchObject({ code: 0, stderr: expect.stringContaining('still has 2 URLs queued') });
  expect((await start()).stderr).not.toContain('abandons');
});

test.each([
  ['text', 'Not an archive'],
  ['an empty file', ''],
  ['a broken zip', 'PK\x03\x04 and no more'],
])('an import of %s makes no collection', async (_kind, content) => {
  const [junk, dir] = [join(tempDir(), 'junk.warc'), join(tempDir(), 'new')];
  writeFileSync(junk, content);
  const { code, stderr } = await cli('import', dir, junk);
  expect([code, existsSync(dir)]).toEqual([1, false]);
  expect(stderr).toContain('junk.warc holds no readable WARC or ARC record');
});

test("the crawl command's help is grouped by topic", async () => {
  const groups = (await cli('crawl', '--help')).stdout.split('\n\n');
  const groupOf = (flag: string) => groups.find((group) => group.includes(`\n  ${flag} `))?.split(':')[0];
  expect(['--out', '--demo', '--max-rate', '--max-pages', '--exclude', '--header', '--proxy'].map(groupOf)).toEqual([
    ...['Options', 'Options', 'Pace', 'Limits', 'What to fetch', 'Identity and login', 'Proxies'],
  ]);
});

test.runIf(hasRedis())("a worker's collection asks for the password of its Redis, and then resumes", async () => {
  const [site, redis, dir] = [await startSite(tree(100_000)), await startRedis({ password: 'hunter2' }), tempDir()];
  const first = testEngine().engine;
  await first.request('joinFleet', { dir, name: 'news', config: { redis: redis.url, seeds: [`${site.origin}/0`] } });
  await first.request('close', {});
  const { engine } = testEngine();
  await engine.request('open', { dir });
  const missing = await engine.request('missingSecrets', {});
  expect(missing).toEqual([{ name: expect.any(String), purpose: 'the password of Redis' }]);
  await engine.request('provideSecrets', { values: { [missing[0].name]: 'hunter2' }, dir });
  await engine.request('resume', {});
  expect((await engine.request('snapshot', {})).run?.state).toBe('crawling');
});
