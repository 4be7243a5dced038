import { appendFileSync, chmodSync, constants, existsSync, statSync } from 'node:fs';
import { copyFile, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { withoutFramingClaims } from '../../archive/http-head.ts';
import { type Member, ResponseBlock, smallRecord, type WarcFields } from '../../archive/records.ts';
import { partOf } from '../../archive/rendering-records.ts';
import { originalOf, refersToFields } from '../../archive/revisit.ts';
import { readUpTo, wholeHeadBytes } from '../../archive/stored-response.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import type { Pruning, Task } from '../../protocol/analysis.ts';
import { codeOf, messageOf } from '../../protocol/errors.ts';
import { formatBytes, plural } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { pageUrlOf } from '../../protocol/url.ts';
import { createYielder } from '../../system/threads.ts';
import { PART_OF_CAPTURE, SELECT_CAPTURES } from '../capture-index.ts';
import { Collection, DATABASE_NAME, reindexCommand } from '../collection.ts';
import { Database } from '../database.ts';
import { removeDerivedIndexes } from '../derived-index.ts';
import { readMeta, writeMeta } from '../meta.ts';
import { withRecord, withResponse } from '../read-capture.ts';
import { compareFiles, type FileRow, listFiles } from '../repair.ts';
import { currentName } from '../warc-files.ts';
import { forgetTraces } from './forget-traces.ts';
import { neededCaptures } from './needed.ts';
import {
  DELETIONS_LOG,
  matchingCaptures,
  ownerOf,
  type PruneFilter,
  pruneFilter,
  retentionDays,
  unreachableSql,
  withLiteralUrl,
} from './retention.ts';
import { type RecordEdit, rewriteWarc } from './rewrite-warc.ts';

const MAX_EDITED_BYTES = 16 * 1024 * 1024;
/** Ours says `referrer`, Heritrix's says `via`, and a request says `Referer`. */
const REFERRER_LINE = /^(?:referr?er|via):[ \t]*(https?:\S+)[ \t]*\r?\n/gim;

const keyOf = ({ url, timeMs }: Pick<CaptureRow, 'url' | 'timeMs'>): string => `${timeMs} ${url}`;

/** Newest first, so that revisits go before their originals, and notes before the captures that lead to them. */
function filesToRewrite({ db }: Collection, files: FileRow[], filter: PruneFilter): FileRow[] {
  const fileIds = (where: string): Set<number> =>
    new Set(db.all<{ id: number }>(`SELECT DISTINCT file_id AS id FROM captures WHERE ${where}`).map(({ id }) => id));
  const [holders, withCaptures] = [fileIds('id IN deleting'), fileIds('1')];
  const sql = 'SELECT DISTINCT part_file_id AS id FROM rendering_parts WHERE part_id IN deleting_parts';
  for (const { id } of db.all<{ id: number }>(sql)) holders.add(id);
  // Any page may name a deleted one as its referrer. A verdict is written after its response, perhaps into the next file.
  const mayHoldTraces = ({ id }: FileRow, index: number): boolean =>
    filter.isByPattern || holders.has(id) || holders.has(files[index - 1]?.id ?? 0) || !withCaptures.has(id);
  return files.filter(mayHoldTraces).reverse();
}

async function editOf(record: WarcRecord, filter: PruneFilter, needed: Set<string>): Promise<RecordEdit> {
  const owner = ownerOf(record);
  if (record.url === '' || owner.timeMs >= filter.beforeMs || needed.has(keyOf(owner))) return 'keep';
  if (filter.matches(owner.url)) return 'drop';
  if (partOf(record)) return 'keep';
  if ((record.type !== 'metadata' && record.type !== 'request') || record.blockBytes > MAX_EDITED_BYTES) return 'keep';
  const block = (await readUpTo(record.block(), MAX_EDITED_BYTES)).bytes.toString('latin1');
  const kept = block.replace(REFERRER_LINE, (line, url: string) =>
    filter.matches(pageUrlOf(Buffer.from(url, 'latin1').toString())) ? '' : line,
  );
  if (kept === block) return 'keep';
  const stale =
    record.type === 'request' ? /^(warc-block-digest|content-length)$/i : /^(warc-.*-digest|content-length)$/i;
  return { member: smallRecord(fieldsExcept(record, stale), Buffer.from(kept, 'latin1')) };
}

/** Fills the temporary table `deleting`, and returns how many matching captures a missing file keeps out of it. */
function markCaptures(collection: Collection, filter: PruneFilter): number {
  const { db } = collection;
  db.exec('DROP TABLE IF EXISTS temp.deleting; CREATE TEMP TABLE deleting (id INTEGER PRIMARY KEY)');
  return db.transaction(() => {
    for (const { id } of matchingCaptures(db, filter)) db.run('INSERT INTO deleting VALUES (?)', id);
    return db.run(`DELETE FROM deleting WHERE id IN (SELECT id FROM captures WHERE ${unreachableSql(collection)})`)
      .changes;
  });
}

/** Fills `deleting_parts` with the records of the marked captures' renderings, and of those whose capture has gone. */
function markParts(db: Database, filter: PruneFilter): void {
  db.exec('DROP TABLE IF EXISTS temp.deleting_parts; CREATE TEMP TABLE deleting_parts (id INTEGER PRIMARY KEY)');
  const select = `SELECT * FROM (SELECT part_id AS id, page_url AS url FROM rendering_parts r WHERE page_ms < ?
    AND NOT EXISTS (SELECT 1 FROM captures c WHERE ${PART_OF_CAPTURE} AND c.id NOT IN deleting)) WHERE 1`;
  db.transaction(() => {
    for (const { id, url } of db.each<{ id: number; url: string }>(select, filter.beforeMs))
      if (filter.matches(url)) db.run('INSERT INTO deleting_parts VALUES (?)', id);
  });
}

/** The indexed records of a file that are marked, or those that are not, in order. */
function recordsIn(db: Database, fileId: number, test: 'IN' | 'NOT IN'): { offset: number; length: number }[] {
  const sql = `SELECT offset, length FROM captures WHERE file_id = ?1 AND +id ${test} deleting UNION
    SELECT part_offset, part_length FROM rendering_parts WHERE part_file_id = ?1 AND +part_id ${test} deleting_parts
    ORDER BY 1`;
  return db.all(sql, fileId);
}

function describePruning({ olderThanDays, match }: Pruning, captures: number, bytes: number): string {
  const conditions = [
    olderThanDays !== null && `older than ${plural(olderThanDays, 'day')}`,
    match && `matching ${match}`,
  ];
  const freed = formatBytes(Math.max(0, bytes));
  return `Deleted ${plural(captures, 'capture')} ${conditions.filter(Boolean).join(' and ')}, freeing ${freed}.`;
}

/**
 * Deletes captures from the WARC files, the database and the text index of a repaired collection. If it fails or is
 * killed it stays owed: readers hide those captures, and the next writer finishes it.
 */
export async function prune(
  collection: Collection,
  { nowMs = Date.now(), ...given }: Pruning & { nowMs?: number; isPolicy?: boolean },
  task: Task = {},
): Promise<{ message: string; problems: string[] }> {
  const { db, dir } = collection;
  const yieldOrCancel = createYielder(task);
  const total = (sql: string): number => db.get<{ total: number }>(sql)?.total ?? 0;
  const capturesLeft = (): number => total('SELECT count(*) AS total FROM captures WHERE id IN deleting');
  const diskBytes = (): number => total('SELECT total(indexed_bytes) AS total FROM files');
  const begun = readMeta(db, 'pruning');
  const { olderThanDays, match } = begun ? given : withLiteralUrl(db, given);
  const pruning = { olderThanDays, match };
  const newestMs = begun?.newestMs ?? Math.max(nowMs, total('SELECT max(time_ms) AS total FROM captures'));
  const filter = pruneFilter({ ...pruning, newestMs }, nowMs);
  db.exec('PRAGMA secure_delete = ON');
  const unreachable = markCaptures(collection, filter);
  const isPolicy = given.isPolicy ?? (!match && olderThanDays !== null && olderThanDays === retentionDays(collection));
  // A pattern names what is to go, and a policy promises that nothing older is kept.
  const needed = filter.isByPattern || isPolicy ? [] : await neededCaptures(collection, filter.beforeMs);
  for (const { id } of needed) db.run('DELETE FROM deleting WHERE id = ?', id);
  const neededKeys = new Set(needed.map(keyOf));
  markParts(db, filter);
  // The figures at its first start, so that the report counts what was deleted before an interruption too.
  const before = { captures: capturesLeft(), bytes: diskBytes(), isPolicy, ...begun };
  writeMeta(db, 'pruning', { ...before, ...pruning, nowMs, newestMs });
  removeDerivedIndexes(dir);

  const { missing, unlisted } = compareFiles(collection);
  const problems = missing
    .filter(() => unreachable > 0 || filter.isByPattern)
    .map(
      ({ name }) =>
        `${name} is missing, so nothing was deleted from it. Put it back and delete again, or run ${reindexCommand(dir)}.`,
    );
  // The preview tried only the captures' URLs, and another record's must not block the deletion for good.
  const traces = { ...filter, matches: (url: string) => matchesOrReports(filter, url, problems) };
  for (const name of unlisted) problems.push(`${name} is not indexed, so nothing was deleted from it.`);
  const present = listFiles(collection).filter(({ id }) => !missing.some((file) => file.id === id));
  try {
    problems.push(...(await rescueRevisits(collection, present, yieldOrCancel)));
    const files = filesToRewrite(collection, present, filter);
    for (const [index, file] of files.entries()) {
      task.onProgress?.(index, files.length);
      const drop = recordsIn(db, file.id, 'IN');
      const spared = new Set(recordsIn(db, file.id, 'NOT IN').map(({ offset }) => offset));
      const edit = async (record: WarcRecord, offset: number): Promise<RecordEdit> =>
        spared.has(offset) ? 'keep' : editOf(record, traces, neededKeys);
      const droppedBytes = new Map(drop.map(({ offset, length }) => [offset, length]));
      const skip = (offset: number): number => offset + (droppedBytes.get(offset) ?? 0);
      problems.push(...(await rewriteWarc(collection, file, { edit, drop, skip, yieldOrCancel })));
    }
  } catch (error) {
    // Cancelling the command that merely finishes a deletion does not take that deletion back.
    if (begun || !task.signal?.aborted) throw unfinished(error);
    problems.push('It was cancelled part of the way.');
  }
  const kept =
    needed.length > 0 ? ` Kept ${plural(needed.length, 'older capture')} that newer pages were built from.` : '';
  const message = describePruning(pruning, before.captures - capturesLeft(), before.bytes - diskBytes()) + kept;
  try {
    await forgetTraces(collection, traces);
    // Deleted rows would otherwise linger in free pages and in the log.
    db.exec('DROP TABLE deleting; DROP TABLE deleting_parts; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
    removeDerivedIndexes(dir);
    const line = `${new Date().toISOString()} ${[message, ...problems].join(' ')}\n`;
    appendFileSync(join(dir, DELETIONS_LOG), line, { mode: 0o600 });
    writeMeta(db, 'pruning', null);
  } catch (error) {
    throw unfinished(error);
  }
  return { message, problems };
}

function matchesOrReports(filter: PruneFilter, url: string, problems: string[]): boolean {
  try {
    return filter.matches(url);
  } catch (error) {
    if (!problems.includes(messageOf(error))) problems.push(messageOf(error));
    return false;
  }
}

function unfinished(cause: unknown): Error {
  const advice = 'Its captures are hidden meanwhile, and the next command that writes to the collection finishes it.';
  return new Error(`A deletion could not be finished (${messageOf(cause)}). ${advice}`, { cause });
}

/** Copies what is committed of a collection, and deletes from the copy the captures that readers hide. */
export async function copyPruned(collection: Collection, toDir: string, task: Task): Promise<void> {
  using source = new Database(collection.db.path, true);
  source.run('VACUUM INTO ?', join(toDir, DATABASE_NAME));
  using copy = Collection.openForWriting(toDir, { create: false });
  for (const { id, name, indexedBytes } of listFiles(copy)) {
    task.signal?.throwIfAborted();
    copy.db.run('DELETE FROM captures WHERE file_id = ? AND offset >= ?', id, indexedBytes);
    copy.db.run('DELETE FROM rendering_parts WHERE part_file_id = ? AND part_offset >= ?', id, indexedBytes);
    if (indexedBytes === 0) {
      copy.db.run('DELETE FROM files WHERE id = ?', id);
      continue;
    }
    const path = join(toDir, name);
    const from = join(collection.dir, currentName(collection.dir, name));
    if (!existsSync(from)) continue;
    await copyFile(from, path, constants.COPYFILE_FICLONE);
    chmodSync(path, 0o600);
    if (statSync(path).size > indexedBytes) await truncate(path, indexedBytes);
  }
  const [interrupted, olderThanDays] = [readMeta(copy.db, 'pruning'), retentionDays(collection)];
  if (interrupted) await prune(copy, interrupted, { signal: task.signal });
  if (olderThanDays !== null)
    await prune(copy, { olderThanDays, match: null, isPolicy: true }, { signal: task.signal });
  task.signal?.throwIfAborted();
}

const REWRITTEN_FIELD = /^(warc-(refers-to.*|block-digest)|content-length)$/i;
const REVISIT_FIELD = /^(warc-(type|profile|payload-digest|truncated)|content-type)$/i;

const fieldsExcept = (record: WarcRecord, ...patterns: RegExp[]): WarcFields =>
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

/**
 * Before an original is deleted, its first surviving revisit becomes a full response, and the others are pointed at
 * that. The temporary table `deleting` holds the ids of the captures that are about to go. Returns the lost bodies.
 */
async function rescueRevisits(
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
    const offsets = [...revisits.keys()].sort((a, b) => b - a);
    const skip = (offset: number): number => {
      while ((offsets.at(-1) ?? Infinity) < offset) offsets.pop();
      return offsets.at(-1) ?? Infinity;
    };
    await rewriteWarc(collection, file, { edit, skip, yieldOrCancel });
  }
  return problems;
}
