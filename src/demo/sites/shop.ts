import { mix, svg, times } from '../art/svg.ts';
import { tokenBucket } from '../limits.ts';
import { capitalise, each, fill, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

/** Outlines that stand on the origin. `behind` is a handle or spout. */
const FORMS = {
  mug: { body: 'M-92-210h184v180q0 30-30 30h-124q-30 0-30-30z', behind: 'M88-170c88-14 88 124 0 112' },
  bowl: { body: 'M-190-160h380c-4 84-56 130-120 146v14h-140v-14c-64-16-116-62-120-146z', behind: '' },
  vase: {
    body: 'M-46-350h92c-22 70 74 110 74 210c0 70-34 116-60 140h-120c-26-24-60-70-60-140c0-100 96-140 74-210z',
    behind: '',
  },
  jug: {
    body: 'M-104-300h166c-8 70 44 110 44 200q0 100-40 100h-132q-40 0-40-100c0-80 50-130 2-200z',
    behind: 'M62-256c116-20 116 130 36 150',
  },
  teapot: {
    body: 'M-16-238h32v22q44 4 52 24c78 40 78 150 12 192h-160c-66-42-66-152 12-192q8-20 52-24z',
    behind: 'M100-152c104-36 104 104 6 98M-110-62c-60-10-46-84-84-104',
  },
  planter: { body: 'M-140-240h280v44h-14l-22 196h-208l-22-196h-14z', behind: '' },
  bottle: {
    body: 'M-24-370h48v100c0 40 60 44 60 110v140q0 20-20 20h-128q-20 0-20-20v-140c0-66 60-70 60-110z',
    behind: '',
  },
  jar: {
    body: 'M-20-280h40v22h66v26h-10q40 14 40 60v140q0 32-32 32h-168q-32 0-32-32v-140q0-46 40-60h-10v-26h66z',
    behind: '',
  },
} as const;

type Form = keyof typeof FORMS;
const FORM_NAMES = Object.keys(FORMS) as Form[];
const FINISHES = ['dipped', 'banded', 'fluted', 'speckled', 'tidal', 'plain'] as const;
const SALE_EUROS = 15;

interface Piece {
  form: Form;
  finish: (typeof FINISHES)[number];
  colour: string;
}

const GLAZES = Object.entries({
  moss: '#6c7f52',
  rust: '#b5573a',
  indigo: '#35507c',
  ochre: '#d4a03c',
  slate: '#56626b',
  celadon: '#8fb5a2',
  plum: '#74455a',
  rose: '#d69a8e',
  charcoal: '#3b3a39',
  teal: '#2f7378',
});

const DESCRIPTION = [
  'this {form} is {thrown on the wheel|turned by hand|shaped in small batches} from {iron-rich|pale|recycled} stoneware and left to dry for {4-9} days.',
  'the {glaze} glaze is mixed in the workshop from {wood ash|feldspar|river silt} and {breaks to a warm brown|thins almost to white|pools like glass} at the edges.',
  'we spent {a winter|two summers|most of a year} on the shape, until it sat well in the hand and looked settled on a shelf.',
  'the {finish} finish comes out a little differently in every firing, so yours will not quite match the picture.',
  'it is fired twice, the second time for {11-16} hours, which makes it {hard enough for daily use|slow to chip|fully watertight}.',
  'the foot is left bare and sanded smooth, so it will not mark {a wooden table|a painted sill|a stone worktop}.',
  'it looks best beside {plain linen|old oak|other pieces that do not match}, and better still after a few years of use.',
  'the dishwasher does it no harm, but let it warm gently before it meets {boiling water|a hot oven}.',
  'orders leave the workshop within {2-5} days, packed in {straw board|shredded card|folded paper} with no plastic.',
];

const PROMISES = [
  ['Made in one room', 'Every piece is thrown, glazed and fired in a former grain store, a few dozen at a time.'],
  ['Meant for every day', 'Our stoneware goes in the oven and the dishwasher, and improves with a little wear.'],
  ['Mended for free', 'If something chips in its first five years, send it back and we will repair or replace it.'],
] as const;

const STYLE = `
:root { --paper: #fbf8f3; --ink: #2e2823; --muted: #75695e; --line: #e7dfd3; --accent: #a84a2e; --display: var(--serif); --radius: 2px; }
h1, h2, .brand { font-weight: 400; letter-spacing: -.01em; }
h2, .brand { font-size: 26px; }
.masthead { border-bottom: 1px solid var(--line); }
.hero { --columns: 5fr 6fr; align-items: center; }
.hero h1 { font-size: clamp(36px, 5vw, 58px); line-height: 1.05; }
.hero .button { margin-top: 8px; }
.card img { margin-bottom: 12px; }
.card div { display: flex; justify-content: space-between; gap: 12px; font-size: 14px; font-weight: 500; }
h1 + .price { font-size: 22px; }
.product .button { display: block; margin: 0 0 24px; text-align: center; }
.product p:not(.price) { font-size: 15px; }
.promises { --card: 280px; margin-top: 56px; padding-top: 32px; border-top: 1px solid var(--line); color: var(--muted); font-size: 14px; }
.promises h3 { color: var(--ink); font-size: 20px; font-weight: 400; }
`;

interface Product extends Piece {
  name: string;
  glaze: string;
  path: string;
  image: string;
  price: string;
  sku: string;
}

export function createShop(isSale: boolean): Site {
  const site = new Site({
    host: 'shop.localhost',
    name: 'Kiln and Field',
    about: 'Stoneware for the table, the windowsill and the long run. The workshop is open to visitors on Saturdays.',
    logo: '<circle cx="16" cy="16" r="16" fill="#a84a2e"/><path d="M13 7h6c-1 5 4 6 4 11q0 5-3 7h-8q-3-2-3-7c0-5 5-6 4-11z" fill="#fbf8f3"/>',
    style: STYLE,
    navigation: [
      ...FORM_NAMES.map((form): [string, string] => [`${capitalise(form)}s`, `/${form}s/`]),
      ['Basket', '/basket'],
    ],
    robots: ['Disallow: /basket'],
    hasSitemap: true,
    createLimit: () => tokenBucket({ ratePerSecond: 5, burst: 8, retryAfterSeconds: 3 }),
  });

  const random = new Random('shop');
  const products = random
    .sample(pairs(pairs(FORM_NAMES, FINISHES), GLAZES))
    .map(([[form, finish], [glaze, colour]], index): Product => {
      const name = capitalise(`${finish} ${form} in ${glaze}`);
      const price = (22 + FORM_NAMES.indexOf(form) * 6 + random.integer(0, 24) / 2).toFixed(2);
      const [path, image] = [`/products/${slug(name)}`, `/images/${slug(name)}.svg`];
      return { form, finish, colour, glaze, name, price, path, image, sku: `KF-${1000 + index}` };
    });
  if (isSale) {
    const teapots = products.filter(({ form }) => form === 'teapot');
    for (const teapot of teapots.slice(0, 2)) teapot.price = (Number(teapot.price) - SALE_EUROS).toFixed(2);
  }

  site.page('/', () => frontPage(products));
  site.image('/images/shelf.svg', shelfPicture);
  site.noticePage('/basket', 'Your basket is empty', 'Nothing in this shop is really for sale.');
  for (const form of FORM_NAMES) {
    const range = products.filter((product) => product.form === form);
    const lead = `<p class="lead">${range.length} pieces in ten glazes and six finishes.</p>`;
    site.listing(`/${form}s/`, `${capitalise(form)}s`, range, 12, (shown) => lead + cards(shown), {
      below: promises(),
    });
  }
  for (const product of products) {
    site.page(product.path, () => productPage(product, products));
    site.image(product.image, () => productPicture(product));
  }
  return site;
}

function cards(products: Product[]): string {
  const card = ({ path, image, name, price }: Product): string =>
    `<a class="card" href="${path}"><img src="${image}" alt="" width="600" height="600"><div><span class="name">${name}</span> <span class="price">€${price}</span></div><span class="meta">Hand-thrown stoneware</span></a>`;
  return `<div class="grid">${each(products, card)}</div>`;
}

function promises(): string {
  return `<section class="grid promises">${each(PROMISES, ([title, text]) => `<div><h3>${title}</h3><p>${text}</p></div>`)}</section>`;
}

function frontPage(products: Product[]): DemoPage {
  return {
    title: 'Everyday stoneware',
    main: `<section class="split hero"><div><span class="kicker">The winter firing</span><h1>Quiet pots for busy kitchens</h1>
<p class="lead">Eight simple forms in ten glazes, mixed from ash, clay and patience.</p><a class="button" href="/vases/">Shop the vases</a></div>
<img src="/images/shelf.svg" alt="A vase, a bottle and a jug" width="900" height="600"></section>
<section class="more"><h2>Fresh from the kiln</h2>${cards(products.slice(0, 8))}</section>${promises()}`,
  };
}

function productPage(product: Product, products: Product[]): DemoPage {
  const { name, form, finish, glaze, image, price, sku, path } = product;
  const random = new Random(path);
  const text = sentences(DESCRIPTION, 6, random, { form, finish, glaze });
  const inStock = random.fraction() < 0.85;
  const inSameGlaze = products.filter((other) => other.glaze === glaze && other !== product);
  const related = random.sample(inSameGlaze, 4);
  const availability = inStock ? 'InStock' : 'BackOrder';
  const data = {
    '@context': 'https://schema.org',
    '@type': 'Product',
    name,
    sku,
    image,
    description: text[0],
    offers: { '@type': 'Offer', price, priceCurrency: 'EUR', availability },
  };
  return {
    title: name,
    head: `<script type="application/ld+json">${JSON.stringify(data)}</script>`,
    main: `<article class="split product"><img src="${image}" alt="${name}" width="600" height="600">
<div><a class="kicker" href="/${form}s/">${form}s</a><h1>${name}</h1><p class="price">€${price}</p>
<a class="button" href="/basket">Add to basket</a>${paragraphs(text, 3)}
<table><tr><th>Availability</th><td class="stock">${inStock ? 'In stock' : 'In the next firing'}</td></tr>
<tr><th>Height and weight</th><td>${fill('{9-28} cm, {32-95}0 g', random)}</td></tr><tr><th>Item</th><td class="sku">${sku}</td></tr></table></div></article>
<section class="more"><h2>More in ${glaze}</h2>${cards(related)}</section>`,
  };
}

const CLAY = '#e6d5bd';

function productPicture(piece: Piece): string {
  return svg(600, 600, backdrop(600, mix(piece.colour, '#f3eee6', 0.86)) + drawPiece(piece, 300, 0));
}

function shelfPicture(): string {
  const pieces: Piece[] = [
    { form: 'vase', finish: 'dipped', colour: '#b5573a' },
    { form: 'bottle', finish: 'fluted', colour: '#6c7f52' },
    { form: 'jug', finish: 'banded', colour: '#35507c' },
  ];
  const row = pieces.map((piece, n) => drawPiece(piece, 190 + n * 245, n));
  return svg(900, 600, backdrop(900, '#ebe1d3') + row.join(''));
}

function backdrop(width: number, colour: string): string {
  return `<linearGradient id="light"><stop stop-color="#fff" stop-opacity=".04"/><stop offset=".26" stop-color="#fff" stop-opacity=".26"/><stop offset=".55" stop-opacity="0"/><stop offset="1" stop-opacity=".24"/></linearGradient>
<radialGradient id="shadow"><stop stop-opacity=".3"/><stop offset="1" stop-opacity="0"/></radialGradient>
<rect width="${width}" height="600" fill="${colour}"/><rect y="430" width="${width}" height="170" fill="${mix(colour, '#6b5a48', 0.12)}"/>`;
}

function drawPiece({ form, finish, colour }: Piece, x: number, id: number): string {
  const random = new Random(form + colour);
  const { body, behind } = FORMS[form];
  const decoration = {
    dipped: () => `<path d="M-200-62q200 22 400-6v70h-400z" fill="${CLAY}"/>`,
    banded: () => times(4, (n) => `<rect x="-200" y="${-132 + n * 22}" width="400" height="7" fill="${CLAY}"/>`),
    fluted: () => times(20, (n) => `<rect x="${n * 20 - 194}" y="-380" width="7" height="380" opacity=".11"/>`),
    speckled: () =>
      times(
        220,
        () =>
          `<circle cx="${random.integer(-190, 190)}" cy="${random.integer(-370, 0)}" r="${random.integer(1, 2)}" opacity=".35"/>`,
      ),
    tidal: () =>
      times(
        3,
        (n) => `<path d="M-200 ${-130 + n * 40}q50-34 100 0t100 0t100 0t100 0V0h-400z" fill="#fff" opacity=".2"/>`,
      ),
    plain: () => '',
  }[finish]();
  return `<g transform="translate(${x} 480)"><ellipse cx="24" rx="180" ry="20" fill="url(#shadow)"/>
<clipPath id="form${id}"><path d="${body}"/></clipPath>
<path d="${behind}" fill="none" stroke="${mix(colour, '#000000', 0.12)}" stroke-width="22" stroke-linecap="round"/>
<path d="${body}" fill="${colour}"/><g clip-path="url(#form${id})">${decoration}<rect x="-200" y="-9" width="400" height="9" fill="${CLAY}"/></g>
<path d="${body}" fill="url(#light)"/></g>`;
}
