import { join } from 'node:path';
import { queryHandlers } from '../../../src/analysis/queries.ts';
import { newRecordId, smallRecord } from '../../../src/archive/records.ts';
import { indexCapture, LATEST_MS } from '../../../src/collection/capture-index.ts';
import { Collection } from '../../../src/collection/collection.ts';
import { writeMeta } from '../../../src/collection/meta.ts';
import { createRun } from '../../../src/collection/runs.ts';
import { WarcWriter } from '../../../src/collection/warc-writer.ts';
import { seededRandom } from '../../support/random.ts';
import { andanteCommand, timed } from '../crawl/contenders.ts';
import { percentile } from '../percentile.ts';
import { printTable } from './support.ts';

const BATCH = 10_000;
const urlOf = (number: number) =>
  `http://site-${number % 1000}.localhost/articles/2026/a-section-of-the-site/${number}`;

async function fill(dir: string, count: number) {
  const collection = Collection.openForWriting(dir, { create: true });
  const { db } = collection;
  const run = createRun(db, {}, null).id;
  const writer = new WarcWriter(collection, {
    runId: run,
    maxBytes: () => 1e9,
    maxAgeMs: () => 1e9,
    warcinfo: () => [],
  });
  // With a retention policy, each opening also has to find out whether anything is past its time.
  writeMeta(db, 'retentionDays', 365);
  for (let start = 0; start < count; start += BATCH) {
    const captures = [];
    for (let number = start; number < start + BATCH; number++) {
      const [url, timeMs, body] = [urlOf(number), Date.now(), `<title>Page ${number}</title>`];
      const fields = {
        'WARC-Type': 'response',
        'WARC-Record-ID': newRecordId(),
        'WARC-Date': new Date(timeMs).toISOString(),
        'WARC-Target-URI': url,
        'Content-Type': 'application/http;msgtype=response',
      };
      const location = await writer.appendCapture([
        smallRecord(Object.entries(fields), Buffer.from(`HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n${body}`)),
      ]);
      captures.push({
        run,
        url,
        target: new URL(url).hostname,
        kind: 'page',
        timeMs,
        status: 200,
        verdict: 'ok',
        reason: null,
        mime: 'text/html',
        title: null,
        bytes: body.length,
        digest: null,
        truncated: null,
        latencyMs: null,
        location,
      });
    }
    await (start + BATCH < count ? writer.sync() : writer.closeFile());
    db.transaction(() => {
      for (const capture of captures) indexCapture(db, capture);
      writer.indexed(captures.map(({ location }) => location));
    });
  }
  collection.close();
}

/** Finding one capture and reading its body: in a process that has the collection open, and with a whole `andante cat`. */
export async function measureLookup(dir: string) {
  const random = seededRandom(1);
  const sizes = [];
  for (const count of [10_000, 1_000_000]) {
    const path = join(dir, `${count}`);
    await fill(path, count);
    const collection = Collection.openForReading(path);
    const anyUrl = () => urlOf(Math.floor(random() * count));
    sizes.push({
      count,
      path,
      collection,
      anyUrl,
      replay: queryHandlers(collection).replay,
      lookupsMs: [],
      catsMs: [],
    });
  }
  // In turns, so that the machine's drift falls on both alike.
  for (let turn = 0; turn < 3000; turn++) {
    for (const { replay, anyUrl, lookupsMs } of sizes) {
      const startedMs = performance.now();
      if (!(await replay({ url: anyUrl(), timeMs: LATEST_MS, captureId: null })))
        throw new Error('A capture was not found.');
      lookupsMs.push(performance.now() - startedMs);
    }
  }
  for (const { collection } of sizes) collection.close();
  for (let turn = 0; turn < 15; turn++) {
    for (const { path, anyUrl, catsMs } of sizes)
      catsMs.push((await timed([andanteCommand('cat', path, anyUrl())], dir)).seconds * 1000);
  }
  const rows = sizes.map(({ count, lookupsMs, catsMs }) => ({
    Captures: count.toLocaleString('en-US'),
    'One lookup, ms': percentile(lookupsMs, 0.5).toFixed(2),
    '`andante cat`, ms': Math.round(percentile(catsMs, 0.5)),
  }));
  printTable('Looking up one capture, medians', rows);
}
