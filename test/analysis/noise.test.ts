import { load } from 'cheerio';
import { expect, test } from 'vitest';
import { jsonEdits, valueNamed } from '../../src/analysis/changes/json-edits.ts';
import { mainLines } from '../../src/analysis/changes/main-text.ts';
import { NoiseMask } from '../../src/analysis/changes/noise.ts';
import { dropFurniture } from '../../src/analysis/changes/site-noise.ts';
import { editTexts } from '../../src/protocol/changes.ts';

const mask = new NoiseMask([Date.parse('2027-03-04T10:00:07Z'), Date.parse('2027-03-05T10:17:31Z')]);

test.each([
  ['Made 2027-03-04T10:00:07.120Z', 'Made 2027-03-05T10:17:31.004Z'],
  ['Thu, 04 Mar 2027 10:00:07 GMT', 'Fri, 05 Mar 2027 10:17:31 GMT'],
  ['It is Thursday, March 4, 2027', 'It is Friday, March 5, 2027'],
  ['Heute: 4. März 2027', 'Heute: 5. März 2027'],
  ['3/4/2027, 11:00 AM', '3/5/2027, 11:17 AM'],
  ['11:00:07', '11:17:31'],
  ['Last updated: 2020-01-01 12:00', 'Last updated: 2020-01-02 13:00'],
  ['Posted 5 minutes ago', 'Posted an hour ago'],
  ['Rendered in 0.031 s', 'Rendered in 12 ms'],
  ['Sale ends in 02:10:11', 'Sale ends in 01:59:03'],
  ['1,204 views', '1,377 views'],
  ['Request ID: k3x9', 'Request ID: p0qa'],
  ['9f86d081884c7d65', '2c26b46b68ffc68f'],
  ['Xk29fLq0ZpT7vB3nWc8Y', 'aQ1mR7uE4sK9dH2jLx5N'],
  ['You are visitor 41', 'You are visitor 97'],
  ['1,041 visits today', '1,097 visits today'],
  ['Session: 9na7lghe9u7', 'Session: e9wmrmpra3m'],
  ['12 queries in 0.031 seconds', '9 queries in 0.112 seconds'],
  ['7 Personen sehen sich das an', '12 Personen sehen sich das an'],
  ['Обновлено 5 минут назад', 'Обновлено 2 часа назад'],
  ['5分前に更新', '2時間前に更新'],
  ['t 1804154407', 't 1804241851'],
])('"%s" and "%s" differ only in noise', (before, after) => {
  expect(mask.apply(before)).toBe(mask.apply(after));
});

test.each([
  ['Open 9:00 to 17:00', 'Open 10:00 to 17:00'],
  ['Concert on 12 May 2027, 19:30', 'Concert on 13 May 2027, 19:30'],
  ['2027-05-12T19:00:00Z', '2027-05-12T20:00:00Z'],
  ['Doors 2027-03-05 19:30', 'Doors 2027-03-05 20:45'],
  ['Won in 2:08:44', 'Won in 2:07:12'],
  ['Version 1.2.30', 'Version 1.2.31'],
  ['ISBN 9780140449136', 'ISBN 9780140449266'],
  ['Model WH-1000XM4-BLACK-EU-2021', 'Model WH-1000XM5-BLACK-EU-2021'],
  ['Delivery in 3 days', 'Delivery in 5 days'],
  ['Deadline: 2027-04-15 23:59:59', 'Deadline: 2027-05-01 23:59:59'],
  ['Terms last updated: 1 May 2025', 'Terms last updated: 3 November 2026'],
  ['Session: Keynote', 'Session: Workshop'],
  ['Only 3 left', 'Only 2 left'],
])('"%s" to "%s" is a change', (before, after) => {
  expect(mask.apply(before)).not.toBe(mask.apply(after));
});

