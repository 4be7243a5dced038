import { symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { Command } from 'commander';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkStoredBrowser, findBrowser } from '../../src/browser/find-browser.ts';
import { TabPool } from '../../src/browser/tab-pool.ts';
import { addCrawlFlags, configFrom } from '../../src/cli/crawl-flags.ts';
import { VERSION } from '../../src/system/process.ts';
import { cli, crawl, reasons, tempDir } from '../support/crawl.ts';
import { page, redirect, startSite, toLoopback, typed } from '../support/site.ts';
import { browsersOf, hasChromium, json, rendered, shell } from './support.ts';

test('a browser that is not there is named before anything is fetched', async () => {
  const site = await startSite({ '/': page('Home') });
  const args = ['--out', `${tempDir()}/c`, '--render', 'auto', '--browser', '/no/such/chrome'];
  const { code, stderr } = await cli('crawl', site.origin, ...args);
  expect([code, site.hits]).toEqual([2, []]);
  expect(stderr).toContain('There is no browser at /no/such/chrome');
});

test('a browser is stored by its full path, until "auto" forgets it', async () => {
  const dir = tempDir();
  const browserOf = async (...args: string[]) =>
    (await configFrom([], addCrawlFlags(new Command()).parse(args, { from: 'user' }).opts())).config.browser;
  writeFileSync(join(dir, 'settings.yaml'), 'browser: bin/chrome');
  expect(await browserOf('--config', join(dir, 'settings.yaml'))).toBe(join(dir, 'bin', 'chrome'));
  expect(await browserOf('--browser', 'bin/chrome')).toBe(resolve('bin/chrome'));
  expect(await browserOf('--browser', 'chromium')).toBe('chromium');
  expect(await browserOf('--browser', 'auto')).toBeNull();
});

test('a stored browser has to be an installed one', () => {
  const [dir, elsewhere] = [tempDir(), tempDir()];
  writeFileSync(join(dir, 'chrome'), '');
  symlinkSync(dir, join(elsewhere, 'link'));
  for (const path of [null, 'chromium', join(elsewhere, 'Google Chrome'), join(elsewhere, 'msedge.exe')])
    checkStoredBrowser(path, dir);
  const others = ['sh', 'bin/chrome', '/proc/self/cwd/chrome', join(elsewhere, 'chrome.sh')];
  for (const path of [...others, join(dir, 'chrome'), join(elsewhere, 'link', 'chrome')])
    expect(() => checkStoredBrowser(path, dir), path).toThrow('--browser');
});

test('no command starts another program that a collection names', async () => {
  const site = await startSite({ '/': page('Home') });
  const { dir, engine } = await crawl({ seeds: [site.origin], browser: join(tempDir(), 'program') });
  for (const request of ['resume', 'crawlAgain'] as const)
    await expect(engine.request(request, {})).rejects.toThrow('Pass --browser');
  await expect(engine.request('signIn', { url: site.origin, dir, config: {} })).rejects.toThrow('Pass --browser');
  await engine.request('close', {});
  expect((await cli('resume', dir, '--browser', 'auto')).code).toBe(0);
});

test('without a browser, a seed with a route is its document', async () => {
  const site = await startSite({ '/': page('Home') });
  const { captures } = await crawl({ seeds: [`${site.origin}/#/guide`] });
  expect(captures.filter(({ kind }) => kind === 'page').map(({ url }) => url)).toEqual([`${site.origin}/`]);
});

