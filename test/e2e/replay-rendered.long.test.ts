import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Frame, Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { startServer } from '../remote/support.ts';
import { crawl } from '../support/crawl.ts';
import { INLINE_ICON, page, startSite, typed } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

/** Hash routes, each drawn in a shadow root from a POST to another origin, which takes a preflight. */
async function startApp() {
  const api = await startSite(async (path, request) => {
    const { origin = '*' } = request.headers;
    const headers = { 'Access-Control-Allow-Origin': origin, 'Access-Control-Allow-Headers': 'content-type' };
    if (request.method !== 'POST') return path === '/query' ? { status: 204, headers } : undefined;
    const { name } = JSON.parse(await text(request));
    const body = JSON.stringify({ story: `The story of ${name} is a long one. `.repeat(20) });
    return { headers: { ...headers, 'Content-Type': 'application/json' }, body };
  });
  const site = await startSite({
    '/': `<!doctype html><title>Shell</title>${INLINE_ICON}<noscript>Turn scripts on</noscript><nav></nav><main></main><script>
      const root = document.querySelector('main').attachShadow({ mode: 'open' });
      document.querySelector('nav').innerHTML = ['oak', 'elm'].map((name) => '<a href="#/' + name + '">' + name + '</a> ').join('');
      new WebSocket('ws://' + location.host + '/live');
      (onhashchange = async () => {
        const name = location.hash.slice(2) || 'home';
        const body = JSON.stringify({ name, sent: Date.now() });
        const answer = await fetch('${api.origin}/query', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body });
        root.innerHTML = '<p>' + (await answer.json()).story + '</p>';
        document.title = 'Tree: ' + name;
      })()</script>`,
  });
  const stop = () => [site, api].map(({ close }) => close());
  return { origin: site.origin, stop, config: { seeds: [site.origin], render: 'always' as const } };
}

describe.runIf(hasChromium)('rendered pages', { timeout: 180_000 }, () => {
  test.runIf(canOpenWindow)('replay in the window with the servers stopped, with scripts and without', async () => {
    const { origin, stop, config } = await startApp();
    const { dir, engine } = await crawl(config);
    await engine.request('close', {});
    stop();
    const { window, tab, button, replay, replayed, errors } = await openApp([dir]);
    await replay('Tree: oak');
    await window.getByRole('img', { name: "The page's thumbnail" }).first().waitFor();
    let view = await replayed(`${origin}/#/oak`);
    await view.getByText('The story of oak').waitFor();
    await view.getByRole('link', { name: 'elm' }).click();
    await view.getByText('The story of elm').waitFor();
    await expect.poll(() => window.getByLabel('Address').inputValue(), PATIENTLY).toBe(`${origin}/#/elm`);
    await tab('Rendered').click();
    await window.getByRole('img', { name: "The page's screenshot" }).waitFor();
    await window.getByText(/A WebSocket to .* was blocked/).waitFor();
    await tab('DOM').click();
    await window.getByRole('region', { name: 'DOM' }).getByText('The story of elm').waitFor();

    await tab('Replay').click();
    await Promise.all([view.waitForEvent('close'), window.getByLabel('Scripts').uncheck()]);
    view = await replayed(`${origin}/#/elm`);
    await view.getByText('The story of elm').waitFor();
    expect(await view.evaluate(() => 'onhashchange' in globalThis && globalThis.onhashchange)).toBeNull();
    await view.getByRole('link', { name: 'oak' }).click();
    await view.getByText('The story of oak').waitFor();
    await button('Back').click();
    await view.getByText('The story of elm').waitFor();

    await button('Check replay').click();
    await window.getByText(/^Of 3 pages tried offline, 3 replayed in full/).waitFor({ timeout: 90_000 });
    expect(errors).toEqual([]);
  });

  test('are shown as their DOM in the browser monitor, route by route', async () => {
    const { origin, stop, config } = await startApp();
    const { engine, root, ended, address } = await startServer();
    await engine.request('start', { dir: join(root, 'app'), config: { ...config, preset: 'own-site' } });
    await ended();
    stop();
    const { tab } = await openBrowser(address);
    await tab.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
    await tab.getByRole('grid', { name: 'Captures' }).getByText('Tree: home').click();
    const frame = tab.frameLocator('iframe[title="Archived page"]');
    await frame.getByText('The story of home').waitFor();
    expect(await frame.getByText('Turn scripts on').count()).toBe(0);
    await frame.getByRole('link', { name: 'elm' }).click();
    await frame.getByText('The story of elm').waitFor();
    await expect.poll(() => tab.getByLabel('Address').inputValue(), PATIENTLY).toBe(`${origin}/#/elm`);
    await tab.getByRole('tab', { name: 'Rendered' }).click();
    await tab.getByRole('img', { name: "The page's screenshot" }).waitFor();
  });
});

