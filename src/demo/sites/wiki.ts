import { type Point, smoothLoop, svg, times } from '../art/svg.ts';
import { crawlDelay } from '../limits.ts';
import { each, fill, list, pairs, paragraphs, Random, sentences } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const FIRST_WORDS = list(
  'Gannet, Kelp, Otter, Puffin, Thistle, Lantern, Bramble, Cormorant, Driftwood, Samphire, Beacon, Limpet, Curlew, Granite, Seal, Anchor, Fulmar, Bracken, Cockle, Tern',
);
const LAST_WORDS = list('Island, Holm, Skerry, Rock, Isle, Stack');
const GROUPS = list('Northern, Western, Inner, Outer');

const CHAPTERS = {
  Geography: [
    'the island is made mostly of {red sandstone|basalt|banded gneiss}, and its {western|northern} cliffs rise {30-90} metres from the sea.',
    'a {shingle spit|line of reefs|tidal causeway} reaches towards {neighbour}, and dries for about {2-4} hours at low water.',
    'fresh water comes from {a single spring|two shallow lochs|rain cisterns}, which can fail in a dry summer.',
    'gales blow on some {30-70} days a year, though frost is rare and snow seldom lies.',
  ],
  History: [
    '{shell middens|standing stones|traces of field walls} show that people lived here at least {2-5},000 years ago.',
    'the population peaked at {90-400} in 18{30-80}, when {kelp burning|the herring fishery|slate quarrying} gave work to most households.',
    'after the storm of 19{10-50} destroyed the pier, many families moved to {neighbour}.',
    'the lighthouse was automated in 19{60-95}, and its cottages now serve as {a hostel|a bird observatory|a weather station}.',
  ],
  Wildlife: [
    'about {2-40},000 pairs of {guillemots|storm petrels|kittiwakes} nest on the island, and have been counted every June since 19{50-90}.',
    'grey seals come ashore in autumn, and {porpoises|basking sharks|minke whales} are often seen in the sound.',
    'the grassland holds {120-260} kinds of flowering plant, among them {an orchid|a primrose|an eyebright} otherwise known only from {neighbour}.',
  ],
};

const STYLE = `
:root { --paper: #fff; --ink: #1f2429; --muted: #5b6670; --line: #dce2e8; --accent: #2361b8; --display: var(--serif); --card: 240px; }
body { font-size: 15px; }
.masthead { border-bottom: 1px solid var(--line); background: #f5f8fb; }
h1, h2 { padding-bottom: 8px; border-bottom: 1px solid var(--line); font-weight: 400; }
h1 { font-size: 36px; }
article h2 { margin-top: 28px; }
.split { --columns: 1fr 330px; column-gap: 40px; }
.infobox { padding: 14px; border: 1px solid var(--line); border-radius: 6px; background: #f8fafc; }
.infobox h3 { margin: 4px 0 12px; font-size: 20px; text-align: center; }
.infobox img { margin-bottom: 6px; }
.infobox tr:last-child > * { border: 0; }
td a, .card b { color: var(--accent); }
.welcome { padding: 32px 36px; border: 1px solid #cfe0f2; border-radius: 8px; background: #eef5fc; align-items: center; }
.welcome h1 { padding: 0; border: 0; font-size: 42px; }
.welcome img, .card img { border-radius: 6px; }
.card b { display: block; margin-top: 10px; }
.more { margin-top: 40px; }
.views { float: right; margin-top: 22px; }
textarea { width: 100%; height: 200px; margin-bottom: 16px; }
`;
const NO_INDEX = '<meta name="robots" content="noindex">';

interface Island {
  name: string;
  group: string;
  areaKm2: string;
  population: number;
  path: string;
  map: string;
}

