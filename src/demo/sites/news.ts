import { landscape, SKIES, type Sky, type Terrain } from '../art/landscape.ts';
import { slidingWindow } from '../limits.ts';
import { capitalise, daysAgo, each, fill, list, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const PLACES = list(
  'Saltmere, North Quay, Gullhaven, Reedwater, Old Wharf, Cinder Bay, Fernhollow, Tidesend, Lantern Hill, Mossbridge, Eastmarsh, Shingle Point',
);

const SECTIONS: [name: string, terrain: Terrain, subjects: string[]][] = [
  ['Town', 'town', list('market hall, clock tower, public baths, school extension, housing scheme')],
  ['Harbour', 'coast', list('sea wall, ferry terminal, lifeboat station, slipway, lighthouse')],
  ['Business', 'town', list('boatyard, fish market, wool mill, repair workshop, bakery co-operative')],
  ['Environment', 'forest', list('wetland reserve, tree nursery, wind farm, salmon ladder, public orchard')],
  ['Transport', 'hills', list('branch line, cycle path, swing bridge, bus station, cliff railway')],
  ['Culture', 'peaks', list('open-air theatre, maritime museum, cinema, bandstand, sculpture trail')],
];

/** A headline, and the opening sentence that goes with it. */
const ANGLES = [
  [
    '{place} {subject} to open ahead of schedule',
    'Work on the {subject} at {place} will end {3-9} weeks early, helped by {a dry autumn|an early delivery of timber|a second crew}.',
  ],
  [
    'Council backs plan for {subject} at {place}',
    'Councillors voted by {9-14} to {2-7} for the {subject} at {place}, after a debate that ran {past midnight|for four hours}.',
  ],
  [
    'Costs rise again for {place} {subject}',
    'The bill for the {subject} at {place} has grown by {12-40} per cent, according to {an audit|papers published this week}.',
  ],
  [
    'Volunteers step in to save {place} {subject}',
    'More than {4-20}0 people have offered their weekends to secure the future of the {subject} at {place}.',
  ],
  [
    'Grant brings new hope for {subject} in {place}',
    'An award of €{15-90}0,000 has revived plans for the {subject} in {place}, shelved {3-8} years ago.',
  ],
  [
    '{place} divided over future of its {subject}',
    'A packed meeting in {place} ended without agreement on {who should run|how to pay for|where to put} the {subject}.',
  ],
] as const;

const REPORT = [
  'the project was first proposed {6-19} years ago, and has since outlasted {two|three|four} councils and one serious flood.',
  'a survey in {spring|the summer|January} drew {210-940} replies, of which about {half|two thirds|three quarters} were in favour.',
  '“{We have waited a long time for this|Nobody thought it would be simple|It is the first thing people ask me about},” said the {chair of the residents’ association|harbour master|town clerk}.',
  'supporters say the {subject} could bring {12-60} jobs to {place} and keep visitors coming {outside the summer|through the winter}.',
  'not everyone is persuaded, and {traders|neighbours|boat owners} have asked what will be done about {parking|noise|access at high tide}.',
  'engineers who examined the site found {the foundations in better order than feared|an unmapped culvert|the remains of an older quay}.',
  'about {a third|half|a quarter} of the money comes from the regional fund, and the rest from {reserves|a loan over twenty years|local shares}.',
  '“{The figures have to add up|We would rather do it once and do it well|People want a date, and that is fair},” {an official|the treasurer|the site manager} told the Courier.',
  'a similar scheme further up the coast took {3-7} years to finish, but is now used by {twice|three times} as many people as forecast.',
  'drawings are on show at the {library|town hall|harbour office} until the end of the month, and comments can be left there in writing.',
  'the committee meets again on {Monday|Tuesday|Thursday}, when it is expected to {set a timetable|name a contractor|hear from objectors}.',
];

const STYLE = `
:root { --paper: #fffdf9; --ink: #16161a; --muted: #62626a; --line: #dedad2; --accent: #b3202c; --display: var(--serif); --radius: 0; }
body { font-family: var(--serif); }
.masthead .wrap { flex-direction: column; gap: 18px; padding: 30px 0 0; }
.brand { gap: 16px; font-size: clamp(28px, 5vw, 52px); letter-spacing: -.025em; }
.brand img { width: 44px; }
.masthead nav { width: 100%; justify-content: center; gap: 6px 40px; padding: 10px 0; border-top: 3px double var(--ink); border-bottom: 1px solid var(--ink); font-family: var(--sans); }
main.wrap { padding-top: 28px; }
footer { font-family: var(--sans); }
.front { --columns: 2fr 1fr; column-gap: 32px; }
.front > .story h3 { font-size: 36px; letter-spacing: -.015em; }
.front > .story p { font-size: 18px; }
.front aside { padding-left: 32px; border-left: 1px solid var(--line); }
.front aside .story + .story { padding-top: 16px; border-top: 1px solid var(--line); }
.story img { width: 100%; margin-bottom: 14px; aspect-ratio: 5 / 3; object-fit: cover; object-position: bottom; }
.story h3 { font-size: 21px; }
.story p { color: var(--muted); font-size: 15px; line-height: 1.45; }
.story .kicker { margin-bottom: 6px; font-size: 11px; }
.more { margin-top: 32px; padding-top: 16px; border-top: 1px solid var(--ink); }
.report { max-width: 720px; margin: 16px auto 0; font-size: 19px; }
.report .lead { font-size: 21px; line-height: 1.4; }
.report img { width: 100%; margin: 20px 0 28px; }
.report img + p::first-letter { initial-letter: 2; margin-right: 8px; font-weight: 700; }
`;

interface Story {
  section: string;
  headline: string;
  summary: string;
  words: Record<string, string>;
  date: { iso: string; words: string };
  path: string;
  image: string;
}

export function createNews(): Site {
  const site = new Site({
    host: 'news.localhost',
    name: 'The Harbour Courier',
    about: 'Independent reporting from twelve towns along the coast, owned by its readers since 1887.',
    logo: '<rect width="32" height="32" fill="#b3202c"/><path d="M17 5l9 16h-9zM15 9v12H7zM6 23h20l-3 4H9z" fill="#fffdf9"/>',
    style: STYLE,
    navigation: SECTIONS.map(([name]) => [name, `/${slug(name)}/`]),
    robots: ['Disallow: /print/'],
    hasSitemap: true,
    createLimit: () => slidingWindow({ maxRequests: 20, windowMs: 5000 }),
  });

  const random = new Random('news');
  const topics = SECTIONS.flatMap(([section, scenery, subjects]) =>
    pairs(subjects, PLACES).map(([subject, place]) => ({ section, scenery, words: { subject, place } })),
  );
  const stories = random
    .sample(pairs(topics, ANGLES), 600)
    .map(([{ section, scenery, words }, [title, opening]], index): Story => {
      const headline = capitalise(fill(title, random, words));
      const date = daysAgo(index >> 1);
      const skies = Object.keys(SKIES) as Sky[];
      const sky = skies[(index + 2) % skies.length] as Sky;
      const terrain = index === 0 ? 'town' : scenery;
      const image = `/pictures/${terrain}-${sky}-${random.integer(1, 5)}.svg`;
      site.image(image, () => landscape(image, terrain, sky));
      const path = `/${date.iso.replaceAll('-', '/')}/${slug(headline)}`;
      return { section, headline, summary: fill(opening, random, words), words, date, path, image };
    });

  site.page('/', () => ({
    title: 'News from the coast',
    main: `<section class="split front">${teasers(stories.slice(0, 1))}<aside>${teasers(stories.slice(1, 5), false)}</aside></section>
<section class="more"><h2>Also this week</h2><div class="grid">${teasers(stories.slice(5, 13))}</div></section>`,
  }));
  for (const [name] of SECTIONS) {
    const own = stories.filter(({ section }) => section === name);
    site.listing(`/${slug(name)}/`, name, own, 16, (shown) => `<div class="grid">${teasers(shown)}</div>`);
  }
  for (const story of stories) site.page(story.path, () => storyPage(story, stories));
  return site;
}

function teasers(stories: Story[], withPictures = true): string {
  return each(stories, ({ path, image, section, headline, summary }) => {
    const picture = withPictures ? `<img src="${image}" alt="" width="900" height="600">` : '';
    return `<article class="story">${picture}<span class="kicker">${section}</span><h3><a href="${path}">${headline}</a></h3><p>${summary}</p></article>`;
  });
}

function storyPage(story: Story, stories: Story[]): DemoPage {
  const { path, image, section, headline, summary, words, date } = story;
  const random = new Random(path);
  const fromSamePlace = stories.filter((other) => other.words.place === words.place && other !== story);
  const nearby = random.sample(fromSamePlace, 4);
  // Broken on purpose: every real site has a few such links.
  const lostLink =
    random.fraction() < 0.008
      ? `<p>Read the <a href="/documents/${date.iso}-minutes">minutes of the meeting</a>.</p>`
      : '';
  return {
    title: headline,
    main: `<article class="report"><a class="kicker" href="/${slug(section)}/">${section}</a><h1>${headline}</h1><p class="lead">${summary}</p>
<p class="meta">From the ${section.toLowerCase()} desk · <time datetime="${date.iso}">${date.words}</time></p>
<img src="${image}" alt="The view near ${words.place}" width="900" height="600">${paragraphs(sentences(REPORT, 8, random, words), 2)}${lostLink}</article>
<section class="more"><h2>More from ${words.place}</h2><div class="grid">${teasers(nearby, false)}</div></section>`,
  };
}
