import { landscape } from '../art/landscape.ts';
import { svg, times } from '../art/svg.ts';
import { dropsAndReturns } from '../limits.ts';
import { capitalise, chunks, daysAgo, each, fill, list, pairs, Random, sentences, slug } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const BOARDS = Object.entries({
  Vegetables: list('tomatoes, leeks, runner beans, courgettes, potatoes, onions, carrots, peas'),
  Fruit: list('raspberries, gooseberries, strawberries, figs, plums, blackcurrants, pears, blueberries'),
  Flowers: list('dahlias, sweet peas, tulips, foxgloves, sunflowers, roses, lupins, poppies'),
  Herbs: list('chives, mint, sage, thyme, basil, fennel, parsley, dill'),
});
const PLACES = list('on heavy clay, in pots, by the sea, in a shady corner, on a windy roof');
const QUESTIONS = [
  'Any tips for growing {plant} {place}?',
  'Yellow leaves on {plant} {place}',
  'First year with {plant} {place}',
  'What is eating my {plant} {place}?',
  'How often to water {plant} {place}?',
  'Getting {plant} through winter {place}',
  'Second try at {plant} {place}',
];
const OPENING = [
  'I took over this plot {last spring|two years ago|in the autumn} and have been trying {plant} {place}, with mixed results.',
  'everything looked fine until {the middle of June|the cold snap|we went away for a week}, and then growth simply stopped.',
  'so far I have tried {a seaweed feed|a thick mulch|fleece at night} and a good deal of staring, neither of which has helped much.',
  'the books all disagree, so I would love to hear what has worked for {people here|anyone with the same conditions}.',
];
const REPLIES = [
  'I had the same trouble with {plant} for {3-6} seasons, and it turned out to be {drainage|hungry soil|planting too early}.',
  'push a finger into the soil before you water. If it is damp at the second knuckle, leave it another {day|two days}.',
  'go out after dark with a torch and look under the leaves. You may be surprised by {who you meet|how busy it is}.',
  'a {bucket|barrow|good layer} of leaf mould every autumn has done more for mine than anything from a bottle.',
  'shelter matters more than people think {place}. Even a {low hurdle|strip of netting|row of old pallets} makes a difference.',
  'my neighbour ignores every rule and has the best {plant} on the site, so take all of this with a pinch of salt.',
  'it has been {a very dry|an oddly cold|a difficult} year for everyone, and I would not change much on one season’s evidence.',
  'try half one way and half the other, and write down what you did. By {August|next spring} you will know.',
  'do not pull anything up yet. Mine looked finished last year and came back within {3-6} weeks.',
  'there are spare plants on the table by the {gate|water tank|big shed} on Sunday, if you need to start again.',
];
const BADGE_COLOURS = ['#e76f51', '#2a9d8f', '#e9a820', '#7b6cd9', '#4d9a48', '#d6608f', '#3d86c6', '#a9713f'];

const STYLE = `
:root { --paper: #f2f5ef; --ink: #1f2a1e; --muted: #62705f; --line: #dde4d8; --accent: #337a36; --radius: 8px; }
body { font-size: 15px; }
.masthead { background: #fff; box-shadow: 0 1px 3px #1f2a1e1a; }
main.wrap { padding-top: 28px; }
h1 { margin-bottom: 20px; font-size: 30px; letter-spacing: -.02em; }
.banner { position: relative; margin-bottom: 24px; overflow: hidden; border-radius: 14px; color: #fff; }
.banner img { width: 100%; height: 280px; object-fit: cover; object-position: 50% 64%; }
.banner div { position: absolute; inset: 0; display: grid; align-content: end; padding: 12px 28px; background: linear-gradient(transparent, #10302fb0); }
.banner h1 { margin-bottom: 4px; }
.split { --columns: 1fr 280px; gap: 24px; }
.panel { border: 1px solid var(--line); border-radius: 12px; background: #fff; }
.row { display: flex; align-items: center; gap: 14px; padding: 13px 20px; }
.row + .row { border-top: 1px solid var(--line); }
.row div { flex: 1; }
.row b { display: block; font-weight: 600; }
.post { align-items: start; padding: 20px 24px 8px; }
.post b { display: inline; margin-right: 6px; }
.post p { margin-top: 4px; }
.count { padding: 2px 10px; border-radius: 99px; background: #e7f1e2; color: var(--accent); font-size: 12px; font-weight: 600; white-space: nowrap; }
aside.panel { padding: 20px 20px 8px; font-size: 14px; }
aside h2 { font-size: 15px; }
`;

interface Topic {
  board: string;
  title: string;
  words: Record<string, string>;
  plot: number;
  replyCount: number;
  date: string;
  path: string;
}