export function createWiki(): Site {
  const site = new Site({
    host: 'wiki.localhost',
    name: 'Islepedia',
    about:
      'The encyclopedia of the Far Archipelago, written by the people who live there and the people who wish they did.',
    logo: '<circle cx="16" cy="16" r="16" fill="#2361b8"/><path d="M6 20l7-11l4 6l3-3l6 8z" fill="#fff"/><path d="M8 24q2-2 4 0t4 0t4 0t4 0" fill="none" stroke="#b2d4e8" stroke-width="1.6"/>',
    style: STYLE,
    navigation: [...GROUPS.map((group): [string, string] => [`${group} Isles`, groupPath(group)]), ['Edit', '/edit']],
    robots: ['Crawl-delay: 1', 'Disallow: /edit'],
    createLimit: () => crawlDelay({ delaySeconds: 1 }),
  });

  const random = new Random('wiki');
  const islands = random.sample(pairs(FIRST_WORDS, LAST_WORDS)).map(
    ([first, last], index): Island => ({
      name: `${first} ${last}`,
      group: GROUPS[index % GROUPS.length] as string,
      areaKm2: (random.integer(35, 95) / 10).toFixed(1),
      population: random.integer(2, 88),
      path: `/wiki/${first}_${last}`,
      map: `/maps/${first}_${last}.svg`,
    }),
  );

  site.page('/', () => frontPage(islands));
  site.noticePage('/edit', 'Editing is closed', 'The encyclopedia is read-only until the ferry brings the new server.');
  for (const group of GROUPS) site.page(groupPath(group), () => groupPage(group, islands));
  for (const island of islands) {
    site.page(island.path, () => islandPage(island, islands));
    site.sideView(actionPath(island.path, 'edit'), island.path, () => editPage(island));
    site.sideView(actionPath(island.path, 'history'), island.path, () => historyPage(island));
    site.image(island.map, () => islandMap(island.name));
  }
  return site;
}

function groupPath(group: string): string {
  return `/wiki/${group}_Isles`;
}

function link({ path, name }: Island): string {
  return `<a href="${path}">${name}</a>`;
}

function frontPage(islands: Island[]): DemoPage {
  const card = ({ path, map, name, group, areaKm2, population }: Island): string =>
    `<a class="card" href="${path}"><img src="${map}" alt="" width="600" height="450"><b>${name}</b> <span class="meta">One of the ${group} Isles, with ${population} people on ${areaKm2} km².</span></a>`;
  return {
    title: 'Main page',
    main: `<section class="split welcome"><div><h1>Welcome to Islepedia</h1><p class="lead">${islands.length} articles on the rocks, holms and skerries of the Far Archipelago: how they were made, who has lived on them, and what nests there now.</p>
<p>Start with ${islands.slice(9, 12).map(link).join(', ')} or any of the maps below.</p></div><img src="${islands[8]?.map}" alt="A map" width="600" height="450"></section>
<section class="more"><h2>Featured articles</h2><div class="grid">${each(islands.slice(0, 8), card)}</div></section>`,
  };
}

function groupPage(group: string, islands: Island[]): DemoPage {
  const members = islands.filter((island) => island.group === group).sort((a, b) => (a.name < b.name ? -1 : 1));
  const row = (island: Island): string =>
    `<tr><td>${link(island)}</td> <td>${island.areaKm2} km²</td> <td>${island.population} people</td></tr>`;
  return {
    title: `${group} Isles`,
    main: `<h1>${group} Isles</h1><p>The <b>${group} Isles</b> are one of the four groups of the Far Archipelago. This list holds every island with a permanent household.</p>
<table><tr><th>Island</th><th>Area</th><th>Population</th></tr>${each(members, row)}</table>`,
  };
}

function islandPage({ name, group, areaKm2, population, path, map }: Island, islands: Island[]): DemoPage {
  const random = new Random(path);
  const neighbours = islands.filter((other) => other.group === group && other.name !== name);
  const chapters = each(Object.entries(CHAPTERS), ([title, templates]) => {
    const text = sentences(templates, 3, random, { neighbour: link(random.pick(neighbours)) });
    return `<h2>${title}</h2>${paragraphs(text, 3)}`;
  });
  const groupLink = `<a href="${groupPath(group)}">${group} Isles</a>`;
  return {
    title: name,
    main: `${viewLinks(path)}<h1>${name}</h1><div class="split"><article><p><b>${name}</b> is one of the ${groupLink} of the Far Archipelago. It lies ${fill('{2-19} km {north|south|east|west}', random)} of ${link(random.pick(neighbours))}, covers ${areaKm2} km², and had ${population} inhabitants at the last census.</p>
${chapters}<h2>See also</h2><p>${random.sample(neighbours, 4).map(link).join(' · ')}</p></article>
<aside class="infobox"><h3>${name}</h3><img src="${map}" alt="Map of ${name}" width="600" height="450"><table>
<tr><th>Group</th><td>${groupLink}</td></tr><tr><th>Area</th><td>${areaKm2} km²</td></tr><tr><th>Highest point</th><td>${random.integer(95, 340)} m</td></tr>
<tr><th>Population</th><td>${population}</td></tr><tr><th>Ferry</th><td>${fill('{Daily|Twice a week|Summer only|On request}', random)}</td></tr></table></aside></div>`,
  };
}

