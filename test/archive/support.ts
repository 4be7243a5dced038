import { createHash } from 'node:crypto';
import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { WARCParser } from 'warcio';
import { finishDigest, newDigest } from '../../src/archive/digest.ts';
import { newRecordId, smallRecord, type WarcFields } from '../../src/archive/records.ts';
import { eachCapture } from '../../src/collection/capture-index.ts';
import { Collection } from '../../src/collection/collection.ts';
import { readDecoded } from '../../src/collection/read-capture.ts';
import { prepareToRead } from '../../src/engine/reader.ts';
import { capturesIn, cli, warcsIn } from '../support/crawl.ts';
import { startSite } from '../support/site.ts';

/** Serves `pages` compressed, as they are when asked for. Paths with "plain" in them get no validator. */
export function revisitableSite(pages: Record<string, string>) {
  return startSite((path, request) => {
    const body = pages[path];
    if (body === undefined) return undefined;
    const etag = `"${createHash('sha1').update(body).digest('hex')}"`;
    if (request.headers['if-none-match'] === etag) return { status: 304, headers: { ETag: etag } };
    const type = path.endsWith('.txt') ? 'text/plain' : 'text/html; charset=utf-8';
    const headers = {
      'Content-Type': type,
      'Content-Encoding': 'gzip',
      ...(!path.includes('plain') && { ETag: etag }),
    };
    return { headers, body: gzipSync(body) };
  });
}

/** The output of a command that has to succeed. */
export async function output(...args: string[]) {
  const { code, stdout, stderr } = await cli(...args);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Every good capture's URL, time and decoded body, in an order that does not depend on the index. */
export async function contents(dir: string) {
  const lines = [];
  for (const capture of capturesIn(dir).filter(({ verdict, method }) => verdict === 'ok' && method === 'GET'))
    lines.push(`${capture.url} ${capture.timeMs} ${(await readDecoded(dir, capture, Infinity)).bytes}`);
  return lines.sort();
}

export const filesIn = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) => statSync(join(dir, name)).isFile());

/** The files that hold the text anywhere, with WARC files decompressed. */
export const filesHolding = (dir: string, text: string) =>
  filesIn(dir).filter((name) => {
    const bytes = readFileSync(join(dir, name));
    return (name.includes('.warc.gz') ? gunzipSync(bytes) : bytes).includes(text);
  });

/** One record as another tool might write it. `head` is the status and any headers. */
export function foreignRecord(url: string, timeMs: number, head: string, body = '', type = 'response') {
  const fields: WarcFields = [
    ['WARC-Type', type],
    ['WARC-Record-ID', newRecordId()],
    ['WARC-Date', new Date(timeMs).toISOString()],
    ['WARC-Target-URI', url],
    ['WARC-Payload-Digest', finishDigest(newDigest().update(body))],
    ['Content-Type', 'application/http;msgtype=response'],
  ];
  const block = `HTTP/1.1 ${head}\r\nContent-Type: text/html\r\n\r\n${type === 'revisit' ? '' : body}`;
  return smallRecord(fields, Buffer.from(block));
}

/** What a reading command finds: its good captures as `contents` gives them, and its warnings. */
export async function shown(dir: string) {
  const collection = Collection.openForReading(dir);
  try {
    const { gaps } = await prepareToRead(collection);
    const lines: string[] = [];
    for (const capture of eachCapture(collection.db, `verdict = 'ok'`)) {
      const body = await readDecoded(dir, capture, Infinity).then(
        ({ bytes }) => bytes,
        (error) => `UNREADABLE ${error}`,
      );
      lines.push(`${capture.url} ${capture.timeMs} ${body}`);
    }
    return { lines: lines.sort(), gaps };
  } finally {
    collection.close();
  }
}

export const warcBytes = (dir: string) =>
  Object.fromEntries(warcsIn(dir).map((file) => [file, readFileSync(file, 'base64')]));

/** As the warcio package reads them. */
export async function recordsOf(file: string) {
  const records = [];
  const parser = new WARCParser(createReadStream(file));
  for await (const record of parser) {
    const body = Buffer.from(await record.readFully());
    const { warcHeaders, warcType: type, warcTargetURI: url } = record;
    const fields = Object.fromEntries([...warcHeaders.headers].map(([name, value]) => [name.toLowerCase(), value]));
    records.push({ type, url, body, fields, version: warcHeaders.statusline });
  }
  return records;
}
