import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readDate } from '../../src/analysis/extract/dates.ts';
import { PAGE_LIMITS } from '../../src/analysis/extract/extract-rows.ts';
import { compileRecipe } from '../../src/analysis/extract/field.ts';
import { readNumber } from '../../src/analysis/extract/numbers.ts';
import { pageValues } from '../../src/analysis/extract/page-values.ts';
import { readRecipeText, recipeText } from '../../src/analysis/extract/recipe-file.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

function read(text: string, recipe: string, mime = 'text/html') {
  const compiled = compileRecipe(readRecipeText(recipe, 'recipe'));
  return pageValues({ url: 'http://shop.example/list/1', mime, text }, compiled, PAGE_LIMITS.small);
}

describe('types', () => {
  test.each([
    ['1.299,00 €', null, 1299],
    ['$1,299.00', 'de', 1299],
    ['1 299,5 kr', null, 1299.5],
    ["CHF 1'299.–", null, 1299],
    ['1.299,- €', 'de', 1299],
    ['₹1,23,456', null, 123456],
    ['Rs. 450', null, 450],
    ['1.234.567', 'en', 1234567],
    ['1.299', 'de', 1299],
    ['1.299', 'en', 1.299],
    ['1,299', 'fr', 1.299],
    ['0,299', null, 0.299],
    ['9,5', 'en', 9.5],
    ['$.99', null, 0.99],
    ['-$5', null, -5],
    ['−3.5 °C', null, -3.5],
    ['Teapot - $13', null, 13],
    ['SKU-12', null, 12],
    ['In stock (22 available)', null, 22],
    ['£51.77 incl. 20% VAT', null, 51.77],
    ['1.1k', null, 1100],
    ['5 kg', null, 5],
    ['1.5e-3', null, 0.0015],
    ['１，２９９円', 'ja', 1299],
    ['١٢٫٥', null, 12.5],
    ['($12.50)', null, -12.5],
    ['(1,299.00)', null, -1299],
    ['12,50- €', null, -12.5],
    ['(22)', null, 22],
    ['(4.5)', null, 4.5],
    ['19€99', null, 19.99],
    ['1.299€00', null, 1299],
    ['$13 -20%', null, 13],
    ['$1.2m', null, 1200000],
    ['1.2m', null, 1.2],
    ['₹2 lakh', null, 200000],
  ])('%s in %s is %d', (text, locale, value) => expect(readNumber(text, () => locale)).toBe(value));

  test.each([
    ['1.299', /ambiguous.*locale/],
    ['1,299', /ambiguous/],
    ['$13 $9.50', /several numbers/],
    ['10-20', /several numbers/],
    ['$10-20', /range/],
    ['10–20 €', /range/],
    ['10 to 20 EUR', /range/],
    ['$50k-70k', /range/],
    ['1½', /fraction/],
    ['1.2.3', /not a number/],
    ['Sold out', /no number/],
    ['12345678901234567890', /more digits/],
  ])('%s is not guessed at', (text, problem) => expect(() => readNumber(text, () => null)).toThrow(problem));

  test.each([
    ['2026-03-01', null, '2026-03-01'],
    ['2026-03-01T12:30:05.25+02:00', null, '2026-03-01T10:30:05.250Z'],
    ['2026-03-01T23:00:00-0530', null, '2026-03-02T04:30:00.000Z'],
    ['2026-03-01 12:30', null, '2026-03-01T12:30:00.000'],
    ['Sun, 01 Mar 2026 08:00:00 GMT', null, '2026-03-01T08:00:00.000Z'],
    ['Sun Mar 01 08:00:00 +0000 2026', null, '2026-03-01T08:00:00.000Z'],
    ['Posted on March 1st, 2026 at 3:05 pm EST', 'en', '2026-03-01T20:05:00.000Z'],
    ['12:04, 1 May 2026', 'en', '2026-05-01T12:04:00.000'],
    ['Sept. 3, 2026', null, '2026-09-03'],
    ['1. März 2026', null, '2026-03-01'],
    ['1 de março de 2026', 'pt', '2026-03-01'],
    ['5 października 2026', 'pl', '2026-10-05'],
    ['1 марта 2026 г.', 'ru', '2026-03-01'],
    ['2026年3月1日', null, '2026-03-01'],
    ['01.02.2026', null, '2026-02-01'],
    ['01/02/2026', 'en-US', '2026-01-02'],
    ['01/02/26', 'en-GB', '2026-02-01'],
    ['13/02/2026', null, '2026-02-13'],
    ['02/13/2026', 'fr', '2026-02-13'],
    ['20260301T100000Z', null, '2026-03-01T10:00:00.000Z'],
    ['3 comments - 1 March 2026 - 5 min read', null, '2026-03-01'],
    ['1-Mar-26', null, '2026-03-01'],
    ['26/02/13', 'ja', '2026-02-13'],
    ['1 tháng 3, 2026', 'vi', '2026-03-01'],
    ['1 มีนาคม 2569', 'th', '2026-03-01'],
    ['2026년 3월 1일 오후 3:30', 'ko', '2026-03-01T15:30:00.000'],
    ['2026年3月1日 15時30分', 'ja', '2026-03-01T15:30:00.000'],
    ['1. März 2026, 14.30 Uhr', 'de', '2026-03-01T14:30:00.000'],
    ['1772323200', null, '2026-03-01T00:00:00.000Z'],
  ])('%s in %s is %s', (text, locale, value) => expect(readDate(text, () => locale)).toBe(value));

  test.each([
    ['01/02/2026', /ambiguous.*en-US/],
    ['2026-02-30', /no such day/],
    ['1-3 March 2026', /several dates/],
    ['1 March – 3 April 2026', /several dates/],
    ['1 March 2026 10:00-12:00', /several dates/],
    ['3 days ago', /no date/],
    ['1 May 2026 to 3 May 2026', /several dates/],
  ])('%s is not guessed at', (text, problem) => expect(() => readDate(text, () => 'en')).toThrow(problem));
});