function actionPath(path: string, action: string): string {
  return `/index.php?title=${path.replace('/wiki/', '')}&action=${action}`;
}

function viewLinks(path: string): string {
  return `<p class="meta views"><a href="${path}">Read</a> · <a href="${actionPath(path, 'edit')}">Edit</a> · <a href="${actionPath(path, 'history')}">History</a></p>`;
}

function editPage({ name, group, path }: Island): DemoPage {
  return {
    title: `Editing ${name}`,
    head: NO_INDEX,
    main: `${viewLinks(path)}<h1>Editing ${name}</h1><form method="post"><textarea name="text" aria-label="Source">${name} is one of the [[${group} Isles]].</textarea><button class="button" disabled>Save</button></form>`,
  };
}

function historyPage({ name, path }: Island): DemoPage {
  const random = new Random(`${path} history`);
  const revision = (age: number): string =>
    fill(
      `<tr><td>${2025 - age}-0{1-9}-{10-28}</td> <td>{Morag|Ewan|Inga|Tam}</td> <td>{Spelling|New census|Ferry times|Better map}</td></tr>`,
      random,
    );
  return {
    title: `History of ${name}`,
    head: NO_INDEX,
    main: `${viewLinks(path)}<h1>History of ${name}</h1><table><tr><th>Date</th><th>Editor</th><th>Change</th></tr>${times(5, revision)}</table>`,
  };
}

const BANDS: [scale: number, colour: string][] = [
  [1.3, '#c6e0ee'],
  [1.14, '#d9edf6'],
  [1, '#f1e9c9'],
  [0.92, '#cfe0b0'],
  [0.7, '#b1cd96'],
  [0.48, '#d3c595'],
  [0.27, '#bba176'],
];

/** A relief map, 600 by 450. */
function islandMap(name: string): string {
  const random = new Random(name);
  const phase = random.fraction() * 7;
  const [lobes, stretch, tiltDegrees] = [random.integer(1, 5), random.integer(0, 35) / 100, random.integer(-35, 35)];
  const radii = Array.from({ length: 26 }, (_, index) => {
    return 112 + 28 * Math.sin(phase + (index / 26) * 2 * Math.PI * lobes) + random.integer(-20, 20);
  });
  const bands = BANDS.map(([scale, colour]) => {
    const points = radii.map((radius, index): Point => {
      const angle = (index / radii.length) * 2 * Math.PI;
      const distance = (radius + random.integer(-5, 5)) * scale;
      return [300 + Math.cos(angle) * distance * (1.05 + stretch), 215 + Math.sin(angle) * distance * (1 - stretch)];
    });
    return `<path d="${smoothLoop(points)}" fill="${colour}"${scale === 1 ? ' stroke="#4f86a8" stroke-width="1.5"' : ''}/>`;
  });
  const grid = times(7, (n) => `M${75 + n * 75} 0v450M0 ${75 + n * 75}h600`);
  return svg(
    600,
    450,
    `<rect width="600" height="450" fill="#b2d4e8"/><g transform="rotate(${tiltDegrees} 300 215)">${bands.join('')}</g><path d="${grid}" stroke="#4f86a8" opacity=".18"/>
<g fill="#2c4a60" font-family="Georgia, P052, serif"><path d="M300 206l8 14h-16zM556 46l9 34l-9-7l-9 7zM470 420h100v4h-100z"/>
<text x="556" y="38" text-anchor="middle" font-size="16">N</text><text x="520" y="412" text-anchor="middle" font-size="14">1 km</text>
<text x="26" y="424" font-size="24" font-style="italic">${name}</text></g>`,
  );
}
