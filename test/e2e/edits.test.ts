import { describe, expect, test } from 'vitest';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('edits in the window', { timeout: 120_000 }, () => {
  test('a Settings draft keeps a ceiling that was set meanwhile, and so does its Undo', async () => {
    const { window, button, go, startDemo, errors } = await openApp();
    await button('Add proxies…').waitFor();
    await startDemo();
    // One of the sites for which the demo sets nothing of its own.
    const name = 'docs.localhost';
    const dialog = window.getByRole('dialog');

    await go('Settings');
    await button('Add a target…').click();
    await dialog.getByLabel('Target', { exact: true }).fill(name);
    await dialog.getByLabel('Headers').fill('X-Member: member-4711\nX-Edition: evening');
    await dialog.getByLabel('Not secret').fill('X-Edition');
    expect(await dialog.locator('pre').innerText()).toBe('X-Member: •••••••••••\nX-Edition: evening');
    await button('Done').click();
    await go('Monitor');
    await window.getByLabel(`Requests a second for ${name}`).fill('3');
    await window.keyboard.press('Enter');
    await window.getByText(`${name}: ceiling 3/s.`).waitFor();

    await go('Settings');
    await button('Apply').click();
    await window.getByText('Settings applied.').waitFor();
    await window.getByText('maxRate: 3, headers: X-Member X-Edition, publicHeaders: 1').waitFor();
    await button('Undo').click();
    await window.getByText('maxRate: 3', { exact: true }).waitFor();
    expect(errors).toEqual([]);
  });

  test('a held family is released, undone and excluded, and a done URL is fetched again', async () => {
    const links = Array.from({ length: 120 }, (_, index) => `/index.php?title=${index}&action=edit`);
    const site = await startSite((path) => {
      if (path.startsWith('/index.php')) return `<meta name="robots" content="noindex">${page(path)}`;
      if (path === '/logo') return { headers: { 'Content-Type': 'image/png' }, body: 'x' };
      return path === '/' ? page('Home', '/logo', '/about', ...links) : path === '/about' ? page(path) : undefined;
    });
    const fetchesOf = (part: string) => site.paths().filter((path) => path.includes(part)).length;
    const { window, button, tab, go, startCrawl, errors } = await openApp();
    const ended = () => button('Crawl again').waitFor();
    await startCrawl(site.origin);
    await ended();
    const samples = fetchesOf('action=edit');
    expect(await window.locator('dt:text-is("Pages saved") + dd').innerText()).toBe(String(2 + samples));

    await go('Frontier');
    const pattern = `127.0.0.1:${site.port}/index.php?action=edit&title=*`;
    const row = window.getByRole('row').filter({ hasText: pattern });
    const held = row.getByText(`${120 - samples} URLs held`);
    await row.getByText(/^they (repeat|ask)/).waitFor();
    await button(`Release ${pattern}`).click();
    await row.getByText('Released by you').waitFor();
    await button('Undo').click();
    await held.waitFor();
    await button(`Exclude ${pattern}`).click();
    await tab(/^Skipped/).click();
    await expect.poll(() => window.getByText(/^Excluded by \^/).count(), PATIENTLY).toBeGreaterThan(0);
    await button('Undo').click();
    await held.waitFor();
    await window.getByLabel('Fetch everything').click();
    await button('Resume').click();
    await expect.poll(() => fetchesOf('action=edit'), PATIENTLY).toBe(120);
    await ended();

    await tab(/^Done/).click();
    await window.getByRole('searchbox').fill('/about');
    await window.getByText('1 URL', { exact: true }).waitFor();
    await button('Fetch again').click();
    await expect.poll(() => fetchesOf('/about'), PATIENTLY).toBe(2);
    expect(errors).toEqual([]);
  });
});
