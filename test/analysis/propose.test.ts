import { expect, test } from 'vitest';
import { PAGE_LIMITS } from '../../src/analysis/extract/extract-rows.ts';
import { compileRecipe } from '../../src/analysis/extract/field.ts';
import { ParsedPage, rowsOf } from '../../src/analysis/extract/page-values.ts';
import { offersOf, proposeFor } from '../../src/analysis/extract/propose.ts';
import type { Proposal } from '../../src/protocol/analysis.ts';

const parse = (text: string, mime = 'text/html') =>
  new ParsedPage({ url: 'http://shop.example/', mime, text }, PAGE_LIMITS.small, true);

function firstRow(page: ParsedPage, proposal: Proposal | null | undefined) {
  const [row = []] = rowsOf(page, compileRecipe(proposal as Proposal), PAGE_LIMITS.small).rows;
  return Object.fromEntries(proposal?.fields.map(({ name }, index) => [name, row[index]]) ?? []);
}

const card = (id: number) => `<div class=col-4><article class="card shadow ${id % 2 ? 'sale' : ''}" data-sku=00${id}>
  <a href=/p/${id}><img src=${id}.jpg></a><h3><a href=/p/${id}>Pot ${id}</a></h3>
  <div class=buy><p class=price>€${id},50</p><button>Add</button></div>
  <ul class=tags><li>iron<li>t${id}<li>new</ul></article></div>`;
const SHOP = `<nav><ul><li><a href=/a>A</a><li><a href=/b>B</a><li><a href=/c>C</a></ul></nav><h1>Pots</h1>
  <div class=row>${[1, 2, 3].map(card).join('')}</div><div class=row>${[4, 5].map(card).join('')}</div>
  <table><tr><th>Size<th>Litres<tr><td>S<td>0.5<tr><td>L<td>1.5</table>
  <script type=application/ld+json>{"@context":"x","@type":"Product","name":"Pot","offers":[{"@type":"Offer","price":"9.50"}]}</script>`;

test.each(['.price', 'img', '.tags li', 'article'])(
  'a click on %s proposes every card, in all rows of the grid',
  (selector) => {
    const page = parse(SHOP);
    const { items } = proposeFor(page, selector, undefined);
    expect(items).toMatchObject({ each: 'article.card', key: ['sku'], rows: 5 });
    expect(firstRow(page, items)).toEqual({
      sku: '001',
      link: 'http://shop.example/p/1',
      image: 'http://shop.example/1.jpg',
      title: 'Pot 1',
      price: 1.5,
      tags: ['iron', 't1', 'new'],
    });
  },
);

test('with items chosen, a click gives a field of the item, or of the page', () => {
  const page = parse(SHOP);
  expect(proposeFor(page, '.row + .row .price', 'article')).toEqual({
    field: { name: 'price', spec: 'p.price' },
    items: null,
  });
  expect(proposeFor(page, 'h1', 'article')).toEqual({ field: { name: 'title', spec: 'page:h1' }, items: null });
  expect(proposeFor(page, 'td', undefined).items).toMatchObject({ kind: 'table', rows: 2 });
});

test('lists, tables, JSON-LD and JSON are offered without a selector', () => {
  const page = parse(SHOP);
  const offers = offersOf(page);
  expect(offers.map(({ label }) => label)).toEqual(['List: article.card', 'Table: Size, Litres', 'JSON-LD: Product']);
  expect(firstRow(page, offers[1])).toEqual({ Size: 'S', Litres: 0.5 });
  expect(firstRow(page, offers[2])).toEqual({ name: 'Pot', price: 9.5 });

  const api = parse('{"data":{"all items":[{"id":7,"url":"/7","maker":{"name":"Kiln"}}]}}', 'application/json');
  expect(firstRow(api, offersOf(api)[0])).toEqual({ id: 7, link: 'http://shop.example/7', maker_name: 'Kiln' });
});