test('JSON is compared by structure', () => {
  const edits = (before: unknown, after: unknown) =>
    [...jsonEdits(before, after, mask, '$')].map((edit) => `${edit.field}: ${editTexts(edit).join(' → ')}`);
  const [a, b] = [
    { id: 1, price: 13 },
    { id: 2, price: 5 },
  ];
  expect(
    edits({ took: 3, csrf_token: 'a', items: [a, b] }, { items: [b, { price: 13, id: 1 }], csrf_token: 'b', took: 9 }),
  ).toEqual([]);
  const after = { items: [{ ...b, price: '5' }], 'a b': true };
  expect(edits({ items: [a, b] }, after)).toEqual([
    '$.items[id=1]: {"id":1,"price":13} → (none)',
    '$.items[id=2].price: 5 → 5',
    '$["a b"]: (none) → true',
  ]);
  expect(valueNamed({ items: [a, b] }, '$.items[id=2].price', '$')).toBe(5);
  expect(edits(['a', 'b', { n: 1 }, 'd'], ['new', 'a', 'b', { n: 2 }])).toEqual([
    '$[0]: (none) → new',
    '$[3].n: 1 → 2',
    '$[3]: d → (none)',
  ]);
});

test("the main text keeps a product's price at its side and in its card's footer, and a menu of dishes", () => {
  const $ = load(`<body class="sidebar"><header>Shop</header><nav>Home</nav><div class="cookie-banner">Cookies</div>
    <h1>Teapot</h1><aside><b class="price">$13</b></aside><aside><a href="/mug">Mug</a><b class="price">$4</b></aside>
    <ul class="menu"><li><h3>Soup</h3><footer>$5</footer></ul><p hidden>Sold out</p>
    <div><h2>You may also like</h2>Tray</div><div id="footer">Imprint</div>
    <div class="promo">Free shipping over $50</div><div class="product promo"><h2>Cup</h2><p>$3</p></div>`);
  expect(mainLines($).map(({ text }) => text)).toEqual(['Teapot', '$13', 'Soup · $5', 'Cup · $3']);
});

test('a line that changes all over a site is furniture, unless it is a price or on pages of one kind', () => {
  const left = (paths: string[], old: string, now: string) => {
    const edit = { field: 'text', old, new: now, plain: [old, now], line: { place: 'div. p.', links: 'none' } };
    const pages = paths.map((path) => ({ url: `http://a${path}`, edits: [{ ...edit }] }));
    dropFurniture(pages, new Map([['a', 5]]));
    return pages.filter(({ edits }) => edits.length > 0).length;
  };
  const stations = ['/s/1', '/s/2', '/s/3', '/s/4'];
  expect(left(['/', ...stations], 'Queue: 3', 'Queue: 9')).toBe(0);
  expect(left(['/', ...stations], '€3', '€9')).toBe(5);
  expect(left(stations, 'Wind: 3', 'Wind: 9')).toBe(4);
});

test('texts that take turns are furniture on fewer pages than an edit that goes one way', () => {
  const left = (...edits: [string, string][]) => {
    const line = { place: 'div. p.', links: 'none' };
    const pages = edits.map((plain, at) => ({
      url: `http://a/${at}/`,
      edits: [{ old: plain[0], new: plain[1], plain, line }],
    }));
    dropFurniture(pages, new Map([['a', 12]]));
    return pages.filter((page) => page.edits.length > 0).length;
  };
  expect(left(['Tea', 'Toast'], ['Toast', 'Tea'], ['Tea', 'Toast'], ['Toast', 'Tea'])).toBe(0);
  expect(left(...Array(4).fill(['Tea', 'Toast']))).toBe(4);
});

test('a figure, a price and stock outlast the tokens and slogans that share their place', () => {
  const slogans = ['Free shipping over $50', 'Sale from $5', 'Gift cards are here'];
  const news = [
    ['Only 3 left', 'Only 2 left'],
    ['13,00 zł', '9,50 zł'],
    ['Auf Lager', 'Leider ausverkauft'],
  ];
  const pages = ['800cd257', '4fa4579e', 'deadbeef', '604c0280', '12345678', 'a1b2c3d4'].map((token, at) => ({
    url: `http://a/${at}/`,
    edits: [
      [`ref ${token}`, at === 2 ? 'ref \0' : `ref ${at}f${token}`],
      [slogans[at % 3], slogans[(at + 1) % 3]],
      ...(at < 2 ? news : []),
    ].map((plain) => ({ old: plain[0], new: plain[1], plain, line: { place: 'body. p.', links: 'none' } })),
  }));
  dropFurniture(pages, new Map([['a', 6]]));
  expect(pages.flatMap(({ edits }) => edits.map(({ plain }) => plain))).toEqual([...news, ...news]);
});
