// Before an original is deleted, its first surviving revisit becomes a full response, and the others are pointed at that.

import { withoutFramingClaims } from '../../archive/http-head.ts';
import { type Member, ResponseBlock, smallRecord, type WarcFields } from '../../archive/records.ts';
import { originalOf, refersToFields } from '../../archive/revisit.ts';
import { readUpTo, wholeHeadBytes } from '../../archive/stored-response.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import { codeOf, messageOf } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { SELECT_CAPTURES } from '../capture-index.ts';
import type { Collection } from '../collection.ts';
import { withRecord, withResponse } from '../read-capture.ts';
import type { FileRow } from '../repair.ts';
import { type RecordEdit, rewriteWarc } from './rewrite-warc.ts';

const REWRITTEN_FIELD = /^(warc-(refers-to.*|block-digest)|content-length)$/i;
const REVISIT_FIELD = /^(warc-(type|profile|payload-digest|truncated)|content-type)$/i;

export const fieldsExcept = (record: WarcRecord, ...patterns: RegExp[]): WarcFields =>
  record.fields.filter(([name]) => !patterns.some((pattern) => pattern.test(name)));

function asResponse(
  { dir, spoolDir }: Collection,
  revisit: CaptureRow,
  record: WarcRecord,
): Promise<{ member: Member; status: number; bytes: number }> {
  return withResponse(dir, revisit, async (response) => {
    const [{ head, body }, headBytes] = [response, wholeHeadBytes(response)];
    const isChunked = head.headers.some(([name]) => /^transfer-encoding$/i.test(name));
    const block = new ResponseBlock(isChunked ? withoutFramingClaims(headBytes) : headBytes, head.headers, spoolDir);
    for await (const chunk of body) await block.write(chunk);
    await block.finish();
    const fields: WarcFields = [['WARC-Type', 'response'], ...fieldsExcept(record, REWRITTEN_FIELD, REVISIT_FIELD)];
    fields.push(['Content-Type', 'application/http;msgtype=response'], ['WARC-Truncated', revisit.truncated]);
    return {
      member: await block.toMember(fields).finally(() => block.body.discard()),
      status: head.status,
      bytes: block.body.size,
    };
  });
}

async function rescue(collection: Collection, revisit: CaptureRow, record: WarcRecord): Promise<RecordEdit> {
  const { db, dir } = collection;
  // A revisit that became a response earlier, perhaps in a deletion that was interrupted, is found by its digest.
  const sql = `${SELECT_CAPTURES} WHERE url = ? AND digest = ? AND payload_id IS NULL AND c.id NOT IN deleting LIMIT 1`;
  const newOriginal = db.get<CaptureRow>(sql, revisit.url, revisit.digest);
  if (!newOriginal) {
    const { member, status, bytes } = await asResponse(collection, revisit, record);
    const update = 'UPDATE captures SET payload_id = NULL, status = ?, bytes = ? WHERE id = ?';
    return { member, updateIndex: () => db.run(update, status, bytes, revisit.id) };
  }
  const original = await withRecord(dir, newOriginal, async (own) => originalOf(own));
  const { bytes } = await readUpTo(record.block(), Infinity);
  return {
    member: smallRecord([...fieldsExcept(record, REWRITTEN_FIELD), ...refersToFields(original)], bytes),
    updateIndex: () => db.run('UPDATE captures SET payload_id = ? WHERE id = ?', newOriginal.id, revisit.id),
  };
}

/** The temporary table `deleting` holds the ids of the captures that are about to go. Returns the bodies that are lost. */
export async function rescueRevisits(
  collection: Collection,
  files: FileRow[],
  yieldOrCancel: () => Promise<void>,
): Promise<string[]> {
  const problems: string[] = [];
  for (const file of files) {
    const sql = `${SELECT_CAPTURES} WHERE file_id = ? AND payload_id IN deleting AND c.id NOT IN deleting`;
    const rows = collection.db.all<CaptureRow>(sql, file.id);
    if (rows.length === 0) continue;
    const revisits = new Map(rows.map((row) => [row.offset, row]));
    const edit = async (record: WarcRecord, offset: number): Promise<RecordEdit> => {
      const revisit = revisits.get(offset);
      if (!revisit) return 'keep';
      return rescue(collection, revisit, record).catch((error: unknown) => {
        // A failing disk may mend, but a damaged original will not.
        if (codeOf(error)) throw error;
        problems.push(`The body of ${revisit.url} could not be kept for its later capture: ${messageOf(error)}`);
        return 'keep';
      });
    };
    await rewriteWarc(collection, file, { edit, yieldOrCancel });
  }
  return problems;
}
