import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ByteSource } from '../../archive/byte-source.ts';
import { lastBoundary, listFiles, repairFile } from '../../archive/repair.ts';
import type { Problem } from '../../archive/verify.ts';
import { onceReleased } from '../../held-files.ts';
import type { Task } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { Collection, DATABASE_NAME, isCollection } from '../../store/collection.ts';
import { OPEN_SUFFIX, warcNames } from '../../store/warc-files.ts';
import { lockForWriting } from '../../store/writer-lock.ts';
import { removeSearchIndex } from '../search/index-file.ts';
import { WarcIndexer } from './index-warc.ts';
import { RunRestorer } from './restore-runs.ts';

const NO_SERIAL = Number.MAX_SAFE_INTEGER;

interface Reindexed {
  files: number;
  captures: number;
  problems: Problem[];
}

/** A database that is damaged is set aside, and one that is missing is made anew. */
function openEvenIfDamaged(dir: string): Collection {
  if (!isCollection(dir) && warcNames(dir).length === 0)
    throw new UsageError(`${dir} holds no collection and no WARC files.`);
  try {
    const collection = Collection.openForWriting(dir, { create: true });
    try {
      if (collection.db.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check !== 'ok')
        throw new Error('malformed');
      return collection;
    } catch (error) {
      collection.close();
      throw error;
    }
  } catch (error) {
    if (!/malformed|not a database/.test(messageOf(error))) throw error;
  }
  const unlock = lockForWriting(dir);
  try {
    onceReleased(() => renameSync(join(dir, DATABASE_NAME), join(dir, `${DATABASE_NAME}.damaged`)));
    for (const suffix of ['-wal', '-shm'])
      onceReleased(() => rmSync(join(dir, DATABASE_NAME + suffix), { force: true }));
  } finally {
    unlock();
  }
  return Collection.openForWriting(dir, { create: true });
}

/** Rebuilds the captures and their verdicts from the WARC files in the folder. The old index stands until it is done. */
export async function reindex(dir: string, task: Task = {}): Promise<Reindexed> {
  const collection = openEvenIfDamaged(dir);
  const { db } = collection;
  try {
    const known = new Map(listFiles(collection).map((file) => [file.name, file]));
    for (const name of warcNames(dir).filter((other) => other.endsWith(OPEN_SUFFIX))) {
      const closedName = name.slice(0, -OPEN_SUFFIX.length);
      const indexedBytes = await lastBoundary(join(dir, name));
      await repairFile(collection, { id: 0, name: closedName, runId: null, indexedBytes });
    }
    const serialOf = (name: string): number =>
      known.get(name)?.id ?? Number(/-\d{14}-(\d{5,9})\.warc\.gz$/.exec(name)?.[1] ?? NO_SERIAL);
    const names = warcNames(dir).sort((a, b) => serialOf(a) - serialOf(b));
    const problems: Problem[] = [];
    const captures = await db.atomically(async () => {
      db.exec('DELETE FROM captures; DELETE FROM orphans; DELETE FROM files');
      const runs = new RunRestorer(db, (name) => (known.has(name) ? known.get(name)?.runId !== null : undefined));
      const indexer = new WarcIndexer(db, task, runs);
      let id = 0;
      for (const [index, name] of names.entries()) {
        // Files keep their serial numbers, so that the next one sorts after them even where some were deleted.
        id = Math.max(id + 1, serialOf(name) === NO_SERIAL ? 0 : serialOf(name));
        const source = new ByteSource(join(dir, name));
        db.run('INSERT INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, source.size);
        const onOffset = (offset: number): void => task.onProgress?.(index + offset / source.size, names.length);
        await indexer.add(source, { id, name }, problems, onOffset).finally(() => source.close());
      }
      indexer.finish();
      runs.finish();
      return indexer.captures;
    });
    removeSearchIndex(collection.dir);
    return { files: names.length, captures, problems };
  } finally {
    collection.close();
  }
}
