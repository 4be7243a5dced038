import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { endlessSite, startServer, TOKEN } from '../remote/support.ts';
import { startCli, tempDir } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { page, redirect, startSite, typed } from '../support/site.ts';
import { PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

const SQUARE = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="9" height="9"/></svg>';

describe.runIf(hasChromium)('the monitor in a browser', { timeout: 240_000 }, () => {
  test('refuses a missing or wrong token, steers a crawl, moves files, and outlives a restart', async () => {
    const site = await endlessSite();
    const { base, address, server, root, port } = await startServer();
    const { tab, button, menu, downloaded, upload } = await openBrowser(base);
    await tab.getByText('The token is missing.').waitFor();
    expect(await tab.getByRole('navigation').count()).toBe(0);
    await tab.getByLabel('Token').fill('not-the-token');
    await button('Connect').click();
    await tab.getByText('The token is wrong.').waitFor();

    await tab.goto(address);
    await tab.getByText('All settings').click();
    expect(tab.url()).toBe(base);
    await upload(
      () => tab.getByRole('button', { name: /^Load/ }).click(),
      'mine.yaml',
      `rate: 9\nseeds: ${site.origin}/0`,
    );
    await expect.poll(() => tab.getByLabel('URLs to crawl').inputValue(), PATIENTLY).toContain(site.origin);
    const settings = await downloaded(() => tab.getByRole('button', { name: /^Save/ }).click());
    expect(readFileSync(settings.path, 'utf8')).toContain('rate: 9');
    await button('Start crawl').click();
    await tab.getByRole('grid', { name: 'Targets' }).getByText('127.0.0.1').first().waitFor();
    await expect.poll(() => site.paths().length, PATIENTLY).toBeGreaterThan(3);
    await tab.reload();
    await button('Stop').waitFor();
    await tab.keyboard.press('Alt+Period');
    await tab.locator('.run-state').getByText('Stopped').waitFor();

    await menu('Export WACZ or CDXJ…');
    const archive = await downloaded(() => button('WACZ').click());
    expect(archive.name).toMatch(/^127\.0\.0\.1-.*\.wacz$/);
    await menu('New Crawl…');
    await upload(() => menu('Import WARC or WACZ…'), 'copy.wacz', readFileSync(archive.path));
    await tab.getByText(/^Imported \d+ captures/).waitFor();

    await server.close();
    await tab.getByText(/^Disconnected from/).waitFor();
    await startServer({ root, port });
    await tab.getByText(/^Connected to/).waitFor();
    await menu('Open Collection…');
    await tab.getByRole('dialog').getByText('Can be resumed').click();
    await button('Resume').waitFor();
  });

  test.runIf(hasRedis())('watches a fleet from its dialog, and "serve" opens on one', async () => {
    const [site, { url }] = [await endlessSite(), await startRedis({ password: 'hunter2' })];
    startCli('worker', `${site.origin}/0`, '--redis', url, '--name', 'news', '--out', join(tempDir(), 'part'));
    await expect.poll(() => site.paths().length, PATIENTLY).toBeGreaterThan(0);
    const { child } = startCli('serve', tempDir(), '--port', '0', '--redis', url, '--name', 'news');
    const { tab, button } = await openBrowser(String((await once(child.stdout, 'data'))[0]).trim());
    await tab.getByRole('heading', { name: 'news' }).waitFor();
    await button('Close this view').click();
    await button('Watch a fleet…').click();
    await tab.getByRole('dialog').getByLabel('Redis URL').fill(url);
    await button('Find fleets').click();
    await tab.getByRole('dialog').getByRole('button', { name: 'Watch', exact: true }).click();
    await tab.getByRole('grid', { name: 'Targets' }).getByText('127.0.0.1').first().waitFor();
    await tab.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await tab.content()).not.toContain('hunter2');
  });

  test('replays pages with their parts and links, and the live site sees no connection', async () => {
    const live = await startSite(() => 'live');
    const out = live.origin;
    const site = await startSite({
      '/': `${page('Home', '/moved', '/drawing.svg', `${out}/away`)}<base href="/" target="_top">
        <link rel="stylesheet" href="look.css"><img id="own" srcset="/square.svg 1x">
        <script>document.title = 'ran'; fetch('${out}/fetch')</script><img src="${out}/img" onerror="document.title = 'ran'">
        <link rel="preconnect" href="${out}"><link rel="prefetch" href="${out}/next"><link rel="stylesheet" href="${out}/css">
        <meta http-equiv="refresh" content="0; url=${out}/refresh"><style>@import "${out}/import"; p { background: url(${out}/bg) }</style>
        <iframe src="${out}/frame"></iframe><iframe srcdoc="<link rel=preconnect href=${out}><img src=${out}/doc>"></iframe>
        <object data="${out}/object"></object><video src="${out}/video" poster="${out}/poster"></video>
        <svg><style><link rel="preconnect" href="${out}"></style><image href="${out}/svg"/></svg>
        <form action="${out}/form"><button>Send</button></form>`,
      '/look.css': {
        ...typed('text/css', '@import "more.css";'),
        headers: { 'Content-Type': 'text/css', Link: `<${out}>; rel=preconnect` },
      },
      '/more.css': typed('text/css', `h1 { color: rgb(1, 2, 3); background: url("${out}/sheet") }`),
      '/square.svg': typed('image/svg+xml', SQUARE),
      '/drawing.svg': typed(
        'image/svg+xml',
        SQUARE.replace('<rect', `<image href="${out}/in-svg"/><script>fetch('${out}')</script><rect`),
      ),
      '/moved': redirect('/latin'),
      '/latin': typed('text/html', Buffer.from(`<meta charset="windows-1252">${page('Caf\xe9 \x80')}`, 'latin1')),
    });
    const { engine, root, ended, address } = await startServer();
    const config = { seeds: [site.origin], preset: 'own-site', exclude: [`:${live.port}`] };
    await engine.request('start', { dir: join(root, 'site'), config });
    await ended();
    const connections = [site.connections, live.connections];

    const { tab, button } = await openBrowser(address);
    await tab.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
    await tab.getByRole('grid', { name: 'Captures' }).getByText('Home', { exact: true }).click();
    const frame = tab.frameLocator('iframe[title="Archived page"]');
    const widthOf = (selector: string) =>
      frame.locator(selector).evaluate((image: HTMLImageElement) => image.naturalWidth);
    await expect
      .poll(() => frame.locator('h1').evaluate((h1) => getComputedStyle(h1).color), PATIENTLY)
      .toBe('rgb(1, 2, 3)');
    await expect.poll(() => widthOf('#own'), PATIENTLY).toBe(9);
    const inside = await frame
      .locator('h1')
      .evaluate(() => [document.title, origin, location.href + document.referrer]);
    expect(inside).toEqual(['Home', 'null', expect.not.stringContaining(encodeURIComponent(TOKEN))]);
    await tab.getByRole('tab', { name: /^Missing \d+/ }).waitFor();
    await frame.getByRole('button', { name: 'Send' }).click();

    await frame.getByRole('link', { name: '/moved' }).click();
    await frame.getByRole('heading', { name: 'Café €' }).waitFor();
    await expect.poll(() => tab.getByLabel('Address').inputValue(), PATIENTLY).toBe(`${site.origin}/latin`);
    await button('Back').click();
    await frame.getByRole('link', { name: '/drawing.svg' }).click();
    await expect.poll(() => widthOf('body > img:only-child'), PATIENTLY).toBe(9);
    await button('Back').click();
    await frame.getByRole('link', { name: `${out}/away` }).click();
    await frame.getByText('Not in this archive').waitFor();
    expect([site.connections, live.connections]).toEqual(connections);
  });
});
