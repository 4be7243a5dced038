import { Database } from './database.ts';

const PAGE_LINES = 2000;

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

  /** The sorted lines, many at a time. */
  *pages(): Generator<string[]> {
    const sql = `SELECT line FROM lines WHERE line > ? ORDER BY line LIMIT ${PAGE_LINES}`;
    for (let last = ''; ; ) {
      const lines = this.db.all<{ line: string }>(sql, last).map(({ line }) => line);
      if (lines.length === 0) return;
      yield lines;
      last = lines.at(-1) as string;
    }
  }

  *chunks(): Generator<Buffer> {
    for (const lines of this.pages()) yield Buffer.from(`${lines.join('\n')}\n`);
  }

  close(): void {
    this.db.close();
  }
}
