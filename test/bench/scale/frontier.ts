import { closeSync, openSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { page } from '../../support/site.ts';
import { andanteCommand, timed } from '../crawl/contenders.ts';
import { printTable, serveHosts } from './support.ts';

const PAGES = 30_000;
const pathOf = (number: number) => `/articles/2026/a-section-of-the-site/${number}`;

/**
 * The command line reads a seed list and fetches every robots.txt. Then it resumes, for 30,000 pages. Each page has
 * ten links: nine to pages that are queued already, and one to a new page.
 */
export async function measureFrontier(dir: string, sizes: [urls: number, targets: number][]) {
  let firstRequestAtMs: number | null = null;
  let urlsPerTarget = 0;
  const hosts = await serveHosts(({ url }, response) => {
    firstRequestAtMs ??= performance.now();
    if (url === '/robots.txt')
      return void response.writeHead(200, { 'Content-Type': 'text/plain' }).end('User-agent: *\nDisallow: /private\n');
    const number = Number(url.slice(url.lastIndexOf('/') + 1));
    const links = Array.from({ length: 9 }, (_, index) => pathOf((number * 7919 + index * 104_729) % urlsPerTarget));
    response
      .writeHead(200, { 'Content-Type': 'text/html' })
      .end(page(`Page ${number}`, ...links, pathOf(number + urlsPerTarget)));
  });
  const rows = [];
  for (const [urls, targets] of sizes) {
    urlsPerTarget = urls / targets;
    const [list, collection] = [join(dir, 'seeds.txt'), join(dir, 'collection')];
    const file = openSync(list, 'w');
    for (let target = 0; target < targets; target++) {
      writeSync(
        file,
        Array.from({ length: urlsPerTarget }, (_, number) => `${hosts.origin(target)}${pathOf(number)}\n`).join(''),
      );
    }
    closeSync(file);
    const first = await timed(
      [andanteCommand('crawl', '--seeds', list, '--out', collection, '--preset', 'own-site', '--max-pages', '1')],
      dir,
    );
    const startedMs = performance.now();
    firstRequestAtMs = null;
    const second = await timed([andanteCommand('resume', collection, '--max-pages', `${PAGES}`)], dir);
    rows.push({
      'Queued URLs': urls.toLocaleString('en-US'),
      Targets: targets.toLocaleString('en-US'),
      'Seeding, s': Math.round(first.seconds),
      'Peak while seeding, MB': Math.round(first.peakBytes / 1e6),
      'Resume to first request, s': ((firstRequestAtMs - startedMs) / 1000).toFixed(1),
      'CPU a page, ms': ((second.cpuSeconds * 1000) / PAGES).toFixed(2),
      'Peak while crawling, MB': Math.round(second.peakBytes / 1e6),
    });
    console.error(rows.at(-1));
    for (const path of [list, collection]) rmSync(path, { recursive: true });
  }
  hosts.close();
  printTable('The command line with a large frontier', rows);
}
