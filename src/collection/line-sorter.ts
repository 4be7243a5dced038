import { Database } from './database.ts';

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

  close(): void {
    this.db.close();
  }
}
