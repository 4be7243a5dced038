// Indexes that readers build from the archive when they need them, so that a crawl pays nothing. Each is safe to delete.
import { accessSync, closeSync, constants, openSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { codeOf, messageOf } from '../protocol/errors.ts';
import { retryWhileLocked } from '../system/files.ts';
import { Database } from './database.ts';
import { formatVersion } from './schema.ts';

const INDEX_NAMES = ['search', 'links'] as const;
type IndexName = (typeof INDEX_NAMES)[number];

interface DerivedIndex {
  name: IndexName;
  /** An index of any other version is made anew. */
  version: number;
  schema: string;
}

const UNUSABLE =
  /malformed|not a database|corrupt|no such (table|column)|file format|vtable constructor|another version/i;
/** What SQLite says when the file was removed under it. */
const REMOVED = /readonly database|disk I\/O error|unable to open/i;

/** The indexes of a collection on read-only media. SQLite deletes their files however the process ends. */
const temporary = new Map<IndexName, { path: string; db: Database }>();

const pathOf = (dir: string, name: IndexName): string => resolve(dir, `${name}.sqlite`);

function prepare(db: Database, { version, schema }: DerivedIndex): void {
  db.exec('PRAGMA busy_timeout = 60000; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000');
  if (formatVersion(db) === version) return;
  db.transaction(() => {
    // Another process may have made it meanwhile.
    if (formatVersion(db) === version) return;
    if (db.get('SELECT 1 FROM sqlite_schema LIMIT 1')) throw new Error('The index is of another version');
    db.exec(`${schema}; PRAGMA user_version = ${version}`);
  });
}

/** Whether the index can be kept in the collection's folder. */
function ensureIndexFile(dir: string, path: string, isRetry = false): boolean {
  try {
    accessSync(dir, constants.W_OK);
    // Never opened if it exists: closing any descriptor would drop the locks that other threads hold on it.
    closeSync(openSync(path, 'wx', 0o600));
    return true;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') return false;
  }
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    return true;
  } catch {
    // Another process may have removed it just now.
    return !isRetry && ensureIndexFile(dir, path, true);
  }
}

function dropTemporary(name: IndexName): void {
  temporary.get(name)?.db.close();
  temporary.delete(name);
}

function openAndUse<Result>(dir: string, index: DerivedIndex, use: (db: Database) => Result): Result {
  const path = pathOf(dir, index.name);
  if (temporary.get(index.name)?.path !== path && !ensureIndexFile(dir, path)) {
    dropTemporary(index.name);
    temporary.set(index.name, { path, db: new Database('') });
  }
  const kept = temporary.get(index.name);
  const db = kept?.path === path ? kept.db : new Database(path);
  try {
    prepare(db, index);
    return use(db);
  } finally {
    if (db !== kept?.db) db.close();
  }
}

/**
 * Opens the index for one short step. Nobody keeps it open, so its removal by another process is noticed
 * at the next step. An index that cannot be used is replaced by an empty one.
 */
export function withDerivedIndex<Result>(dir: string, index: DerivedIndex, use: (db: Database) => Result): Result {
  const { name } = index;
  for (let attempt = 1; ; attempt++) {
    try {
      return openAndUse(dir, index, use);
    } catch (error) {
      const cause = messageOf(error);
      if (attempt === 3 || !(UNUSABLE.test(cause) || REMOVED.test(cause))) {
        throw new Error(
          `The ${name} index of ${dir} cannot be used (${cause}). Check the free space, or delete ${name}.sqlite to have it rebuilt.`,
        );
      }
      if (UNUSABLE.test(cause)) removeDerivedIndexes(dir, [name]);
    }
  }
}

/** Deletes the indexes, and with them every word and link of captures that are gone. Their next use builds them again. */
export function removeDerivedIndexes(dir: string, names: readonly IndexName[] = INDEX_NAMES): void {
  for (const name of names) {
    const path = pathOf(dir, name);
    if (temporary.get(name)?.path === path) dropTemporary(name);
    try {
      for (const suffix of ['', '-journal', '-wal', '-shm'])
        retryWhileLocked(() => rmSync(path + suffix, { force: true }));
    } catch (error) {
      if (codeOf(error) === 'EROFS') continue;
      throw new Error(`${path} cannot be deleted (${messageOf(error)}). Close what is reading it, and try again.`);
    }
  }
}
