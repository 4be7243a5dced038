import { execFile, spawn } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { Collection } from '../../../src/collection/collection.ts';
import { WatchStore } from '../../../src/collection/watch-store.ts';
import { checkRun } from '../../../src/engine/watch/check-run.ts';
import { page } from '../../support/site.ts';
import { andanteCommand } from '../crawl/contenders.ts';
import { printTable, serveHosts } from './support.ts';

/** Each page also links to this many URLs off the site, which are in the frontier but are never fetched. */
const OUTSIDE_LINKS = 4;
const SETTLED_RUNS = 5;

function sizes(dir: string) {
  using collection = Collection.openForReading(dir);
  const tables = collection.db.all<{ name: string; bytes: number }>(
    'SELECT tbl_name AS name, sum(pgsize) AS bytes FROM dbstat JOIN sqlite_schema USING (name) GROUP BY tbl_name',
  );
  const bytesOf = (ending: string) =>
    readdirSync(dir).reduce((sum, name) => sum + (name.endsWith(ending) ? statSync(join(dir, name)).size : 0), 0);
  const table = (wanted: string) => tables.find(({ name }) => name === wanted).bytes;
  return {
    database: bytesOf('.sqlite'),
    captures: table('captures'),
    frontier: table('urls'),
    warc: bytesOf('.warc.gz'),
  };
}

/** The least CPU time of ten, for comparing the last run with the one before it as the watch did. */
async function comparisonMs(dir: string) {
  using collection = Collection.openForReading(dir);
  using store = new WatchStore(dir);
  const { settings, baselineRun: run, checkpoint } = store.read();
  const job = {
    dir,
    run,
    baselineRun: run - 1,
    checkpoint: { ...checkpoint, run: run - 1 },
    settings,
    monitorUrl: null,
  };
  let leastMs = Infinity;
  for (let round = 0; round < 10; round++) {
    const start = process.cpuUsage();
    await checkRun(collection, job);
    const { user, system } = process.cpuUsage(start);
    leastMs = Math.min(leastMs, (user + system) / 1000);
  }
  return Math.round(leastMs);
}

async function watched(dir: string, pages: number, runs: number) {
  const hosts = await serveHosts(({ url, headers }, response) => {
    const number = Number(/^\/catalogue\/item-(\d+)$/.exec(url)?.[1] ?? pages);
    if (number >= pages) return void response.writeHead(404).end();
    if (headers['if-none-match']) return void response.writeHead(304).end();
    const children = [1, 2].map((step) => number * 2 + step).filter((child) => child < pages);
    const outside = Array.from({ length: OUTSIDE_LINKS }, (_, index) => `http://elsewhere.test/${number}/${index}`);
    response.writeHead(200, { 'Content-Type': 'text/html', ETag: '"1"' });
    response.end(page(`Item ${number}`, ...children.map((child) => `/catalogue/item-${child}`), ...outside));
  });
  const andante = (...args: string[]) => {
    const [node, ...rest] = andanteCommand(...args);
    return [node, rest] as const;
  };
  const watch = async (count: number) => {
    const child = spawn(...andante('watch', dir, '--every', '1s', '--runs', String(count), '--json'), {
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    let unchanged = 0;
    for await (const line of createInterface(child.stdout))
      unchanged += Number(JSON.parse(line).outcome === 'unchanged');
    if (unchanged !== count) throw new Error(`Only ${unchanged} of ${count} runs were unchanged.`);
    return { ...sizes(dir), comparisonMs: await comparisonMs(dir) };
  };
  await promisify(execFile)(
    ...andante('crawl', `${hosts.origin(0)}/catalogue/item-0`, '--out', dir, '--preset', 'own-site'),
  );
  const wholeFrontier = sizes(dir).frontier;
  const [before, after] = [await watch(SETTLED_RUNS), await watch(runs)];
  hosts.close();
  const each = (part: keyof typeof after) => Math.round((after[part] - before[part]) / runs / pages);
  return {
    Pages: pages,
    Runs: runs,
    Databases: each('database'),
    'Of that, captures': each('captures'),
    'Of that, frontier': each('frontier'),
    'A whole frontier': Math.round(wholeFrontier / pages),
    WARC: each('warc'),
    'First comparison, ms': before.comparisonMs,
    'Last, ms': after.comparisonMs,
  };
}

export async function measureWatch(dir: string, runs: number) {
  const rows = await Promise.all([watched(join(dir, 'large'), 1000, 20), watched(join(dir, 'long'), 50, runs)]);
  printTable('Bytes for each unchanged URL and run, and the time to compare two runs', rows);
}
