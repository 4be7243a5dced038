import { chmodSync, constants, mkdirSync, statSync } from 'node:fs';
import { copyFile, rm, truncate } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { Collection, DATABASE_NAME } from '../../collection/collection.ts';
import { Database } from '../../collection/database.ts';
import { readMeta } from '../../collection/meta.ts';
import { prune } from '../../collection/prune/prune.ts';
import { retentionDays } from '../../collection/prune/retention.ts';
import { listFiles } from '../../collection/repair.ts';
import { currentName } from '../../collection/warc-files.ts';
import type { Task } from '../../protocol/analysis.ts';
import { newPartPath } from '../../system/files.ts';
import { exportCollection } from './index.ts';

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
  if (collection.shownSql === '1' || extname(path).toLowerCase() !== '.wacz')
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
