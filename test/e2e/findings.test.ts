import { describe, expect, test } from 'vitest';
import { page, redirect, startSite, tree, typed } from '../support/site.ts';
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

  test('asks for a session at a login wall, and for a new one when that is lost', async () => {
    const site = await startSite((path, { headers }) => {
      if (path === '/login') return '<title>Sign in</title><form method=post><input type=password></form>';
      return tree(3)(path) && (headers.cookie === 'id=new' ? tree(3)(path) : redirect('/login'));
    });
    const { window, button, startCrawl, errors } = await openApp();
    const state = () => window.locator('.run-state').getByRole('status').textContent();
    const give = async (label: string, cookie: string) => {
      await button(label).click();
      if (cookie === 'id=old') await window.getByText("Or give your own browser's cookies").click();
      await window.getByRole('textbox', { name: 'Headers' }).fill(`Cookie: ${cookie}`);
      await button('Apply and try again').click();
    };
    await startCrawl(`${site.origin}/0`);
    await give('Sign in…', 'id=old');
    await window.getByText('The session on 127.0.0.1 is lost').waitFor();
    await expect.poll(state, PATIENTLY).toBe('Ended: 1 thing to check');
    await give('Sign in again…', 'id=new');
    await expect.poll(state, PATIENTLY).toBe('Finished');
    expect(site.paths()).toContain('/2');
    expect(errors).toEqual([]);
  });
});
