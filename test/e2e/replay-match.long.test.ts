import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startServer } from '../remote/support.ts';
import { crawl, tempDir } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

const svg = (content: string) =>
  typed('image/svg+xml', `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">${content}</svg>`);

test.runIf(canOpenWindow && process.getuid?.() === 0)(
  'without a sandbox, scripts wait for an agreement, which is remembered',
  { timeout: 120_000 },
  async () => {
    const script = `<link rel="preload" as="fetch" href="/menu.json?_=1620122401000"><script>
      fetch('/menu.json?_=' + Date.now()).then((r) => r.json()).then((text) => document.querySelector('h1').append(text))</script>`;
    const site = await startSite({
      '/': page('Home') + script,
      '/menu.json?_=1620122401000': typed('application/json', '" with a menu"'),
    });
    const { dir } = await crawl({ seeds: [site.origin] });
    const home = tempDir();
    mkdirSync(join(home, 'profile'));
    writeFileSync(join(home, 'profile', 'preferences.json'), '{}');
    const first = await openApp([dir], home);
    await first.replay('Home');
    await first.window.getByText('Archived scripts are off.').waitFor();
    const inert = await first.replayed(`${site.origin}/`);
    await inert.waitForLoadState('networkidle');
    expect(await inert.locator('h1').textContent()).toBe('Home');
    expect(await first.window.getByLabel('Scripts').isChecked()).toBe(false);
    await Promise.all([inert.waitForEvent('close'), first.button('Run them anyway').click()]);
    await (await first.replayed(`${site.origin}/`)).getByText('Home with a menu').waitFor();
    await first.tab('Missing').click();
    await first.window.getByText('answered by').waitFor();
    await first.app.close();

    const second = await openApp([dir], home);
    await second.replay('Home');
    await (await second.replayed(`${site.origin}/`)).getByText('Home with a menu').waitFor();
    expect(await second.window.getByText('Archived scripts are').count()).toBe(0);
  },
);

describe.runIf(hasChromium)('the browser monitor', { timeout: 120_000 }, () => {
  test('shows sprites, and the images of objects and embeds', async () => {
    const site = await startSite({
      '/': `${page('Home')}<p id="dot">The page's own</p><svg><use id="icon" xlink:href="/sprite.svg#dot"/></svg>
        <object id="object" data="/figure"><b>Fallback</b></object><embed id="embed" src="/figure">
        <object data="/gone.svg"><b>Shown instead</b></object>`,
      '/sprite.svg': svg('<style>p{display:none}</style><symbol id="dot"><rect width="7" height="7"/></symbol>'),
      '/figure': svg('<rect width="9" height="9"/>'),
    });
    const { engine, root, ended, address } = await startServer();
    await engine.request('start', { dir: join(root, 'site'), config: { seeds: [site.origin], preset: 'own-site' } });
    await ended();
    const { tab } = await openBrowser(address);
    await tab.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
    await tab.getByRole('grid', { name: 'Captures' }).getByText('Home', { exact: true }).click();
    const frame = tab.frameLocator('iframe[title="Archived page"]');
    const iconWidth = () => frame.locator('#icon').evaluate((use: SVGUseElement) => use.getBBox().width);
    await expect.poll(iconWidth, PATIENTLY).toBe(7);
    for (const id of ['#object', '#embed'])
      await expect
        .poll(() => frame.locator(id).evaluate((image: HTMLImageElement) => image.naturalWidth), PATIENTLY)
        .toBe(9);
    expect(await frame.locator('b').allTextContents()).toEqual(['Shown instead']);
    expect(await frame.locator('#dot').isVisible()).toBe(true);
  });
});
