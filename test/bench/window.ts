// npm run bench:window [-- --minutes N]
// The real window over 5,000 loopback targets and a million queued URLs, while they are being crawled.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { launchApp } from '../../scripts/drive-app.ts';
import { restartOnVirtualDisplay } from '../../scripts/support.ts';
import { Collection } from '../../src/collection/collection.ts';
import { createRun, saveProgress } from '../../src/collection/runs.ts';
import { openRun } from '../../src/crawl/run.ts';
import { findElectron } from '../../src/system/find-electron.ts';
import { percentile } from './percentile.ts';

const [TARGETS, URLS_PER_TARGET] = [5000, 300];
const { values } = parseArgs({
  options: { minutes: { type: 'string', default: '10' }, serve: { type: 'boolean' }, shot: { type: 'string' } },
});
async function serve() {
  const text = 'A page that is long enough not to be thin. '.repeat(30);
  const server = createServer((request, response) => {
    if (request.url === '/robots.txt') response.writeHead(404).end();
    else response.writeHead(200, { 'Content-Type': 'text/html' }).end(`<title>${request.url}</title><p>${text}`);
  });
  await once(server.listen(0, '127.0.0.1', 4096), 'listening');
  process.send?.((server.address() as AddressInfo).port);
  process.on('disconnect', () => process.exit());
}

function prepare(dir: string, port: number) {
  const collection = Collection.openForWriting(dir, { create: true });
  const { queues, record } = openRun(collection, createRun(collection.db, {}, null));
  const origins = Array.from(
    { length: TARGETS },
    (_, index) => `http://site-${String(index).padStart(4, '0')}.localhost:${port}`,
  );
  const link = {
    kind: 'page',
    depth: 1,
    hops: 0,
    referrerId: null,
    isSeed: false,
    robotsOrigin: '',
    state: 'waiting',
    reason: null,
  } as const;
  queues.addSeeds(origins.map((origin) => `${origin}/`));
  collection.db.transaction(() => {
    for (const origin of origins) {
      const target = new URL(origin).hostname;
      queues.localFrontier.addNow(
        Array.from({ length: URLS_PER_TARGET }, (_, index) => ({ ...link, target, url: `${origin}/page/${index}` })),
      );
    }
  });
  saveProgress(collection.db, record.id, 0, 'stopped');
  collection.close();
}

async function measure() {
  const home = mkdtempSync(join(tmpdir(), 'andante-bench-'));
  const server = fork(import.meta.filename, ['--serve']);
  const [port] = await once(server, 'message');
  prepare(join(home, 'large'), port);
  const { app, window, button, go, resize } = await launchApp(findElectron().executable, home, [join(home, 'large')]);
  try {
    window.setDefaultTimeout(120_000);
    await resize(1400, 900);
    await button('Resume').click();
    await window.getByText('Crawling', { exact: true }).waitFor();
    // Event Timing gives input to next paint, but leaves out whatever took under 16 ms.
    await window.evaluate(`globalThis.slow = new Map();
      new PerformanceObserver((list) => { for (const { interactionId: id, duration } of list.getEntries()) if (id) slow.set(id, Math.max(duration, slow.get(id) ?? 0)) })
        .observe({ type: 'event', durationThreshold: 16 })`);
    const devTools = await window.context().newCDPSession(window);
    const inputs = [
      () => window.locator('[role=grid]').press('ArrowDown'),
      () => window.locator('[role=grid]').press('PageDown'),
      () => window.locator('input[type=range]').nth(5).press('ArrowLeft'),
      () => window.locator('input[type=range]').nth(5).press('ArrowRight'),
      () => window.locator('input[type=search]').press('1'),
      () => window.locator('input[type=search]').press('Backspace'),
      () => window.locator('.sort', { hasText: 'Queued' }).click(),
      () => window.locator('.sort', { hasText: 'Target' }).click(),
      () => window.locator('.grid-body input[type=checkbox]').first().click(),
      () => go('Frontier'),
      () => window.locator('[role=grid]').press('PageDown'),
      () => go('Monitor'),
    ];
    const durations: number[] = [];
    console.log(
      '| Minute | Requests/s | Queued | Inputs | Median | 95th | Heap after GC | Window process |\n|--:|--:|--:|--:|--:|--:|--:|--:|',
    );
    let [requestsBefore, activeBeforeMs] = [0, 0];
    for (let minute = 1; minute <= Number(values.minutes); minute++) {
      let count = 0;
      for (const endMs = Date.now() + 60_000; Date.now() < endMs; ) {
        for (const input of inputs) {
          await input();
          await sleep(400);
          count++;
        }
      }
      const slow: number[] = await window.evaluate(
        '(() => { const all = [...slow.values()]; slow.clear(); return all })()',
      );
      const all = [...slow, ...new Array(Math.max(0, count - slow.length)).fill(16)];
      durations.push(...all);
      await devTools.send('HeapProfiler.collectGarbage');
      const heapMb = (await devTools.send('Runtime.getHeapUsage')).usedSize / 1e6;
      const processMb =
        (await app.evaluate(
          (electron) => electron.app.getAppMetrics().find(({ type }) => type === 'Tab')?.memory.workingSetSize ?? 0,
        )) / 1000;
      const { totals, activeMs }: { totals: { queued: number; verdicts: object }; activeMs: number } =
        await window.evaluate(`andante.engine({ name: 'snapshot', input: {} }).then(({ result }) => result.run)`);
      const requests = Object.values(totals.verdicts).reduce((sum, value) => sum + value, 0);
      const rate = Math.round(((requests - requestsBefore) / (activeMs - activeBeforeMs)) * 1000);
      [requestsBefore, activeBeforeMs] = [requests, activeMs];
      console.log(
        `| ${minute} | ${rate} | ${totals.queued} | ${count} | ${percentile(all, 0.5)} ms | ${percentile(all, 0.95)} ms | ${heapMb.toFixed(1)} MB | ${Math.round(processMb)} MB |`,
      );
    }
    console.log(
      `\nInput to paint over ${durations.length} inputs: median ${percentile(durations, 0.5)} ms, 95th percentile ${percentile(durations, 0.95)} ms.`,
    );
    if (values.shot) await window.screenshot({ path: values.shot });
  } finally {
    await app.close();
    server.kill();
    rmSync(home, { recursive: true, force: true });
  }
}

if (values.serve) await serve();
else if (process.platform === 'linux' && !process.env.DISPLAY) restartOnVirtualDisplay();
else await measure();
