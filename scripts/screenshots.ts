// Makes docs/images from crawls of the practice sites. Linux only: ImageMagick takes the whole screen, replay view included.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startPracticeWeb } from '../src/demo/server.ts';
import { findElectron } from '../src/system/find-electron.ts';
import { hasProgram, installPackages } from '../src/system/system-packages.ts';
import { buildAll } from './build-all.ts';
import { ROOT } from './bundles.ts';
import { launchApp } from './drive-app.ts';
import { freePort, restartOnVirtualDisplay } from './support.ts';

const [WIDTH, HEIGHT] = (process.env.SHOT_SIZE ?? '1400x900').split('x').map(Number) as [number, number];
const CRAWL_MS = Number(process.env.SHOT_AFTER_SECONDS ?? 100) * 1000;
const CRAWL_TIMEOUT_MS = 180_000;
/** A toast covers the top of the window for this long. */
const TOAST_MS = 8000;
const outDir = process.argv[2] ?? join(ROOT, 'docs', 'images');

if (!process.env.SHOT_DISPLAY) {
  if (!hasProgram('xvfb-run') || !hasProgram('import'))
    installPackages(['xvfb', 'xauth', 'imagemagick', 'fonts-noto-cjk'], 'Screenshots');
  restartOnVirtualDisplay(`${WIDTH}x${HEIGHT}`, { ...process.env, SHOT_DISPLAY: '1' });
}

await buildAll();
mkdirSync(outDir, { recursive: true });
const home = mkdtempSync(join(tmpdir(), 'andante-'));
const { app, window, button, tab, go, resize, theme, errors } = await launchApp(findElectron().executable, home);

async function shoot(name: string): Promise<void> {
  await window.mouse.move(70, 500);
  await sleep(1500);
  execFileSync('import', ['-window', 'root', '-depth', '8', join(outDir, `${name}.png`)]);
}

/** A proxy that leads only to loopback. A real one would ask a name server for the demo's hosts. */
async function startProxy(): Promise<string> {
  const server = createServer((asked, answer) => {
    const { port, pathname, search } = new URL(asked.url ?? '');
    request({ host: '127.0.0.1', port, path: pathname + search, headers: asked.headers }, (response) => {
      response.pipe(answer.writeHead(response.statusCode ?? 502, response.headers));
    })
      .on('error', () => answer.destroy())
      .end();
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Scrolls each replay of a page to its first product, once `count` of them have loaded. */
async function showFirstProduct(url: string, count: number): Promise<void> {
  const views = () => app.windows().filter((view) => view.url() === url);
  while (views().length < count) await sleep(200);
  for (const view of views()) {
    await view.waitForLoadState();
    await view
      .locator('a.card')
      .first()
      .evaluate((card) => card.scrollIntoView({ block: 'end' }));
  }
}

/** Follows the guides to a spreadsheet and a watch. */
async function shootShop(): Promise<void> {
  const before = await startPracticeWeb();
  const url = `http://shop.localhost:${before.port}/teapots/`;
  await window.getByLabel('URLs to crawl').fill(url);
  await window.getByLabel('Save in').fill(join(home, 'teapots'));
  await window.getByLabel('Follow links to').selectOption('prefix');
  await button('Start crawl').click();
  await window.getByText(/^Finished/).waitFor({ timeout: CRAWL_TIMEOUT_MS });
  await before.close();
  await go('Extract');
  await window.getByRole('button', { name: 'List: a.card' }).click();
  await window.getByText('60 rows from').waitFor();
  await showFirstProduct(url, 1);
  await shoot('extract');

  const after = await startPracticeWeb({ port: before.port, isSale: true });
  await go('Schedule');
  await tab('Rows').click();
  await button('Use the recipe from Extract').click();
  await button('Start watching').click();
  await button('Run now').click();
  await button('Show run 2').waitFor({ timeout: CRAWL_TIMEOUT_MS });
  await after.close();
  await button('Switch off').click();
  await go('Changes');
  await window.getByRole('gridcell', { name: 'Plain teapot in rose' }).click();
  await showFirstProduct(url, 2);
  await sleep(TOAST_MS);
  await shoot('changes');
  await button('Dismiss this notice').click();
  await go('New crawl');
  await window.getByLabel('Follow links to').selectOption('host');
}

try {
  await resize(WIDTH, HEIGHT);
  await theme('light');
  await shootShop();
  await window.getByLabel('Save in').fill('crawls/example');
  await window.getByLabel('URLs to crawl').focus();
  await shoot('start');
  await button('Try the demo').click();
  await sleep(CRAWL_MS);
  await window.getByRole('gridcell', { name: 'shop.localhost', exact: true }).click();
  await shoot('monitor');
  await theme('dark');
  await button('Close the details').click();
  await shoot('monitor-dark');
  await theme('light');
  await go('Frontier');
  await shoot('frontier');
  await go('Archive');
  await window.getByLabel('Target', { exact: true }).selectOption('trails.localhost');
  await sleep(500);
  await window.getByRole('gridcell').first().click();
  await tab('Replay').click();
  await sleep(3000);
  await shoot('archive');
  await go('Settings');
  const proxies = [`127.0.0.1:${await freePort()} label=tokyo country=jp`];
  for (const [label, country] of Object.entries({ paris: 'fr', denver: 'us', boston: 'us', berlin: 'de' }))
    proxies.unshift(`${await startProxy()} label=${label} country=${country}`);
  await button('Use a proxy…').click();
  await window.getByLabel('Proxies to add').fill(proxies.join('\n'));
  await button('Add 5 exits').click();
  await window.getByRole('gridcell', { name: 'berlin', exact: true }).click();
  await sleep(TOAST_MS);
  for (const [label, value] of Object.entries({ 'Price per GB': '8', 'Spending cap': '25' })) {
    await window.getByLabel(label).fill(value);
    await window.getByLabel(label).press('Enter');
    await window.getByText(`${label} changed.`).waitFor();
  }
  await sleep(20_000);
  await shoot('exits');
  if (errors.length > 0) throw new Error(errors.join('\n'));
} finally {
  await app.close();
  rmSync(home, { recursive: true, force: true });
}