export function createForum(): Site {
  const site = new Site({
    host: 'forum.localhost',
    name: 'The Potting Shed',
    about: 'Where the allotments talk when it is too wet to dig. Members go by their plot numbers.',
    logo: '<rect width="32" height="32" rx="9" fill="#337a36"/><path d="M15 26v-7q-9 0-9-9q9 0 10 7q1-10 10-10q0 11-9 12v7z" fill="#fff"/>',
    style: STYLE,
    navigation: [...BOARDS.map(([board]): [string, string] => [board, `/${slug(board)}/`]), ['New topic', '/new']],
    robots: ['Disallow: /new'],
    createLimit: () =>
      dropsAndReturns({
        ratePerSecond: 8,
        droppedRatePerSecond: 2,
        burst: 8,
        dropsAfterMs: 80_000,
        dropLastsMs: 50_000,
      }),
  });

  const random = new Random('forum');
  const plants = BOARDS.flatMap(([board, names]) => names.map((plant) => ({ board, plant })));
  const topics = random
    .sample(pairs(pairs(plants, PLACES), QUESTIONS))
    .map(([[{ board, plant }, place], question], index): Topic => {
      const words = { plant, place };
      const title = capitalise(fill(question, random, words));
      const path = `/t/${9000 - index}/${slug(title.replace('?', ''))}`;
      const [plot, replyCount] = [random.integer(1, 96), random.integer(2, 5)];
      return { board, title, words, path, plot, replyCount, date: daysAgo(index >> 1).words };
    });

  site.image('/banner.svg', () => landscape('allotments', 'forest', 'mist'));
  for (const [index, colour] of BADGE_COLOURS.entries())
    site.image(`/badges/${index}.svg`, () => flower(colour, 5 + (index % 4)));
  site.noticePage('/new', 'Members only', 'Ask at the big shed on a Sunday morning for an account.');
  site.page('/', () => ({
    title: 'Latest topics',
    main: `<section class="banner"><img src="/banner.svg" alt="" width="900" height="600"><div><h1>Pull up a crate</h1><p>${topics.length} questions about growing things, and rather more answers.</p></div></section>
<div class="split">${rows(topics.slice(0, 14))}<aside class="panel"><h2>This month</h2><p>Plant garlic, lift the dahlias, and turn off the standpipes before the first hard frost.</p>
<h2>House rules</h2><p>Be kind to beginners. Say what soil you have. Nobody may give away more than three courgettes at a time.</p></aside></div>`,
  }));
  for (const [board] of BOARDS) {
    const own = topics.filter((topic) => topic.board === board);
    site.listing(`/${slug(board)}/`, board, own, 28, rows);
  }
  for (const topic of topics) site.page(topic.path, () => topicPage(topic, topics));
  return site;
}

function flower(colour: string, petals: number): string {
  const petal = (n: number): string =>
    `<ellipse cx="20" cy="12.5" rx="3.4" ry="5" fill="#fff" transform="rotate(${Math.round((n * 360) / petals)} 20 20)"/>`;
  return svg(
    40,
    40,
    `<circle cx="20" cy="20" r="20" fill="${colour}"/>${times(petals, petal)}<circle cx="20" cy="20" r="3.5" fill="#ffd75e"/>`,
  );
}

function badge(plot: number): string {
  return `<img src="/badges/${plot % BADGE_COLOURS.length}.svg" alt="" width="40" height="40">`;
}

function rows(topics: Topic[]): string {
  const row = ({ path, title, board, plot, date, replyCount }: Topic): string =>
    `<a class="row" href="${path}">${badge(plot)}<div><b>${title}</b> <span class="meta">${board} · Plot ${plot} · ${date}</span></div> <span class="count">${replyCount} replies</span></a>`;
  return `<div class="panel">${each(topics, row)}</div>`;
}

function topicPage(topic: Topic, topics: Topic[]): DemoPage {
  const { board, title, words, plot, replyCount, date, path } = topic;
  const random = new Random(path);
  const post = (author: number, when: string, text: string[]): string =>
    `<article class="row post">${badge(author)}<div><b>Plot ${author}</b> <span class="meta">${when}</span><p>${text.join(' ')}</p></div></article>`;
  const replies = chunks(random.sample(sentences(REPLIES, replyCount * 2, random, words)), 2);
  const onSamePlant = topics.filter((other) => other.words.plant === words.plant && other !== topic);
  const similar = random.sample(onSamePlant, 5);
  // Broken on purpose: every real site has a few such links.
  const lostLink = random.fraction() < 0.004 ? [`I followed <a href="/t/${plot}/old-guide">the old guide</a>.`] : [];
  return {
    title,
    main: `<a class="kicker" href="/${slug(board)}/">${board}</a><h1>${title}</h1><div class="split"><div class="panel">
${post(plot, date, [...sentences(OPENING, OPENING.length, random, words), ...lostLink])}
${each(replies, (text, index) => post(random.integer(1, 96), `${index * 3 + random.integer(2, 4)} hours later`, text))}</div>
<aside class="panel"><h2>Similar topics</h2>${each(similar, (other) => `<p><a href="${other.path}">${other.title}</a></p>`)}</aside></div>`,
  };
}
