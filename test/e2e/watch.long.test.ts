import { describe, expect, test } from 'vitest';
import { cli, crawl, startCli, until } from '../support/crawl.ts';
import { RECIPES, recipeFile, startShop } from '../support/noisy-shop.ts';
import { startWebhook } from '../watch/support.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

async function crawledShop() {
  const [shop, hook] = [await startShop(), await startWebhook()];
  const { dir, engine } = await crawl({ seeds: [shop.origin] });
  await engine.request('close', {});
  shop.product('Teapot').price = 9.5;
  return { shop, hook, dir };
}

describe.runIf(canOpenWindow)('in the app', () => {
  test('a watch is set up, reports a price, goes on from the tray and after a restart', {
    timeout: 180_000,
  }, async () => {
    const { shop, hook, dir } = await crawledShop();
    const { app, window, home, errors, go, tab, button, chooseFile, runState } = await openApp([dir]);
    await app.evaluate(({ Notification }) => {
      Notification.prototype.show = function () {
        globalThis.notices = [...(globalThis.notices ?? []), `${this.title}. ${this.body}`];
        // As macOS answers an unsigned app.
        const { platform } = process;
        Object.defineProperty(process, 'platform', { value: 'darwin' });
        this.emit('failed');
        Object.defineProperty(process, 'platform', { value: platform });
      };
    });
    await runState('Finished');
    await go('Schedule');
    await window.getByLabel('Crawl again every').fill('often');
    await button('Start watching').click();
    await window.getByText('"often" is not an interval').waitFor();
    await window.getByLabel('Crawl again every').fill('1d');
    await tab('Rows').click();
    await chooseFile(recipeFile(RECIPES.list));
    await button('Load a recipe…').click();
    await window.getByText('sku, name, price of each li.product').waitFor();
    await window.getByLabel('Webhook').fill(`${hook.origin}/hook`);
    await button('Start watching').click();
    await window.getByRole('heading', { name: /^Next run in 2\d/ }).waitFor();
    await button('Run now').click();
    await window.getByText('Webhook sent').waitFor({ timeout: 60_000 });
    await window.getByText('Notice sent').waitFor();
    await expect
      .poll(() => app.evaluate(() => globalThis.notices), PATIENTLY)
      .toEqual(['crawl: 1 row changed. Teapot, price: 13 → 9.5']);
    const notices = window.getByRole('region', { name: 'Notices' });
    await notices.getByText('Teapot, price: 13 → 9.5').waitFor();
    await notices.getByText('It shows none for an unsigned build').waitFor();
    await button('Dismiss this notice').click();
    await notices.waitFor({ state: 'detached' });

    await button('Show run 2').click();
    await window.getByRole('gridcell', { name: /price: 13 → 9.5/ }).click();
    const dots = window.getByRole('figure', { name: 'price over the runs' }).locator('.recharts-line-dot');
    await expect.poll(() => dots.count(), PATIENTLY).toBe(2);
    await tab('Content').click();
    await window.getByRole('columnheader', { name: '3 pages' }).waitFor();
    await button('Watch or ignore parts of pages').click();
    await window.getByRole('textbox', { name: 'Ignore' }).fill('.price\njson:$..price');
    await button('Compare').click();
    await window.getByText('No page has changed').waitFor();
    expect(errors).toEqual([]);

    const isHidden = await app.evaluate(({ BrowserWindow }) => {
      const [monitor] = BrowserWindow.getAllWindows();
      monitor.close();
      return !monitor.isVisible();
    });
    expect(isHidden).toBe(true);
    shop.remove('Mug');
    await cli('watch', dir, '--now');
    await until(() => hook.alerts.length === 2);
    await expect.poll(() => app.evaluate(() => globalThis.notices.length), PATIENTLY).toBe(2);
    await app.close();

    shop.product('Tray').price = 1;
    await cli('watch', dir, '--every', '1s', '--save');
    const again = (await openApp([], home)).window.getByRole('region', { name: 'Notices' });
    // It came while the window was hidden.
    await again.getByText('Mug').waitFor();
    expect(await again.innerText()).not.toContain('Teapot');
    await expect.poll(() => hook.alerts.at(-1).changes[0].text, { timeout: 60_000 }).toBe('Tray, price: 17 → 1');
  });
});

test.runIf(hasChromium)(
  "a server keeps a saved watch, and its alert's link opens the capture",
  { timeout: 180_000 },
  async () => {
    const { hook, dir } = await crawledShop();
    await cli(
      'watch',
      dir,
      '--every',
      '1d',
      '--select',
      'json:offers',
      '--webhook',
      `${hook.origin}/hook`,
      '--desktop',
      '--save',
    );
    const { child } = startCli('serve', `${dir}/..`, '--port', '0');
    const address = new URL(await new Promise((resolve) => child.stdout.once('data', (line) => resolve(String(line)))));
    address.search = '?collection=crawl&screen=watch';
    const { tab, button } = await openBrowser(address.href);
    await button('Run now').click();
    await tab.getByText('crawl: 1 page changed. Teapot, Product.offers.price: 13 → 9.5').waitFor({ timeout: 60_000 });
    await until(() => hook.alerts.length > 0);
    await tab.goto(hook.alerts[0].changes[0].before.link);
    await tab.frameLocator('iframe').getByText('$13.00').waitFor();
  },
);
