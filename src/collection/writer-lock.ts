import { existsSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../protocol/errors.ts';
import { DamagedDatabaseError, Database } from './database.ts';

const LOCK_NAME = 'writer.lock';

const isBusy = (error: unknown): boolean => /locked|busy/i.test(messageOf(error));

class CollectionBusyError extends Error {
  override name = 'CollectionBusyError';
}

/**
 * Takes the writer's lock and returns the function that releases it. The lock is SQLite's, on an
 * empty file: it works on every system, and the system drops it when its holder dies.
 */
export function lockForWriting(dir: string): () => void {
  try {
    // Made here for its mode. Never opened if it exists: closing any descriptor would drop this process's lock on it.
    writeFileSync(join(dir, LOCK_NAME), '', { flag: 'wx', mode: 0o600 });
  } catch {
    // It exists, or SQLite is about to say why it cannot.
  }
  const lock = new Database(join(dir, LOCK_NAME));
  try {
    lock.exec('PRAGMA busy_timeout = 300; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (error instanceof DamagedDatabaseError) {
      // Something has written into the file, and so nobody can be holding it.
      truncateSync(join(dir, LOCK_NAME));
      return lockForWriting(dir);
    }
    if (!isBusy(error)) throw error;
    throw new CollectionBusyError(
      `${dir} is locked: another Andante is writing to it. Stop that crawl first, or choose another folder.`,
    );
  }
  return () => lock.close();
}

export function hasLiveWriter(dir: string): boolean {
  if (!existsSync(join(dir, LOCK_NAME))) return false;
  const lock = new Database(join(dir, LOCK_NAME), true);
  try {
    lock.exec('PRAGMA user_version');
    return false;
  } catch (error) {
    return isBusy(error);
  } finally {
    lock.close();
  }
}
