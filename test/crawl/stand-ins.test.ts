import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inspect } from '../../src/inspect/inspect.ts';
import { inspectJob } from '../../src/inspect/job.ts';
import { defaultSettings } from '../../src/protocol/settings.ts';
import { capturesIn, cli, crawl, reasons, tempDir } from '../support/crawl.ts';
import { page, redirect, startSite, typed } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

const FORM = '<form><input name="user"><input type="password" name="p"></form>';
const MENU = Array.from({ length: 15 }, (_, index) => `<a href="/s/${index}">Section ${index}</a>`).join('');

function judge(html: string, path = '/p/7') {
  const response = { url: `http://a.test${path}`, kind: 'page', status: 200, headers: [['content-type', 'text/html']] };
  return inspect(inspectJob({ ...response, body: Buffer.from(html), partial: false }, 'a.test', defaultSettings()));
}

test.each([
  ['login-wall', `<title>Sign in · Club</title>${FORM}`],
  ['login-wall', `<title>notes</title>${MENU}<h1>Permission Denied</h1>${FORM}${'<p>Other words.</p>'.repeat(500)}`],
  ['login-wall', `<title>Forum</title>${MENU}<p>You must be logged in to view this page.</p>`],
  ['soft-404', `<title>Page not found – Shop</title>${MENU}`],
  ['soft-404', `<title>Shop</title>${MENU}<h1>Oops! That page can’t be found.</h1>`],
  ['soft-404', '<title>Laden</title><h1>Seite nicht gefunden</h1>'],
  ['soft-404', '<title>404</title>Nothing here.'],
  ['holding-page', '<title>Shop</title><h1>We’ll be back soon!</h1>'],
  ['holding-page', '<p>The site is down for maintenance.</p>'],
  ['blank', ''],
  ['blank', '<html><head></head><body>\n</body></html>'],
])('a %s is not the page: %s', async (standIn, html) => {
  const inspection = await judge(html);
  expect(inspection).toMatchObject({ standIn, links: { pages: [] } });
  expect(inspection.verdict).not.toBe('ok');
});

test.each([
  [`<title>Log in</title>${FORM}`, '/login'],
  [`<title>Notes</title><h1>Notes</h1><p>A few.</p><aside><h3>Log in</h3>${FORM}</aside>`, '/notes'],
  [`${page('Rye')}<p>You must be logged in to post a comment.</p>`, '/rye'],
  ['<h1>404 Not Found</h1><p>What this status means.</p>', '/http/status/404'],
  ['<h1>File not found</h1><p>What to do about it.</p>', '/help/file-not-found'],
  ['<h1>Fixing "file not found" in Python</h1>', '/p/7'],
  ['<title>Item 404</title><h1>Item 404</h1>', '/item/404'],
  ['<title>404</title><h1>404</h1><img src="404.png">', '/comic/404'],
  ['<title>Club</title><h1>404</h1><p>The room of the chess club.</p>', '/rooms/404'],
  [`<title>Club</title><h1>Member Login</h1>${FORM}<h1>News</h1><p>Some.</p>`, '/'],
  [`${page('Access denied')}${FORM}`, '/viewtopic.php?t=2'],
  [page('File not found'), '/viewtopic.php?t=3'],
  ['<h1>Bicycle maintenance</h1><p>Oil the chain.</p>', '/p/7'],
  [`<h1>Coming soon</h1>${MENU}`, '/films'],
  ['<img src="a.png">', '/p/7'],
])('%s is the page at %s', async (html, path) => {
  expect(await judge(html, path)).toMatchObject({ verdict: 'ok', standIn: null });
});

test.each([
  [true, '<div id="app"></div><script src="app.js"></script>'],
  [
    true,
    '<noscript>You need to enable JavaScript to run this app.</noscript><main></main><script src="a.js"></script>',
  ],
  [true, '<nav><a href="/">Acme</a></nav><div id="root"></div><script src="a.js"></script>'],
  [false, '<div id="app"><h1>Short</h1></div><script src="a.js"></script>'],
  [false, '<img src="a.png"><script src="a.js"></script>'],
  ...[
    [true, '<noscript>This needs JavaScript.</noscript>'],
    [true, '<p>Loading…</p>'],
    [false, '<p>Closed on Mondays.</p>'],
    [false, '<img src="/menu.png">'],
  ].map(([needs, main]) => [
    needs,
    `<script src="/app.js"></script><nav><a href="/">Home</a></nav><main>${main}</main><footer>Since 1908</footer>`,
  ]),
])('needing scripts is %s of %s', async (needsScripts, html) => {
  expect((await judge(html)).signs).toMatchObject({ needsScripts });
});

