import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { readRendering, renderingOf } from '../../src/collection/renderings.ts';
import { canOpenWindow } from '../e2e/app.ts';
import { cli, crawl, startCli, tempDir, testEngine, until } from '../support/crawl.ts';
import { ARTICLES, articlesIn, leaksIn, loginAt, PASSWORD, startClub, startClubApp, USER } from '../support/members.ts';
import { isLongRun } from '../support/needs.ts';
import { hasProxies, startTinyproxy } from '../support/proxies.ts';
import { page, redirect, startSite, toLoopback, typed } from '../support/site.ts';
import { browsersOf, hasChromium, json, rendered, shell } from './support.ts';

describe.runIf(hasChromium)('a login form that takes scripts', () => {
  test('is filled in, its token serves rendered pages over a lapse, and no file holds it', async () => {
    const app = await startClubApp({ lasts: 2 });
    const { dir, summary } = await crawl({ seeds: [app.origin], render: 'auto', ...loginAt(app.loginUrl) });
    for (const number of [0, 1, 2])
      expect((await rendered(dir, `${app.origin}/a/${number}`))?.html).toContain(`Members' text ${number}`);
    expect([app.tries, summary.failed]).toEqual([[PASSWORD, PASSWORD], 0]);
    expect(await leaksIn(dir, app.secrets)).toEqual([]);
  });

  test.runIf(isLongRun)('serves plain fetches too, with rendering off', async () => {
    const form = (token: string) =>
      shell(
        `app.innerHTML = '<form method=post>${token}<input name=imya><input type=password name=parol><button>Go</button></form>'`,
      );
    const club = await startClub({ form });
    const { dir } = await crawl({ seeds: [club.origin], ...loginAt(club.loginUrl) });
    expect([club.tries, await articlesIn(dir)]).toEqual([[PASSWORD], ARTICLES]);
    expect(await leaksIn(dir, club.secrets)).toEqual([]);
  });

  test.runIf(isLongRun)('may be at a route, in steps, and a resume signs in before it renders a route', async () => {
    let logins = 0;
    const script = `const show = () => {
      if (location.hash !== '#/in') return fetch('/data' + location.hash.slice(1), { headers: { 'X-Auth': localStorage.auth } }).then((r) => r.text()).then((html) => { app.innerHTML = html });
      app.innerHTML = '<form><input name=email autocomplete=username><button>Next</button></form>';
      document.forms[0].onsubmit = (event) => {
        event.preventDefault();
        app.innerHTML = '<form><input type=password><button>Next</button></form>';
        document.forms[0].onsubmit = (next) => {
          next.preventDefault();
          fetch('/enter', { method: 'POST', body: btoa(next.target[0].value) }).then((r) => r.text()).then((t) => { localStorage.auth = t; location.hash = '#/'; });
        };
      };
    }; onhashchange = show; show();`;
    const site = await startSite((path, { headers }) => {
      if (path === '/enter') return `token-0f1e2d3c4b5a-${++logins}`;
      if (!path.startsWith('/data')) return path === '/' ? shell(script) : undefined;
      return page(headers['x-auth'] === `token-0f1e2d3c4b5a-${logins}` ? `Full ${path}` : 'Teaser', '#/one');
    });
    const config = {
      seeds: [site.origin],
      render: 'auto' as const,
      maxPages: 1,
      ...loginAt(`${site.origin}/#/in`, 'plain-1234'),
    };
    const { dir, engine, ended } = await crawl(config);
    await engine.request('resume', { config: { maxPages: null } });
    await ended();
    expect([logins, (await rendered(dir, '#/one'))?.html]).toEqual([2, expect.stringContaining('Full /data/one')]);
    expect(await leaksIn(dir, ['token-0f1e2d3c4b5a', btoa('plain-1234')])).toEqual([]);
  });

  test.runIf(isLongRun)('gets a wrong password once', async () => {
    const app = await startClubApp();
    const { summary } = await crawl({ seeds: [app.origin], ...loginAt(app.loginUrl, 'not-it-123') });
    expect([app.tries, summary.parked[0]?.reason]).toEqual([['not-it-123'], expect.stringMatching(/did not accept/)]);
  });

  test.runIf(isLongRun)('cannot send the password to another site', async () => {
    const other = await startSite({});
    const app = await startClubApp({ api: `http://other.test:${other.port}` });
    const config = { seeds: [app.origin], allowPrivate: true, ...loginAt(app.loginUrl) };
    const { summary } = await crawl(config, { lookup: toLoopback });
    expect([other.hits, summary.parked[0]?.reason]).toEqual([[], expect.stringMatching(/another site/)]);
  });

  test.runIf(isLongRun)('no DOM is kept that was made across a lapse, nor the key that its script sent', async () => {
    const keys: string[] = [];
    const ids = [0, 1, 2, 3, 4, 5, 6, 7];
    let [answers, isOpen] = [0, false];
    const site = await startSite((path, { method, headers }) => {
      if (path === '/robots.txt') return undefined;
      if (path === '/door' && method === 'GET')
        return '<form method=post><input name=u><input type=password name=p></form>';
      if (path === '/door') {
        keys.push(`0f1e2d3c4b5a69788796${keys.length}`);
        isOpen = true;
        return redirect('/', 303);
      }
      if (path.startsWith('/data')) {
        if (++answers === 3) isOpen = false;
        if (!isOpen || headers['x-requested-key'] !== keys.at(-1)) return { status: isOpen ? 403 : 401 };
        return typed('text/plain', 'For members');
      }
      if (!isOpen) return redirect('/door');
      if (path === '/') return page('Home', '/logout', ...ids.map((id) => `/m/${id}`));
      return `${page(path, '/logout')}<script id=s>const k = '${keys.at(-1)}';
        fetch('/data' + location.pathname, { method: 'POST', headers: { 'X-Requested-Key': k } })
          .then((r) => r.text()).then((text) => document.body.append('[' + text + ']'))</script>`;
    });
    const config = { seeds: [site.origin], render: 'always' as const, ...loginAt(`${site.origin}/door`) };
    const { dir, summary, captures } = await crawl(config);
    using collection = Collection.openForReading(dir);
    const pages = captures.filter(({ url, domDigest }) => url.includes('/m/') && domDigest);
    for (const { id } of pages) {
      const dom = String(await readRendering(dir, renderingOf(collection.db, id), 'dom'));
      expect(dom).toContain('[For members]');
      expect(dom).not.toContain('0f1e2d3c4b5a');
    }
    expect([new Set(pages.map(({ url }) => url)).size, keys.length]).toEqual([ids.length, 2]);
    expect(summary).toMatchObject({ failed: 0, findings: [] });
  });

  test('a token in an archived answer still works for the next page’s script', async () => {
    const token = 'c5rf-0f1e2d3c4b5a69788796';
    const script = `fetch('/me').then((r) => r.json()).then(({ csrf_token: t }) => fetch('/data', { method: 'POST', headers: { 'X-CSRF': t }, body: location.pathname }))
      .then((r) => r.text()).then((html) => { app.innerHTML = html })`;
    const site = await startSite((path, { headers }) => {
      if (path === '/me') return json({ csrf_token: token });
      if (path === '/data') return headers['x-csrf'] === token ? page('Data', '/next') : { status: 403 };
      return shell(script);
    });
    const targets = { '127.0.0.1': { headers: { Cookie: 'sid=0123456789abcdef' } } };
    const { dir } = await crawl({ seeds: [site.origin], render: 'always', targets });
    expect((await rendered(dir, '/next'))?.html).toContain('called Data');
    expect([site.paths().filter((path) => path === '/me').length, await leaksIn(dir, [token])]).toEqual([1, []]);
  });
});

