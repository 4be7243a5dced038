import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { quoted } from '../system/process.ts';
import { DamagedDatabaseError, Database } from './database.ts';
import { isReadOnly } from './disk.ts';
import { readMeta } from './meta.ts';
import { APPLICATION_ID, formatVersion, MIGRATIONS, migrate } from './schema.ts';
import { serialOf, warcNames } from './warc-files.ts';

export const DATABASE_NAME = 'andante.sqlite';

export const reindexCommand = (dir: string): string => `"andante reindex ${quoted(dir)}"`;

export function hasDatabase(dir: string): boolean {
  return existsSync(join(dir, DATABASE_NAME));
}

/** Differs after any process has written to the database. */
export function changeStamp(dir: string): string {
  const files = ['', '-wal'].map((suffix) => statSync(join(dir, DATABASE_NAME + suffix), { throwIfNoEntry: false }));
  return files.map((file) => (file?.size ? `${file.size}@${file.mtimeMs}` : '')).join();
}

/** A folder of Andante's own WARC files is one even when it has lost its database. */
export function isCollection(dir: string): boolean {
  return hasDatabase(dir) || warcNames(dir).some((name) => serialOf(name) !== null);
}

function notACollection(dir: string): UsageError {
  if (warcNames(dir).length > 0)
    return new UsageError(`${dir} has WARC files but no ${DATABASE_NAME}. ${reindexCommand(dir)} builds one.`);
  const cause = existsSync(dir) ? `it holds no ${DATABASE_NAME}` : 'there is no such folder';
  return new UsageError(`${dir} is not a collection: ${cause}. Name the folder that a crawl wrote to.`);
}

