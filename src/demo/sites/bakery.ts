import { landscape } from '../art/landscape.ts';
import { noLimit } from '../limits.ts';
import { each, list, paragraphs, Random, sentences, slug } from '../prose.ts';
import { Site } from '../site.ts';

const BREADS = list('Rye, Spelt, Sourdough, Baguette, Focaccia, Brioche');

const NOTES = [
  'our {bread} is mixed at {3-5} in the morning, and rests for {6-18} hours before it sees the oven.',
  'the flour for the {bread} comes from {the tide mill|a farm up the valley|the windmill on the ridge}, ground the same week.',
  'we bake {20-60} of the {bread} a day, and the last one usually leaves before {ten|noon|the school bell}.',
  'wrapped in a cloth, the {bread} keeps for {2-5} days, and after that it makes very good toast.',
  'try the {bread} with {salted butter|a sharp cheese|plum jam}, while the crust still crackles.',
];

const STYLE = `
:root { --paper: #fffaf0; --ink: #38281a; --muted: #7a6753; --line: #ecdfc8; --accent: #a35a12; --display: var(--serif); --card: 300px; }
.masthead { border-bottom: 1px solid var(--line); }
.split { align-items: center; }
.card { padding: 18px; border: 1px solid var(--line); border-radius: 8px; font: 700 20px var(--serif); }
`;

/**
 * A site that is archived whole in seconds, for the guides. It has one of each common gap: a broken link, a page that
 * robots.txt forbids, and one that only the sitemap names.
 */
export function createBakery(): Site {
  const site = new Site({
    host: 'bakery.localhost',
    name: 'Ferry Lane Bakery',
    about: 'Six breads and one oven, at the top of the slipway. Open from seven until the shelves are bare.',
    logo: '<path d="M2 22c0-9 6-14 14-14s14 5 14 14q0 4-4 4H6q-4 0-4-4z" fill="#c9822f"/><path d="M10 13l3 6m3-7l3 6m3-5l2 5" stroke="#fffaf0" stroke-width="2"/>',
    style: STYLE,
    navigation: [
      ['Visit us', '/visit'],
      ['Your orders', '/orders'],
    ],
    robots: ['Disallow: /orders'],
    hasSitemap: true,
    createLimit: noLimit,
  });
  const pathOf = (bread: string): string => `/breads/${slug(bread)}`;
  const page = (path: string, title: string, text: string, below = ''): void =>
    site.page(path, () => ({
      title,
      main: `<section class="split"><div><h1>${title}</h1>${text}</div><img src="/town.svg" alt="" width="900" height="600"></section>${below}`,
    }));

  site.image('/town.svg', () => landscape('bakery', 'town', 'dawn'));
  page(
    '/',
    'Bread, before the first ferry',
    '<p class="lead">We bake six breads, slowly, and sell them from the door of the old net loft.</p>',
    `<div class="grid">${each(BREADS, (bread) => `<a class="card" href="${pathOf(bread)}">${bread}</a>`)}</div>`,
  );
  for (const bread of BREADS) {
    page(pathOf(bread), bread, paragraphs(sentences(NOTES, 5, new Random(bread), { bread: bread.toLowerCase() }), 3));
  }
  page(
    '/visit',
    'Visit us',
    '<p>Walk up from the ferry, and follow your nose. On Saturdays we also have a <a href="/market">market stall</a>.</p>',
  );
  page(
    '/breads/stollen',
    'Stollen',
    '<p>Baked in December only, with marzipan down the middle. For the rest of the year, no page links to this one.</p>',
  );
  site.noticePage('/orders', 'You have no orders', 'Nothing in this bakery is really for sale.');
  return site;
}
