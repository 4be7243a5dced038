import { svg, times } from '../art/svg.ts';
import { announcedQuota } from '../limits.ts';
import { each, fill, list, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const SHELVES = Object.entries({
  Nature: list('Mosses, Rock Pools, Wading Birds, Hedgerows, Wild Bees, Old Orchards, Rivers, Moths'),
  Science: list('Clouds, Tides, Comets, Glaciers, Prime Numbers, Magnets, Fossils, Colour'),
  Craft: list('Knots, Letterpress, Stone Walls, Weaving, Small Boats, Bread, Joinery, Natural Dyes'),
  History: list('Canals, Lighthouses, Salt, Clocks, Night Trains, Sea Charts, Windmills, Market Towns'),
});
const SERIES = list(
  'A Short History of, The Book of, A Year of, Notes on, In Praise of, The Secret Life of, An Atlas of, First Steps in, Letters on',
);
const PUBLISHERS = list(
  'The Estuary Field Club, The Society of Amateurs, Northern Survey Office, The Evening Institute, Quayside Press',
);

const BLURB = [
  'this {patient|lively|handsome} book began as {a series of winter lectures|a column in a local paper|a box of field notebooks}, and keeps the tone of good conversation.',
  'in {8-24} short chapters it shows how much there is to notice about {subject}, and how little equipment the noticing takes.',
  'the first half sets out what is known, and the second turns to {what is still argued over|what a beginner can do in a weekend|the mistakes of earlier writers}.',
  'there are {20-140} {wood engravings|line drawings|colour plates}, most of them made for this edition.',
  'reviewers at the time found it {too modest|oddly cheerful|rather long}, but it has seldom been out of print since.',
  'no earlier knowledge is assumed, and the few technical terms are explained in {a glossary|the margins|a folding chart}.',
  'our copy was {rebound last year|given by a reading circle|rescued from the flood}, and has pencil notes that borrowers are asked to leave in place.',
  'readers who come to it for {subject} tend to stay for the {digressions|footnotes|last chapter}, and many renew it more than once.',
];

const STYLE = `
:root { --paper: #f6f3ea; --ink: #1e2b26; --muted: #5f6b63; --line: #dcd7c6; --accent: #1f5c47; --display: var(--serif); --card: 150px; }
.masthead { border-bottom: 4px solid #d2a84b; background: #173d31; color: #f6f3ea; }
.masthead a:hover { color: #e9c877; }
.masthead [aria-current] { text-decoration-color: #d2a84b; }
.brand { font-size: 24px; font-weight: 400; }
.intro { max-width: 720px; margin: 8px auto 0; text-align: center; }
.intro h1 { font-size: clamp(32px, 4.6vw, 52px); font-style: italic; font-weight: 400; }
.more { margin-top: 44px; }
.more h2 { padding-bottom: 10px; border-bottom: 1px solid var(--line); }
.card img, .record > img { border-radius: 2px 5px 5px 2px; box-shadow: 0 10px 18px -8px #1e2b2688; }
.card b { display: block; margin: 14px 0 2px; font: 700 16px/1.25 var(--serif); }
.record { --columns: 300px 1fr; }
.record p:not(.lead) { font: 17px/1.6 var(--serif); }
.status { padding: 3px 10px; border-radius: 99px; background: #d9e8d6; color: var(--accent); font-weight: 600; }
`;

interface Book {
  shelf: string;
  series: string;
  subject: string;
  title: string;
  imprint: string;
  path: string;
  cover: string;
}

export function createLibrary(): Site {
  const site = new Site({
    host: 'library.localhost',
    name: 'Tidewater Library',
    about: 'Free to join and open six days a week. Loans last three weeks, and we stopped charging fines long ago.',
    logo: '<rect width="32" height="32" rx="6" fill="#d2a84b"/><path d="M15 11q-4-3-9-2v13q5-1 9 2zM17 11q4-3 9-2v13q-5-1-9 2z" fill="#173d31"/>',
    style: STYLE,
    navigation: [...SHELVES.map(([shelf]): [string, string] => [shelf, `/${slug(shelf)}/`]), ['My loans', '/account']],
    robots: ['Disallow: /account'],
    hasSitemap: true,
    createLimit: () => announcedQuota({ quota: 25, windowSeconds: 10 }),
  });

  const random = new Random('library');
  const subjects = SHELVES.flatMap(([shelf, names]) => names.map((subject) => ({ shelf, subject })));
  const books = random.sample(pairs(subjects, SERIES)).map(([{ shelf, subject }, series], index): Book => {
    const imprint = `${random.pick(PUBLISHERS)}, ${random.integer(1921, 2019)}`;
    const [title, id] = [`${series} ${subject}`, 40_100 + index];
    return { shelf, series, subject, imprint, title, path: `/record/${id}`, cover: `/covers/${id}.svg` };
  });

  site.page('/', () => ({
    title: 'Catalogue',
    main: `<section class="intro"><span class="kicker">The open shelves</span><h1>Something to read while the tide is out</h1>
<p class="lead">${books.length} books on nature, science, craft and history, all of them free to borrow.</p></section>
<section class="more"><h2>Just returned</h2>${cards(books.slice(0, 6))}</section><section class="more"><h2>Chosen by the front desk</h2>${cards(books.slice(6, 12))}</section>`,
  }));
  site.noticePage('/account', 'No books on loan', 'Bring any proof of address to the front desk to get a card.');
  for (const [shelf] of SHELVES) {
    const own = books.filter((book) => book.shelf === shelf);
    site.listing(`/${slug(shelf)}/`, shelf, own, 18, cards);
  }
  for (const book of books) {
    site.page(book.path, () => recordPage(book, books));
    site.image(book.cover, () => bookCover(book));
  }
  return site;
}

function cards(books: Book[]): string {
  const card = ({ path, cover, title, imprint }: Book): string =>
    `<a class="card" href="${path}"><img src="${cover}" alt="" width="400" height="600"><b>${title}</b> <div class="meta">${imprint}</div></a>`;
  return `<div class="grid">${each(books, card)}</div>`;
}

function recordPage(book: Book, books: Book[]): DemoPage {
  const { shelf, subject, title, imprint, path, cover } = book;
  const random = new Random(path);
  const onSameShelf = books.filter((other) => other.shelf === shelf && other !== book);
  const related = random.sample(onSameShelf, 6);
  const details = fill(
    `<tr><th>Status</th><td><span class="status">{On the shelf|On the shelf|Due back this week|Reading room only}</span></td></tr>
<tr><th>Shelf mark</th><td>{500-940}.{10-99}</td></tr><tr><th>Format</th><td>{Hardback|Paperback|Cloth}, {96-480} pages</td></tr>`,
    random,
  );
  return {
    title,
    main: `<article class="split record"><img src="${cover}" alt="Cover of ${title}" width="400" height="600">
<div><a class="kicker" href="/${slug(shelf)}/">${shelf}</a><h1>${title}</h1><p class="lead">${imprint}</p>
${paragraphs(sentences(BLURB, 6, random, { subject: subject.toLowerCase() }), 3)}<table>${details}</table></div></article>
<section class="more"><h2>On the same shelf</h2>${cards(related)}</section>`,
  };
}

const PALETTES = [
  ['#1f3d4d', '#e9b44c', '#f4ecd8'],
  ['#8c2f2b', '#f0a868', '#f8efe0'],
  ['#2f4f3e', '#a9c5a0', '#f4efdc'],
  ['#e9dcc0', '#c4552d', '#26323c'],
  ['#34305a', '#e58f8b', '#f7ede2'],
  ['#dfa536', '#fbf1d9', '#2b2a28'],
] as const;

const TILES = [
  'M0 0h80a80 80 0 0 1-80 80z',
  'M0 0h80l-80 80z',
  'M0 80a40 40 0 0 1 80 0zM0 40a40 40 0 0 1 80 0z',
  'M0 0a80 80 0 0 1 80 80a80 80 0 0 1-80-80z',
];

/** A geometric jacket, 400 by 600. */
function bookCover({ series, subject }: Book): string {
  const random = new Random(series + subject);
  const [ground, accent, ink] = random.pick(PALETTES);
  const tile = random.pick(TILES);
  const pattern = times(16, (index) => {
    const place = `translate(${46 + (index % 4) * 80} ${236 + (index >> 2) * 80}) rotate(${random.integer(0, 3) * 90} 40 40)`;
    return `<path d="${tile}" transform="${place}" fill="${random.pick([accent, accent, ink])}"/>`;
  });
  const words = subject
    .split(' ')
    .map((word, line) => `<text x="46" y="${136 + line * 50}" font-size="46" font-weight="bold">${word}</text>`);
  return svg(
    400,
    600,
    `<rect width="400" height="600" fill="${ground}"/>${pattern}<rect width="14" height="600" opacity=".18"/>
<g fill="${ink}" font-family="Palatino, P052, Georgia, serif"><text x="46" y="78" font-size="26" font-style="italic">${series}</text>${words.join('')}</g>`,
  );
}
