// Before an original is deleted, its first surviving revisit becomes a full response, and the others are pointed at that.
import { captureById, SELECT_CAPTURES } from '../../archive/capture-index.ts';
import { type Fields, type Member, ResponseBlock, smallRecord } from '../../archive/records.ts';
import { listFiles } from '../../archive/repair.ts';
import { originalOf, refersToFields } from '../../archive/revisit.ts';
import { ownRecordOf, readUpTo, wholeHeadBytes, withResponse } from '../../archive/stored-response.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import { withoutFramingClaims } from '../../http/head.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { Collection } from '../../store/collection.ts';
import { type Edit, rewriteWarc } from './rewrite-warc.ts';

const REWRITTEN_FIELD = /^(warc-(refers-to.*|block-digest)|content-length)$/i;
const REVISIT_FIELD = /^(warc-(type|profile|payload-digest|truncated)|content-type)$/i;

export const fieldsBut = (record: WarcRecord, ...patterns: RegExp[]): Fields =>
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
    const fields: Fields = [['WARC-Type', 'response'], ...fieldsBut(record, REWRITTEN_FIELD, REVISIT_FIELD)];
    fields.push(['Content-Type', 'application/http;msgtype=response'], ['WARC-Truncated', revisit.truncated]);
    return {
      member: await block.toMember(fields).finally(() => block.body.discard()),
      status: head.status,
      bytes: block.body.size,
    };
  });
}

/** The temporary table `doomed` holds the ids of the captures that are about to go. */
export async function rescueRevisits(collection: Collection, pace: () => Promise<void>): Promise<void> {
  const { db, dir } = collection;
  const atRisk = 'payload_id IN doomed AND c.id NOT IN doomed';
  // An heir made by an earlier, interrupted rescue is found by its digest.
  const findHeir = ({ url, digest }: CaptureRow): CaptureRow | undefined =>
    db.get(
      `${SELECT_CAPTURES} WHERE url = ? AND digest = ? AND payload_id IS NULL AND c.id NOT IN doomed LIMIT 1`,
      url,
      digest,
    );
  for (const file of listFiles(collection)) {
    const revisits = new Map(
      db.all<CaptureRow>(`${SELECT_CAPTURES} WHERE file_id = ? AND ${atRisk}`, file.id).map((row) => [row.offset, row]),
    );
    if (revisits.size === 0) continue;
    const updates: (() => void)[] = [];
    const edit = async (record: WarcRecord, offset: number): Promise<Edit> => {
      const revisit = revisits.get(offset);
      if (!revisit) return 'keep';
      const heir = findHeir(revisit);
      if (!heir) {
        const { member, status, bytes } = await asResponse(
          collection,
          captureById(db, revisit.id) as CaptureRow,
          record,
        );
        updates.push(() =>
          db.run(
            'UPDATE captures SET payload_id = NULL, status = ?, bytes = ? WHERE id = ?',
            status,
            bytes,
            revisit.id,
          ),
        );
        return member;
      }
      const original = await ownRecordOf(dir, heir, async (own) => originalOf(own));
      updates.push(() => db.run('UPDATE captures SET payload_id = ? WHERE id = ?', heir.id, revisit.id));
      return smallRecord(
        [...fieldsBut(record, REWRITTEN_FIELD), ...refersToFields(original)],
        (await readUpTo(record.block(), Infinity)).bytes,
      );
    };
    const alongside = (): void => {
      for (const update of updates) update();
    };
    await rewriteWarc(collection, file, { edit, alongside, pace });
  }
}
