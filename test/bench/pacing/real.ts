// The built command line, with default settings, against real limiters and a small server, all in one crawl.
import type { Server } from 'node:http';
import { freePort } from '../../../scripts/support.ts';
import { seededRandom } from '../../support/random.ts';
import { Installation } from '../../support/software/installation.ts';
import { drawSharedZone, installLimiters, type LoggedAnswer, REAL_LIMITERS } from './real-limiters.ts';
import { type Job, serveOneWorker } from './real-sites.ts';
import { mean } from './score.ts';
import { runCli } from './sockets.ts';

const TEN_MINUTES_MS = 600_000;
const SHARED_NAMES = ['shop', 'blog', 'wiki', 'forum'];

interface LimitedHost {
  name: string;
  limit: string;
  rate: number;
  log(): LoggedAnswer[];
}

const percent = (share: number) => `${(share * 100).toFixed(0)}%`;

function print(title: string, heads: string[], rows: (string | number)[][]) {
  const rule = heads.map((_, index) => (index < 2 ? '---' : '--:'));
  console.log(`\n${title}\n\n${[heads, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

/** A host's time starts at its first request. */
function scoreHost({ name, limit, rate, log }: LimitedHost, seconds: number) {
  const answers = log().toSorted((a, b) => a.atMs - b.atMs);
  const startMs = answers[0]?.atMs;
  if (startMs === undefined) throw new Error(`The log of "${name}" is empty.`);
  const pages = answers.filter(
    ({ atMs, status, path }) => status === 200 && path !== '/robots.txt' && atMs < startMs + seconds * 1000,
  );
  const refusedMs = answers.filter(({ status }) => status >= 400).map(({ atMs }) => atMs - startMs);
  const inTenMinutes = refusedMs.map(
    (fromMs) => refusedMs.filter((atMs) => atMs >= fromMs && atMs <= fromMs + TEN_MINUTES_MS).length,
  );
  const use = Math.min(1, pages.length / (rate * seconds));
  return { name, limit, use, refusedMs, most: Math.max(0, ...inTenMinutes) };
}

function printHosts(title: string, hosts: LimitedHost[], seconds: number) {
  const scores = hosts.map((host) => scoreHost(host, seconds));
  const rows = scores.map(({ name, limit, use, refusedMs, most }) => {
    const firstFive = refusedMs.slice(0, 5).map((atMs) => Math.round(atMs / 1000));
    return [name, limit, percent(use), refusedMs.length, most, firstFive.join(', ')];
  });
  const uses = scores.map(({ use }) => use);
  const counts = [scores.map(({ refusedMs }) => refusedMs.length), scores.map(({ most }) => most)];
  if (scores.length > 1) {
    rows.push(['**Mean**', '', percent(mean(uses)), ...counts.map((values) => mean(values).toFixed(1)), '']);
    rows.push(['**Worst**', '', percent(Math.min(...uses)), ...counts.map((values) => Math.max(...values)), '']);
  }
  print(title, ['Limiter', 'Limit', 'Use', 'Refusals', 'Most in 10 minutes', 'First five, at second'], rows);
}

/** A visitor's wait ends when the worker turns to them. */
function oneWorkerRow(jobs: Job[], seconds: number) {
  const endMs = (jobs[0]?.arrivedMs ?? 0) + seconds * 1000;
  const inTime = jobs.filter(({ startedMs }) => startedMs < endMs);
  const crawled = inTime.filter(({ isVisitor }) => !isVisitor);
  const busyMs = crawled.reduce((sum, { startedMs, endedMs }) => sum + Math.min(endedMs, endMs) - startedMs, 0);
  const waits = inTime.filter(({ isVisitor }) => isVisitor).map((job) => (job.startedMs - job.arrivedMs) / 1000);
  const wait = waits.length > 0 ? `${mean(waits).toFixed(2)} s` : '';
  return ['one worker', '0.08 to 0.9 s', percent(busyMs / 1000 / seconds), waits.length, wait];
}

/** Copy n draws from `seed + n`, so it can be run again alone. The collection is kept if it has an `out`. */
export async function againstRealLimiters(seed: number, minutes: number, copies: number, out?: string) {
  installLimiters();
  // The limiters are in process groups of their own, and are ended as this process exits.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  const [home, seconds] = [new Installation(), minutes * 60];
  const servers: Server[] = [];
  const origins: string[] = [];
  const limited: LimitedHost[] = [];
  const shared: LimitedHost[] = [];
  const small: Job[][] = [];
  try {
    for (let copy = 0; copy < copies; copy++) {
      const random = seededRandom(seed + copy);
      const ownAddress = async () => {
        const address = { host: `127.${copy + 1}.${origins.length % 250}.1`, port: await freePort() };
        origins.push(`${address.host}:${address.port}`);
        return address;
      };
      for (const [name, draw] of Object.entries(REAL_LIMITERS)) {
        const limiter = draw(random);
        limited.push({ name, ...limiter, log: await limiter.start({ home, servers, address: await ownAddress() }) });
      }
      // Names under localhost need no name server, and all lead to this address.
      const [zone, address] = [drawSharedZone(random), { host: '127.0.0.1', port: await freePort() }];
      shared.push({ name: 'nginx, one zone, 429', ...zone, log: await zone.start({ home, servers, address }) });
      origins.push(...SHARED_NAMES.map((name) => `${name}${copy}.localhost:${address.port}`));
      small.push(await serveOneWorker(await ownAddress(), random, servers));
    }
    const seeds = origins.map((origin) => `http://${origin}/p/0`);
    await runCli(['crawl', ...seeds, '--out', out ?? home.path('collection'), '--duration', `${seconds}`]);
    printHosts(`Real limiters for ${minutes} min, seed ${seed}`, limited, seconds);
    printHosts('Four names on one address and port, in total', shared, seconds);
    const heads = ['Server', 'A page costs', "The crawler's share of its time", 'Visitors', 'Their mean wait'];
    print(
      'A small server',
      heads,
      small.map((jobs) => oneWorkerRow(jobs, seconds)),
    );
  } finally {
    for (const server of servers) server.close().closeAllConnections();
    await home.remove();
  }
}