describe('items', () => {
  const html = `<html lang=de><base href=/shop/><h1>Tea</h1><ul>
    <li class=product data-sku=A1><a href=a1>Pot</a><b class=price>1.299 €</b><i>iron</i><i>red</i><p>New<p>Ref: X-1
    <li class=product lang=en><span data-sku=B2></span><a href=//cdn.example/b2>Cup</a><b class=price>1.299</b>
    <li class=product data-sku=C3><b class=price>Ausverkauft</b></ul>`;

  test('fields are relative to the item, and can reach the page', () => {
    const recipe = `
each: li.product
key: sku
fields:
  sku: "[data-sku]@data-sku"
  price: { select: .price, type: number }
  link: { select: a, type: url }
  tags: { select: i, list: true }
  ref: { select: p, pattern: 'Ref: (\\S+)' }
  class: '@class'
  heading: page:h1
  missed: h1`;
    expect(read(html, recipe)).toEqual({
      rows: [
        ['A1', 1299, 'http://shop.example/shop/a1', ['iron', 'red'], 'X-1', 'product', 'Tea', null],
        ['B2', 1.299, 'http://cdn.example/b2', [], null, 'product', 'Tea', null],
        ['C3', null, null, [], null, 'product', 'Tea', null],
      ],
      unreadable: [{ row: 2, field: 1, problem: '"Ausverkauft" holds no number.' }],
      repeated: [],
      outside: [7],
    });
    const parsed = readRecipeText(recipe, 'recipe');
    for (const format of ['yaml', 'json'] as const)
      expect(readRecipeText(recipeText(parsed, format), '')).toEqual(parsed);
  });

  test("an item's own attribute comes before that of an item inside it", () => {
    const list = '<li class=product data-sku=A><ul><li class=product data-sku=A-red></ul>';
    expect(read(list, 'each: li.product\nfields: {sku: "[data-sku]@data-sku"}').rows).toEqual([['A'], ['A-red']]);
  });

  test.each([
    ['<p>19<sup>99</sup> €', 'number', 19.99],
    ['<p>1.299,<sup>50</sup> €', 'number', 1299.5],
    ['<p><sup>$</sup>1,299<sup>50</sup>', 'number', 1299.5],
    ['<p>9,50 €<sup>1</sup>', 'number', 9.5],
    ['<p>10<sup>3</sup>', 'number', null],
    ['<p>$<span>19</span><span class=price-cents>99</span>', 'number', 19.99],
    ['<p><del>13,00 €</del> <ins>9,50 €</ins>', 'number', 9.5],
    ['<p><s>$13</s>', 'number', 13],
    ['<meta itemprop=price content=9.50>', 'number', 9.5],
    ['<img src="data:," data-src=/pot.png>', 'url', 'http://shop.example/pot.png'],
    ['<time datetime=2026-03-01>yesterday</time>', 'date', '2026-03-01'],
  ])('%s as a %s is %s', (markup, type, value) => {
    expect(read(markup, `fields: {a: {select: "p, meta, time, img", type: ${type}}}`).rows).toEqual([[value]]);
  });

  test('a text box is no task in Markdown', () => {
    expect(read('<p>Name <input>', 'fields: {a: "markdown:p"}').rows).toEqual([['Name']]);
  });

  test('JSON-LD items are found inside other nodes', () => {
    const itemListElement = ['Pot', 'Cup'].map((name) => ({ item: { '@type': 'Product', name } }));
    const script = `<script type=application/ld+json>${JSON.stringify({ '@graph': [{ itemListElement }] })}</script>`;
    expect(read(script, 'each: jsonld:Product\nfields: {name: name}').rows).toEqual([['Pot'], ['Cup']]);
  });

  test("a stated locale outranks the page's", () => {
    const recipe =
      'locale: en\nfields: {a: {select: .price, type: number}, b: {select: .price, type: number, locale: de_DE}}';
    expect(read(html, recipe)).toMatchObject({ rows: [[1.299, 1299]], repeated: [0, 1] });
  });

  test("a field can be in the item's next sibling", () => {
    const list = '<dl><dt>Pot<dd><b>9</b><dd>Iron<dt>Lid<dt>Cup<dd class="a b"><b>3</b></dl>';
    expect(read(list, 'each: dt\nfields: {name: ., price: + dd b, more: +dd+dd}').rows).toEqual([
      ['Pot', '9', 'Iron'],
      ['Lid', null, null],
      ['Cup', '3', null],
    ]);
  });

  test('a column is found by its heading, whatever spans', () => {
    const table = `<table><tr><th rowspan=2>Town<th colspan=2>People<tr><th>2020<th>2025
      <tr><td rowspan=2>Ely<td>1<td>2<tr><td colspan=2>3<tr><th colspan=3>North<tr><th>York<td>4<td>5</table>`;
    const { rows } = read(table, 'each: tr\nfields: {town: column:town, now: column:People 2025, then: column:2}');
    expect(rows).toEqual([
      ['Ely', '2', '1'],
      ['Ely', '3', '3'],
      ['York', '5', '4'],
    ]);
    expect(read(table, 'each: tr\nfields: {now: column:2025}').rows).toEqual([['2'], ['3'], ['5']]);
    expect(read(table, 'each: table\nfields: {a: column:Price}').rows).toEqual([]);
  });

  const json = '{"total":2,"items":[{"id":12345678901234567890,"price":9.5,"tags":["a"]},{"id":2,"price":"1.299,00"}]}';
  test.each([
    ['application/json', json, 'json:$.items[*]'],
    ['text/html', json, 'json:$.items'],
    ['text/html', `<script id=data type=application/json>${json}</script>`, '"#data json:$.items[*]"'],
    ['text/html', `<script>if (a) { window.state = ${json}; go({"a": 1}) }</script>`, '$.items[?@.id]'],
    ['text/html', `<script>x = JSON.parse(${JSON.stringify(json)})</script>`, 'json:$..items[*]'],
    ['text/html', `<div data-props='${json}'></div>`, 'div@data-props json:$.items[*]'],
  ])('JSON is read from %s %#', (mime, text, each) => {
    const recipe = `each: ${each}\nfields:\n  id: json:$.id\n  price: {select: price, type: number}\n  tags: {select: $.tags, list: true}`;
    expect(read(text, recipe, mime).rows).toEqual([
      ['12345678901234567890', 9.5, ['a']],
      [2, 1299, []],
    ]);
  });

  test('rows that outgrow their page are refused', () => {
    expect(() => read(`<p>${'word '.repeat(2000)}${'<br>'.repeat(200)}`, 'each: br\nfields: {a: page:p}')).toThrow(
      /characters/,
    );
  });

  test.each([
    ['fields: {a: "json:$[?(process.exit())]"}', /not a JSONPath/],
    ['each: a@href\nfields: {a: b}', /not an attribute/],
    ['each: #list li\nfields: {a: b}', /single quotes/],
    ['key: id\nfields: {a: b}', /"id" is not a field/],
    ['fields: {a: {select: b, type: money}}', /Field "a".*not a type/],
    ['fields: {a: {select: h1, h2}}', /holds a comma/],
    ['fields: {a: {select: b, pattern: "("}}', /not a regular expression/],
    ['locale: German\nfields: {a: b}', /not a known locale/],
    ['fields: {a: "column:Price"}', /rows of a table/],
  ])('%j is refused with the fix', (text, message) => expect(() => readRecipeText(text, 'recipe')).toThrow(message));
});

