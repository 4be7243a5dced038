import { expect, onTestFinished, test } from 'vitest';
import { compareRuns } from '../../src/analysis/changes/compare.ts';
import { readRecipeText } from '../../src/analysis/extract/recipe-file.ts';
import { Collection } from '../../src/collection/collection.ts';
import { checkpointAt, PageSelection } from '../../src/collection/page-selection.ts';
import { trimFrontier } from '../../src/collection/trim-frontier.ts';
import { openCollection } from '../../src/index.ts';
import { WHOLE_CONTENT } from '../../src/protocol/watch.ts';
import { cli, crawl } from '../support/crawl.ts';
import { RECIPES, recipeFile, startShop } from '../support/noisy-shop.ts';
import { page, redirect, startSite } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

async function crawled(origin: string) {
  const { dir, engine, ended } = await crawl({ seeds: [origin], maxAttempts: 1 });
  const again = () => engine.request('crawlAgain', {}).then(ended);
  const diff = async (...flags: string[]) => {
    const { code, stdout, stderr } = await cli('diff', dir, ...flags);
    return { code, stderr, lines: stdout.replaceAll(origin, '').split('\n').filter(Boolean) };
  };
  return { dir, engine, again, diff };
}

test('a noisy shop shows just what was changed, by content and by row', async () => {
  const shop = await startShop();
  const { dir, engine, again, diff } = await crawled(shop.origin);
  await again();
  expect((await diff('--exit-code')).lines).toHaveLength(16);
  expect(await diff('--content', '--exit-code')).toMatchObject({ code: 0, lines: [] });

  shop.product('Teapot').price = 9.5;
  shop.product('Tray').inStock = false;
  shop.remove('Mug');
  await again();
  expect(await diff('--content', '--exit-code')).toMatchObject({
    code: 1,
    lines: [
      'changed\t/api/products',
      '  $.items[sku=S2].price: 13 → 9.5',
      '  $.items[sku=S3]: {"sku":"S3","name":"Mug","price":14,"inStock":true} → (none)',
      'changed\t/api/products?page=2',
      '  $.items[sku=S6].inStock: true → false',
      'changed\t/list',
      '  text: Teapot · $13.00 → Teapot · $9.50',
      '  text: Mug · $14.00 → (none)',
      'changed\t/product/S2',
      '  Product.offers.price: 13 → 9.5',
      '  text: $13.00 → $9.50',
      'gone\t/product/S3',
      'changed\t/product/S6',
      '  Product.offers.availability: InStock → OutOfStock',
    ],
  });
  for (const recipe of Object.values(RECIPES))
    expect((await diff('--recipe', recipeFile(recipe))).lines).toEqual(['Teapot, price: 13 → 9.5', 'Mug: removed']);

  const library = openCollection(dir);
  onTestFinished(library.close);
  expect(await library.changes({ recipe: recipeFile(RECIPES.api) })).toMatchObject({
    trouble: null,
    changes: [{ edits: [{ old: 13, new: 9.5 }], before: { run: 2 }, after: { run: 3 } }, { text: 'Mug: removed' }],
  });

  const ignored = await diff('--ignore', '.price', '--ignore', 'json:$..price', `${shop.origin}/product/S2`);
  expect(ignored.lines).toEqual([]);
  expect((await diff('--select', 'json:offers.availability')).lines).toEqual([
    'gone\t/product/S3',
    'changed\t/product/S6',
    '  Product.offers.availability: InStock → OutOfStock',
  ]);
  expect((await diff('--select', '.strip', '--runs', '1,2')).lines).toContain('changed\t/product/S1');
  expect(await diff('--select', 'a[')).toMatchObject({ code: 2, stderr: expect.stringMatching(/not a selector/) });
  expect((await diff('--recipe', recipeFile('each: li\nfields: { name: h3 }'))).stderr).toMatch(/needs a key/);

  const values = async (subject, path: string, rest) =>
    (await engine.request('series', { subject, url: shop.origin + path, ...rest })).map(({ value }) => value);
  const byRow = { ...WHOLE_CONTENT, recipe: readRecipeText(RECIPES.list, 'list') };
  expect(await values(byRow, '/list', { key: 'S2', field: 'price' })).toEqual([13, 13, 9.5]);
  // The strainer was on the second page until the mug went.
  expect(await values(byRow, '/list', { key: 'S5', field: 'price' })).toEqual([16, 16, 16]);
  expect(await values(WHOLE_CONTENT, '/product/S2', { field: 'Product.offers.price' })).toEqual([13, 13, 9.5]);
});

