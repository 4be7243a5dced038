// A capture's request record, which the index does not point to.
import { digestOf } from '../archive/digest.ts';
import { parseRequest, type StoredRequest } from '../archive/stored-response.ts';
import { scanWarc, type WarcRecord } from '../archive/warc-reader.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { previousCaptureEnd } from './capture-queries.ts';
import type { Collection } from './collection.ts';
import { withRecord } from './read-capture.ts';
import { openWarc } from './warc-files.ts';

/** Other tools write the request after its response, and perhaps other captures in between. */
const NEIGHBOUR_RECORDS = 1000;

/** What `CaptureRow.requestDigest` is for a request with this body. */
export const requestDigestOf = (body: Uint8Array = new Uint8Array()): string => digestOf(Buffer.from(body));

/** The request as it was archived, which is after any redaction. Null where the file has none for this capture. */
export async function readRequest(
  { db, dir }: Pick<Collection, 'db' | 'dir'>,
  capture: CaptureRow,
): Promise<StoredRequest | null> {
  const own = await withRecord(dir, capture, async (record) => record);
  const [ownId, partnerId] = [own.field('warc-record-id'), own.field('warc-concurrent-to')];
  const visit = async (record: WarcRecord): Promise<StoredRequest | null> => {
    if (record.type !== 'request') return null;
    const named = record.field('warc-concurrent-to');
    const isLinked = (named !== undefined && named === ownId) || record.field('warc-record-id') === partnerId;
    if (!isLinked && ((named ?? partnerId) !== undefined || record.url !== own.url)) return null;
    const request = await parseRequest(record);
    // Where neither record names the other, the index tells this capture's request from its neighbour's.
    const isOwn =
      request.method === capture.method && [null, requestDigestOf(request.body)].includes(capture.requestDigest);
    return isLinked || isOwn ? request : null;
  };
  using source = openWarc(dir, capture.file, 65_536);
  let records = 0;
  for await (const scanned of scanWarc(source, previousCaptureEnd(db, capture), visit)) {
    if (!scanned.damage && scanned.value) return scanned.value;
    if (scanned.offset > capture.offset && ++records > NEIGHBOUR_RECORDS) break;
  }
  return null;
}
