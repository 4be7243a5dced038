import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { crawl } from '../support/crawl.ts';
import { page, redirect, startSite } from '../support/site.ts';
import { canOpenWindow, openApp } from './app.ts';

test.runIf(canOpenWindow)(
  'the window lists broken links, checks those off the site, and reports on one site',
  async () => {
    const other = await startSite({});
    const site = await startSite({
      '/': `${page('Home', '/a', '/old', `${other.origin}/lost`)}<a href="/gone">Old <b>shop</b></a>`,
      '/a': `${page('A')}<a href="/gone">&lt;i&gt;Sale</a>`,
      '/old': redirect('/gone', 301),
    });
    const { dir, engine } = await crawl({ seeds: [site.origin] });
    await engine.request('close', {});
    const { window, home, button, tab, go, menu, chooseFile, runState, errors } = await openApp([dir]);
    await runState('Finished');
    await go('Links');
    const grid = (name) => window.getByRole('grid', { name, exact: true });
    await grid('Linked URLs')
      .getByText(/^301 → .*404/)
      .waitFor();
    await grid('Linked URLs').getByText('/gone', { exact: true }).click();
    for (const text of ['Old shop', '<i>Sale', '/old'])
      await grid('Links to it').getByText(text, { exact: true }).waitFor();
    await grid('Links to it').getByRole('row', { name: 'Sale' }).getByRole('button').click();
    await tab('Links on it').click();
    await grid('Links on it').getByText('404 broken').waitFor();

    await window.getByLabel('Check off-site links').click();
    await window.getByText(/^Off-site links are queued/).waitFor();
    await button('Resume').click();
    await grid('Linked URLs').getByText('/lost', { exact: true }).waitFor();
    await runState('Finished');
    await chooseFile(join(home, 'links.csv'));
    await button('Export CSV…').click();
    await window.getByText('Saved 4 links to links.csv.').waitFor();

    await chooseFile(join(home, 'report.html'));
    await menu('report');
    await window.getByRole('dialog').getByLabel('Target').selectOption('127.0.0.1');
    await button('Save report…').click();
    await window.getByText(/^Saved the report/).waitFor();
    expect(readFileSync(join(home, 'report.html'), 'utf8')).toContain('<h1>Crawl of 127.0.0.1</h1>');
    expect(errors).toEqual([]);
  },
);