function openDatabase(dir: string, path: string, readOnly: boolean): Database {
  const db = new Database(path, readOnly, `${reindexCommand(dir)} rebuilds it from the WARC files.`);
  try {
    db.exec('PRAGMA busy_timeout = 10000');
    const format = formatVersion(db);
    if (format > 0 && db.get<{ application_id: number }>('PRAGMA application_id')?.application_id !== APPLICATION_ID)
      throw new UsageError(`${join(dir, DATABASE_NAME)} is another program's database.`);
    if (format === 0 && db.get(`SELECT 1 FROM sqlite_schema WHERE name = 'url_totals'`))
      throw db.damage('it has no format number');
    if (format > MIGRATIONS.length)
      throw new Error(
        `${dir} has collection format ${format}, newer than the ${MIGRATIONS.length} that this Andante knows. Upgrade Andante; nothing was changed.`,
      );
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Null where reading needs a write first: to migrate, to roll a journal back, or for the side files of a WAL. */
function openDatabaseReadOnly(dir: string): Database | null {
  try {
    const db = openDatabase(dir, join(dir, DATABASE_NAME), true);
    if (formatVersion(db) === MIGRATIONS.length) return db;
    db.close();
  } catch (error) {
    if (!isReadOnly(error) && !/disk I\/O error|disk is full/.test(messageOf(error))) throw error;
  }
  return null;
}

function requireWritable(dir: string): void {
  try {
    for (const path of [dir, join(dir, DATABASE_NAME)]) if (existsSync(path)) accessSync(path, constants.W_OK);
  } catch (cause) {
    const message = `${dir} is read-only, so it can be read but not changed. Copy it to a folder that you can write to.`;
    throw Object.assign(new Error(message), { code: 'EROFS', cause });
  }
}

function createFolder(dir: string): void {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    // Made here for its mode, which SQLite's side files inherit: raw pages hold personal data.
    if (!hasDatabase(dir)) closeSync(openSync(join(dir, DATABASE_NAME), 'a', 0o600));
  } catch (error) {
    const isFile = codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOTDIR';
    const cause = isFile ? 'a file is in the way' : messageOf(error);
    throw new UsageError(`Cannot make a collection at ${dir}: ${cause}. Choose a folder that you can write to.`);
  }
}

/** A folder of WARC files and its database. */
export class Collection {
  readonly name: string;
  /** The condition, on the captures table as `c`, for those that this reader shows. */
  visibleSql = '1';

  private constructor(
    readonly dir: string,
    readonly db: Database,
    readonly isWritable: boolean,
    private readonly release: () => void = () => {},
  ) {
    this.name = basename(dir);
  }

  /** Takes the writer's lock. It changes no WARC file: that is left to repair. */
  static openForWriting(path: string, options: { create: boolean }): Collection {
    const dir = resolve(path);
    if (!options.create && !isCollection(dir)) throw notACollection(dir);
    requireWritable(dir);
    createFolder(dir);
    // Read-only first, so that a database that is refused stays untouched.
    openDatabaseReadOnly(dir)?.close();
    const unlock = lockForWriting(dir);
    let db: Database | undefined;
    try {
      db = openDatabase(dir, join(dir, DATABASE_NAME), false);
      // A commit lost to a power cut is rebuilt from the WARC files, which are synced first.
      db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
      // On macOS a plain fsync stops at the drive's cache.
      db.exec('PRAGMA fullfsync = ON; PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 4000');
      migrate(db);
      const collection = new Collection(dir, db, true, unlock);
      collection.clearSpool();
      return collection;
    } catch (error) {
      db?.close();
      unlock();
      throw error;
    }
  }

  static openForReading(path: string): Collection {
    const dir = resolve(path);
    if (!hasDatabase(dir)) throw notACollection(dir);
    const db = openDatabaseReadOnly(dir);
    return db ? new Collection(dir, db, false) : Collection.openCopy(dir);
  }

  /** Reads a private copy of the database, which serves on read-only media and on a full disk. */
  private static openCopy(dir: string): Collection {
    const scratch = mkdtempSync(join(tmpdir(), 'andante-'));
    const remove = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
    try {
      for (const name of ['', '-wal', '-journal'].map((suffix) => DATABASE_NAME + suffix)) {
        if (!statSync(join(dir, name), { throwIfNoEntry: false })) continue;
        copyFileSync(join(dir, name), join(scratch, name), constants.COPYFILE_FICLONE);
        chmodSync(join(scratch, name), 0o600);
      }
      const db = openDatabase(dir, join(scratch, DATABASE_NAME), false);
      migrate(db);
      process.once('exit', remove);
      return new Collection(dir, db, false, () => {
        process.off('exit', remove);
        remove();
      });
    } catch (error) {
      remove();
      if (codeOf(error) !== 'EACCES') throw error;
      throw new Error(`${dir} cannot be read: permission is denied. A collection's files are for their owner only.`);
    }
  }

  /** Holds large bodies while they arrive. It gets deleted, so its name must not be one that a user might have. */
  get spoolDir(): string {
    return join(this.dir, '.andante-spool');
  }

  /** Imported files wait in the spool until their swap is finished. */
  private clearSpool(): void {
    if (readMeta(this.db, 'swap') === null) rmSync(this.spoolDir, { recursive: true, force: true, maxRetries: 5 });
  }

  close(): void {
    if (this.isWritable) {
      try {
        this.clearSpool();
        // Out of WAL mode the database is one file, which opens from read-only media too.
        this.db.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = DELETE');
      } catch {
        // A reader still has it open, or it is damaged. The lock must be given up all the same.
      }
    }
    this.db.close();
    this.release();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

export const LOCK_NAME = 'writer.lock';

const isBusy = (error: unknown): boolean => /locked|busy/i.test(messageOf(error));

class CollectionBusyError extends Error {
  override name = 'CollectionBusyError';
}

/**
 * Takes the writer's lock and returns the function that releases it. The lock is SQLite's, on an
 * empty file: it works on every system, and the system drops it when its holder dies.
 */
export function lockForWriting(dir: string, name = LOCK_NAME): () => void {
  try {
    // Made here for its mode. Never opened if it exists: closing any descriptor would drop this process's lock on it.
    writeFileSync(join(dir, name), '', { flag: 'wx', mode: 0o600 });
  } catch {
    // It exists, or SQLite is about to say why it cannot.
  }
  const lock = new Database(join(dir, name));
  try {
    lock.exec('PRAGMA busy_timeout = 300; PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (error instanceof DamagedDatabaseError) {
      // Something has written into the file, and so nobody can be holding it.
      truncateSync(join(dir, name));
      return lockForWriting(dir, name);
    }
    if (!isBusy(error)) throw error;
    throw new CollectionBusyError(
      `${dir} is locked: another Andante is writing to it. Stop that crawl first ("andante stop"), or choose another folder.`,
    );
  }
  return () => lock.close();
}

export function hasLiveWriter(dir: string, name = LOCK_NAME): boolean {
  if (!existsSync(join(dir, name))) return false;
  using lock = new Database(join(dir, name), true);
  try {
    lock.exec('PRAGMA user_version');
    return false;
  } catch (error) {
    return isBusy(error);
  }
}
