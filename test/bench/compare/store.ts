// What a collection's size costs: seeding, freeing a long queue, and pruning.
import { closeSync, cpSync, openSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Database } from '../../../src/collection/database.ts';
import { formatCount } from '../../../src/protocol/format.ts';
import { page } from '../../support/site.ts';
import { serveHosts } from '../scale/support.ts';
import { serveGenerated } from './answers.ts';
import type { Build, Comparison } from './comparison.ts';

const [SEEDS, TARGETS, ADDED_SEEDS, LONG_QUEUE] = [10_000_000, 10_000, 1_000_000, 1_000_000];
const PRUNED_SITES = [3000, 30_000];
const ROBOTS = 'User-agent: *\nDisallow: /private\n';
/** Larger than any list, so stepping by it visits each place once. */
const PRIME = 179_424_673;

/** Target by target, or shuffled. */
function writeList(path: string, origins: string[], count: number, isShuffled = false) {
  const file = openSync(path, 'w');
  const urlAt = (line: number) => {
    const number = isShuffled ? (line * PRIME) % count : line;
    const origin = origins[Math.floor((number * origins.length) / count)];
    return `${origin}/articles/2026/a-section-of-the-site/${number}\n`;
  };
  for (let start = 0; start < count; start += 10_000)
    writeSync(file, Array.from({ length: Math.min(10_000, count - start) }, (_, at) => urlAt(start + at)).join(''));
  closeSync(file);
}

function query({ dir }: Build, sql: string) {
  using db = new Database(join(dir, 'site/andante.sqlite'), true);
  db.exec('PRAGMA busy_timeout = 10000');
  return db.all<Record<string, unknown>>(sql);
}

const clear = ({ dir }: Build) => rmSync(join(dir, 'site'), { recursive: true, force: true });

/** The command line reads a list, fetches every robots.txt, frees every queue and fetches one page. */
export async function compareSeeding(comparison: Comparison) {
  const hosts = await serveHosts(({ url }, response) => {
    const isRobots = url === '/robots.txt';
    response.writeHead(200, { 'Content-Type': isRobots ? 'text/plain' : 'text/html' });
    response.end(isRobots ? ROBOTS : page(url));
  });
  const origins = Array.from({ length: comparison.sized(TARGETS) }, (_, index) => hosts.origin(index));
  const list = join(comparison.dir, 'seeds.txt');
  const crawl = (build: Build, ...seeds: string[]) =>
    build.run('crawl', ...seeds, '--out', 'site', '--preset', 'own-site', '--max-pages', '1');
  const counted = async (build: Build, running: ReturnType<Build['run']>) => {
    const cost = await running;
    const output = JSON.stringify(query(build, 'SELECT state, count FROM url_totals WHERE count > 0'));
    clear(build);
    return { ...cost, output };
  };
  const [count, added] = [comparison.sized(SEEDS), comparison.sized(ADDED_SEEDS)];
  const lists = { sorted: origins, shuffled: origins, 'shuffled on one target': origins.slice(0, 1) };
  try {
    for (const [name, listed] of Object.entries(lists)) {
      const title = `Seeding ${formatCount(count)} URLs, ${name}`;
      if (comparison.isWanted(title)) writeList(list, listed, count, name !== 'sorted');
      await comparison.measure(title, (build) => counted(build, crawl(build, '--seeds', list)));
    }
    for (const order of ['sorted', 'shuffled']) {
      writeList(list, origins.slice(0, Math.ceil(added / 1000)), added, order === 'shuffled');
      // The release has no `add`, and its `resume` also fetches each robots.txt.
      await comparison.measure(`\`resume --seeds\` with ${formatCount(added)} URLs, ${order}`, async (build) => {
        await crawl(build, origins[0]);
        return counted(build, build.run('resume', 'site', '--seeds', list, '--max-pages', '2'));
      });
    }
  } finally {
    hosts.close();
  }
}

