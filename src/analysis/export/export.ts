import { chmodSync, constants, mkdirSync, statSync } from 'node:fs';
import { copyFile, rm, truncate } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { cdxjLine, type IndexEntry, indexEntriesOf } from '../../archive/cdxj.ts';
import { waczStream } from '../../archive/wacz-writer.ts';
import { Collection, DATABASE_NAME } from '../../collection/collection.ts';
import { Database } from '../../collection/database.ts';
import { LineSorter } from '../../collection/line-sorter.ts';
import { readMeta } from '../../collection/meta.ts';
import { prune } from '../../collection/prune/prune.ts';
import { retentionDays } from '../../collection/prune/retention.ts';
import { listFiles } from '../../collection/repair.ts';
import { currentName } from '../../collection/warc-files.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { newPartPath, writeAtomically } from '../../system/files.ts';
import { type CommittedFile, committedFiles, openCommitted } from './committed-files.ts';
import { blockedIndex, outrankedCaptures, pagesLists, replayLines } from './replay-index.ts';

const MAX_LISTED_PROBLEMS = 100;
const REPORT_EVERY_MS = 50;

interface Export {
  captures: number;
  /** Damaged records, which the index leaves out. */
  problems: string[];
}

/** Reports progress in bytes, and lets a cancellation be heard. */
class Meter {
  private reportedAtMs = -Infinity;

  constructor(
    private readonly task: Task,
    private readonly totalBytes: number,
  ) {}

  async reach(bytes: number): Promise<void> {
    if (performance.now() - this.reportedAtMs < REPORT_EVERY_MS) return;
    this.task.onProgress?.(Math.min(bytes, this.totalBytes), this.totalBytes);
    await breathe();
    this.task.signal?.throwIfAborted();
    this.reportedAtMs = performance.now();
  }
}

async function indexFiles(
  { db, dir, visibleSql }: Collection,
  files: CommittedFile[],
  meter: Meter,
  onEntry: (entry: IndexEntry, file: CommittedFile) => void,
): Promise<Export> {
  const problems: string[] = [];
  let [captures, doneBytes] = [0, 0];
  const isHidden = `SELECT 1 FROM main.captures c WHERE file_id = ? AND offset = ? AND NOT (${visibleSql})`;
  for (const file of files) {
    const source = openCommitted(dir, file);
    try {
      const entries = indexEntriesOf(source, file.packedName, {
        onRecord: (offset) => meter.reach(doneBytes + offset),
        onDamage: (message) => problems.length < MAX_LISTED_PROBLEMS && problems.push(message),
      });
      for await (const entry of entries) {
        if (visibleSql !== '1' && db.get(isHidden, file.id, entry.offset)) continue;
        onEntry(entry, file);
        captures++;
      }
    } finally {
      source.close();
    }
    doneBytes += file.bytes;
  }
  return { captures, problems };
}

function* fileChunks(dir: string, file: CommittedFile): Generator<Buffer> {
  const source = openCommitted(dir, file);
  try {
    yield* source.chunks(0);
  } finally {
    source.close();
  }
}

function waczOf(
  { db, dir, name }: Collection,
  files: CommittedFile[],
  sorter: LineSorter,
  outranked: Set<number>,
): AsyncIterable<Buffer> {
  return waczStream(name, [
    ...files.map((file) => ({
      path: `archive/${file.packedName}`,
      bytes: file.bytes,
      chunks: () => fileChunks(dir, file),
    })),
    ...blockedIndex(sorter),
    ...pagesLists(db, files, outranked),
  ]);
}

/** Writes a `.wacz` or a `.cdxj` of what is committed now. Rejects with the signal's reason when it is cancelled. */
export async function exportCollection(collection: Collection, path: string, task: Task = {}): Promise<Export> {
  const extension = extname(path).toLowerCase();
  if (extension !== '.wacz' && extension !== '.cdxj') {
    throw new UsageError(
      `Cannot tell what to write to ${path}. End the name in .wacz (everything) or .cdxj (an index).`,
    );
  }
  const isWacz = extension === '.wacz';
  // An index by itself names the files where they are.
  const files = committedFiles(collection).map((file) => (isWacz ? file : { ...file, packedName: file.name }));
  const warcBytes = files.reduce((sum, { bytes }) => sum + bytes, 0);
  const totalBytes = warcBytes * (isWacz ? 2 : 1);
  const meter = new Meter(task, totalBytes);
  const sorter = new LineSorter();
  try {
    return await writeAtomically(path, async (file) => {
      const outranked = isWacz ? await outrankedCaptures(collection, files, () => meter.reach(0)) : new Set<number>();
      const result = await indexFiles(collection, files, meter, (entry, { id }) => {
        for (const line of isWacz ? replayLines(collection.db, id, entry, outranked) : [cdxjLine(entry)])
          sorter.add(line);
      });
      let doneBytes = warcBytes;
      for await (const chunk of isWacz ? waczOf(collection, files, sorter, outranked) : sorter.chunks()) {
        await file.writeFile(chunk);
        doneBytes += chunk.length;
        await meter.reach(doneBytes);
      }
      task.signal?.throwIfAborted();
      task.onProgress?.(totalBytes, totalBytes);
      return result;
    });
  } finally {
    sorter.close();
  }
}

async function copyPruned(collection: Collection, toDir: string, task: Task): Promise<void> {
  const source = new Database(collection.db.path, true);
  try {
    source.run('VACUUM INTO ?', join(toDir, DATABASE_NAME));
  } finally {
    source.close();
  }
  const copy = Collection.openForWriting(toDir, { create: false });
  try {
    for (const { id, name, indexedBytes } of listFiles(copy)) {
      task.signal?.throwIfAborted();
      copy.db.run('DELETE FROM captures WHERE file_id = ? AND offset >= ?', id, indexedBytes);
      if (indexedBytes === 0) {
        copy.db.run('DELETE FROM files WHERE id = ?', id);
        continue;
      }
      const path = join(toDir, name);
      await copyFile(join(collection.dir, currentName(collection.dir, name)), path, constants.COPYFILE_FICLONE);
      chmodSync(path, 0o600);
      if (statSync(path).size > indexedBytes) await truncate(path, indexedBytes);
    }
    const [interrupted, olderThanDays] = [readMeta(copy.db, 'pruning'), retentionDays(collection)];
    if (interrupted) await prune(copy, interrupted, { signal: task.signal });
    if (olderThanDays !== null) await prune(copy, { olderThanDays, match: null }, { signal: task.signal });
    task.signal?.throwIfAborted();
  } finally {
    copy.close();
  }
}

/**
 * Exports what a reader shows. A WACZ holds whole WARC files, so where captures are hidden it is made from a copy of
 * the collection, beside the output, from which they have been deleted.
 */
export async function exportShown(
  collection: Collection,
  path: string,
  task: Task,
): ReturnType<typeof exportCollection> {
  if (collection.visibleSql === '1' || extname(path).toLowerCase() !== '.wacz')
    return exportCollection(collection, path, task);
  const scratch = newPartPath(path);
  try {
    const dir = join(scratch, collection.name);
    mkdirSync(scratch, { mode: 0o700 });
    mkdirSync(dir);
    await copyPruned(collection, dir, task);
    const copy = Collection.openForReading(dir);
    return await exportCollection(copy, path, task).finally(() => copy.close());
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
