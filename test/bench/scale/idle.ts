import { setTimeout as sleep } from 'node:timers/promises';
import { page } from '../../support/site.ts';
import { megabytes, printTable, type Reading, serveHosts, serveProbed } from './support.ts';

const TARGETS = 10_000;
const PAUSE_MS = 120_000;

/** Ten thousand targets finish, while one endless site keeps the crawl alive. Then the crawl is paused. */
export async function measureIdle(dir: string) {
  const hosts = await serveHosts(({ url, headers }, response) => {
    const number = Number(url.slice(1));
    const hasNext = headers.host.startsWith('site-0.') || number < 2;
    response.writeHead(Number.isNaN(number) ? 404 : 200, { 'Content-Type': 'text/html' });
    response.end(page(`Page ${number}`, ...(hasNext ? [`/${number + 1}`] : [])));
  });
  const engine = await serveProbed(dir);
  const rows = [];
  const note = (moment: string, { heapBytes, openFiles }: Reading) =>
    rows.push({ Moment: moment, 'Heap, MB': megabytes(heapBytes), 'Sockets and files': openFiles });
  const queued = async () => {
    const { queued = 0, waiting = 0 } = await engine.ask('urlCounts', {});
    return queued + waiting;
  };
  await engine.ask('start', { dir: 'idle', config: { seeds: [`${hosts.origin(0)}/0`] } });
  await sleep(5000);
  note('One target', await engine.read());
  await engine.ask('addUrls', {
    text: Array.from({ length: TARGETS }, (_, index) => `${hosts.origin(index + 1)}/0`).join('\n'),
  });
  while ((await queued()) > TARGETS / 2) await sleep(500);
  note('10,000 more, at work', await engine.read());
  while ((await queued()) > 1) await sleep(500);
  await sleep(90_000);
  note('90 s after they finished', await engine.read());
  await engine.ask('pause', {});
  // The monitor is first told of each target's new state.
  await sleep(15_000);
  const paused = await engine.read();
  await sleep(PAUSE_MS);
  const later = await engine.read();
  note('Paused', later);
  printTable('Idle targets', rows);
  console.log(
    `\nCPU while paused: ${(((later.cpuBeforeMs - paused.cpuAfterMs) / PAUSE_MS) * 100).toFixed(2)}% of one core`,
  );
  await engine.stop();
  hosts.close();
}
