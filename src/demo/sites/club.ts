import { createHmac, randomUUID } from 'node:crypto';
import { landscape, SKIES, type Sky } from '../art/landscape.ts';
import { tokenBucket } from '../limits.ts';
import { daysAgo, each, list, pairs, paragraphs, Random, sentences, slug } from '../prose.ts';
import { type DemoRequest, type Reply, Site } from '../site.ts';

/** No secret: the login page shows it. */
export const CLUB = { host: 'club.localhost', loginPath: '/login', user: 'skipper', password: 'fair-winds-1908' };
/** Shorter than the crawl, which so has to sign in again. */
const SESSION_MS = 120_000;

const BOATS = list(
  'Dunlin, Kittiwake, Marigold, Petrel, Halcyon, Sea Pink, Whimbrel, Tern, Morning Star, Puffin, Skua, Merganser',
);
const HARBOURS = list(
  'Gull Island, Saltby, Herring Quay, Seal Rocks, Port Ellery, Long Sand, Cockle Bay, Northhaven, Pilot’s Creek, Oyster Hard',
);

const LOG = [
  '{boat} slipped her mooring at {5-9} in the morning with {two|three|four} aboard, bound for {harbour}.',
  'the forecast promised a {westerly|southerly|northerly} force {3-5}, and for once it kept its word.',
  'we carried the ebb past the bar, put in a reef off the point, and shook it out again within the hour.',
  'a {seal|porpoise|raft of eiders} kept us company for a mile, and {the kettle|a winch handle|the mate’s hat} went over the side.',
  'the approach to {harbour} has silted on the {north|south} side, so hold close to the perches until the slip is abeam.',
  'we anchored in {3-8} metres over {sand|mud|shingle}, and rowed ashore for {bread|chips|a new shackle}.',
  'home on the evening flood, {14-42} miles in all, with the last of them {under engine|under spinnaker|in a flat calm}.',
  'the next crew should know that the {bilge pump|stern light|jib furler} needs a firm hand, and that the biscuits are finished.',
];

const STYLE = `
:root { --paper: #fff; --ink: #14243b; --muted: #5a687c; --line: #dde3ec; --accent: #b3282d; --display: var(--serif); --radius: 3px; }
.masthead { border-bottom: 5px solid var(--accent); background: #14243b; color: #fff; }
.masthead a:hover { color: #f3c9ca; }
.split { align-items: center; }
.card b { display: block; margin-top: 10px; font: 700 17px/1.25 var(--serif); }
.member { display: flex; justify-content: space-between; margin-bottom: 24px; padding: 8px 14px; background: #f0f3f8; }
form { max-width: 380px; }
label { display: block; margin-bottom: 16px; font-size: 14px; font-weight: 600; }
input { width: 100%; margin-top: 4px; padding: 10px; border: 1px solid #aab4c3; border-radius: 3px; font: 16px var(--sans); }
button { border: 0; cursor: pointer; }
code { padding: 2px 5px; background: #f0f3f8; font: 14px var(--mono); }
[role=alert] { color: var(--accent); font-weight: 600; }
`;

const picture = (path: string): string => `<img src="${path}.svg" alt="" width="900" height="600">`;
const MEMBER_BAR = `<p class="member meta"><span>Signed in as ${CLUB.user}</span> <a href="/logout">Sign out</a></p>`;

