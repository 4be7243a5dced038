import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { endlessSite, startServer } from '../remote/support.ts';
import { tempDir } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

function fileWith(name: string, text: string) {
  const path = join(tempDir(), name);
  writeFileSync(path, text);
  return path;
}

/** The text of each of these elements that sticks out of the window, or of anything that clips it. */
const cutOff = (window: Page, selector: string) =>
  window.locator(selector).evaluateAll((elements) =>
    elements
      .filter((element) => {
        const { left, right } = element.getBoundingClientRect();
        const holder = element.closest('figure, .card, body').getBoundingClientRect();
        return left < Math.max(0, holder.left) || right > Math.min(innerWidth, holder.right) + 1;
      })
      .map((element) => element.textContent || element.ariaLabel),
  );

describe.runIf(canOpenWindow)('actions in the window', { timeout: 180_000 }, () => {
  test('the start screen sends nothing unasked, hides no setting, and leaves nothing behind', async () => {
    const site = await startSite((path) => (path === '/robots.txt' ? undefined : page(path, '/a', '/b')));
    const { window, button, go, menu, chooseFile, home, runState, errors } = await openApp();
    await chooseFile(fileWith('junk.warc', 'Not an archive'));
    await button('Start crawl').waitFor();
    await menu('import');
    await window.getByText('junk.warc holds no readable').waitFor();
    expect(existsSync(join(home, 'collections')) ? readdirSync(join(home, 'collections')) : []).toEqual([]);

    await window.getByLabel('URLs to crawl').dispatchEvent('paste');
    await window.getByLabel('URLs to crawl').fill(site.origin);
    await button('Add proxies…').click();
    await window.getByLabel('Proxies to add').fill(`${site.origin} label=mine`);
    await button('Add 1 exit').click();
    await window.getByText('All settings').click();
    const headers = `targets: { 127.0.0.1: { headers: { Authorization: "Bearer \${MY_TOKEN}" } } }`;
    await chooseFile(fileWith('mine.yaml', `preset: own-site\nmaxPages: 1\nexclude: [/b]\n${headers}`));
    await button('Load settings…').click();
    await window.getByText('Andante kept your 1 exit').waitFor();
    await window.getByText(/^Also set: .*Overrides for 1 target/).waitFor();
    await button('Remove mine').click();
    await window.getByLabel('Minutes').fill('-1');
    await window.getByText('Minutes must be more than 0.').waitFor();
    await window.getByLabel('Minutes').fill('');
    await button('Start crawl').click();
    await window.getByText('Give them with "Enter secrets…".').waitFor();
    await button('Enter secrets…').click();
    await window.getByRole('dialog').getByLabel('The Authorization header').fill('sesame');
    await button('Use these').click();
    expect(site.connections).toBe(0);
    const dir = await window.getByLabel('Save in').inputValue();
    await button('Start crawl').click();
    await runState('Ended');
    expect(site.hits.at(-1)?.headers.authorization).toBe('Bearer sesame');

    await go('Settings');
    const saved = join(tempDir(), 'saved.yaml');
    await chooseFile(saved);
    await button('Save settings…').click();
    await window.getByText('with 1 seed.').waitFor();
    expect(readFileSync(saved, 'utf8')).toContain(`seeds:\n  - ${site.origin}/`);

    await button('Crawl again').click();
    await window.getByRole('dialog').getByText('still has 1 URL queued').waitFor();
    await button('Cancel').click();
    await go('New crawl');
    expect(await window.getByText(/^Also set/).count()).toBe(0);
    await window.getByLabel('URLs to crawl').fill(site.origin);
    await window.getByLabel('Pages', { exact: true }).fill('');
    await window.getByLabel('Save in').fill(dir);
    await button('Start crawl').click();
    await button('Start a new run').click();
    await runState('Finished');
    expect(site.paths().sort()).toEqual(['/', '/', '/a', '/b']);
    expect(errors).toEqual([]);
  });

  test('the Monitor guards a ceiling, acts on the rows in view, and queues what it says', async () => {
    let isMended = false;
    const site = await startSite((path) => {
      if (path === '/robots.txt') return typed('text/plain', 'User-agent: *\nDisallow: /no');
      if (path === '/mended' && !isMended) return undefined;
      const forwards = path === '/hop' ? `<script>setTimeout(() => location.assign('/b'), 200)</script>` : '';
      return page(`Page ${path}`, '/a', '/b', '/hop', '/mended') + forwards;
    });
    const { window, button, go, startCrawl, runState, resize, replayed, errors } = await openApp();
    await resize(1280, 800);
    await startCrawl(site.origin);
    await runState('Finished');
    await window.getByRole('region', { name: 'Details of 127.0.0.1' }).waitFor();
    expect(await window.getByRole('navigation').getByRole('button', { name: 'Exits' }).count()).toBe(0);
    expect(await cutOff(window, '.legend, .slider-key, .marks-key')).toEqual([]);

    const ceiling = window.getByLabel('Requests a second for 127.0.0.1');
    const type = (text: string) => ceiling.fill(text).then(() => ceiling.press('Enter'));
    await window.getByLabel('Fixed rate for').click();
    await window.getByRole('dialog', { name: 'Run without a ceiling?' }).getByText('Cancel').click();
    await type('0');
    await window.getByText('The ceiling must be at least 0.001, but is 0.').waitFor();
    await go('Frontier');
    expect(await window.locator('.toast').count()).toBe(0);
    await go('Monitor');
    await type('40');
    await window.getByText('ceiling 40/s.').waitFor();
    await window.getByLabel('Fixed rate for').click();
    await window.getByText('127.0.0.1: fixed pace.').waitFor();
    await type('');
    await window.getByText('has a fixed pace, which needs a ceiling').waitFor();
    await expect.poll(() => ceiling.inputValue(), PATIENTLY).toBe('40');
    await go('Settings');
    await window.getByLabel('Mode', { exact: true }).selectOption('fixed');
    const shared = window.getByLabel('Ceiling', { exact: true });
    for (const text of ['5', '']) await shared.fill(text).then(() => shared.press('Enter'));
    await window.getByText('the crawl has a fixed pace').waitFor();
    expect(await shared.inputValue()).toBe('5');
    await button('Reset Ceiling').click();
    await button('Apply').click();
    await window.getByRole('dialog', { name: 'Run without a ceiling?' }).getByText('Cancel').click();
    await button('Discard').click();
    await go('Monitor');

    await window.getByRole('grid', { name: 'Latest pages' }).getByText('Page /a', { exact: true }).click();
    const address = () => window.getByLabel('Address').inputValue();
    await (await replayed(`${site.origin}/a`)).getByText('/hop').click();
    await expect.poll(address, PATIENTLY).toBe(`${site.origin}/b`);
    await button('Back').click();
    await expect.poll(address, PATIENTLY).toBe(`${site.origin}/a`);
    await button('Forward').click();
    await expect.poll(address, PATIENTLY).toBe(`${site.origin}/b`);
    await window.getByRole('grid', { name: 'Captures' }).getByText('Page /a', { exact: true }).click();
    await expect.poll(address, PATIENTLY).toBe(`${site.origin}/a`);

    isMended = true;
    await go('Frontier');
    await button('Add URLs…').click();
    await window
      .getByLabel('URLs to crawl')
      .fill(`${site.origin}/mended\n${site.origin}/no\nhttp://localhost:${site.port}/a`);
    await button('Add').click();
    await window.getByText(/^2 URLs queued\. The crawl goes on\..*Not queued: .*Disallow: \/no/).waitFor();
    await expect.poll(() => site.hits.filter(({ path }) => path === '/mended').length, PATIENTLY).toBe(3);
    await go('Monitor');
    await runState('Finished');
    await window.getByLabel('Select all targets').check();
    await window.getByLabel('Filter targets').fill('localhost');
    await window.getByRole('group', { name: 'Selected targets' }).getByText('Pause').click();
    await window.getByText('1 target paused.').waitFor();
    await window.getByLabel('Filter targets').fill('');
    await button('Resume localhost').waitFor();
    await button('Pause 127.0.0.1').waitFor();

    await go('Settings');
    await button('Use a proxy…').click();
    await window.getByLabel('Proxies to add').fill(site.origin);
    await button('Add 1 exit').click();
    await go('Monitor');
    await go('Exits');
    expect(errors).toEqual([]);
  });
});

