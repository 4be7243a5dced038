import { existsSync, renameSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { searchCaptures } from '../../src/analysis/search.ts';
import { Collection } from '../../src/collection/collection.ts';
import { Database } from '../../src/collection/database.ts';
import { removeDerivedIndexes } from '../../src/collection/derived-index.ts';
import { TermsReader } from '../../src/collection/search/page-terms.ts';
import { updateSearchIndex } from '../../src/collection/search/search-index.ts';
import { ANY_CAPTURE, type CaptureFilter } from '../../src/protocol/analysis.ts';
import { crawl } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

async function crawled() {
  const bodies: Record<string, string> = {
    '/ja': '<p>東京都の猫はタワーが好きです。iPhoneも。</p><p>大</p><p>阪</p>',
    '/th': '<p>ภาษาไทยง่าย 서울에서 Москва</p>',
    '/fr': '<p>Un CAFÉ crème, Straße NOT near</p><script>hiddenword</script><style>.hiddenword{}</style>',
    '/en': '<p>crème and then cafe</p>',
  };
  const site = await startSite((path) =>
    bodies[path] ? page(path) + bodies[path] : { status: 404, body: '<p>missingword</p>' },
  );
  const seeds = [...Object.keys(bodies), '/lost'].map((path) => site.origin + path);
  const { dir, engine, captures } = await crawl({ seeds });
  await engine.request('close', {});
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  async function find(text: string, filter: Partial<CaptureFilter> = {}) {
    await updateSearchIndex(collection);
    const { hits } = await searchCaptures(collection, text, { ...ANY_CAPTURE, ...filter }, 0, 10);
    return hits.map(({ capture }) => capture.url.slice(site.origin.length)).sort();
  }
  return { bodies, seeds, dir, captures, collection, find, indexPath: join(dir, 'search.sqlite') };
}

test('finds words in any script, and takes the query as text', async () => {
  const { collection, find } = await crawled();
  const expected: Record<string, string[]> = {
    猫: ['/ja'],
    東京: ['/ja'],
    'ﾀﾜｰ　iphone': ['/ja'],
    京東: [],
    大阪: [],
    'ไทย 서울 МОСКВА': ['/th'],
    'cafe CREME': ['/en', '/fr'],
    '"café creme"': ['/fr'],
    strasse: ['/fr'],
    'cafe NOT near': ['/fr'],
    'cafe* ("': ['/en', '/fr'],
    'title:cafe': [],
    '*': [],
    hiddenword: [],
    missingword: [],
  };
  for (const [text, paths] of Object.entries(expected)) expect(await find(text), text).toEqual(paths);
  const { hits } = await searchCaptures(collection, '東京 猫', ANY_CAPTURE, 0, 1);
  expect(hits[0]?.snippet.filter(({ isMatch }) => isMatch).map(({ text }) => text)).toEqual(['東京', '猫']);
  expect(await searchCaptures(collection, 'cafe', ANY_CAPTURE, 5, 5)).toEqual({ total: 2, hits: [] });
});

test('grows by steps and with a new run, and gives the newest capture that matches', async () => {
  const { bodies, seeds, dir, collection, find } = await crawled();
  expect(await updateSearchIndex(collection, { budgetMs: 0 })).toMatchObject({ done: 1, total: 4 });
  await find('cafe');
  bodies['/en'] = '<p>only tea</p>';
  await crawl({ seeds }, { dir });
  expect(await find('tea')).toEqual(['/en']);
  const { hits } = await searchCaptures(collection, 'cafe', ANY_CAPTURE, 0, 10);
  expect(hits.map(({ capture }) => `${capture.url.slice(-3)} ${capture.run}`).sort()).toEqual(['/en 1', '/fr 2']);
  expect(await find('cafe', { run: 2 })).toEqual(['/fr']);
});

test('the index is private and disposable', async () => {
  const { dir, collection, find, indexPath } = await crawled();
  const both = await Promise.all([updateSearchIndex(collection), updateSearchIndex(collection)]);
  expect(both.map(({ done }) => done)).toEqual([4, 4]);
  if (process.platform !== 'win32') expect(statSync(indexPath).mode & 0o777).toBe(0o600);

  const index = new Database(indexPath);
  index.exec('DELETE FROM pages; PRAGMA user_version = 99');
  index.close();
  expect(await find('猫')).toEqual(['/ja']);
  writeFileSync(indexPath, 'damage'.repeat(1000));
  expect(await find('猫')).toEqual(['/ja']);

  removeDerivedIndexes(dir);
  expect(existsSync(indexPath)).toBe(false);
  const updating = updateSearchIndex(collection);
  removeDerivedIndexes(dir);
  expect(await updating).toMatchObject({ done: 4 });
});

test('pages are indexed once their missing file is back', async () => {
  const { dir, captures, collection, find } = await crawled();
  const path = join(dir, captures[0]?.file ?? '');
  renameSync(path, `${path}.away`);
  expect(await updateSearchIndex(collection)).toMatchObject({ unreadable: 4 });
  renameSync(`${path}.away`, path);
  expect(await find('猫')).toEqual(['/ja']);
});

test.skipIf(process.platform === 'win32')('a temporary index serves where none can be written', async () => {
  const { dir, find, indexPath } = await crawled();
  // Unlike a folder's mode, a link to nowhere stops root as well.
  symlinkSync(join(dir, 'no', 'such'), indexPath);
  expect(await find('猫')).toEqual(['/ja']);
  removeDerivedIndexes(dir);
});

test.each([false, true])(
  'a payload is read once, from its first readable capture; on threads: %s',
  async (usesThreads) => {
    const { dir, captures } = await crawled();
    const [french, english] = ['/fr', '/en'].map((path) => captures.find(({ url }) => url.endsWith(path)));
    const lost = { ...english, file: 'lost.warc.gz' };
    const order = [...Array.from({ length: 30 }, () => ({ ...french })), lost, { ...english }, { ...english }];
    await using reader = new TermsReader(dir, usesThreads);
    const found = [];
    for await (const [capture, read] of reader.read(order.map((capture, index) => ({ capture, isWanted: index > 0 }))))
      if (read) found.push([order.indexOf(capture), /strasse|then/.exec(read.terms)?.[0]]);
    expect(found).toEqual([
      [1, 'strasse'],
      [31, 'then'],
    ]);
  },
);
