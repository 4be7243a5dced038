import type { DatabaseSyncInstance, StatementSyncInstance } from '@photostructure/sqlite';
import { messageOf } from '../protocol/errors.ts';
import { lazyRequire } from '../system/process.ts';

export type SqlValue = null | number | bigint | string | Uint8Array;

// Node's own SQLite is missing from Node 20, and lacks FTS5 before 22.16. Version 1 of this package keeps a closed
// database's files open until garbage collection. Version 2 names Node 22, but is built for Node-API 8, and is pinned.
const sqlite = lazyRequire<typeof import('@photostructure/sqlite')>('@photostructure/sqlite');

export class DamagedDatabaseError extends Error {
  override name = 'DamagedDatabaseError';
}

/** One SQLite connection, with its statements prepared once. */
export class Database {
  private readonly connection: DatabaseSyncInstance;
  private readonly statements = new Map<string, StatementSyncInstance>();
  /** Null outside a transaction. */
  private afterCommit: (() => void)[] | null = null;

  /** `damageAdvice` is added to the error for a damaged file, which any statement may be the first to meet. */
  constructor(
    readonly path: string,
    readOnly = false,
    private readonly damageAdvice = '',
  ) {
    this.connection = new (sqlite().DatabaseSync)(path, { readOnly });
  }

  exec(sql: string): void {
    try {
      this.connection.exec(sql);
    } catch (error) {
      throw this.explained(error);
    }
  }

  run(sql: string, ...values: SqlValue[]): { changes: number; id: number } {
    try {
      const { changes, lastInsertRowid } = this.prepared(sql).run(...values);
      return { changes: Number(changes), id: Number(lastInsertRowid) };
    } catch (error) {
      throw this.explained(error);
    }
  }

  /** Steps to the end, unlike the driver's `get`, which can leave a read open and the snapshot stale. */
  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    try {
      return this.prepared(sql).all(...values) as Row[];
    } catch (error) {
      throw this.explained(error);
    }
  }

  /**
   * Every row of a query, a page at a time so that memory stays flat. `sql` ends in ORDER BY `key`, and its last
   * parameter is the key to start after.
   */
  *paged<Row>(sql: string, values: SqlValue[], key: keyof Row, after: SqlValue, pageRows = 2000): Generator<Row> {
    for (;;) {
      const rows = this.all<Row>(`${sql} LIMIT ${pageRows}`, ...values, after);
      yield* rows;
      if (rows.length < pageRows) return;
      after = (rows.at(-1) as Row)[key] as SqlValue;
    }
  }

  /** Every row of `select`, which has an `id` and ends in a WHERE clause. */
  each<Row extends { id: number }>(select: string, ...values: SqlValue[]): Generator<Row> {
    return this.paged(`${select} AND id > ? ORDER BY id`, values, 'id', 0, 5000);
  }

  /** Throws a DamagedDatabaseError unless every page and index is sound. It reads the whole file. */
  checkIntegrity(): void {
    const [finding] = Object.values(this.get<object>('PRAGMA integrity_check(1)') ?? {});
    if (finding !== 'ok') throw this.damage(`malformed: ${String(finding).split('\n').at(-1)}`);
  }

  damage(cause: string): DamagedDatabaseError {
    return new DamagedDatabaseError(`${this.path} is damaged (${cause}). ${this.damageAdvice}`.trim());
  }

  /** Runs `callback` once the open transaction has committed, so that unsaved state is kept after a rollback. */
  onCommit(callback: () => void): void {
    if (this.afterCommit) this.afterCommit.push(callback);
    else callback();
  }

  /** Differs after any change to the database, by this connection or another. */
  revision(): string {
    return JSON.stringify(this.get('SELECT data_version, total_changes() AS changes FROM pragma_data_version'));
  }

  /** 0 for an empty table. */
  lastId(table: 'runs' | 'files' | 'captures' | 'urls'): number {
    return this.get<{ id: number | null }>(`SELECT max(id) AS id FROM ${table}`)?.id ?? 0;
  }

  /** `DEFERRED` is for many small queries, which outside a transaction each take and release a file lock. */
  transaction<Result>(work: () => Result, mode: 'IMMEDIATE' | 'DEFERRED' = 'IMMEDIATE'): Result {
    if (this.afterCommit) return work();
    this.begin(mode);
    try {
      return this.commit(work());
    } catch (error) {
      throw this.rollBack(error);
    }
  }

  /** A durable transaction around work that has to wait for I/O. Nothing else may use this connection meanwhile. */
  async atomically<Result>(work: () => Promise<Result>): Promise<Result> {
    this.exec('PRAGMA synchronous = FULL');
    this.begin();
    try {
      return this.commit(await work());
    } catch (error) {
      throw this.rollBack(error);
    } finally {
      this.exec('PRAGMA synchronous = NORMAL');
    }
  }

  /** For what no WARC file could bring back after a power cut, such as seeds and settings. */
  durably<Result>(work: () => Result): Result {
    if (this.afterCommit) return work();
    this.exec('PRAGMA synchronous = FULL');
    try {
      return this.transaction(work);
    } finally {
      this.exec('PRAGMA synchronous = NORMAL');
    }
  }

  close(): void {
    this.statements.clear();
    this.connection.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private begin(mode = 'IMMEDIATE'): void {
    this.exec(`BEGIN ${mode}`);
    this.afterCommit = [];
  }

  private commit<Result>(result: Result): Result {
    this.exec('COMMIT');
    const callbacks = this.afterCommit ?? [];
    this.afterCommit = null;
    for (const callback of callbacks) callback();
    return result;
  }

  private rollBack(cause: unknown): unknown {
    this.afterCommit = null;
    try {
      this.exec('ROLLBACK');
    } catch {
      // A full disk makes SQLite roll back by itself.
    }
    return cause;
  }

  private explained(error: unknown): unknown {
    // By the message, since the driver leaves the code out of some errors.
    if (/disk is full|disk I\/O error/.test(messageOf(error)))
      return new Error(
        `${this.path || 'A temporary file'}: ${messageOf(error)}. Check the disk, and free some space on it`,
      );
    return /malformed(?! JSON)|not a database/.test(messageOf(error)) ? this.damage(messageOf(error)) : error;
  }

  private prepared(sql: string): StatementSyncInstance {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

/** Sorts more lines than fit in memory, bytewise, in a private file that SQLite deletes by itself. */
export class LineSorter {
  private readonly db = new Database('');

  constructor() {
    this.db.exec('PRAGMA journal_mode = OFF; PRAGMA cache_size = -64000');
    this.db.exec('CREATE TABLE lines (line TEXT PRIMARY KEY) WITHOUT ROWID; BEGIN');
  }

  add(line: string): void {
    this.db.run('INSERT OR IGNORE INTO lines VALUES (?)', line);
  }

  *sorted(): Generator<string> {
    const sql = 'SELECT line FROM lines WHERE line > ? ORDER BY line';
    for (const { line } of this.db.paged<{ line: string }>(sql, [], 'line', '')) yield line;
  }

  [Symbol.dispose](): void {
    this.db.close();
  }
}
