import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { diffCaptures, diffLines, diffSides, unifiedLines } from '../../src/analysis/diff.ts';
import { Collection } from '../../src/collection/collection.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { crawl, startCrawl, tempDir, until } from '../support/crawl.ts';
import { page, type Reply, redirect, startSite } from '../support/site.ts';

async function changingSite(pages: Record<string, string | Reply>) {
  const site = await startSite(pages);
  const dir = tempDir();
  async function crawlAgain(config: Config = {}) {
    const { engine } = await crawl({ seeds: [site.origin], maxAttempts: 1, ...config }, { dir });
    await engine.request('close', {});
  }
  await crawlAgain();
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  const changes = async (before: number, after: number) =>
    (await diffSides(collection, { by: 'run', before: String(before), after: String(after) })).map(
      ({ change, url }) => `${change} ${url.slice(site.origin.length)}`,
    );
  return { collection, crawlAgain, changes };
}

test('lists only new, changed and gone pages', async () => {
  const kept = ['/same', '/packed', '/edited', '/deleted', '/moved'];
  const pages: Record<string, string | Reply> = Object.fromEntries(
    [...kept, '/child', '/new'].map((path) => [path, page(path)]),
  );
  Object.assign(pages, { '/': page('Home', ...kept, '/dropped'), '/dropped': page('Dropped', '/child') });
  const { collection, crawlAgain, changes } = await changingSite(pages);
  Object.assign(pages, {
    '/': page('Home', ...kept, '/new'),
    '/packed': { headers: { 'Content-Encoding': 'gzip' }, body: gzipSync(page('/packed')) },
    '/edited': `${page('/edited')}<p>Sold out</p><script>unseen()</script>`,
    '/deleted': { status: 410, body: 'Gone' },
    '/moved': { status: 301, headers: { Location: '/same' } },
  });
  await crawlAgain();
  expect(await changes(1, 2)).toEqual([
    'changed /',
    'gone /child',
    'gone /deleted',
    'gone /dropped',
    'changed /edited',
    'changed /moved',
    'new /new',
  ]);
  const edited = (await diffSides(collection, { by: 'run', before: '1', after: '2' }))[4];
  const text = await diffCaptures(collection, edited?.beforeId ?? 0, edited?.afterId ?? 0);
  expect(text.filter(({ change }) => change !== 'same')).toEqual([{ change: 'added', lines: ['Sold out'] }]);
  await expect(changes(1, 9)).rejects.toThrow(/no run 9/);
});

test('a page that a run did not get to is neither gone then nor new afterwards', async () => {
  const hub = page('Hub', '/behind');
  const pages: Record<string, string | Reply> = { '/': page('Home', '/hub'), '/hub': hub, '/behind': page('Behind') };
  const { crawlAgain, changes } = await changingSite(pages);
  await crawlAgain({ maxPages: 1 });
  pages['/hub'] = { status: 403, headers: { 'cf-mitigated': 'challenge' }, body: '<title>Just a moment...</title>' };
  await crawlAgain({ maxPages: 2 });
  pages['/hub'] = { status: 400, body: 'Bad request' };
  await crawlAgain();
  pages['/hub'] = hub;
  await crawlAgain({ maxPages: 3 });
  expect([await changes(1, 2), await changes(1, 3), await changes(1, 4), await changes(4, 5)]).toEqual([
    [],
    [],
    [],
    [],
  ]);
});

test('a list that was asked for during a run gains its gone pages, and loses deleted ones', async () => {
  const pages: Record<string, string | Reply> = Object.fromEntries(
    ['/dropped', '/moved', '/left', '/last'].map((path) => [path, page(path)]),
  );
  pages['/'] = page('Home', ...Object.keys(pages));
  let release: (() => void) | null | undefined = null;
  const site = await startSite(async (path) => {
    if (path === '/last' && release === undefined) await new Promise<void>((resolve) => (release = resolve));
    return pages[path];
  });
  const { dir } = await crawl({ seeds: [site.origin] });
  Object.assign(pages, {
    '/': page('Home', '/moved', '/left', '/last'),
    '/moved': redirect('/here', 301),
    '/here': `${page('/moved')}<p>At a new address</p>`,
    '/left': redirect('http://elsewhere.test/', 301),
  });
  release = undefined;
  const { engine, ended } = await startCrawl({ seeds: [site.origin], maxAttempts: 1 }, { dir });
  const rows = async () =>
    (await engine.request('changes', { by: 'run', before: '1', after: '2', offset: 0, limit: 50 })).rows;
  const listed = async () => (await rows()).map(({ change, url }) => `${change} ${new URL(url).pathname}`);
  await until(async () => release && (await listed()).length === 4);
  expect(await listed()).toEqual(['changed /', 'new /here', 'changed /left', 'changed /moved']);
  // The last request fails, so the run ends with no further capture.
  site.close();
  await ended();
  expect(await listed()).toContain('gone /dropped');

  const edits = async (path: string) => {
    const { beforeId, afterId, movedTo } = (await rows()).find(({ url }) => url.endsWith(path));
    const changes = await engine.request('compare', { beforeId, afterId });
    return [
      movedTo,
      ...changes.filter(({ change }) => change !== 'same').map(({ change, lines }) => `${change} ${lines}`),
    ];
  };
  const here = `${site.origin}/here`;
  expect(await edits('/moved')).toEqual([here, `added Redirects to ${here}`, 'added At a new address']);
  expect(await edits('/left')).toEqual(['http://elsewhere.test/', 'added Redirects to http://elsewhere.test/']);

  await engine.request('runJob', { job: { type: 'prune', pruning: { olderThanDays: null, match: '/dropped' } } });
  expect(await listed()).not.toContain('gone /dropped');
});

test('a unified diff has context and line numbers', () => {
  const before = [...'abcdefghijklmn'];
  expect(unifiedLines(diffLines(before, [...before.with(0, 'A'), 'o'])).join('|')).toBe(
    '@@ -1,4 +1,4 @@|-a|+A| b| c| d|@@ -12,3 +12,4 @@| l| m| n|+o',
  );
});

test('a comparison that runs out of time is coarse but still true', () => {
  const lines = (prefix: string) => ['top', ...Array.from({ length: 20_000 }, (_, index) => prefix + index)];
  const changes = diffLines(lines('a'), lines('b'), 1);
  expect(changes.map(({ change, lines }) => `${change} ${lines.length}`)).toEqual([
    'same 1',
    'removed 20000',
    'added 20000',
  ]);
});
