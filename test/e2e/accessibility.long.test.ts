import { describe, expect, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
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
});
