import { chmodSync, constants, existsSync, statSync } from 'node:fs';
import { copyFile, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import type { Task } from '../../protocol/analysis.ts';
import { Collection, DATABASE_NAME } from '../collection.ts';
import { Database } from '../database.ts';
import { readMeta } from '../meta.ts';
import { listFiles } from '../repair.ts';
import { currentName } from '../warc-files.ts';
import { prune } from './prune.ts';
import { retentionDays } from './retention.ts';

/** Copies what is committed of a collection, and deletes from the copy the captures that readers hide. */
export async function copyPruned(collection: Collection, toDir: string, task: Task): Promise<void> {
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
      const from = join(collection.dir, currentName(collection.dir, name));
      if (!existsSync(from)) continue;
      await copyFile(from, path, constants.COPYFILE_FICLONE);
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