/** Beside the long queue, another site has a chain of pages, so each of its requests needs a commit. */
export async function compareStall(comparison: Comparison) {
  let crawling: { build: Build; requestsAtMs: number[]; robotsTries: number; freedAt: number | null };
  const count = comparison.sized(LONG_QUEUE);
  const hosts = await serveHosts(({ url, headers }, response) => {
    const { build, requestsAtMs } = crawling;
    const isChain = `http://${headers.host}` === hosts.origin(1);
    const waiting = () => Number(query(build, `SELECT count FROM url_totals WHERE state = 'waiting'`)[0]?.count ?? 0);
    if (url === '/robots.txt') {
      // Only after a failed try does a long list wait.
      if (!isChain && ++crawling.robotsTries === 1) return void response.writeHead(500).end();
      const answer = () => response.writeHead(200, { 'Content-Type': 'text/plain' }).end(ROBOTS);
      if (isChain) return void answer();
      const answerOnceAllWait = () => (waiting() < count ? setTimeout(answerOnceAllWait, 200) : answer());
      return void answerOnceAllWait();
    }
    if (isChain) requestsAtMs.push(performance.now());
    if (isChain && crawling.robotsTries > 1 && waiting() === 0) crawling.freedAt ??= requestsAtMs.length;
    const goesOn = isChain && requestsAtMs.length < (crawling.freedAt ?? Infinity) + 3;
    const links = goesOn ? [`/link-${requestsAtMs.length.toString(36)}x`] : [];
    response.writeHead(200, { 'Content-Type': 'text/html' }).end(page(url, ...links));
  });
  const [list, config] = ['seeds.txt', 'settings.json'].map((name) => join(comparison.dir, name));
  writeList(list, [hosts.origin(0)], count, true);
  const targets = { [new URL(hosts.origin(0)).hostname]: { maxTargetPages: 5 } };
  writeFileSync(config, JSON.stringify({ preset: 'own-site', holdTraps: false, targets }));
  const title = `The longest gap on another site while robots.txt frees ${formatCount(count)} URLs (CPU: the whole run)`;
  await comparison
    .measure(title, async (build) => {
      crawling = { build, requestsAtMs: [], robotsTries: 0, freedAt: null };
      const cost = await build.run('crawl', hosts.origin(1), '--seeds', list, '--config', config, '--out', 'site');
      clear(build);
      const { requestsAtMs, freedAt } = crawling;
      if (freedAt === null) throw new Error('The chain of pages ended before the queue was free.');
      const gapsMs = requestsAtMs.slice(1).map((atMs, index) => atMs - requestsAtMs[index]);
      return { ...cost, seconds: Math.max(...gapsMs) / 1000 };
    })
    .finally(hosts.close);
}

/** From a collection that has its search index: every other page, and then the older of two runs. */
export async function comparePruning(comparison: Comparison) {
  for (const pages of PRUNED_SITES.map((count) => comparison.sized(count))) {
    const hosts = await serveGenerated(pages);
    const crawl = async (build: Build) => {
      await build.run('crawl', `${hosts.origin(0)}/0`, '--preset', 'own-site', '--out', `whole-${pages}`);
      await build.run('search', `whole-${pages}`, 'w2ord', '--limit', '1');
    };
    const prune = async (build: Build, flags: () => string[]) => {
      cpSync(join(build.dir, `whole-${pages}`), join(build.dir, 'site'), { recursive: true });
      const cost = await build.run('prune', 'site', ...flags(), '--yes');
      const output = JSON.stringify(query(build, `SELECT url FROM captures WHERE kind = 'page' ORDER BY url`));
      clear(build);
      return { ...cost, output };
    };
    const [byPattern, byAge] = [
      `Pruning half of ${formatCount(pages)} pages`,
      `Pruning the older of two runs of ${formatCount(pages)}`,
    ];
    try {
      if (comparison.isWanted(byPattern) || comparison.isWanted(byAge)) await comparison.prepare(crawl);
      await comparison.measure(byPattern, (build) => prune(build, () => ['--match', '/\\d*[13579]$']));
      if (!comparison.isWanted(byAge)) continue;
      // The cut-off moves on while the command starts.
      const betweenMs = Date.now();
      await sleep(5000);
      await comparison.prepare(crawl);
      const days = () => ((Date.now() - betweenMs) / 86_400_000).toFixed(9);
      await comparison.measure(byAge, (build) => prune(build, () => ['--older-than', days()]));
    } finally {
      hosts.close();
    }
  }
}
