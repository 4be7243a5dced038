import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { previewRecipe } from '../../src/analysis/extract/preview.ts';
import { readRecipeFile, writeRecipeFile } from '../../src/analysis/extract/recipe-file.ts';
import { Collection } from '../../src/collection/collection.ts';
import { runJob } from '../../src/engine/jobs.ts';
import { openCollection } from '../../src/index.ts';
import { output } from '../archive/support.ts';
import { capturesIn, cli, tempDir } from '../support/crawl.ts';
import { folderOf, recordsOf, SITE, warcinfo } from './worker-files.ts';

const recipe = { fields: [{ name: 'h', spec: 'h1' }], match: null, fromMs: null, toMs: null, allCaptures: false };
const movedTo = (path: string) => ({ head: `302 Found\r\nLocation: ${path}`, verdict: 'redirect' });
const lines = async (...args: string[]) => (await output(...args)).replaceAll(SITE, '').trim().split(/\r?\n/);

async function seenFromTwoCountries() {
  const captures = [
    await recordsOf('/', '', 'berlin de', movedTo('/de')),
    await recordsOf('/de', 'Willkommen', 'munich DE'),
    await recordsOf('/price', 'Ten euros', 'berlin de'),
    await recordsOf('/about', 'About', 'berlin de'),
    await recordsOf('/film', 'Not here', 'berlin de', { head: '451 Unavailable', verdict: 'blocked' }),
    await recordsOf('/', '', 'boston us', movedTo('/us')),
    await recordsOf('/us', 'Welcome', 'boston us'),
    await recordsOf('/price', 'Twelve dollars', 'boston us'),
    await recordsOf('/about', 'About', 'boston us'),
    await recordsOf('/film', 'Film', 'boston us'),
  ];
  const dir = tempDir();
  const worker = folderOf({ 'w.warc.gz': [warcinfo(), ...captures.flatMap(({ all }) => all)] });
  await runJob(dir, { type: 'import', paths: [worker] });
  return dir;
}

test('ls, cat, search and extract narrow to an exit or a country', async () => {
  const dir = await seenFromTwoCountries();
  expect(await lines('ls', dir, '--country', 'de')).toEqual(['/de', '/price', '/about']);
  expect(await lines('ls', dir, '--exit', 'boston')).toEqual(['/us', '/price', '/about', '/film']);
  expect(JSON.parse(await output('ls', dir, '--json', '--exit', 'munich'))).toMatchObject({
    exit: 'munich',
    country: 'DE',
  });
  expect(await output('cat', dir, `${SITE}/price`, '--country', 'DE')).toContain('Ten euros');
  expect(await output('cat', dir, `${SITE}/`, '--country', 'de')).toContain('Willkommen');
  expect((await cli('cat', dir, `${SITE}/film`, '--country', 'de')).stderr).toMatch(/no good capture of .* from de/);
  expect(await lines('search', dir, 'called', '--exit', 'munich')).toEqual([expect.stringMatching(/^\/de\t/)]);
  const rows = await lines('extract', dir, '--field', 'h=h1', '--exit', 'berlin', '--format', 'jsonl');
  expect(rows.map((row) => JSON.parse(row).h)).toEqual(['Ten euros', 'About']);

  const unknown = await cli('ls', dir, '--country', 'fr');
  expect(unknown.code).toBe(2);
  expect(unknown.stderr).toMatch(/no capture from the country "fr". It has: de, us\./i);
});

test('diff compares countries and exits', async () => {
  const dir = await seenFromTwoCountries();
  expect(await lines('diff', dir, '--countries', 'de,us')).toEqual([
    'changed\t/',
    'only de\t/de',
    'changed\t/film',
    'changed\t/price',
    'only us\t/us',
  ]);
  expect(await lines('diff', dir, '--exits', 'munich,berlin', '--json')).toContain(
    '{"change":"only","from":"munich","url":"/de"}',
  );
  expect(await lines('diff', dir, `${SITE}/`, '--countries', 'de,us')).toEqual(
    expect.arrayContaining(['-Willkommen', '+Welcome']),
  );
  expect((await cli('diff', dir, '--countries', 'de,us', '--runs', '1,2')).code).toBe(2);
});

test('the library and recipe files know exits and countries', async () => {
  const collection = openCollection(await seenFromTwoCountries());
  const seen = [];
  for await (const { exit, text } of collection.pages({ country: 'de', match: /price/ })) seen.push([exit, text()]);
  collection.close();
  expect(seen).toEqual([['berlin', expect.stringContaining('Ten euros')]]);

  const path = join(tempDir(), 'recipe.yaml');
  await writeRecipeFile(path, { ...recipe, country: 'no' });
  expect(await readRecipeFile(path)).toEqual({ ...recipe, country: 'no' });
});

test("a recipe's preview follows a change of exit or country", async () => {
  const collection = Collection.openForReading(await seenFromTwoCountries());
  onTestFinished(() => collection.close());
  const headings = async (vantage: object) =>
    (await previewRecipe(collection, { ...recipe, match: 'price', ...vantage }, 10)).rows.flatMap((row) => row.values);
  expect(await headings({ country: 'de' })).toEqual(['Ten euros']);
  expect(await headings({ country: 'us' })).toEqual(['Twelve dollars']);
  expect(await headings({ exit: 'berlin' })).toEqual(['Ten euros']);
});

test('pruning and reindexing keep them', async () => {
  const dir = await seenFromTwoCountries();
  const vantages = () => capturesIn(dir).map(({ url, exit, country }) => [url, exit, country].join());
  const kept = vantages().filter((line) => !line.includes('/about'));
  await runJob(dir, { type: 'prune', pruning: { olderThanDays: null, match: '/about' } });
  expect(vantages()).toEqual(kept);
  await runJob(dir, { type: 'reindex' });
  expect(vantages()).toEqual(kept);
});