describe('on a second run', () => {
  async function crawlTwice(standIn: (askedTimes: number) => unknown, first: unknown = page('List', '/a', '/b')) {
    skipWaits();
    let [isSecond, askedTimes] = [false, 0];
    const site = await startSite((path) => {
      if (path === '/list') return (isSecond && standIn(++askedTimes)) || first;
      if (path === '/account') return `<title>Sign in</title>${FORM}`;
      return { '/': page('Home', '/list'), '/a': page('A'), '/b': page('B') }[path];
    });
    const { dir, engine, ended } = await crawl({ seeds: [site.origin] });
    isSecond = true;
    await engine.request('crawlAgain', {});
    const summary = await ended();
    return {
      summary,
      diff: (await cli('diff', dir)).stdout,
      list: (await cli('cat', dir, `${site.origin}/list`)).stdout,
    };
  }

  test.each([
    ['page', { body: '' }, undefined],
    ['file', typed('application/json', ''), typed('application/json', '["List"]')],
  ])('a %s that is blank once is asked for again', async (_, blank, first) => {
    const { summary, diff, list } = await crawlTwice((askedTimes) => askedTimes === 1 && blank, first);
    expect(summary).toMatchObject({ saved: first ? 2 : 4, failed: 0 });
    expect([diff, list]).toEqual(['', expect.stringContaining('List')]);
  });

  test.each([
    ['blank', { body: '' }],
    ['soft 404', '<h1>Page not found</h1>'],
    ['holding page', '<h1>Under maintenance</h1>'],
    ['wall', `<h1>Members only</h1>${FORM}`],
    ['wall in another language', `<title>Giriş</title>${MENU.slice(0, 140)}<h1>Giriş</h1><h2>Üye</h2>${FORM}`],
    ['redirect to a login address', redirect('/login?next=/list')],
    ['redirect to a login form', redirect('/account')],
  ])('a lasting %s is not saved, hides nothing, and makes no page gone', async (_, standIn) => {
    const { summary, diff, list } = await crawlTwice(() => standIn);
    expect(summary.saved).toBe(1);
    expect([diff, list]).toEqual(['', expect.stringContaining('called List')]);
  });
});

describe('with the user’s session', () => {
  async function startClub(wall: (path: string) => unknown) {
    skipWaits();
    const club = { session: 'one', viewsLeft: Infinity, closed: [] };
    const paths = Array.from({ length: 12 }, (_, index) => `/m/${index}`);
    const site = await startSite((path, { headers }) => {
      if (/^\/(login|account)/.test(path)) return `<title>Log in</title>${FORM}`;
      if (path !== '/' && !paths.includes(path)) return undefined;
      if (club.viewsLeft-- === 0) club.session = 'two';
      if (headers.cookie !== `sid=${club.session}` || club.closed.includes(path)) return wall(path);
      return `${page(path, ...paths)}<a href="/leave">Log out</a>`;
    });
    const cookiesFile = join(tempDir(), 'cookies.txt');
    const signIn = () => writeFileSync(cookiesFile, `127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t${club.session}\n`);
    signIn();
    return {
      club,
      signIn,
      config: { seeds: [site.origin], concurrency: 1, targets: { '127.0.0.1': { cookiesFile } } },
    };
  }
  const toLogin = (path) => redirect(`/login?next=${path}`);

  test.each([
    ['a redirect', toLogin],
    ['a redirect to an address that does not say "login"', () => redirect('/account')],
    ['a form in place', () => `<h1>Permission denied</h1>${FORM}`],
    ['a 401', () => ({ status: 401 })],
  ])('its loss, shown by %s, parks the target until there is a new one', async (_, wall) => {
    const { club, signIn, config } = await startClub(wall);
    club.viewsLeft = 4;
    const { dir, engine, ended, summary } = await crawl(config);
    expect(summary).toMatchObject({ endReason: 'parked', saved: 4, resumable: true });
    expect(summary.parked[0].reason).toMatch(/^The session is lost: .* Give a new cookies file/);
    signIn();
    await engine.request('resume', {});
    const resumed = await ended();
    expect(resumed.endReason).toBe('done');
    const saved = capturesIn(dir).filter(({ url, verdict }) => url.includes('/m/') && verdict === 'ok');
    expect(new Set(saved.map(({ url }) => url)).size).toBe(12);
  });

  test('pages that are closed to this member do not park it', async () => {
    const { club, config } = await startClub(toLogin);
    club.closed = ['/m/1', '/m/3', '/m/5', '/m/7'];
    const crawled = await crawl(config);
    expect(crawled.summary).toMatchObject({ endReason: 'done', saved: 9 });
    expect((await reasons(crawled, 'failed'))['/m/1']).toMatch(/^A login wall: it redirects to/);
  });
});

test('a site that sends each new visitor through its login address and back is saved', async () => {
  const site = await startSite((path, { headers }) => {
    if (path.startsWith('/login')) return { status: 302, headers: { Location: '/', 'Set-Cookie': 'guest=1; Path=/' } };
    if (path !== '/' && path !== '/a') return undefined;
    return headers.cookie ? page(path, '/a') : redirect('/login?back=/');
  });
  expect((await crawl({ seeds: [site.origin] })).summary).toMatchObject({ saved: 2, failed: 0 });
});