test('--run and --current leave out what has gone or moved, but not what was merely missed', async () => {
  const item = (name: string) => `${page(name)}<b>${name}</b><b>again</b>`;
  let pages: Record<string, string | object> = Object.fromEntries(
    ['kept', 'removed', 'moved', 'unlinked', 'refused'].map((name) => [`/p/${name}`, item(name)]),
  );
  let links = Object.keys(pages);
  const site = await startSite((path) => (path === '/' ? page('Home', ...links) : pages[path]));
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  links = links.filter((path) => path !== '/p/unlinked');
  pages = {
    '/p/kept': item('kept2'),
    '/p/moved': { status: 301, headers: { Location: '/p/new' } },
    '/p/new': item('moved'),
    '/p/refused': { status: 400 },
  };
  await crawl({ seeds: [site.origin] }, { dir });
  const extract = async (...flags: string[]) => {
    const { stdout, stderr } = await cli('extract', dir, '--match=/p/', '--field=name=b', '--format=jsonl', ...flags);
    const names = stdout.split('\n').flatMap((line) => (line ? JSON.parse(line).name : []));
    return { names: names.sort().join(' '), stderr };
  };

  const all = await extract();
  expect(all.names).toBe('kept2 moved moved refused removed unlinked');
  expect(all.stderr).toContain('3 rows came from pages that have since gone or moved');
  expect(all.stderr).toMatch(/"name" matches several times in 6 pages.*--each/);
  expect(await extract('--current')).toEqual({
    names: 'kept2 moved refused',
    stderr: expect.not.stringContaining('gone'),
  });
  expect((await extract('--run=2')).names).toBe('kept2 moved refused');
  expect((await extract('--run=1')).names).toBe('kept moved refused removed unlinked');
  expect((await extract('--run=3')).stderr).toContain('There is no run 3');

  const recipe = join(tempDir(), 'recipe.yaml');
  writeFileSync(recipe, 'each: b\nkey: name\ncurrent: true\nfields: {name: b}');
  const items = await extract('--recipe', recipe);
  expect(items.names).toBe('again again again kept2 moved refused');
  expect(items.stderr).toContain('comes again in 2 rows, such as "again"');
});
