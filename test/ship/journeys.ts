// What has to work however Andante was installed. `andante` is the path of its command.
import { expect } from 'vitest';
import { PATIENTLY } from '../e2e/app.ts';
import { endlessSite } from '../remote/support.ts';
import { tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { startWebhook } from '../watch/support.ts';
import { run, start } from './support.ts';

/** Only its script knows the price and the link. */
export async function scriptBuiltShop() {
  const shop = { price: 13 };
  const script = () =>
    `<script>document.body.innerHTML += '<p class=price>' + (${shop.price} + 0) + '</p><a href=/' + 'hid' + 'den>More</a>'</script>`;
  const site = await startSite((path) => ({ '/': page('Shop') + script(), '/hidden': page('Hidden') })[path]);
  return Object.assign(shop, site);
}

export async function renderAndWatch(andante: string, ...flags: string[]) {
  const [dir, shop, hook] = [tempDir(), await scriptBuiltShop(), await startWebhook()];
  const own = ['--preset', 'own-site', '--render', 'always', ...flags];
  await run(dir, andante, 'crawl', shop.origin, '--out', 'shop', ...own);
  expect(await run(dir, andante, 'cat', 'shop', shop.origin, '--rendered')).toContain('<p class="price">13</p>');
  expect(await run(dir, andante, 'ls', 'shop')).toContain('/hidden');

  shop.price = 9.5;
  const alerts = ['--select', '.price', '--webhook', hook.origin];
  await run(dir, andante, 'watch', 'shop', '--every', '1d', '--now', '--runs', '1', ...alerts);
  expect(hook.alerts.map(({ changes }) => changes[0].text)).toEqual([expect.stringContaining('13 → 9.5')]);
}

/** Steers the crawl of an endless site, which some other process is running in `dir`. */
export async function steer(andante: string, dir: string) {
  const status = async () => JSON.parse(await run('/', andante, 'status', dir, '--json'));
  await expect.poll(status, { ...PATIENTLY, timeout: 60_000 }).toMatchObject({ state: 'crawling' });
  await run('/', andante, 'set', dir, '--max-rate', '3');
  await run('/', andante, 'pause', dir);
  expect(await status()).toMatchObject({ state: 'paused', targets: [{ maxRate: 3 }] });
  await run('/', andante, 'stop', dir, '--wait');
  expect(await status()).toMatchObject({ state: 'ended', endReason: 'stopped' });
}

export async function crawlAndSteer(andante: string) {
  const [dir, site] = [`${tempDir()}/endless`, await endlessSite()];
  const crawl = start(andante, ['crawl', `${site.origin}/0`, '--out', dir], {});
  await steer(andante, dir);
  await crawl.exited;
}
