// Builds the index from the WARC files: all of it, or that of the files which disagree with it.

import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { referenceOf } from '../../archive/revisit.ts';
import { SeekableFile } from '../../archive/seekable-file.ts';
import type { WarcProblem } from '../../archive/verify.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { retryWhileLocked } from '../../system/files.ts';
import { captureById, ORPHAN_REASON } from '../capture-index.ts';
import { Collection, DATABASE_NAME, hasDatabase, lockForWriting } from '../collection.ts';
import { DamagedDatabaseError } from '../database.ts';
import { removeDerivedIndexes } from '../derived-index.ts';
import { readMeta, writeMeta } from '../meta.ts';
import { withRecord } from '../read-capture.ts';
import { type FileRow, listFiles, wholeBytes } from '../repair.ts';
import { checkDatabase } from '../schema.ts';
import { closedName, serialOf, warcNames } from '../warc-files.ts';
import { RunRestorer, WarcIndexer } from './index-warc.ts';

export interface Indexed {
  captures: number;
  problems: WarcProblem[];
  /** Captures that the index had, and that the files no longer hold. */
  lost: Pick<CaptureRow, 'url' | 'target' | 'kind' | 'verdict' | 'mime' | 'run'>[];
}

/** A database that is damaged is set aside, and one that is missing is made anew. */
export function openEvenIfDamaged(dir: string): Collection {
  if (!hasDatabase(dir) && warcNames(dir).length === 0)
    throw new UsageError(`${dir} holds no collection and no WARC files.`);
  let collection: Collection | undefined;
  try {
    collection = Collection.openForWriting(dir, { create: true });
    checkDatabase(collection.db);
    return collection;
  } catch (error) {
    collection?.close();
    if (!(error instanceof DamagedDatabaseError)) throw error;
  }
  const unlock = lockForWriting(dir);
  try {
    for (const suffix of ['-wal', '-shm', '-journal'])
      retryWhileLocked(() => rmSync(join(dir, DATABASE_NAME + suffix), { force: true }));
    retryWhileLocked(() => renameSync(join(dir, DATABASE_NAME), join(dir, `${DATABASE_NAME}.damaged`)));
  } finally {
    unlock();
  }
  return Collection.openForWriting(dir, { create: true });
}

/** Revisits in other files have lost the ids of their originals, and are to be joined to them again. */
export async function detachRevisits({ db, dir }: Collection): Promise<void> {
  const select =
    'SELECT id FROM captures WHERE payload_id > 0 AND NOT EXISTS (SELECT 1 FROM captures p WHERE p.id = captures.payload_id)';
  for (const { id } of db.each<{ id: number }>(select)) {
    const revisit = captureById(db, id) as CaptureRow;
    // Where its own file cannot be read now, the index knows enough to find the original.
    const { url, timeMs, digest } = revisit;
    const guess = { url, timeMs, digest, refersToUrl: null, refersToMs: null, isNotModified: false };
    const reference = await withRecord(dir, revisit, async (record) => referenceOf(record)).catch(() => guess);
    db.run('INSERT OR REPLACE INTO orphans VALUES (?, ?)', id, JSON.stringify(reference));
    db.run('UPDATE captures SET payload_id = 0 WHERE id = ?', id);
  }
}

/** Indexes files by their names on disk, inside a transaction. `known` has the files that were listed before. */
async function addFiles(
  collection: Collection,
  names: string[],
  known: Map<string, FileRow>,
  task: Task,
): Promise<Omit<Indexed, 'lost'>> {
  const { db, dir } = collection;
  const wantedId = (name: string): number | null => known.get(closedName(name))?.id ?? serialOf(name);
  const runs = new RunRestorer(db, (name) => (known.has(name) ? known.get(name)?.runId !== null : undefined));
  const indexer = new WarcIndexer(db, task, runs);
  const problems: WarcProblem[] = [];
  const ordered = names.toSorted((a, b) => (wantedId(a) ?? Infinity) - (wantedId(b) ?? Infinity) || 0);
  const taken = new Set([...known.values()].map(({ id }) => id));
  let lastId = ordered.reduce((most, name) => Math.max(most, wantedId(name) ?? 0), db.lastId('files'));
  for (const [index, onDisk] of ordered.entries()) {
    const name = closedName(onDisk);
    // Files keep their serial numbers, so that the next one sorts after them even where some were deleted.
    const serial = serialOf(name);
    const id = known.get(name)?.id ?? (serial === null || taken.has(serial) ? ++lastId : serial);
    taken.add(id);
    const size = await wholeBytes(dir, onDisk);
    db.run('INSERT OR REPLACE INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, size);
    using source = new SeekableFile(join(dir, onDisk), undefined, { size });
    const onOffset = (offset: number): void => task.onProgress?.(index + offset / size, names.length);
    await indexer.add(source, { id, name }, problems, onOffset);
  }
  indexer.finish();
  runs.finish();
  if (names.some((name) => closedName(name) === readMeta(db, 'replacedFile'))) writeMeta(db, 'replacedFile', null);
  return { captures: indexer.captures, problems };
}

const filesByName = (collection: Collection): Map<string, FileRow> =>
  new Map(listFiles(collection).map((file) => [file.name, file]));

/** Rebuilds all captures and their verdicts from the WARC files. The old index stands until it is done. */
export async function reindexAll(collection: Collection, task: Task): Promise<Omit<Indexed, 'lost'>> {
  const { db, dir } = collection;
  const known = filesByName(collection);
  removeDerivedIndexes(dir);
  return db.atomically(() => {
    db.exec('DELETE FROM captures; DELETE FROM orphans; DELETE FROM files');
    writeMeta(db, 'replacedFile', null);
    return addFiles(collection, warcNames(dir), known, task);
  });
}

/** Indexes these files anew, or for the first time, and leaves the others' captures as they are. */
export async function reindexFiles(collection: Collection, names: string[], task: Task): Promise<Indexed> {
  const { db, dir } = collection;
  const known = filesByName(collection);
  const inFiles = `file_id IN (${names.flatMap((name) => known.get(closedName(name))?.id ?? [])})`;
  removeDerivedIndexes(dir);
  return db.atomically(async () => {
    db.exec(`CREATE TEMP TABLE old_captures AS SELECT * FROM captures WHERE ${inFiles};
      DELETE FROM captures WHERE ${inFiles}; DELETE FROM orphans WHERE capture_id IN (SELECT id FROM old_captures)`);
    db.run(`DELETE FROM rendering_parts WHERE part_${inFiles}`);
    await detachRevisits(collection);
    const added = await addFiles(collection, names, known, task);
    const isSame = 'c.url = o.url AND c.time_ms = o.time_ms AND c.file_id = o.file_id';
    // A capture's last verdict may be in a later file, which was not read again.
    db.run(
      `UPDATE captures AS c SET verdict = o.verdict, reason = o.reason, kind = o.kind, target = o.target,
         latency_ms = o.latency_ms, exit = o.exit, country = o.country
       FROM old_captures o WHERE ${isSame} AND c.method = o.method AND (c.method = 'GET' OR c.digest IS o.digest)
         AND c.status = o.status AND c.payload_id IS NOT 0 AND o.reason IS NOT ?`,
      ORPHAN_REASON,
    );
    const lost: Indexed['lost'] = db.all(`SELECT url, target, kind, verdict, mime, run_id AS run FROM old_captures o
      WHERE NOT EXISTS (SELECT 1 FROM captures c WHERE ${isSame})`);
    db.exec('DROP TABLE old_captures');
    return { ...added, lost };
  });
}
