import { createRequire } from 'node:module';
import type { DatabaseSync, SQLInputValue, StatementSync } from 'node:sqlite';

export type SqlValue = SQLInputValue;
type SqliteModule = { DatabaseSync: typeof DatabaseSync };

/** Node's own SQLite where it exists; Node 20 gets a package with the same API. */
function loadSqlite(): SqliteModule {
  const { emitWarning } = process;
  // Loading it prints an "experimental" warning on some versions, which users can do nothing about.
  process.emitWarning = () => {};
  try {
    const builtIn = process.getBuiltinModule('node:sqlite') as SqliteModule | undefined;
    return builtIn ?? (createRequire(import.meta.url)('@photostructure/sqlite') as SqliteModule);
  } finally {
    process.emitWarning = emitWarning;
  }
}

let sqlite: SqliteModule | undefined;

/** One SQLite connection, with its statements prepared once. */
export class Database {
  private readonly connection: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();
  private inTransaction = false;

  constructor(path: string, readOnly = false) {
    sqlite ??= loadSqlite();
    this.connection = new sqlite.DatabaseSync(path, { readOnly });
  }

  exec(sql: string): void {
    this.connection.exec(sql);
  }

  run(sql: string, ...values: SqlValue[]): { changes: number; id: number } {
    const { changes, lastInsertRowid } = this.prepared(sql).run(...values);
    return { changes: Number(changes), id: Number(lastInsertRowid) };
  }

  /** Steps to the end, unlike the driver's `get`, which can leave a read open and the snapshot stale. */
  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.prepared(sql).all(...values) as Row[];
  }

  /** 0 for an empty table. */
  lastId(table: 'runs' | 'files' | 'captures'): number {
    return this.get<{ id: number | null }>(`SELECT max(id) AS id FROM ${table}`)?.id ?? 0;
  }

  transaction<Result>(work: () => Result): Result {
    if (this.inTransaction) return work();
    this.begin();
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
    if (this.inTransaction) return work();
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

  private begin(): void {
    this.exec('BEGIN IMMEDIATE');
    this.inTransaction = true;
  }

  private commit<Result>(result: Result): Result {
    this.exec('COMMIT');
    this.inTransaction = false;
    return result;
  }

  private rollBack(cause: unknown): unknown {
    this.inTransaction = false;
    try {
      this.exec('ROLLBACK');
    } catch {
      // A full disk makes SQLite roll back by itself.
    }
    return cause;
  }

  private prepared(sql: string): StatementSync {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}