describe.runIf(hasChromium)('actions in a browser', { timeout: 180_000 }, () => {
  test("Back never goes forward, after a double click or the browser's own Back", async () => {
    const site = await startSite((path) => page(`Page ${path}`, '/a', '/b', '/c'));
    const { address, engine, root, ended } = await startServer();
    await engine.request('start', { dir: join(root, 'site'), config: { preset: 'own-site', seeds: [site.origin] } });
    await ended();
    const { tab, button } = await openBrowser(address);
    const isAt = (path: string) =>
      expect.poll(() => tab.getByLabel('Address').inputValue(), PATIENTLY).toBe(site.origin + path);
    await tab.getByRole('grid', { name: 'Latest pages' }).getByText('Page /', { exact: true }).click();
    const follow = async (...paths: string[]) => {
      for (const path of paths) {
        await tab.frameLocator('iframe').getByRole('link', { name: path }).click();
        await tab
          .frameLocator('iframe')
          .getByRole('heading', { name: `Page ${path}` })
          .waitFor();
        await isAt(path);
      }
    };
    await follow('/a', '/b', '/c');
    await button('Back').dblclick();
    await isAt('/a');
    await tab.frameLocator('iframe').getByRole('heading', { name: 'Page /a' }).waitFor();
    await follow('/b', '/c');
    await tab.evaluate('history.back()');
    await isAt('/b');
    await button('Back').click();
    await isAt('/a');
  });

  test('"This is fine" knows a page with no title by its text, and no empty rule is saved', async () => {
    const site = await startSite({ '/': '<p>A short note with no title</p>' });
    const { address, engine, root } = await startServer();
    const config = { seeds: [site.origin], rules: [{ type: 'min-bytes', value: 500 }] };
    await engine.request('start', { dir: join(root, 'site'), config });
    const { tab, button } = await openBrowser(address);
    await tab.getByRole('tab', { name: 'Bad responses' }).click();
    await button('This is fine').first().click();
    const phrase = tab.getByLabel('Text, selector or size');
    expect(await phrase.inputValue()).toBe('A short note with no title');
    await phrase.fill(' ');
    expect(await button('Save rules').isDisabled()).toBe(true);
    await phrase.fill('A short note');
    await button('Save rules').click();
    await expect.poll(async () => (await engine.request('summary', {})).saved, PATIENTLY).toBe(1);
  });

  test('a phone steers a crawl, and a cookies.txt is uploaded', async () => {
    vi.stubEnv('ANDANTE_HOME', tempDir());
    onTestFinished(() => void vi.unstubAllEnvs());
    const site = await endlessSite();
    const { address, engine } = await startServer();
    const { tab, button, upload } = await openBrowser(address, {
      viewport: { width: 390, height: 740 },
      isMobile: true,
      hasTouch: true,
    });
    await tab.getByLabel('URLs to crawl').fill(`${site.origin}/0`);
    await tab.getByLabel('Render in a browser').selectOption('never');
    await button('Start crawl').tap();
    const slider = tab.getByLabel('Rate ceiling for 127.0.0.1');
    await slider.waitFor();
    expect(await tab.evaluate('[innerWidth, document.documentElement.scrollWidth]')).toEqual([390, 390]);
    expect(await cutOff(tab, '.run-bar > *, .totals dd, .phone-target > * > *, .legend, nav button')).toEqual([]);
    await slider.tap();
    const tuning = async () => (await engine.request('snapshot', {})).targets[0]?.tuning;
    await expect.poll(async () => (await tuning())?.maxRate, PATIENTLY).toBeLessThan(4);
    // The list goes on under a pointer that rests on it.
    const latest = tab.getByRole('grid', { name: 'Latest pages' });
    await latest.hover();
    const next = site.paths().length + 3;
    await expect.poll(async () => Number(await latest.getAttribute('aria-rowcount')), PATIENTLY).toBeGreaterThan(next);
    await button('Pause').tap();
    await expect.poll(async () => (await engine.request('snapshot', {})).run?.state, PATIENTLY).toBe('paused');

    await tab.getByRole('tab', { name: 'Session' }).tap();
    await upload(() => button('Upload…').tap(), 'cookies.json', '[{}]');
    await tab.getByText('cookies.json: It is JSON.').waitFor();
    await upload(() => button('Upload…').tap(), 'cookies.txt', '127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tsesame');
    await tab.getByText('Not applied yet').waitFor();
    await button('Apply').tap();
    await tab.getByText('session changed').waitFor();
    await button('Resume').tap();
    await expect.poll(() => site.hits.at(-1)?.headers.cookie, PATIENTLY).toBe('sid=sesame');
  });
});
