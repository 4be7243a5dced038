import { randomUUID } from 'node:crypto';
import { accessSync, closeSync, constants, openSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { codeOf, messageOf } from '../../protocol/errors.ts';
import { retryWhileLocked } from '../../system/files.ts';
import { Database } from '../database.ts';

const SEARCH_INDEX_NAME = 'search.sqlite';
const INDEX_VERSION = 1;
const UNUSABLE =
  /malformed|not a database|corrupt|no such (table|column)|file format|vtable constructor|another version/i;
/** What SQLite says when the file was removed under it. */
const REMOVED = /readonly database|disk I\/O error|unable to open/i;

// Captures with one payload share one text, so crawling an unchanged site again adds almost nothing.
const SCHEMA = `
CREATE VIRTUAL TABLE words USING fts5(title, body, content = '', tokenize = 'ascii');
CREATE TABLE texts (id INTEGER PRIMARY KEY, payload TEXT NOT NULL UNIQUE);
CREATE TABLE pages (text_id INTEGER, capture_id INTEGER, PRIMARY KEY (text_id, capture_id)) WITHOUT ROWID;
CREATE TABLE missing_files (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE progress (
  generation TEXT NOT NULL,
  last_id INTEGER NOT NULL DEFAULT 0,
  last_capture TEXT NOT NULL DEFAULT '',
  done INTEGER NOT NULL DEFAULT 0,
  unreadable INTEGER NOT NULL DEFAULT 0
);
PRAGMA user_version = ${INDEX_VERSION};`;

/** The index of a collection on read-only media. SQLite deletes its file however the process ends. */
let temporary: { dir: string; db: Database } | null = null;

function prepare(db: Database): void {
  const version = (): number | undefined => db.get<{ user_version: number }>('PRAGMA user_version')?.user_version;
  db.exec('PRAGMA busy_timeout = 60000; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000');
  if (version() === INDEX_VERSION) return;
  db.transaction(() => {
    // Another process may have made it meanwhile.
    if (version() === INDEX_VERSION) return;
    if (db.get('SELECT 1 FROM sqlite_schema LIMIT 1')) throw new Error('The search index is of another version');
    db.exec(SCHEMA);
    db.run('INSERT INTO progress (generation) VALUES (?)', randomUUID());
  });
}

/** Whether the index can be kept in the collection's folder. */
function ensureIndexFile(dir: string, isRetry = false): boolean {
  const path = join(dir, SEARCH_INDEX_NAME);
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
    return !isRetry && ensureIndexFile(dir, true);
  }
}

function dropTemporary(): void {
  temporary?.db.close();
  temporary = null;
}

function openAndUse<Result>(dir: string, use: (index: Database) => Result): Result {
  if (temporary?.dir !== dir && !ensureIndexFile(dir)) {
    dropTemporary();
    temporary = { dir, db: new Database('') };
  }
  const db = temporary?.dir === dir ? temporary.db : new Database(join(dir, SEARCH_INDEX_NAME));
  try {
    prepare(db);
    return use(db);
  } finally {
    if (db !== temporary?.db) db.close();
  }
}

/**
 * Opens the index for one short step. Nobody keeps it open, so its removal by another process is noticed
 * at the next step. An index that cannot be used is replaced by an empty one.
 */
export function withSearchIndex<Result>(dir: string, use: (index: Database) => Result): Result {
  for (let attempt = 1; ; attempt++) {
    try {
      return openAndUse(dir, use);
    } catch (error) {
      const cause = messageOf(error);
      if (attempt === 3 || !(UNUSABLE.test(cause) || REMOVED.test(cause))) {
        throw new Error(
          `The search index of ${dir} cannot be used (${cause}). Check the free space, or delete ${SEARCH_INDEX_NAME} to have it rebuilt.`,
        );
      }
      if (UNUSABLE.test(cause)) removeSearchIndex(dir);
    }
  }
}

/** Deletes the index, and with it every word of captures that are gone. The next search builds it again. */
export function removeSearchIndex(dir: string): void {
  if (temporary?.dir === resolve(dir)) dropTemporary();
  const path = join(dir, SEARCH_INDEX_NAME);
  try {
    for (const suffix of ['', '-journal', '-wal', '-shm'])
      retryWhileLocked(() => rmSync(path + suffix, { force: true }));
  } catch (error) {
    if (codeOf(error) === 'EROFS') return;
    throw new Error(`${path} cannot be deleted (${messageOf(error)}). Close what is searching it, and try again.`);
  }
}
