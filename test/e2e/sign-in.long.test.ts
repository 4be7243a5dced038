import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { rendered, shell } from '../browser/support.ts';
import { ARTICLES, articlesIn, leaksIn, PASSWORD, startClub, startClubApp, USER } from '../support/members.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

const collectionIn = (home: string) => join(home, 'collections', readdirSync(join(home, 'collections'))[0]);

describe.runIf(canOpenWindow)('signing in from the window', () => {
  test('with a password, which can be put right from the finding', async () => {
    const [club, { window, button, home, runState, errors }] = [await startClub(), await openApp()];
    const give = async (password: string) => {
      await window.getByLabel('Password', { exact: true }).fill(password);
      await button('Use these').click();
    };
    await window.getByLabel('URLs to crawl').fill(club.origin);
    await window.getByRole('radio', { name: 'Own site' }).check();
    expect(await window.getByLabel('Render in a browser').inputValue()).toBe('auto');
    await window.getByLabel('Render in a browser').selectOption('never');
    await button('Sign in…').click();
    await window.getByLabel('Login page').fill(club.loginUrl);
    await window.getByLabel('User name').fill(USER);
    await give('not-it-123');
    await window.getByText(`Signs in as ${USER}`).waitFor();
    await button('Start crawl').click();
    await window.getByText('Signing in to 127.0.0.1 failed').waitFor();
    await button('Sign in again…').click();
    await give(PASSWORD);
    await runState('Finished');
    const dir = collectionIn(home);
    expect([club.tries, await articlesIn(dir)]).toEqual([['not-it-123', PASSWORD], ARTICLES]);
    expect([await leaksIn(dir, [...club.secrets, 'not-it-123']), errors]).toEqual([[], []]);
  });

  test('in a browser, whose stored token then serves the rendered pages', async () => {
    const [app, { window, button, home, errors }] = [await startClubApp({ fillsItself: true }), await openApp()];
    await window.getByLabel('URLs to crawl').fill(app.origin);
    await window.getByRole('radio', { name: 'Own site' }).check();
    await button('Sign in…').click();
    await window.getByLabel('Login page').fill(app.loginUrl);
    await button('Open a browser').click();
    await expect.poll(() => app.served.has('/'), PATIENTLY).toBe(true);
    await button('Done').click();
    await window.getByText('Uses your session').waitFor();
    await button('Start crawl').click();
    await window.locator('.run-state').getByText('Finished', { exact: true }).waitFor({ timeout: 50_000 });
    const dir = collectionIn(home);
    expect((await rendered(dir, `${app.origin}/a/2`))?.html).toContain("Members' text 2");
    expect([await leaksIn(dir, app.secrets), errors]).toEqual([[], []]);
  });

  test('pages that are empty without scripts are rendered by one click', async () => {
    const site = await startSite({
      '/': shell(`app.innerHTML = ${JSON.stringify(page('Home', '/next'))}`),
      '/next': page('Next'),
    });
    const { window, button, startCrawl, runState } = await openApp();
    await window.getByLabel('Render in a browser').selectOption('never');
    await startCrawl(site.origin);
    await button('Render them in a browser').click();
    await expect.poll(site.paths, PATIENTLY).toEqual(['/', '/', '/next']);
    await runState('Finished');
  });
});
