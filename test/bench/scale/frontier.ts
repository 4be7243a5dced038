import { closeSync, openSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { page } from '../../support/site.ts';
import { andanteCommand, timed } from '../crawl/contenders.ts';
import { percentile } from '../percentile.ts';
import { printTable, serveHosts } from './support.ts';

const SIZES = [
  { urls: 100_000, targets: 100 },
  { urls: 100_000, targets: 10_000 },
  { urls: 1_000_000, targets: 100 },
  { urls: 1_000_000, targets: 10_000 },
  { urls: 10_000_000, targets: 10_000 },
];
const [PAGES, ROUNDS] = [30_000, 3];
const pathOf = (number: number) => `/articles/2026/a-section-of-the-site/${number}`;

/** Sites with `urls` queued over them. Each page has ten links: nine to pages that are known already, and a new one. */
async function seededSites(dir: string, { urls, targets }: (typeof SIZES)[0]) {
  const urlsPerTarget = urls / targets;
  let firstRequestAtMs: number | null = null;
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
  const [list, collection] = [join(dir, 'seeds.txt'), join(dir, `${urls}-${targets}`)];
  const file = openSync(list, 'w');
  for (let target = 0; target < targets; target++) {
    writeSync(
      file,
      Array.from({ length: urlsPerTarget }, (_, number) => `${hosts.origin(target)}${pathOf(number)}\n`).join(''),
    );
  }
  closeSync(file);
  const seeding = await timed(
    [andanteCommand('crawl', '--seeds', list, '--out', collection, '--preset', 'own-site', '--max-pages', '1')],
    dir,
  );
  rmSync(list);
  const rounds = [];
  async function crawlMore() {
    const startedMs = performance.now();
    firstRequestAtMs = null;
    const cost = await timed(
      [andanteCommand('resume', collection, '--max-pages', `${PAGES * (rounds.length + 1)}`)],
      dir,
    );
    rounds.push({ ...cost, startSeconds: (firstRequestAtMs - startedMs) / 1000 });
    console.error(urls, targets, rounds.at(-1));
  }
  return { urls, targets, seeding, rounds, crawlMore, close: hosts.close };
}

/**
 * The command line reads a seed list and fetches every robots.txt. Then it resumes, for 30,000 pages at a time. The
 * sizes take turns, because a shared machine's speed drifts by more than they differ.
 */
export async function measureFrontier(dir: string, maxUrls: number) {
  const crawls = [];
  for (const size of SIZES) if (size.urls <= maxUrls) crawls.push(await seededSites(dir, size));
  for (let round = 0; round < ROUNDS; round++) for (const crawl of crawls) await crawl.crawlMore();
  for (const crawl of crawls) crawl.close();
  const rows = crawls.map(({ urls, targets, seeding, rounds }) => {
    const pageMs = (share: number) =>
      percentile(
        rounds.map(({ cpuSeconds }) => (cpuSeconds * 1000) / PAGES),
        share,
      ).toFixed(2);
    return {
      'Queued URLs': urls.toLocaleString('en-US'),
      Targets: targets.toLocaleString('en-US'),
      'Seeding, s': Math.round(seeding.seconds),
      'Peak while seeding, MB': Math.round(seeding.peakBytes / 1e6),
      'Resume to first request, s': percentile(
        rounds.map(({ startSeconds }) => startSeconds),
        0.5,
      ).toFixed(1),
      'CPU a page, ms': pageMs(0.5),
      Range: `${pageMs(0)}–${pageMs(1)}`,
      'Peak while crawling, MB': Math.round(Math.max(...rounds.map(({ peakBytes }) => peakBytes)) / 1e6),
    };
  });
  printTable('The command line with a large frontier', rows);
}
