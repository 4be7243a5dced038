import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { crawl as crawlInto } from '../../src/index.ts';
import { startServer } from '../remote/support.ts';
import { tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

/** Two runs of a shop, whose second list page has gone in the second. */
async function crawlShop(out: string) {
  const list = (title: string, first: number, ...links: string[]) => {
    const items = [first, first + 1, first + 2].map(
      (id) => `<li class=product data-sku=P${id}><h2>Pot ${id}</h2><span class=price>1.29${id},00 €</span>`,
    );
    return `${page(title, ...links)}<script>document.body.remove()</script><nav>Menu</nav><ul>${items.join('')}</ul>
      <table><tr><th>Size<th>Litres<tr><td>Small<td>0.5</table>`;
  };
  const pages: Record<string, string> = { '/': list('Pots', 1, '/more'), '/more': list('More pots', 4) };
  const site = await startSite(pages);
  await crawlInto({ out, seeds: [site.origin], preset: 'own-site' });
  delete pages['/more'];
  await crawlInto({ out, seeds: [site.origin], preset: 'own-site' });
  return site;
}

test.runIf(canOpenWindow)(
  'in the app, a click gives rows, and pages become Markdown',
  { timeout: 120_000 },
  async () => {
    const dir = tempDir();
    const site = await crawlShop(dir);
    const { window, button, go, tab, replay, replayed, chooseFile, home, errors } = await openApp([dir]);
    await go('Extract');
    const sample = await replayed(`${site.origin}/`);
    const { x = 0, y = 0 } = (await sample.locator('h2').first().boundingBox()) ?? {};
    await button('Pick an element').click();
    await expect
      .poll(async () => {
        await sample.mouse.move(x + 4, y + 4);
        await sample.mouse.click(x + 5, y + 5);
        return window.getByText('3 items like this').count();
      }, PATIENTLY)
      .toBe(1);
    await button('A row for each').click();
    await window.getByText('3 rows from 1 of 1 page.').waitFor();
    await window.getByRole('gridcell', { name: '1293', exact: true }).waitFor();
    await window.getByLabel('Which pages').selectOption('As of run 1');
    await chooseFile(join(home, 'rows.parquet'));
    await window.getByText('6 rows from 2 of 2 pages.').waitFor();
    await button('Export Parquet…').click();
    await window.getByText('Saved 6 rows to rows.parquet.').waitFor();
    expect(readFileSync(join(home, 'rows.parquet'), 'latin1')).toMatch(/^PAR1/);

    await chooseFile(join(home, 'text'));
    await button('Pages as Markdown…').click();
    await button('Export…').click();
    await window.getByText('Saved 2 pages as Markdown to text.').waitFor();
    expect(readdirSync(join(home, 'text', `127.0.0.1-${site.port}`))).toEqual(['index.md', 'more.md']);
    await replay('More pots');
    await tab('Markdown').click();
    await window.getByText('| Small | 0.5 |').waitFor();
    expect(errors).toEqual([]);
  },
);

test.runIf(hasChromium)("in a browser too, with the page's own scripts still off", { timeout: 120_000 }, async () => {
  const { address, root } = await startServer();
  await crawlShop(join(root, 'shop'));
  const { tab, button, downloaded } = await openBrowser(address);
  await tab.getByRole('button', { name: /^shop/ }).click();
  await tab.getByRole('navigation').getByRole('button', { name: 'Extract' }).click();
  await tab.getByRole('button', { name: /^Table: Size, Litres/ }).click();
  await tab.getByRole('gridcell', { name: 'Small' }).waitFor();
  await tab.frameLocator('iframe').locator('.price').nth(1).click();
  await button('A row for each').click();
  await tab.getByRole('gridcell', { name: 'P3' }).waitFor();
  const rows = await downloaded(() => button('Export CSV…').click());
  expect(readFileSync(rows.path, 'utf8')).toMatch(/^\ufeffurl,time,sku,title,price\r\n(.*,P\d,Pot \d,129\d\r\n){3}$/);

  await button('Pages as Markdown…').click();
  const text = await downloaded(() => button('Export…').click());
  expect(text.name).toBe('shop-markdown.zip');
  expect(readFileSync(text.path, 'latin1')).toContain('/index.md');
});