// The pages below do what a person would, since nothing else can reach into that browser.
describe.runIf(isLongRun && hasChromium && canOpenWindow)('signing in by hand', () => {
  test('"andante login" ends with its browser, and the run that met the wall resumes', async () => {
    const fills = `<script>imya.value = '${USER}'; parol.value = ${JSON.stringify(PASSWORD)}; document.forms[0].submit()</script>`;
    const form = (token: string) =>
      `<form method=post>${token}<input id=imya name=imya><input id=parol name=parol type=password></form>${fills}`;
    const [club, dir] = [await startClub({ form, closed: 'unauthorised' }), join(tempDir(), 'club')];
    expect((await cli('crawl', `${club.origin}/a/3`, '--out', dir, '--preset', 'own-site')).stdout).toMatch(
      /andante login/,
    );
    const { child, result } = startCli('login', club.loginUrl, '--out', dir);
    await until(() => club.paths().includes('/'));
    // As long as a person takes to reach for the mouse.
    await sleep(2000);
    process.kill(browsersOf(child.pid).find(({ type }) => type === 'browser').pid, 'SIGTERM');
    expect(await result).toMatchObject({ code: 0, stdout: expect.stringMatching(/1 cookie.*andante resume/) });
    expect([(await cli('resume', dir)).code, await articlesIn(dir)]).toEqual([0, [3]]);
  });

  test.runIf(hasProxies)(
    'goes through another host and a second factor by the proxy, and serves a later crawl',
    async () => {
      const session = 'f00dfeedc0ffee1234567890';
      const sends = (action: string, field: string) =>
        `<form method=post action="${action}"><input name=v value="${field}"></form><script>document.forms[0].submit()</script>`;
      const provider = await startSite((path) =>
        path === '/'
          ? sends('/code', 'first-factor-1')
          : path === '/code'
            ? sends('/done', '424242')
            : redirect(`${site.origin}/back`),
      );
      const site = await startSite((path, { headers }) => {
        if (path === '/login') return redirect(`http://localhost:${provider.port}/`);
        if (path === '/back')
          return { status: 302, headers: { Location: '/', 'Set-Cookie': `sid=${session}; HttpOnly` } };
        return headers.cookie === `sid=${session}` ? `${page('Home')}Members' text 7` : { status: 401 };
      });
      const [proxy, dir, { engine }] = [
        await startTinyproxy({ from: '127.0.0.9' }),
        join(tempDir(), 'club'),
        testEngine({ lookup: toLoopback }),
      ];
      const config = { preset: 'own-site', allowPrivate: true, proxies: [proxy.url] };
      const signingIn = engine.request('signIn', { url: `${site.origin}/login`, dir, config });
      await until(() => site.paths().includes('/'));
      await engine.request('finishSignIn', { keeps: true });
      expect(await signingIn).toMatchObject({ target: '127.0.0.1', cookies: 1 });
      for (const { headers } of [...site.hits, ...provider.hits])
        expect(headers).toMatchObject({
          via: expect.stringMatching(/tinyproxy/),
          'user-agent': expect.stringMatching(/^Andante/),
        });

      expect((await cli('crawl', site.origin, '--out', dir, '--preset', 'own-site')).code).toBe(0);
      expect([await articlesIn(dir), await leaksIn(dir, [session, 'first-factor-1'])]).toEqual([[7], []]);
      expect((await cli('login', site.origin, '--out', dir, '--forget')).stdout).toMatch(/Forgot/);
      expect(await cli('crawl', '--out', dir)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/stored session is gone/),
      });
    },
  );
});
