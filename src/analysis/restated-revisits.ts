import { type CdxjEntry, timestampOf } from '../archive/cdxj.ts';
import { newRecordId, smallRecord, type WarcFields, warcinfoRecord } from '../archive/records.ts';
import { originalOf, RESTATED_NAME, revisitFields } from '../archive/revisit.ts';
import { type StoredResponse, wholeHeadBytes } from '../archive/stored-response.ts';
import { eachCapture } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import { withResponse } from '../collection/read-capture.ts';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';

/** `$` follows `#`, so the range holds the URL and its routes. */
const IS_RENDERED_304 = `status = 304 AND verdict = 'ok' AND payload_id > 0 AND EXISTS (SELECT 1 FROM rendering_parts p
  WHERE p.page_url >= c.url AND p.page_url < c.url || '$' AND p.document_ms = c.time_ms)`;

function restated(response: StoredResponse): Buffer {
  const { record, payloadRecord } = response;
  const fields: WarcFields = [
    ['WARC-Type', 'revisit'],
    ['WARC-Record-ID', newRecordId()],
    ['WARC-Date', record.field('warc-date')],
    ['WARC-Target-URI', record.url],
    ['WARC-Concurrent-To', record.field('warc-record-id')],
    ['Content-Type', 'application/http;msgtype=response'],
  ];
  return smallRecord([...fields, ...revisitFields(originalOf(payloadRecord), false)], wholeHeadBytes(response));
}

/**
 * A WARC file that states each 304 of a rendered page again, as the 200 that it stands for. Other tools cannot replay a
 * 304, and fetch a page's data as of its document, so they would show every later run of an app with the first's data.
 */
export async function restateRevisits(
  { db, dir }: Collection,
  onEntry: (entry: CdxjEntry) => Promise<void>,
): Promise<Buffer[]> {
  const info = warcinfoRecord(RESTATED_NAME, [['software', `${PRODUCT_TOKEN}/${VERSION}`]]);
  const members = [info];
  let offset = info.length;
  for (const capture of eachCapture(db, IS_RENDERED_304)) {
    // What cannot be read is reported by the scan of its file.
    const member = await withResponse(dir, capture, async (response) => restated(response)).catch(() => null);
    if (!member) continue;
    const facts = { url: capture.url, mime: 'warc/revisit', digest: capture.digest?.replace(/^sha-?1:/i, '') };
    const { length } = member;
    await onEntry({ timestamp: timestampOf(capture.timeMs), facts, filename: RESTATED_NAME, offset, length });
    members.push(member);
    offset += length;
  }
  return members.length > 1 ? members : [];
}
