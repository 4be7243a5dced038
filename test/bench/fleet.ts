// What a fleet costs its Redis, and how well three workers find hidden limits together. docs/performance.md has the results.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { freePort } from '../../scripts/support.ts';
import { page } from '../support/site.ts';
import { printTable } from './pacing/score.ts';
import { overSockets, runCli } from './pacing/sockets.ts';

const TARGETS = 50;
const NEW_LINKS = 5;
const MENU = Array.from({ length: 30 }, (_, index) => `/articles/2026/a-section-of-the-site/${index}`);
const PAGES = 10_000;

async function measureCost(url: string, dir: string, workers: number) {
  const client = new Redis(url);
  await client.flushall();
  let requests = 0;
  const server = createServer((request, response) => {
    const number = Number(/\d+$/.exec(request.url ?? '')?.[0] ?? Number.NaN);
    const children = Array.from(
      { length: NEW_LINKS },
      (_, child) => MENU[0].slice(0, -1) + (number * NEW_LINKS + child + 1),
    );
    requests++;
    response
      .writeHead(Number.isNaN(number) ? 404 : 200, { 'Content-Type': 'text/html' })
      .end(page(`Page ${number}`, ...MENU, ...children));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const seeds = Array.from({ length: TARGETS }, (_, index) => `http://site${index}.localhost:${port}${MENU[0]}`);
  const gauge = async () => {
    const info = await client.info('everything');
    const read = (pattern: string) => Number(new RegExp(`${pattern}([\\d.]+)`).exec(info)?.[1] ?? 0);
    return {
      cpuSeconds: read('used_cpu_sys:') + read('used_cpu_user:'),
      bytes: read('used_memory:'),
      calls: read('cmdstat_evalsha:calls='),
    };
  };
  const before = await gauge();
  const flags = ['--redis', url, '--name', 'cost', '--rate', '5', '--max-rate', '5', '--max-pages', `${PAGES}`];
  await Promise.all(
    Array.from({ length: workers }, (_, index) =>
      runCli(['worker', ...seeds, ...flags, '--out', join(dir, `${workers}-${index}`)]),
    ),
  );
  const after = await gauge();
  const known = await client.hlen('andante:fleet:cost:seen');
  const logs = await client.keys('andante:log:*');
  await client.del(...logs);
  const withoutLogs = await gauge();
  const cells = [
    workers,
    (((after.cpuSeconds - before.cpuSeconds) * 1000) / requests).toFixed(2),
    ((after.calls - before.calls) / requests).toFixed(1),
    Math.round((withoutLogs.bytes - before.bytes) / known),
    Math.round((after.bytes - withoutLogs.bytes) / logs.length / 1000),
  ];
  console.log(`| ${cells.join(' | ')} |`);
  server.close().closeAllConnections();
  client.disconnect();
}

const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), 'andante-bench-'))];
const redis = spawn('redis-server', [
  '--bind',
  '127.0.0.1',
  '--port',
  `${port}`,
  '--dir',
  dir,
  '--appendonly',
  'yes',
  '--save',
  '',
]);
redis.on('error', () => console.error('This benchmark needs redis-server on the PATH. "npm test" installs it.'));
await once(redis, 'spawn');
await sleep(500);
const url = `redis://127.0.0.1:${port}`;
try {
  console.log(`${PAGES} pages over ${TARGETS} targets at 5/s each, with ${NEW_LINKS} new links on a page\n`);
  console.log(
    '| Workers | Redis CPU a request, ms | Scripts a request | Bytes a known URL | Log of a target, kB |\n|--:|--:|--:|--:|--:|',
  );
  for (const workers of [1, 3, 6]) await measureCost(url, dir, workers);
  const worker = ['worker', '--redis', url, '--name', 'pacing'];
  const rows = await overSockets(1, [worker, worker, worker]);
  printTable('Three workers, 2 minutes over sockets', [...rows, ['All', rows.flatMap(([, scores]) => scores)]]);
} finally {
  redis.kill('SIGKILL');
  await once(redis, 'exit');
  rmSync(dir, { recursive: true, force: true });
}
