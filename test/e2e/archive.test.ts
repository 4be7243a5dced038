import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { capturesIn, cli, crawl } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('the archive', () => {
  test('searches, crawls again, compares, extracts by clicking, exports and deletes', {
    timeout: 120_000,
  }, async () => {
    let edition = 1;
    const item = (name: string, price: string) =>
      `${page(name)}<div><span class="${edition === 1 ? 'price' : 'cost'}">${price}</span></div>`;
    const site = await startSite((path) => {
      if (path === '/') return page('Shop', '/kettle', '/tea');
      if (path === '/kettle') return item('Kettle', edition === 1 ? '=12' : '15');
      return path === '/tea' ? `${page('緑茶')}<p>東京都で育てた茶葉です</p>` : undefined;
    });
    const { dir } = await crawl({ seeds: [site.origin] });
    const { window, button, tab, go, runState, replayed, chooseFile, home, app, errors } = await openApp([dir]);

    await go('Archive');
    await tab('Search text').click();
    await window.getByRole('searchbox').fill('京都');
    await expect.poll(() => window.locator('mark').allTextContents(), PATIENTLY).toEqual(['京都']);

    await go('Extract');
    await window.getByLabel('URL pattern').fill('kettle');
    const sample = await replayed(`${site.origin}/kettle`);
    const box = await sample.locator('.price').boundingBox();
    await button('Pick an element').click();
    await button('Click an element below').waitFor();
    await expect
      .poll(async () => {
        await sample.mouse.move((box?.x ?? 0) + 4, (box?.y ?? 0) + 4);
        await sample.mouse.click((box?.x ?? 0) + 5, (box?.y ?? 0) + 5);
        return window.getByLabel('Selector of field 2').count();
      }, PATIENTLY)
      .toBe(1);
    expect(await window.getByLabel('Selector of field 2').inputValue()).toBe('span.price');
    await window.getByRole('gridcell', { name: '=12' }).waitFor();
    await chooseFile(join(home, 'rows.csv'));
    await button('Export CSV…').click();
    await window.getByText('Saved 1 row to rows.csv.').waitFor();
    expect(readFileSync(join(home, 'rows.csv'), 'utf8')).toMatch(
      /^\ufeffurl,time,title,price\r\n.*,Kettle,"?'=12"?\r\n$/,
    );
    await chooseFile(join(home, 'recipe.yaml'));
    await button('Save…').click();
    await window.getByText(/Saved .*recipe\.yaml/).waitFor();
    expect((await cli('extract', dir, '--recipe', join(home, 'recipe.yaml'), '--format', 'jsonl')).stdout).toContain(
      '"price":"=12"',
    );

    edition = 2;
    await button('Crawl again').click();
    await window.getByText('Run 2', { exact: true }).waitFor();
    await runState('Finished');
    await go('Extract');
    await window.getByText('run 2: 0% !').waitFor();

    await go('Archive');
    await tab('Changes').click();
    await window.getByRole('gridcell', { name: /kettle/ }).click();
    expect(await window.getByRole('grid', { name: 'Changes' }).getByRole('row').count()).toBe(2);
    const prices = () =>
      Promise.all(
        app
          .windows()
          .filter((view) => view.url().endsWith('/kettle'))
          .map((view) => view.locator('span').textContent()),
      );
    await expect.poll(async () => (await prices()).sort(), PATIENTLY).toEqual(['15', '=12']);
    await tab('Text').click();
    await expect
      .poll(() => window.locator('del, ins').allTextContents(), PATIENTLY)
      .toEqual(['=12', '15', '− =12', '+ 15']);

    await go('Archive');
    await chooseFile(join(home, 'shop.wacz'));
    await button('Export as WACZ or CDXJ').click();
    await window.getByText(/Exported \d+ captures to shop\.wacz/).waitFor();
    expect((await cli('verify', join(home, 'shop.wacz'))).code).toBe(0);

    await button('Delete captures').click();
    await window.getByLabel('And whose URL matches').fill('/tea');
    await window.getByText(/2 captures would go/).waitFor();
    await button('Delete now').click();
    await window.getByText(/Deleted 2 captures/).waitFor();
    expect(capturesIn(dir).filter(({ url }) => url.endsWith('/tea'))).toEqual([]);
    expect(errors).toEqual([]);
  });
});