describe.runIf(hasChromium)('in a browser', { timeout: 120_000 }, () => {
  test('an endless list yields every item, each request is archived, and a shared script is fetched once', async () => {
    const site = await startSite(async (path, request) => {
      if (path === '/app.js')
        return typed(
          'text/javascript',
          `const app = document.getElementById('app'); let next = 0, busy = false;
           if (location.pathname !== '/') fetch('/api' + location.pathname).then((r) => r.json()).then(({ name }) => { app.textContent = document.title = name });
           else { const more = async () => {
             if (busy || next === null || scrollY + innerHeight < document.body.scrollHeight - 100) return;
             busy = true;
             const found = await (await fetch('/query', { method: 'POST', body: JSON.stringify({ from: next }) })).json();
             // Only the last rows are kept, as in a virtual list.
             app.style.paddingTop = next * 500 + 'px';
             app.innerHTML = found.ids.map((id) => '<p style="height:500px;margin:0"><a href="/item/' + id + '">Item</a>').join('');
             next = found.next; busy = false;
           }; addEventListener('scroll', () => setTimeout(more, 150)); more(); navigator.sendBeacon('/beacon', 'x') }`,
        );
      if (path === '/query') {
        const { from } = JSON.parse(await text(request));
        return json({ ids: [from, from + 1], next: from < 4 ? from + 2 : null });
      }
      if (path.startsWith('/api/')) return json({ name: `Name of ${path.slice(5)}` });
      return path === '/robots.txt'
        ? undefined
        : '<link rel="icon" href="data:,"><div id="app"></div><script src="/app.js"></script>';
    });
    const { dir, summary, captures } = await crawl({ seeds: [site.origin], render: 'auto' });

    expect(summary).toMatchObject({ saved: 7, findings: [] });
    expect(await rendered(dir, `${site.origin}/item/5`)).toMatchObject({
      html: expect.stringContaining('Name of item/5'),
      capture: { title: 'Name of item/5', verdict: 'ok' },
      requested: [`${site.origin}/app.js`, `${site.origin}/api/item/5`],
    });
    const { screenshot, thumbnail } = await rendered(dir, `${site.origin}/item/0`);
    for (const picture of [screenshot, thumbnail]) expect(picture.toString('hex', 0, 3)).toBe('ffd8ff');
    expect(site.hits.map(({ path }) => site.origin + path).sort()).toEqual(captures.map(({ url }) => url).sort());
    expect(site.paths().filter((path) => /app.js|beacon|query/.test(path))).toEqual([
      '/app.js',
      '/query',
      '/query',
      '/query',
    ]);
    expect(new Set(site.hits.map(({ headers }) => headers['user-agent']))).toEqual(new Set([`Andante/${VERSION}`]));
    expect(browsersOf()).toEqual([]);
  });

  test('routes are pages, and links come from shadow roots and frames', async () => {
    const site = await startSite({
      '/': shell(
        `app.innerHTML = '<h2 id="top">Route ' + location.hash + '</h2><a href="#/">Home</a> <a href="#/a">A</a> <a href="#!/b">B</a>' +
           '<a href="#/a?id=top">Top</a> <a href="#plain">Plain</a> <a href="#/bye">Log out</a> <a href="#/posts/7/delete">7</a>';
         app.appendChild(document.createElement('div')).attachShadow({ mode: 'open' }).innerHTML = '<a href="/in-shadow">In the shade</a>';
         document.body.insertAdjacentHTML('beforeend', '<iframe src="http://other.test:' + location.port + '/frame"></iframe>');`,
      ),
      '/frame': shell(
        `setTimeout(() => { app.innerHTML = '<a href="http://127.0.0.1:' + location.port + '/in-frame">x</a>' }, 200)`,
      ),
      '/in-shadow': page('Shadow'),
      '/in-frame': page('Frame'),
    });
    const run = await crawl(
      { seeds: [`${site.origin}/#/a`], render: 'auto', allowPrivate: true },
      { lookup: toLoopback },
    );

    const pages = run.captures.filter(({ kind }) => kind === 'page').map(({ url }) => url.slice(site.origin.length));
    expect(new Set(pages)).toEqual(new Set(['/', '/#/a', '/#!/b', '/in-shadow', '/in-frame']));
    expect(run.summary.saved).toBe(5);
    expect((await rendered(run.dir, '/#!/b')).html).toMatch(
      /Route #!\/b.*<template shadowrootmode="open">.*In the shade/s,
    );
    expect(await reasons(run, 'skipped')).toEqual({
      '/#/bye': expect.stringContaining('sign out'),
      '/#/posts/7/delete': expect.stringContaining('delete'),
    });
  });

  test('auto renders a few samples of a family that gains nothing, and all of one that does', async () => {
    const ids = [1, 2, 3, 4, 5, 6];
    const site = await startSite((path) => {
      if (path === '/') return page('Home', ...ids.flatMap((id) => [`/text/${id}`, `/shop/${id}`]));
      if (path.startsWith('/text/')) return `${page(path)}<script>document.write('<a href="#">Menu</a>')</script>`;
      const stock = `fetch('/stock' + location.pathname).then((r) => r.text()).then((text) => document.body.append(text))`;
      if (path.startsWith('/shop/')) return `${page(path)}<script>${stock}</script>`;
      return path.startsWith('/stock/') ? typed('text/plain', `${path.at(-1)} left`) : undefined;
    });
    const { captures } = await crawl({ seeds: [site.origin], render: 'auto' });
    const withDom = captures.filter(({ domDigest }) => domDigest).map(({ url }) => url.slice(site.origin.length));
    expect(withDom.sort()).toEqual(ids.map((id) => `/shop/${id}`));
  });

  test('a tab has its new document before it is sent anywhere else', async () => {
    const pool = new TabPool(() => findBrowser(null));
    onTestFinished(() => pool.close());
    await pool.use('site', async (tab) => {
      const body = Buffer.from(shell(`onbeforeunload = () => 'stay'`));
      tab.onRequest = async () => ({ status: 200, headers: [['Content-Type', 'text/html']], body });
      let shown = '';
      tab.listen<{ frame: { url: string } }>('Page.frameNavigated', ({ frame }) => {
        shown = frame.url;
      });
      for (const url of ['http://site.test/one', 'about:blank', 'http://site.test/two', 'about:blank']) {
        await tab.navigate(url);
        expect(shown).toBe(url);
      }
    });
  });

  test('a page that misbehaves costs that page only, and sends nothing that it should not', async () => {
    const scripts = {
      hang: 'for (;;);',
      dialogs: `alert('a'); confirm('b'); prompt('c'); onbeforeunload = () => 'stay'; app.textContent = 'After the dialogs'`,
      escapes: `open('/pop' + 'up'); Object.assign(document.createElement('a'), { href: '/t' + 'ab', target: '_blank' }).click();
        new WebSocket('ws://' + location.host + '/socket?token=1'); new EventSource('/events');
        fetch('/account/logout'); fetch('/private/data'); navigator.serviceWorker?.register('/worker.js');
        app.innerHTML = '<form method="post" action="/form"></form><a download href="data:,x">Stays</a>'; app.firstChild.submit(); app.lastChild.click();
        document.cookie = 'theme=dark'; localStorage.theme = sessionStorage.theme = 'dark'`,
      polls: `app.textContent = 'Polling'; (async () => { for (;;) await fetch('/poll?t=' + Date.now()) })()`,
      late: `setTimeout(() => { app.textContent = 'Late [' + document.cookie + localStorage.length + sessionStorage.length + ']' }, 4000)`,
      forwards: `location.assign(['', 'target'].join('/'))`,
      wall: `location.assign(['', 'login'].join('/'))`,
    };
    const site = await startSite({
      '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /private/'),
      '/': page('Home', ...Object.keys(scripts).map((name) => `/${name}`)),
      '/target': page('Target'),
      '/popup': page('Pop-up'),
      '/tab': page('Tab'),
      '/login': redirect('/'),
      ...Object.fromEntries(Object.entries(scripts).map(([name, script]) => [`/${name}`, shell(script)])),
    });
    const run = await crawl({ seeds: [site.origin], render: 'auto', renderSeconds: 8 });

    expect(await reasons(run, 'done')).toMatchObject({
      '/hang': 'It hangs in the browser',
      '/late': null,
      '/popup': null,
      '/tab': null,
      '/dialogs': null,
      '/forwards': `Redirects to ${site.origin}/target`,
    });
    expect((await reasons(run, 'failed'))['/wall']).toContain('A login wall');
    expect((await rendered(run.dir, '/dialogs')).html).toContain('After the dialogs');
    expect((await rendered(run.dir, '/late')).html).toContain('Late [00]');
    const { notes } = await rendered(run.dir, '/escapes');
    for (const note of [
      /^A WebSocket to ws:\S+\/socket was/,
      /event stream/,
      /pop-up/,
      /a form/,
      /sign out/,
      /robots.txt says/,
    ])
      expect(notes).toContainEqual(expect.stringMatching(note));
    expect(site.paths().filter((path) => /socket|events|logout|private|worker|form$/.test(path))).toEqual([]);
    expect(site.paths().filter((path) => path.startsWith('/poll?')).length).toBeLessThan(6);
    const examples = run.summary.findings.flatMap(({ kind, examples }) =>
      kind === 'rendered-in-part' ? examples : [],
    );
    expect(examples.sort()).toEqual([`${site.origin}/escapes`, `${site.origin}/hang`]);
  });
});
