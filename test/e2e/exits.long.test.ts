import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import { capturesIn, cli, tempDir } from '../support/crawl.ts';
import { hasProxies, startMicrosocks, startTinyproxy } from '../support/proxies.ts';
import { page, startSite, tree } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

const PASSWORD = 'correct-horse';
const credentials = { user: 'ann', password: PASSWORD };

describe.runIf(canOpenWindow && hasProxies)('exits in the window', { timeout: 120_000 }, () => {
  test('are pasted before a crawl, watched, priced, edited and removed during it', async () => {
    const site = await startSite(tree(100_000));
    const [socks, http] = [await startMicrosocks(credentials), await startTinyproxy(credentials)];
    const { window, button, tab, go, startCrawl, runState, errors, chooseFile, home } = await openApp();
    const dialog = window.getByRole('dialog');
    const row = (label: string) => window.getByRole('grid', { name: 'Exits' }).getByRole('row', { name: label });
    const shownText = () => window.locator('body').innerText();

    await button('Add proxies…').click();
    const lines = [`${socks.url} label=berlin country=de`, 'nonsense', `127.0.0.1:${await freePort()} label=dead`];
    await window.getByLabel('Proxies to add').fill(lines.join('\n'));
    await dialog.getByText(/^Line 2: /).waitFor();
    expect(await shownText()).not.toContain(PASSWORD);
    await button('Add 2 exits').click();
    await startCrawl(`${site.origin}/0`, 'Standard');

    await go('Exits');
    await row('berlin').getByText('Healthy').waitFor();
    await row('dead')
      .getByText(/cannot be reached/)
      .waitFor();
    await window.getByRole('region', { name: 'Decisions on exits' }).getByText(/dead/).first().waitFor();
    await button('Add exits…').click();
    await window.getByLabel('Proxies to add').fill(http.url);
    await button('Add 1 exit').click();
    await window.getByRole('button', { name: /^Edit 127/ }).click();
    await dialog.getByLabel('Label').fill('boston');
    await dialog.getByLabel('Country').fill('us');
    await button('Save').click();
    await row('boston').getByText('Healthy').waitFor();
    await button('Remove dead').click();
    await row('dead').getByText('No longer in use').waitFor();

    await go('Monitor');
    await window.getByRole('gridcell', { name: '127.0.0.1', exact: true }).click();
    await tab('Session').click();
    await window.getByLabel('Headers').fill(`Accept-Language: de-DE\nAuthorization: Bearer ${PASSWORD}`);
    expect(await shownText()).not.toContain(PASSWORD);
    await button('Apply').click();
    await expect
      .poll(() => site.hits.at(-1)?.headers, PATIENTLY)
      .toMatchObject({ 'accept-language': 'de-DE', authorization: `Bearer ${PASSWORD}` });
    await expect.poll(() => window.getByLabel('Headers').inputValue(), PATIENTLY).toMatch(/Authorization: \$\{\w+\}/);

    await go('Exits');
    for (const [label, value] of Object.entries({ 'Price per GB': '1000000', 'Spending cap': '1' })) {
      await window.getByLabel(label).fill(value);
      await window.getByLabel(label).press('Enter');
      await window.getByText(`${label} changed.`).waitFor();
    }
    await window.getByText('The cap is reached').waitFor();
    await runState('Ended');
    await chooseFile(join(home, 'report.html'));
    await button('Save a run report').click();
    await button('Save report…').click();
    await window.getByText(/^Saved the report/).waitFor();
    const report = readFileSync(join(home, 'report.html'), 'utf8');
    expect([report.includes('<td>boston</td><td>us</td>'), report.includes(PASSWORD)]).toEqual([true, false]);

    await button('Remove all…').click();
    await button('Remove and go direct').click();
    await row('direct').getByText('Not used yet').waitFor();
    expect(errors).toEqual([]);
  });

  test('a run that lacks its password asks for it, and then resumes', async () => {
    const [site, proxy, dir] = [await startSite(tree(100_000)), await startMicrosocks(credentials), tempDir()];
    await cli('crawl', `${site.origin}/0`, '--out', dir, '--proxy', proxy.url, '--duration', '1');
    const { window, button, go, runState } = await openApp([dir]);
    await window.getByText(/this run needs the password of proxy/).waitFor();
    await button('Enter secrets…').click();
    await button('Cancel').click();
    await go('Settings');
    await button('Reset Time limit').click();
    await button('Apply').click();
    const before = site.paths().length;
    await button('Resume').click();
    await window.getByLabel(/^The password of proxy/).fill(PASSWORD);
    await button('Use these').click();
    await button('Enter secrets…').waitFor({ state: 'detached' });
    await runState('Crawling');
    await expect.poll(() => site.paths().length, PATIENTLY).toBeGreaterThan(before);
    await button('Stop').click();
    await runState('Stopped');
    expect(capturesIn(dir).filter(({ exit }) => exit === 'direct')).toEqual([]);
  });

  test('the archive is filtered and compared by country, and a thousand exits stay a short list', async () => {
    const pages = { '/': page('Home', '/price'), '/price': page('Ten euros') };
    const [site, proxy, dir] = [await startSite(pages), await startMicrosocks(), tempDir()];
    const crawlFrom = (vantage: string) =>
      cli('crawl', site.origin, '--out', dir, '--preset', 'own-site', '--proxy', `${proxy.url} ${vantage}`);
    await crawlFrom('label=berlin country=de');
    pages['/price'] = page('Twelve dollars');
    await crawlFrom('label=boston country=us');
    const { window, button, tab, go, runState } = await openApp([dir]);
    await runState('Finished');
    await go('Archive');
    const captures = window.getByRole('grid', { name: 'Captures' });
    await window.getByLabel('Country').selectOption('de');
    await captures.getByText('2 captures').waitFor();
    expect(await captures.innerText()).toMatch(/Ten euros\s+berlin, de/);
    await tab('Changes').click();
    await tab('Countries').click();
    await window.getByRole('gridcell', { name: 'changed' }).click();
    await tab('Text').click();
    const comparison = window.getByRole('region', { name: 'Comparison' });
    await comparison.getByText('+ Twelve dollars').waitFor();
    expect(await comparison.innerText()).toMatch(/from berlin, de[\s\S]*from boston, us/);

    await go('Exits');
    await button('Add exits…').click();
    const sessions = Array.from({ length: 1000 }, (_, index) => proxy.url.replace('//', `//user-${index}:pw@`));
    await window.getByLabel('Proxies to add').fill(sessions.join('\n'));
    await button('Add 1,000 exits').click();
    await window.getByRole('heading', { name: 'Exits 1,001' }).waitFor();
    expect(await window.getByRole('row').count()).toBeLessThan(60);
    await window.getByLabel('Filter exits').fill('-99');
    await button('Remove these 11').click();
    // The others keep their names, so none moves up into the filter.
    await window.getByRole('heading', { name: 'Exits 0 of 990' }).waitFor();
  });
});
