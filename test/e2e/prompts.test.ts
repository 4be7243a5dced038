import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp } from './app.ts';

describe.runIf(canOpenWindow)('the window', () => {
  test('questions 10.000, asks before it rebuilds a damaged index, and advises on a missing WARC file', async () => {
    const site = await startSite((path) => (path === '/' ? page('Kettles') : undefined));
    const { dir } = await crawl({ seeds: [site.origin] });
    const database = join(dir, 'andante.sqlite');
    const damage = 'This is no database. '.repeat(500);
    writeFileSync(database, damage);
    const { window, button, chooseFile, go, menu, errors } = await openApp();

    const pages = window.getByLabel('Pages', { exact: true });
    await window.getByLabel('URLs to crawl').fill(site.origin);
    await pages.pressSequentially('10.000');
    await button('Start crawl').click();
    await window.getByRole('alert').getByText('10.000 could mean 10 or 10000').waitFor();
    expect(await pages.inputValue()).toBe('10.000');
    await pages.press('Escape');

    const dialog = window.getByRole('dialog', { name: 'Rebuild the index?' });
    await chooseFile(dir);
    await button('Open…').click();
    await dialog.getByRole('button', { name: 'Cancel' }).click();
    await dialog.waitFor({ state: 'detached' });
    expect(readFileSync(database, 'utf8')).toBe(damage);

    await button('Open…').click();
    await dialog.getByRole('button', { name: 'Rebuild' }).click();
    await window.getByText('The index is rebuilt.').waitFor();
    await go('Archive');
    await window.getByRole('grid', { name: 'Captures' }).getByText('Kettles', { exact: true }).waitFor();

    const copy = tempDir();
    cpSync(dir, copy, { recursive: true, filter: (path) => !path.endsWith('.warc.gz') });
    await chooseFile(copy);
    await menu('open');
    await window.getByText('choose "Rebuild the Index" in the menu').waitFor();
    expect(errors).toEqual([]);
  });
});