test('a run that could not see the shop says so, and calls nothing removed', async () => {
  skipWaits();
  const shop = await startShop();
  const { again, diff } = await crawled(shop.origin);
  const recipe = recipeFile(RECIPES.list);
  let run = 1;
  const after = async (override) => {
    shop.override = override;
    await again();
    const { code, lines, stderr } = await diff('--recipe', recipe, '--exit-code', '--runs', `1,${++run}`);
    expect([code, lines]).toEqual([2, []]);
    return stderr;
  };
  const form =
    '<title>Sign in</title><form method="post"><input name="user"><input type="password" name="pass"></form>';
  expect(await after((path) => (path === '/login' ? form : path === '/list' ? redirect('/login') : undefined))).toMatch(
    /asks for a login/,
  );
  // The strainer has moved from the second page to the first, and all else may have moved anywhere.
  shop.remove('Mug');
  expect(await after((path) => (path === '/list?page=2' ? { status: 400 } : undefined))).toMatch(/could not be read/);
  shop.priceClass = 'cost';
  expect(await after(() => undefined)).toMatch(/The field "price" is now empty in all 8 rows/);
  expect(await after((path) => (path === '/list' ? page('A new design') : undefined))).toMatch(/recipe does not match/);
  expect(await after((path) => (path === '/' ? page('Under way') : undefined))).toMatch(/gave 0 rows, where it had 9/);
});

test('trimmed frontiers compare as the whole ones did', async () => {
  const pages = { '/': page('Home', '/hub', '/moved', '/kept'), '/hub': page('Hub', '/leaf', '/hidden') };
  for (const path of ['/leaf', '/moved', '/kept', '/hidden']) pages[path] = page(path);
  const site = await startSite(pages);
  const { dir, again, diff } = await crawled(site.origin);
  await again();
  Object.assign(pages, { '/hub': { status: 400 }, '/moved': redirect('/kept', 301) });
  await again();
  Object.assign(pages, { '/hub': page('Hub', '/hidden'), '/robots.txt': 'User-agent: *\nDisallow: /hidden' });
  for (let run = 4; run <= 6; run++) await again();
  const results = async () => {
    const all = [(await cli('extract', dir, '--field', 't=title', '--current')).stdout];
    for (const runs of ['1,2', '1,3', '1,4', '3,4', '2,6'])
      all.push(...(await diff('--runs', runs)).lines, ...(await diff('--runs', runs, '--content', '--json')).lines);
    return all;
  };
  const whole = await results();
  expect(whole).toContain('gone\t/leaf');
  {
    using writer = Collection.openForWriting(dir, { create: false });
    for (const run of [1, 2, 3, 4]) trimFrontier(writer.db, run);
    expect(writer.db.all('SELECT url FROM urls WHERE run_id = 1')).toEqual([]);
  }
  expect(await results()).toEqual(whole);
});

test('a page whose link carries the time is one page in every run', async () => {
  let [text, loads] = ['Open', 0];
  const site = await startSite((path) => {
    if (path === '/') return page('Home', `/hours?_=${++loads}`, `/map?at=1&t=${Date.now()}`);
    if (path.startsWith('/map')) return page('Map');
    return path.startsWith('/hours') ? `${page('Hours')}<p>${text}</p>` : undefined;
  });
  const { again, diff } = await crawled(site.origin);
  text = 'Closed';
  await again();
  const { lines } = await diff('--content', '--ignore', 'a');
  expect(lines).toEqual(['changed\t/hours?_=2', '  text: Open → Closed']);
});

test('a checkpoint skips the earlier runs, but not a page that was last read in one of them', async () => {
  skipWaits();
  const pages = { '/': page('Home', '/a', '/b'), '/a': `${page('A')}<p>Old</p>`, '/b': page('B') };
  const site = await startSite(pages);
  const { dir, again } = await crawled(site.origin);
  Object.assign(pages, { '/a': { status: 500 }, '/b': { status: 404 } });
  await again();
  await again();
  pages['/a'] = `${page('A')}<p>New</p>`;
  await again();
  using collection = Collection.openForReading(dir);
  const since = await checkpointAt(collection.db, 3, await checkpointAt(collection.db, 2));
  expect(since).toEqual({ run: 3, urls: [`${site.origin}/a`] });
  const { changes } = await compareRuns(collection, [3, 4], WHOLE_CONTENT, since);
  expect(changes).toMatchObject([{ change: 'changed', edits: [{ old: 'Old', new: 'New' }] }]);
  const runsRead = [];
  for await (const window of new PageSelection(collection.db, { run: 4, since }, 'any').matching())
    runsRead.push(...window.map(({ run }) => run));
  expect(runsRead).toEqual([1, 3, 4, 4]);
});
