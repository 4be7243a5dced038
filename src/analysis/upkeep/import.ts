import { mkdirSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import { ByteSource } from '../../archive/byte-source.ts';
import { compressRecord, drainMember, type Member } from '../../archive/records.ts';
import { dateOf } from '../../archive/revisit.ts';
import { type Problem, recordProblem } from '../../archive/verify.ts';
import { type NamedSource, warcsIn } from '../../archive/wacz-reader.ts';
import { syncFolder, warcName } from '../../archive/warc-files.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Collection } from '../../store/collection.ts';
import type { Database } from '../../store/database.ts';
import { finishSwap, waitingPath } from '../../store/file-swap.ts';
import { writeMeta } from '../../store/meta.ts';
import { capturedUrl } from './describe-record.ts';
import { WarcIndexer } from './index-warc.ts';
import { pacer } from './pacer.ts';

export interface Imported {
  captures: number;
  /** Revisits whose originals are in no file so far. */
  orphans: number;
  /** Captures that were left out because the collection has them. */
  duplicates: number;
  problems: Problem[];
}

type OnOffset = (offset: number) => Promise<void>;

export function requireFiles(paths: string[]): void {
  const missing = paths.find((path) => !statSync(path, { throwIfNoEntry: false })?.isFile());
  if (missing !== undefined) throw new UsageError(`${missing} is not a file. Name WARC or WACZ files to import.`);
}

/** By URL, time and digest. A revisit is indexed under its original's digest, whatever its own record says. */
function isDuplicate(db: Database, record: WarcRecord): boolean {
  const url = capturedUrl(record);
  if (!url) return false;
  const sql =
    'SELECT 1 FROM captures WHERE url = ? AND time_ms = ? AND (digest IS ? OR ? AND payload_id IS NOT NULL) LIMIT 1';
  const digest = record.field('warc-payload-digest') ?? null;
  return db.get(sql, url.href, dateOf(record), digest, Number(record.type === 'revisit')) !== undefined;
}

/** Checks digests in a pass of its own, so that the copy can stream. Returns whether there is anything to copy. */
async function survey(
  db: Database,
  { name, source }: NamedSource,
  result: Imported,
  onOffset: OnOffset,
): Promise<boolean> {
  if (source.size === 0) result.problems.push({ file: name, offset: 0, message: 'the file is empty' });
  let [records, captures, duplicates] = [0, 0, 0];
  const visit = async (record: WarcRecord): Promise<{ record: WarcRecord; problem: string | null }> => ({
    record,
    problem: await recordProblem(record),
  });
  for await (const scanned of scanWarc(source, 0, visit)) {
    const message = scanned.damage ? scanned.damage.message : scanned.value.problem;
    if (message) result.problems.push({ file: name, offset: scanned.offset, message });
    await onOffset(scanned.offset);
    if (scanned.damage) continue;
    records++;
    if (capturedUrl(scanned.value.record)) captures++;
    if (isDuplicate(db, scanned.value.record)) duplicates++;
  }
  result.duplicates += duplicates;
  return captures > 0 ? duplicates < captures : records > 0;
}

/** Copies each readable record, byte for byte, into a gzip member of its own. */
async function copyRecords(
  { db, spoolDir }: Collection,
  source: ByteSource,
  toPath: string,
  onOffset: OnOffset,
): Promise<void> {
  const compress = async (record: WarcRecord): Promise<Member | null> =>
    isDuplicate(db, record) ? null : compressRecord(record.headBytes, record.blockBytes, record.block(), spoolDir);
  const output = await open(toPath, 'w', 0o600);
  try {
    for await (const scanned of scanWarc(source, 0, compress)) {
      if (scanned.damage || !scanned.value) continue;
      for await (const chunk of drainMember(scanned.value)) await output.appendFile(chunk);
      await onOffset(scanned.offset);
    }
    await output.sync();
  } finally {
    await output.close();
  }
}

/** The copies stay in the spool until the index has committed to them, so a kill leaves no stray file. */
async function importFile(collection: Collection, path: string, result: Imported, task: Task): Promise<void> {
  const { db, spoolDir } = collection;
  const [indexer, pace, names] = [new WarcIndexer(db, task), pacer(task), [] as string[]];
  const inPass =
    (pass: number, { size }: ByteSource): OnOffset =>
    (offset) => {
      task.onProgress?.(pass + offset / size, 3);
      return pace();
    };
  for await (const named of warcsIn(path, spoolDir, result.problems)) {
    if (!(await survey(db, named, result, inPass(0, named.source)))) continue;
    const id = (db.get<{ id: number | null }>('SELECT max(id) AS id FROM files')?.id ?? 0) + 1;
    const name = warcName(`imported-${basename(named.name).replace(/(\.warc|\.gz|\.open)+$/i, '')}`, new Date(), id);
    await copyRecords(collection, named.source, waitingPath(spoolDir, name), inPass(1, named.source));
    const copy = new ByteSource(waitingPath(spoolDir, name));
    db.run('INSERT INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, copy.size);
    const onIndexed = (offset: number): void => task.onProgress?.(2 + offset / copy.size, 3);
    await indexer.add(copy, { id, name }, result.problems, onIndexed).finally(() => copy.close());
    names.push(name);
  }
  result.orphans = indexer.finish();
  result.captures += indexer.captures;
  syncFolder(spoolDir);
  writeMeta(db, 'swap', { names, isEmpty: false });
}

/** Each file goes in whole or not at all. The originals are left as they are. */
export async function importFiles(collection: Collection, paths: string[], task: Task = {}): Promise<Imported> {
  const { db, dir, spoolDir } = collection;
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const result: Imported = { captures: 0, orphans: 0, duplicates: 0, problems: [] };
  for (const [index, path] of paths.entries()) {
    const onProgress = (done: number, total: number): void => task.onProgress?.(index + done / total, paths.length);
    await db.atomically(() => importFile(collection, path, result, { signal: task.signal, onProgress }));
    finishSwap(db, dir, spoolDir);
  }
  return result;
}
