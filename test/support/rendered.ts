// Adds to a crawled collection what a browser would have, so that storage can be tested without starting one.
import { ResponseBlock } from '../../src/archive/records.ts';
import type { Rendering, WarcArchive } from '../../src/capture/warc-archive.ts';
import { capturesOf, indexCapture } from '../../src/collection/capture-index.ts';
import { Collection } from '../../src/collection/collection.ts';
import { lastRun } from '../../src/collection/runs.ts';
import type { Location } from '../../src/collection/warc-writer.ts';
import { openRun } from '../../src/crawl/run.ts';
import { archiveFor, writerFor } from '../../src/crawl/run-archive.ts';
import { inspect } from '../../src/inspect/inspect.ts';
import { inspectJob } from '../../src/inspect/job.ts';
import { defaultSettings } from '../../src/protocol/settings.ts';
import { withoutFragment } from '../../src/protocol/url.ts';

export interface Post {
  url: string;
  type?: string;
  body: string;
  answer: string;
  timeMs?: number;
}

type Added = Post | (Partial<Rendering> & Pick<Rendering, 'url' | 'html'>);

/** Stands in for a JPEG, and differs for each page and size. */
export const pictureOf = (url: string, size: string) => Buffer.from(`\xff\xd8\xff${size} of ${url}`, 'latin1');

const inspected = (url: string, type: string, text: string) => {
  const response = { url, kind: 'page', status: 200, headers: [['Content-Type', type]], partial: false };
  return inspect(inspectJob({ ...response, body: Buffer.from(text) }, new URL(url).hostname, defaultSettings()));
};

async function writePost(archive: WarcArchive, spoolDir: string, post: Post) {
  const { url, type = 'application/json', body, answer, timeMs = Date.now() } = post;
  const { hostname: target, pathname, search, host } = new URL(url);
  const request = { url, target, purpose: 'requisite', method: 'POST', body: Buffer.from(body) };
  const headers = [['Content-Type', 'application/json']];
  const head = Buffer.from('HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n');
  const block = new ResponseBlock(head, headers, spoolDir);
  await block.write(Buffer.from(answer));
  const fields = `Host: ${host}\r\nContent-Type: ${type}\r\nContent-Length: ${request.body.length}`;
  const requestHead = Buffer.from(`POST ${pathname}${search} HTTP/1.1\r\n${fields}\r\n\r\n`);
  const exchange = { startedAtMs: timeMs, head: { status: 200 }, requestHead, address: null, truncated: null };
  const written = await archive.write(request, { exit: 'direct' }, exchange, block, null);
  const attempt = { request, verdict: 'ok', reason: null, status: 200, latencyMs: 1, exit: 'direct' };
  const capture = archive.describe(attempt, written, await inspected(url, 'application/json', answer));
  archive.writeVerdict(capture);
  return capture.row;
}

/** Writes to the last run. Without `commits`, the records are left as a kill would leave them: in no index. */
export async function addRendered(dir: string, added: Added[], { commits = true } = {}) {
  using collection = Collection.openForWriting(dir, { create: false });
  const { db } = collection;
  const run = openRun(collection, lastRun(db));
  const writer = writerFor(run);
  const archive = archiveFor(run, writer, { inspect }, (error) => {
    throw error;
  });
  const [locations, writes] = [[] as Location[], [] as (() => unknown)[]];
  for (const item of added) {
    if ('answer' in item) {
      const row = await writePost(archive, collection.spoolDir, item);
      locations.push(row.location);
      writes.push(() => indexCapture(db, row));
      continue;
    }
    const { url, html } = item;
    const pictures = { screenshot: pictureOf(url, 'screenshot'), thumbnail: pictureOf(url, 'thumbnail') };
    const written = await archive.writeRendering(
      { url, target: new URL(url).hostname, purpose: 'page', depth: 1 },
      capturesOf(db, withoutFragment(url)).at(-1),
      { timeMs: Date.now(), notes: [], requested: [], ...pictures, ...item },
      await inspected(url, 'text/html; charset=utf-8', html),
    );
    locations.push(...written.locations);
    writes.push(() => written.index(db));
  }
  await writer.closeFile();
  if (!commits) return;
  db.transaction(() => {
    for (const write of writes) write();
    writer.indexed(locations);
  });
}