/** A public front page, and a logbook behind a login form with a session cookie and a CSRF token. */
export function createClub(): Site {
  const site: Site = new Site({
    host: CLUB.host,
    name: 'Saltings Sailing Club',
    about: 'Twelve shared boats, one slipway and a stove, at the quiet end of the estuary since 1908.',
    logo: '<path d="M4 3h2v27H4z" fill="#c8cfda"/><path d="M7 4l23 9-23 9z" fill="#d8383e"/><path d="M7 11h18l5 2-5 2H7z" fill="#fff"/>',
    style: STYLE,
    navigation: [['Members’ logbook', '/members/']],
    robots: ['Allow: /'],
    createLimit: () => tokenBucket({ ratePerSecond: 4, burst: 30, retryAfterSeconds: 2 }),
    intercept: guard(() => site),
  });

  const random = new Random('club');
  const passages = random.sample(pairs(BOATS, HARBOURS)).map(([boat, harbour], index) => {
    const title = `${boat} to ${harbour}`;
    return { boat, harbour, title, path: `/members/log/${slug(title)}`, date: daysAgo(index * 2).words };
  });
  const cards = (shown: typeof passages): string =>
    `<div class="grid">${each(shown, ({ path, title, date }) => `<a class="card" href="${path}">${picture(path)}<b>${title}</b> <span class="meta">${date}</span></a>`)}</div>`;

  site.image('/harbour.svg', () => landscape('club', 'town', 'dawn'));
  site.page('/', () => ({
    title: 'Welcome',
    main: `<section class="split"><div><span class="kicker">Since 1908</span><h1>Small boats, shared, and sailed all year</h1>
<p class="lead">Nobody here owns a yacht. Members book one of the club’s twelve boats, bring her back before the mud shows, and write down what happened.</p>
<p>The logbook now holds ${passages.length} passages, with notes on every bar, perch and bakery within a day’s sail. It is for members only, since it also says who ran aground.</p>
<a class="button" href="/members/">Open the logbook</a></div>${picture('/harbour')}</section>
<section class="more"><h2>The fleet</h2><p>${BOATS.join(', ')}. All are under eight metres, and most are older than their crews. Visitors may sail twice as guests before they are handed a paintbrush.</p></section>`,
  }));
  site.listing('/members/', 'The logbook', passages, 20, (shown) => MEMBER_BAR + cards(shown));
  for (const { boat, harbour, title, path, date } of passages) {
    const [terrain, sky] = [random.pick(['coast', 'town'] as const), random.pick(Object.keys(SKIES) as Sky[])];
    site.image(`${path}.svg`, () => landscape(path, terrain, sky));
    site.page(path, () => ({
      title,
      main: `${MEMBER_BAR}<article class="split"><div><span class="kicker">${date}</span><h1>${title}</h1>
${paragraphs(sentences(LOG, 6, new Random(path), { boat, harbour }), 3)}</div>${picture(path)}</article>
<section class="more"><h2>More from ${boat}</h2>${cards(passages.filter((other) => other.boat === boat && other.path !== path).slice(0, 4))}</section>`,
    }));
  }
  return site;
}

/** Answers for the login and the logout, and sends strangers there from the members' pages. */
function guard(siteOf: () => Site): (request: DemoRequest) => Reply | null {
  const key = randomUUID();
  const endsAtMs = new Map<string, number>();
  const tokenOf = (session: string): string => createHmac('sha256', key).update(session).digest('hex').slice(0, 32);
  const cookieFor = (session: string) => ({ 'Set-Cookie': `session=${session}; Path=/; HttpOnly; SameSite=Lax` });
  const redirect = (path: string, headers = {}): Reply => ({
    status: 303,
    headers: { Location: path, ...headers },
    resource: { type: 'text/plain', body: `See ${path}\n` },
  });
  const form = (status: number, session: string, problem = ''): Reply => ({
    status,
    headers: cookieFor(session),
    resource: siteOf().unlisted({
      title: 'Sign in',
      main: `<section class="split"><form method="post" action="${CLUB.loginPath}"><span class="kicker">Members only</span><h1>Sign in</h1>
<p>For practice, the name is <code>${CLUB.user}</code> and the password is <code>${CLUB.password}</code>.</p>${problem && `<p role="alert">${problem}</p>`}
<input type="hidden" name="csrf" value="${tokenOf(session)}">
<label>Name <input name="name" autocomplete="username" required></label>
<label>Password <input name="password" type="password" autocomplete="current-password" required></label>
<button class="button">Sign in</button></form>${picture('/harbour')}</section>`,
    }),
  });

  return ({ method, path, cookie, body }) => {
    const session = /\bsession=([\da-f-]{36})/.exec(cookie)?.[1] ?? randomUUID();
    if (path.startsWith('/members/')) {
      return performance.now() < (endsAtMs.get(session) ?? 0) ? null : redirect(CLUB.loginPath);
    }
    if (path === '/logout') {
      endsAtMs.delete(session);
      return redirect('/');
    }
    if (path !== CLUB.loginPath) return null;
    if (method !== 'POST') return form(200, session);
    const fields = new URLSearchParams(body);
    if (fields.get('csrf') !== tokenOf(session)) return form(403, session, 'The form had expired. Please try again.');
    if (fields.get('name') !== CLUB.user || fields.get('password') !== CLUB.password) {
      return form(401, session, 'Wrong name or password.');
    }
    const signedIn = randomUUID();
    endsAtMs.set(signedIn, performance.now() + SESSION_MS);
    return redirect('/members/', cookieFor(signedIn));
  };
}