test.runIf(canOpenWindow && hasChromium)(
  "each side of a comparison has its own run's files, in the window and the browser monitor",
  { timeout: 180_000 },
  async () => {
    let run = 1;
    const site = await startSite((path) => {
      if (path === '/') return `${page(`Run ${run}`)}<link rel="stylesheet" href="/look.css">`;
      // By time and quality alone, both sides would get the second run's.
      return path === '/look.css' && run === 2 ? typed('text/css', 'h1 { color: rgb(1, 2, 3) }') : undefined;
    });
    const { engine, root, ended, address } = await startServer();
    const dir = join(root, 'site');
    await engine.request('start', { dir, config: { seeds: [site.origin], preset: 'own-site' } });
    await ended();
    run = 2;
    await engine.request('crawlAgain', {});
    await ended();
    const expectOwnStyles = async (monitor: Page, frames: () => Frame[]) => {
      await monitor.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
      await monitor.getByRole('grid', { name: 'Captures' }).getByText('Run 2').click();
      await monitor.getByRole('button', { name: 'Compare with the capture before' }).click();
      const look = () => {
        const heading = document.readyState === 'complete' && document.querySelector('h1');
        return heading ? `${heading.textContent} ${getComputedStyle(heading).color}` : '';
      };
      const looks = () => Promise.all(frames().map((frame) => frame.evaluate(look).catch(() => '')));
      await expect
        .poll(async () => (await looks()).filter((seen) => seen.startsWith('Run')).sort(), PATIENTLY)
        .toEqual(['Run 1 rgb(0, 0, 0)', 'Run 2 rgb(1, 2, 3)']);
    };
    const { tab } = await openBrowser(address);
    await expectOwnStyles(tab, () => tab.frames());
    await engine.request('close', {});
    const { app, window } = await openApp([dir]);
    await expectOwnStyles(window, () => app.windows().map((view) => view.mainFrame()));
  },
);

test.runIf(canOpenWindow)(
  'a router that lacks its chunk gives way to the archived page, and one click fetches what a check finds',
  { timeout: 180_000 },
  async () => {
    const router = `<script>new Image().src = '/late' + '.png'; onclick = (event) => {
      event.preventDefault();
      history.pushState(null, '', event.target.href);
      import(location.pathname + '.js').catch(() => { document.body.textContent = "The router's own 404" });
    }</script>`;
    const site = await startSite({
      '/': page('Home', '/next') + router,
      '/next': page('The next page'),
      '/late.png': typed('image/png'),
    });
    const { dir, engine } = await crawl({ seeds: [site.origin] });
    await engine.request('close', {});
    const { window, button, replay, replayed } = await openApp([dir]);
    await replay('Home');
    const view = await replayed(`${site.origin}/`);
    await view.getByRole('link', { name: '/next' }).click();
    await view.getByRole('heading', { name: 'The next page' }).waitFor();

    await button('Check replay').click();
    await window.getByText('Replay lacks 1 file').waitFor({ timeout: 90_000 });
    await button('Fetch what is missing (1)').click();
    await expect.poll(() => site.paths(), PATIENTLY).toContain('/late.png');
  },
);
