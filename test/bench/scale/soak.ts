import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { totalOf } from '../../../src/protocol/verdicts.ts';
import { seededRandom } from '../../support/random.ts';
import { page } from '../../support/site.ts';
import { megabytes, printTable, serveHosts, serveProbed } from './support.ts';

const TARGETS = 100;
const READINGS = 10;
const CHALLENGE = '<title>Just a moment...</title><script>window._cf_chl_opt={}</script>';

/** Endless sites of which one answer in fifty is a fault. A pause, a retuning and a query come before each reading. */
export async function measureSoak(dir: string, minutes: number) {
  const random = seededRandom(1);
  const html = { 'Content-Type': 'text/html' };
  const hosts = await serveHosts(({ url, socket }, response) => {
    const number = Number(url.slice(1));
    const body = page(`Page ${number}`, ...[1, 2].map((child) => `/${(number * 2 + child) % 1e12}`), '/0');
    const faults = [
      () => socket.resetAndDestroy(),
      () => {},
      () => response.writeHead(200, { ...html, 'Content-Length': 1e6 }).write(body),
      () => response.writeHead(200, html).write(body, () => socket.destroy()),
      () => socket.end('This is not HTTP\r\n\r\n'),
      () => response.writeHead(200, { ...html, 'Content-Encoding': 'gzip' }).end(gzipSync(body).subarray(0, 60)),
      () => response.writeHead(429, { 'Retry-After': '1' }).end(),
      () => response.writeHead(500).end(),
      () => response.writeHead(200, html).end(CHALLENGE),
      () => response.writeHead(302, { Location: url }).end(),
      () => response.writeHead(200, { 'Content-Type': 'video/mp4', 'Content-Length': 2e6 }).end(Buffer.alloc(2e6)),
    ];
    if (Number.isNaN(number)) response.writeHead(404).end();
    else if (number > 2 && random() < 0.02) faults[Math.floor(random() * faults.length)]();
    else response.writeHead(200, { ...html, 'Set-Cookie': `visit=${number}` }).end(body);
  });
  const engine = await serveProbed(dir);
  const seeds = Array.from({ length: TARGETS }, (_, index) => `${hosts.origin(index)}/0`);
  const config = {
    seeds,
    rate: 2,
    minRate: 1.5,
    maxRate: 2,
    headerTimeoutSeconds: 2,
    stallTimeoutSeconds: 2,
    warcSize: 50_000_000,
  };
  await engine.ask('start', { dir: 'soak', config });
  const rows = [];
  let last = { requests: 0, cpuMs: (await engine.read()).cpuAfterMs };
  for (let reading = 1; reading <= READINGS; reading++) {
    await engine.ask('pause', {});
    await engine.ask('tune', { targets: null, override: { concurrency: 3 + (reading % 2) } });
    await engine.ask('resume', {});
    await engine.ask('urls', { state: 'failed', target: null, search: '', offset: 0, limit: 100 });
    await sleep((minutes * 60_000) / READINGS);
    const { heapBytes, bufferBytes, rssBytes, handles, openFiles, cpuBeforeMs, cpuAfterMs } = await engine.read();
    const { verdicts } = (await engine.ask('snapshot', {})).run.totals;
    const strays = readdirSync(join(dir, 'soak'), { recursive: true }).filter(
      (name) => !/\.warc\.gz$/.test(String(name)),
    );
    rows.push({
      Minute: (reading * minutes) / READINGS,
      Requests: totalOf(verdicts),
      'Not ok': totalOf(verdicts) - verdicts.ok,
      'CPU a request, ms': ((cpuBeforeMs - last.cpuMs) / (totalOf(verdicts) - last.requests)).toFixed(1),
      'Heap, MB': megabytes(heapBytes),
      'Buffers, MB': megabytes(bufferBytes),
      'RSS, MB': Math.round(rssBytes / 1e6),
      Handles: handles,
      'Sockets and files': openFiles,
      'Files but finished WARCs': strays.length,
    });
    last = { requests: totalOf(verdicts), cpuMs: cpuAfterMs };
    console.error(Object.values(rows.at(-1)).join(' '));
  }
  printTable('A soak with faults', rows);
  await engine.stop();
  hosts.close();
}
