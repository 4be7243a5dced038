import { closeSync, existsSync, mkdirSync, openSync, rmSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { Database } from './database.ts';
import { finishSwap } from './file-swap.ts';
import { readMeta } from './meta.ts';
import { APPLICATION_ID, formatOf, MIGRATIONS, migrate } from './schema.ts';
import { warcNames } from './warc-files.ts';
import { lockForWriting } from './writer-lock.ts';

export const DATABASE_NAME = 'andante.sqlite';

export function isCollection(dir: string): boolean {
  return existsSync(join(dir, DATABASE_NAME));
}

function requireCollection(dir: string): void {
  if (isCollection(dir)) return;
  if (warcNames(dir).length > 0)
    throw new UsageError(
      `${dir} is not a collection: it has WARC files but no ${DATABASE_NAME}. "andante reindex" builds one.`,
    );
  const cause = existsSync(dir) ? `it holds no ${DATABASE_NAME}` : 'there is no such folder';
  throw new UsageError(`${dir} is not a collection: ${cause}. Name the folder that a crawl wrote to.`);
}

/** Reads only, so that a database that is refused stays untouched. */
function checkedFormat(dir: string): number {
  const path = join(dir, DATABASE_NAME);
  if (!existsSync(path) || statSync(path).size === 0) return 0;
  let format: number;
  let applicationId: number | undefined;
  const db = new Database(path, true);
  try {
    db.exec('PRAGMA busy_timeout = 5000');
    format = formatOf(db);
    applicationId = db.get<{ application_id: number }>('PRAGMA application_id')?.application_id;
  } catch (error) {
    // A writer died while changing the journal mode; the next writer rolls that back.
    if (/readonly/.test(messageOf(error))) return 0;
    throw new Error(`${path} cannot be read (${messageOf(error)}). "andante reindex" rebuilds it from the WARC files.`);
  } finally {
    db.close();
  }
  if (format > 0 && applicationId !== APPLICATION_ID) throw new UsageError(`${path} is another program's database.`);
  if (format <= MIGRATIONS.length) return format;
  throw new Error(
    `${dir} has collection format ${format}, newer than the ${MIGRATIONS.length} that this Andante knows. Upgrade Andante; nothing was changed.`,
  );
}

function createFolder(dir: string): void {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    // Made here for its mode, which SQLite's side files inherit: raw pages hold personal data.
    if (!isCollection(dir)) closeSync(openSync(join(dir, DATABASE_NAME), 'a', 0o600));
  } catch (error) {
    const isFile = codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOTDIR';
    const cause = isFile ? 'a file is in the way' : messageOf(error);
    throw new UsageError(`Cannot make a collection at ${dir}: ${cause}. Choose a folder that you can write to.`);
  }
}

/** A folder of WARC files and its database. */
export class Collection {
  readonly name: string;

  private constructor(
    readonly dir: string,
    readonly db: Database,
    private readonly unlock: (() => void) | null,
  ) {
    this.name = basename(dir);
  }

  static openForWriting(path: string, options: { create: boolean }): Collection {
    const dir = resolve(path);
    if (options.create) createFolder(dir);
    requireCollection(dir);
    checkedFormat(dir);
    const unlock = lockForWriting(dir);
    let db: Database | undefined;
    try {
      db = new Database(join(dir, DATABASE_NAME));
      // A commit lost to a power cut is rebuilt from the WARC files, which are synced first.
      db.exec('PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
      db.exec('PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 4000');
      migrate(db);
      const collection = new Collection(dir, db, unlock);
      finishSwap(db, dir, collection.spoolDir);
      rmSync(collection.spoolDir, { recursive: true, force: true, maxRetries: 5 });
      return collection;
    } catch (error) {
      db?.close();
      unlock();
      throw error;
    }
  }

  static openForReading(path: string): Collection {
    const dir = resolve(path);
    requireCollection(dir);
    if (checkedFormat(dir) < MIGRATIONS.length) Collection.openForWriting(dir, { create: false }).close();
    const db = new Database(join(dir, DATABASE_NAME), true);
    db.exec('PRAGMA busy_timeout = 10000');
    return new Collection(dir, db, null);
  }

  /** Holds large bodies while they arrive. It gets deleted, so its name must not be one that a user might have. */
  get spoolDir(): string {
    return join(this.dir, '.andante-spool');
  }

  close(): void {
    if (this.unlock) {
      try {
        if (readMeta(this.db, 'swap') === null) rmSync(this.spoolDir, { recursive: true, force: true, maxRetries: 5 });
        // Out of WAL mode the database is one file, which opens from read-only media too.
        this.db.exec('PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = DELETE');
      } catch {
        // A reader still has it open, or it is damaged. The lock must be given up all the same.
      }
    }
    this.db.close();
    this.unlock?.();
  }
}
