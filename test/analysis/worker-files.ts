import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  exchangeRecords,
  metadataRecord,
  newRecordId,
  ResponseBlock,
  warcinfoRecord,
} from '../../src/archive/records.ts';
import { tempDir } from '../support/crawl.ts';
import { page } from '../support/site.ts';

export const SITE = 'http://shop.localhost';
let timeMs = Date.UTC(2026, 0, 1);

export const warcinfo = () =>
  warcinfoRecord('crawl.warc.gz', [
    ['software', 'Andante/0.1.0'],
    ['run', 1],
  ]);

/** The request, response and metadata records of a page, as a crawl writes them. Each is later than the last. */
export async function recordsOf(path: string, title: string, from: string, { head = '200 OK', verdict = 'ok' } = {}) {
  const [exit, country] = from.split(' ');
  const identity = { url: SITE + path, timeMs: timeMs++, responseId: newRecordId() };
  const block = new ResponseBlock(Buffer.from(`HTTP/1.1 ${head}\r\nContent-Type: text/html\r\n\r\n`), [], '');
  await block.write(Buffer.from(page(title)));
  await block.finish();
  const requestHead = Buffer.from(`GET ${path} HTTP/1.1\r\n\r\n`);
  const exchange = await exchangeRecords({ ...identity, requestHead, address: null, truncated: null }, block);
  const facts = Object.entries({ verdict, kind: 'page', exit, 'exit-country': country });
  const all = [...(exchange as Buffer[]), metadataRecord(identity, facts)];
  return { all, relabel: metadataRecord(identity, [['verdict', 'suspect']]) };
}

export function folderOf(files: Record<string, Buffer[]>, dir = tempDir()) {
  for (const [name, parts] of Object.entries(files)) writeFileSync(join(dir, name), Buffer.concat(parts));
  return dir;
}
