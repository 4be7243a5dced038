import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { PAGE_LIMITS } from '../../src/analysis/extract/extract-rows.ts';
import { compileRecipe, parseField } from '../../src/analysis/extract/field.ts';
import { pageValues } from '../../src/analysis/extract/page-values.ts';
import { previewRecipe } from '../../src/analysis/extract/preview.ts';
import { readRecipeFile, writeRecipeFile } from '../../src/analysis/extract/recipe-file.ts';
import { runRecipe } from '../../src/analysis/extract/run.ts';
import { timeRange } from '../../src/analysis/time-range.ts';
import { Collection } from '../../src/collection/collection.ts';
import type { Recipe, RowFormat } from '../../src/protocol/analysis.ts';
import { UsageError } from '../../src/protocol/errors.ts';
import { crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

function recipe(fields: string[], rest: Partial<Recipe> = {}): Recipe {
  return { fields: fields.map(parseField), match: null, fromMs: null, toMs: null, allCaptures: false, ...rest };
}

function open(dir: string) {
  const collection = Collection.openForReading(dir);
  onTestFinished(() => collection.close());
  return collection;
}

async function run(collection: Collection, wanted: Recipe, format: RowFormat = 'jsonl') {
  let text = '';
  const result = await runRecipe(collection, wanted, format, async (more) => {
    text += more;
  });
  const lines = text.split('\n').slice(0, -1);
  return { ...result, text, objects: format === 'jsonl' ? lines.map((line) => JSON.parse(line)) : [] };
}

describe('fields', () => {
  const graph = [
    { '@type': 'WebSite', name: 'Shop' },
    { '@type': ['Product'], name: 'Jug', image: ['a', 'b'], brand: { '@id': '#b' }, offers: [{}, { price: 0 }] },
    { '@id': '#b', name: 'Kiln' },
  ];
  const html = `<meta name=author content="A = B"><h1> Blue\n <b>jug</b><script>code()</script></h1><h1>Second</h1>
    <a href="mailto:a@b.example" class="@lg">Write</a><ul><li>one<li>two</ul><table><tr><td>cell</table>
    <script type="application/ld+json">{broken</script>
    <script type="application/ld+json">//<![CDATA[\n${JSON.stringify([{ '@graph': graph }])}\n//]]></script>`;

  test.each([
    ['h1', 'Blue jug'],
    ['meta[name=author]@content', 'A = B'],
    ['a[href="mailto:a@b.example"]', 'Write'],
    ['a[href*="@"]@HREF', 'mailto:a@b.example'],
    ['.\\@lg', 'Write'],
    ['ul', 'one two'],
    ['table > tbody td', 'cell'],
    ['h2', null],
    ['h1@id', null],
    ['jsonld:offers.price', '0'],
    ['jsonld:name', 'Shop'],
    ['jsonld:Product.name', 'Jug'],
    ['jsonld:brand.name', 'Kiln'],
    ['jsonld:image[1]', 'b'],
    ['jsonld:@type', 'WebSite'],
    ['jsonld:constructor', null],
  ])('%s gives %s', (spec, value) => {
    const source = { url: 'http://shop.example/', mime: 'text/html', text: html };
    expect(pageValues(source, compileRecipe(recipe([`x=${spec}`])), PAGE_LIMITS.small).rows).toEqual([[value]]);
  });

  test.each(['h1', '=h1', 'a[rel=next]', 'x=', 'x=@href', 'x=a[', 'x=p:nope', 'x=p >', 'url=a', 'x=jsonld:'])(
    '%s is refused',
    (text) => expect(() => compileRecipe(recipe([text]))).toThrow(UsageError),
  );

  test('two fields cannot share a name', () => {
    expect(() => compileRecipe(recipe(['a=h1', 'a=h2']))).toThrow(/Two fields/);
  });
});

test('a time covers all of what it names', () => {
  const iso = (text: string) => Object.values(timeRange(text) ?? {}).map((ms) => new Date(ms).toISOString());
  expect(iso('2026-03-01')).toEqual(['2026-03-01T00:00:00.000Z', '2026-03-01T23:59:59.999Z']);
  expect(iso('202602')).toEqual(['2026-02-01T00:00:00.000Z', '2026-02-28T23:59:59.999Z']);
  expect(iso('2026-03-01T12:00:00+02:00')[0]).toBe('2026-03-01T10:00:00.000Z');
  expect(['2026-02-30', '01/02/2026', 'soon'].map(timeRange)).toEqual([null, null, null]);
});

test('rows come from the newest capture in range, and fill rates show where a selector broke', async () => {
  let price = '<p class=price>=1+1</p>';
  const site = await startSite((path) => ({ '/': page('Home', '/jug', '/lost'), '/jug': page('Jug') + price })[path]);
  const first = await crawl({ seeds: [site.origin] });
  price = '<p class=cost>7</p>';
  await first.engine.request('close', {});
  await crawl({ seeds: [site.origin] }, { dir: first.dir });
  const collection = open(first.dir);
  const wanted = recipe(['title=h1', 'price=.price'], { match: 'jug$' });

  expect((await run(collection, wanted)).objects).toEqual([
    { url: `${site.origin}/jug`, time: expect.stringMatching(/Z$/), title: 'Jug', price: null },
  ]);
  const toMs = Math.max(...first.captures.map(({ timeMs }) => timeMs));
  const { text } = await run(collection, { ...wanted, toMs }, 'csv');
  expect(text).toMatch(/^\ufeffurl,time,title,price\r\n[^,]+,[^,]+,Jug,'=1\+1\r\n$/);
  const fill = [
    { run: 1, pages: 1, filled: [1, 1] },
    { run: 2, pages: 1, filled: [1, 0] },
  ];
  expect(await run(collection, { ...wanted, allCaptures: true })).toMatchObject({ rows: 2, fill });
  expect(await previewRecipe(collection, wanted, 10)).toMatchObject({ total: 1, fill, rows: [{}] });
  expect((await previewRecipe(collection, { ...wanted, match: null }, 1)).total).toBe(2);
});

test('a large job keeps its order across threads, names what it cannot decode, and can be cancelled', async () => {
  const paths = Array.from({ length: 300 }, (_, index) => `/${index}`);
  const site = await startSite((path) => {
    if (path === '/250')
      return { headers: { 'Content-Encoding': 'gzip' }, body: Buffer.from('1f8b0800000000000003ffffffff', 'hex') };
    return path === '/robots.txt' ? undefined : page(path);
  });
  const { dir, captures } = await crawl({ seeds: paths.map((path) => site.origin + path) });
  const collection = open(dir);
  const { objects, errors } = await run(collection, recipe(['title=h1']));
  const saved = captures.filter(({ kind }) => kind === 'page').map(({ url }) => url.slice(site.origin.length));
  expect(objects.map(({ title }) => title)).toEqual(saved.filter((path) => path !== '/250'));
  expect(errors).toEqual([{ url: `${site.origin}/250`, error: expect.stringMatching(/gzip/) }]);

  const stop = new AbortController();
  const task = { signal: stop.signal, onProgress: (done: number) => done > 150 && stop.abort() };
  await expect(runRecipe(collection, recipe(['a=h1']), 'csv', async () => {}, task)).rejects.toThrow(/abort/);
});

describe('recipe files', () => {
  test.each(['recipe.yaml', 'recipe.json'])('%s reads back as it was written', async (name) => {
    const wanted = recipe(['prix €=#price', '2=a[href$="x"]@href'], { match: '\\d+$', fromMs: 1e12, toMs: 2e12 });
    const path = join(tempDir(), name);
    await writeRecipeFile(path, wanted);
    expect(await readRecipeFile(path)).toEqual(wanted);
  });

  test.each([
    ['version: 2\nfields: {a: h1}', /Upgrade/],
    ['fields:\n  price: #price', /single quotes/],
    ['fields:\n  price: div #price', /single quotes/],
    ['fields: {a: h1}\nmach: x', /"mach" is not part/],
    ['fields: {a: h1}\nto: 01/02/2026', /not a time/],
    ['', /not a recipe/],
  ])('%j is refused with the fix', async (text, message) => {
    const path = join(tempDir(), 'recipe.yaml');
    writeFileSync(path, text);
    await expect(readRecipeFile(path)).rejects.toThrow(message);
  });
});
