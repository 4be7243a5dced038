import { contourMap } from '../art/contours.ts';
import { noLimit } from '../limits.ts';
import { fill, list, pairs, Random, sentences, slug } from '../prose.ts';
import { type Reply, Site } from '../site.ts';

export const TRAILS_HOST = 'trails.localhost';
const JSON_TYPE = 'application/json';
const BATCH = 9;

const REGIONS = [
  { region: 'Dales', low: '#b9d3a2', high: '#f6f0cf', features: list('Scar, Edge') },
  { region: 'Moors', low: '#cdbfd4', high: '#f7ecd9', features: list('Rigg, Tor') },
  { region: 'Coast', low: '#a5cfd6', high: '#f8efd0', features: list('Head, Point') },
];
const NAMES = list('Curlew, Bracken, Gannet, Thorn, Whin, Harrier');

const STEPS = [
  'start at the {chapel|old station|packhorse bridge}, and take the walled lane that climbs towards {title}.',
  'after {2-6}00 metres, cross a stile on the {left|right} and follow the stream up through {alders|birches|rushes}.',
  'the path grows faint by a ruined {barn|lime kiln|sheepfold}. Keep the wall beside you until the ground levels.',
  'from the cairn, on a clear day, you can count {three|five|seven} valleys and one {reservoir|lighthouse|viaduct}.',
  'go down by the {miners’ track|zigzags|grassy rake}, which is slippery after rain.',
  'turn {left|right} at the farm, where {honey|cheese|ginger cake} is sold from a box by the gate.',
  'the last kilometre is a quiet road, and the {inn|tea room} at the end of it does not mind boots.',
];

/** Every page is the same empty shell, which this fills. */
const SCRIPT = `const main = document.querySelector('main');
const facts = (walk) => \`\${walk.region} · \${walk.length} · \${walk.ascent} of ascent\`;
const map = (walk) => \`<img src="/maps/\${walk.id}.svg" alt="" width="600" height="400" loading="lazy">\`;

function showList(region) {
  document.title = (region ? 'Walks: ' + region : 'Circular walks') + ' · Waymark';
  main.innerHTML = \`<span class="kicker">\${region || 'All regions'}</span><h1>Walks that end where they began</h1>
    <div class="grid"></div><p class="meta end">Loading…</p>\`;
  const [grid, end] = main.querySelectorAll('.grid, .end');
  const watcher = new IntersectionObserver(async ([{ isIntersecting }]) => {
    if (!isIntersecting) return;
    watcher.disconnect();
    const body = JSON.stringify({ region, offset: grid.children.length });
    const answer = await fetch('/api/search', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body });
    const { walks, total } = await answer.json();
    for (const walk of walks) {
      grid.insertAdjacentHTML('beforeend', \`<a class="card" href="/walks/\${walk.id}">\${map(walk)}<b>\${walk.title}</b> <span class="meta">\${facts(walk)}</span></a>\`);
    }
    if (grid.children.length < total) watcher.observe(end);
    else end.textContent = 'That is all ' + total + ' of them.';
  });
  watcher.observe(end);
}

async function showWalk(id) {
  const walk = await (await fetch('/api/walks/' + id)).json();
  document.title = walk.title + ' · Waymark';
  main.innerHTML = \`<article class="split">\${map(walk)}<div><span class="kicker">\${facts(walk)}</span><h1>\${walk.title}</h1>
    <ol>\${walk.steps.map((step) => '<li>' + step + '</li>').join(' ')}</ol></div></article>\`;
}

function route() {
  const [, kind, id] = location.pathname.split('/');
  if (kind === 'walks') showWalk(id);
  else showList(id);
}

addEventListener('popstate', route);
addEventListener('click', (event) => {
  const link = event.target.closest('a');
  if (!link) return;
  event.preventDefault();
  history.pushState(null, '', link.href);
  scrollTo(0, 0);
  route();
});
route();
`;

const STYLE = `
:root { --paper: #fbfaf5; --ink: #22291f; --muted: #646b5e; --line: #e3e1d3; --accent: #c23d24; --card: 300px; }
h1 { font-weight: 800; letter-spacing: -.03em; }
.masthead { border-bottom: 1px solid var(--line); background: #fff; }
main img { width: 100%; border-radius: 14px; }
.card b { display: block; margin-top: 10px; font-size: 18px; }
.end { margin-top: 40px; text-align: center; }
ol { padding-left: 22px; }
li { margin-bottom: 12px; padding-left: 8px; }
li::marker { color: var(--accent); font-weight: 700; }
`;

/** A single-page app: routes by pushState, a walk by fetch, and a list by POST that grows as it is scrolled. */
export function createTrails(): Site {
  const site = new Site({
    host: TRAILS_HOST,
    name: 'Waymark',
    about: 'Circular walks, checked on foot every spring.',
    logo: '<circle cx="16" cy="16" r="16" fill="#c23d24"/><path d="M16 6l8 19-8-5-8 5z" fill="#fff"/>',
    style: STYLE,
    navigation: REGIONS.map(({ region }) => [region, `/regions/${slug(region)}`]),
    robots: ['Allow: /'],
    createLimit: noLimit,
    intercept: ({ method, path, body }) => (method === 'POST' && path === '/api/search' ? search(body) : null),
  });

  const random = new Random('trails');
  const places = REGIONS.flatMap((area) =>
    pairs(NAMES, area.features).map((words) => ({ area, title: words.join(' ') })),
  );
  const walks = random.sample(places).map(({ area: { region, low, high }, title }) => {
    const id = slug(title);
    const walk = { id, title, region, length: fill('{6-19} km', random), ascent: fill('{12-68}0 m', random) };
    const steps = sentences(STEPS, 6, random, { title });
    site.file(`/api/walks/${id}`, JSON_TYPE, () => JSON.stringify({ ...walk, steps }));
    site.image(`/maps/${id}.svg`, () => contourMap(id, low, high));
    return walk;
  });

  function search(body: string): Reply {
    try {
      const { region, offset = 0 } = JSON.parse(body);
      const found = walks.filter((walk) => !region || slug(walk.region) === region);
      const batch = { total: found.length, walks: found.slice(offset, offset + BATCH) };
      return { status: 200, resource: { type: JSON_TYPE, body: JSON.stringify(batch) } };
    } catch {
      return { status: 400, resource: { type: JSON_TYPE, body: '{"error":"Send a JSON object."}' } };
    }
  }

  site.file('/app.js', 'text/javascript; charset=utf-8', () => SCRIPT);
  const shell = site.unlisted({
    title: 'Walks',
    head: '<script type="module" src="/app.js"></script>',
    main: '<noscript>Waymark needs JavaScript.</noscript>',
  });
  const paths = ['/', ...site.options.navigation.map(([, path]) => path), ...walks.map(({ id }) => `/walks/${id}`)];
  for (const path of paths) site.file(path, shell.type, () => shell.body);
  return site;
}
