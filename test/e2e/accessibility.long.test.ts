import { describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import { cli, crawl } from '../support/crawl.ts';
import { RECIPES, recipeFile, startShop } from '../support/noisy-shop.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp } from './app.ts';
import { hasAxe, startAudit } from './audit.ts';

describe.runIf(canOpenWindow && hasAxe)('every screen', () => {
  test('has nothing that axe finds serious, and fits 1024×700, in light and dark', { timeout: 300_000 }, async () => {
    const opened = await openApp();
    const { window, button, tab, go, runState } = opened;
    const { check, findings } = await startAudit(opened);
    await window.getByText('All settings').click();
    await check('start');
    // A busy machine may never reach the practice sites' limits, so this one refuses a request at any pace.
    const site = await startSite((path) => {
      if (path === '/robots.txt') return undefined;
      return site.paths().length === 2 ? { status: 429 } : page(`Page ${path}`, '/a', '/b');
    });
    await opened.startDemo([site.origin]);
    await window
      .getByText(/^Cut from/)
      .first()
      .waitFor({ timeout: 60_000 });
    await button('Pause').click();
    await runState('Paused');
    await window.getByLabel('Select all targets').check();
    await check('monitor');
    await window.getByRole('gridcell', { name: 'shop.localhost', exact: true }).click();
    for (const name of ['Pace', 'Tuning', 'Session', 'Bad responses', 'Rules', 'robots.txt']) {
      await tab(name).click();
      await check(name);
    }
    await go('Frontier');
    await window.getByRole('gridcell').first().waitFor();
    await check('frontier');
    await button('Exclude…').click();
    await check('exclusion');
    await button('Cancel').click();
    await go('Archive');
    await button('More filters').click();
    await window.getByRole('gridcell').first().click();
    await tab('Details').click();
    await window.getByText('WARC record').waitFor();
    await check('archive');
    await go('Extract');
    await button('Pick an element').waitFor();
    await check('extract');
    await go('Links');
    await tab(/^All/).click();
    await window.getByRole('gridcell').first().click();
    await window.getByRole('grid', { name: 'Links to it' }).getByRole('button').first().waitFor();
    await check('links');
    await go('Changes');
    await check('changes before a second run');
    await go('Schedule');
    await button('Start watching').waitFor();
    await check('schedule');
    await go('Settings');
    await check('settings');
    await button('Add a target…').click();
    await window.getByLabel('Headers').fill('Authorization: secret');
    await check('override');
    await button('Cancel').click();
    await opened.menu('showExits');
    await check('direct');
    await button('Add exits…').click();
    await window.getByLabel('Proxies to add').fill(`ann:secret@127.0.0.1:${await freePort()} label=berlin\nnonsense`);
    await window.getByText(/^Line 2/).waitFor();
    await check('adding exits');
    await button('Add 1 exit').click();
    await window.getByRole('gridcell', { name: 'berlin', exact: true }).click();
    await window.getByLabel('Spending cap').fill('10');
    await window.getByLabel('Spending cap').press('Enter');
    await check('exits');
    await button('Edit berlin').click();
    await check('editing an exit');
    expect(findings).toEqual([]);
  });

  test('of a watched shop is as accessible', { timeout: 180_000 }, async () => {
    const shop = await startShop();
    const { dir, engine } = await crawl({ seeds: [shop.origin] });
    await engine.request('close', {});
    shop.product('Teapot').price = 9.5;
    shop.remove('Mug');
    await cli('watch', dir, '--every', '1d', '--recipe', recipeFile(RECIPES.list), '--now', '--runs', '1');
    const opened = await openApp([dir]);
    const { window, button, tab, go } = opened;
    await opened.runState('Finished');
    const { check, findings } = await startAudit(opened);
    await go('Schedule');
    await button('Show run 2').waitFor();
    await check('history');
    await button('Show run 2').click();
    await window.getByRole('gridcell', { name: /price: 13 → 9.5/ }).click();
    await window.getByRole('figure', { name: 'price over the runs' }).locator('.recharts-line-dot').first().waitFor();
    await (await opened.replayed(`${shop.origin}/list`)).getByText('Teapot', { exact: true }).first().waitFor();
    await check('changed rows');
    await tab('Content').click();
    await window.getByRole('gridcell', { name: /Product.offers.price/ }).click();
    await button('Watch or ignore parts of pages').click();
    await check('changed content');
    expect(findings).toEqual([]);
  });
});
