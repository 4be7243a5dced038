import { describe, expect, test } from 'vitest';
import { page, startSite, typed } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('the audit in the window', () => {
  test('says why a run fell short, and each fix is one click', async () => {
    let hasImages = false;
    const site = await startSite((path) => {
      if (path === '/robots.txt') return typed('text/plain', 'User-agent: *\nDisallow: /');
      if (path.endsWith('.png')) return hasImages ? typed('image/png') : undefined;
      return `${page(path, '/more')}<img src=/a.png><img src=/b.png><img src=/c.png>`;
    });
    const { window, button, errors } = await openApp();
    const state = () => window.locator('.run-state').getByRole('status').textContent();
    const strip = window.getByRole('list', { name: 'Things to check' });
    await window.getByLabel('URLs to crawl').fill(site.origin);
    await window.getByRole('radio', { name: 'Own site' }).check();
    await button('Start crawl').click();

    await strip.getByText('The seed is forbidden by robots.txt').waitFor();
    expect(await state()).toBe('Finished: 1 thing to check');
    expect(site.paths()).toEqual([]);
    await strip.getByRole('button', { name: 'I have permission' }).click();

    await strip.getByText('3 files that pages need are missing').waitFor();
    await button('1 thing to check').click();
    await window.getByRole('dialog').getByTitle(`${site.origin}/b.png`).waitFor();
    hasImages = true;
    await window.getByRole('dialog').getByRole('button', { name: 'Try again' }).click();
    await expect.poll(() => site.paths().filter((path) => path === '/b.png').length, PATIENTLY).toBe(2);
    await expect.poll(state, PATIENTLY).toBe('Finished');
    expect(errors).toEqual([]);
  });
});
