// Rows as CSV, JSON Lines, Parquet or SQLite.
import { createReadStream, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ParquetWriter } from 'hyparquet-writer';
import { Database, type SqlValue } from '../../collection/database.ts';
import type { RowFormat, Task, Value } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { newPartPath, removedAfterUse } from '../../system/files.ts';
import { createYielder } from '../../system/threads.ts';
import { csvHead, csvLine } from '../csv.ts';
import type { RecipeField } from './field.ts';

export type Write = (data: string | Uint8Array) => Promise<void>;
export type Column = Pick<RecipeField, 'name' | 'type' | 'list'>;
/** A page's rows at a time. */
type Rows = AsyncIterable<Value[][]>;

const WRITE_CHARS = 16_384;
/** A Parquet row group, or a SQLite transaction. */
const GROUP = { rows: 50_000, chars: 16_000_000 };

const asText = (value: Value): string => (typeof value === 'string' ? value : JSON.stringify(value));

async function writeLines(format: 'csv' | 'jsonl', names: string[], rows: Rows, write: Write): Promise<void> {
  let text = format === 'csv' ? csvHead(names) : '';
  for await (const some of rows) {
    for (const cells of some) {
      if (format === 'csv') text += csvLine(cells.map((cell) => (cell === null ? cell : asText(cell))));
      else text += `${JSON.stringify(Object.fromEntries(names.map((name, index) => [name, cells[index]])))}\n`;
    }
    if (text.length < WRITE_CHARS) continue;
    await write(text);
    text = '';
  }
  if (text !== '') await write(text);
}

type SchemaElement = ConstructorParameters<typeof ParquetWriter>[0]['schema'][number];

interface Storage {
  sql: string;
  parquet: Omit<SchemaElement, 'name'>;
  toParquet(value: Value): unknown;
}

/** A time without a zone is stored as if in UTC. */
const toDate = (value: Value): Date => new Date(String(value).replace(/(T[\d:.]+)$/, '$1Z'));

const STORAGE = {
  text: { sql: 'TEXT', parquet: { type: 'BYTE_ARRAY', converted_type: 'UTF8' }, toParquet: asText },
  boolean: { sql: 'INTEGER', parquet: { type: 'BOOLEAN' }, toParquet: Boolean },
  integer: { sql: 'INTEGER', parquet: { type: 'INT64' }, toParquet: (value) => BigInt(value as number) },
  number: { sql: 'REAL', parquet: { type: 'DOUBLE' }, toParquet: Number },
  day: { sql: 'TEXT', parquet: { type: 'INT32', converted_type: 'DATE' }, toParquet: toDate },
  time: { sql: 'TEXT', parquet: { type: 'INT64', converted_type: 'TIMESTAMP_MILLIS' }, toParquet: toDate },
} satisfies Record<string, Storage>;

/** What a column holds, found from its values where the recipe does not say. */
class ColumnType {
  private readonly seen = new Set<string>();

  constructor(readonly column: Column) {}

  add(value: Value): void {
    if (value === null) return;
    this.seen.add(Array.isArray(value) ? 'array' : 'single');
    for (const item of Array.isArray(value) ? value : [value]) {
      if (this.column.type === 'date') this.seen.add(String(item).includes('T') ? 'time' : 'day');
      else if (item !== null) this.seen.add(Number.isSafeInteger(item) ? 'integer' : typeof item);
    }
  }

  get isList(): boolean {
    return this.column.list === true || (this.seen.has('array') && !this.seen.has('single'));
  }

  get storage(): Storage {
    const { seen, column } = this;
    if (column.type === 'number') return STORAGE.number;
    if (column.type === 'date') return seen.has('day') && !seen.has('time') ? STORAGE.day : STORAGE.time;
    const kinds = [...seen]
      .filter((kind) => kind !== 'single' && !(kind === 'array' && this.isList))
      .sort()
      .join();
    if (kinds === 'integer' || kinds === 'boolean') return STORAGE[kinds];
    return kinds === 'number' || kinds === 'integer,number' ? STORAGE.number : STORAGE.text;
  }
}

async function writeParquet(types: ColumnType[], groups: Rows, write: Write): Promise<void> {
  const { ByteWriter, ParquetWriter } = await import('hyparquet-writer');
  const schema = types.flatMap(({ column: { name }, isList, storage }): SchemaElement[] => {
    const element: SchemaElement = { name, repetition_type: 'OPTIONAL', ...storage.parquet };
    if (!isList) return [element];
    return [
      { name, repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
      { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
      { ...element, name: 'element' },
    ];
  });
  const bytes = new ByteWriter();
  const flush = async (): Promise<void> => {
    await write(new Uint8Array(bytes.getBuffer()));
    bytes.index = 0;
  };
  const writer = new ParquetWriter({
    writer: bytes,
    schema: [{ name: 'root', num_children: types.length }, ...schema],
  });
  for await (const rows of groups) {
    const columnData = types.map(({ column: { name }, isList, storage }, index) => {
      const convert = (value: Value): unknown => (value === null ? null : storage.toParquet(value));
      const cells = rows.map((row) => row[index] ?? null);
      return { name, data: cells.map((cell) => (isList && Array.isArray(cell) ? cell.map(convert) : convert(cell))) };
    });
    await writer.write({ columnData, rowGroupSize: rows.length });
    await flush();
  }
  await writer.finish();
  await flush();
}

async function writeSqlite(types: ColumnType[], groups: Rows, write: Write): Promise<void> {
  const path = newPartPath(join(tmpdir(), 'rows'));
  await using _removal = removedAfterUse(path);
  writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  const sqlTypes = types.map(({ isList, storage }) => (isList ? 'TEXT' : storage.sql));
  const toSql = (value: Value, index: number): SqlValue =>
    value === null ? null : sqlTypes[index] === 'TEXT' ? asText(value) : Number(value);
  const db = new Database(path);
  try {
    const columns = types.map(({ column }, index) => `"${column.name.replaceAll('"', '""')}" ${sqlTypes[index]}`);
    db.exec(`PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE rows (${columns.join(', ')})`);
    const insert = `INSERT INTO rows VALUES (${types.map(() => '?').join()})`;
    for await (const rows of groups) {
      db.transaction(() => {
        for (const row of rows) db.run(insert, ...row.map(toSql));
      });
    }
  } finally {
    db.close();
  }
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) await write(chunk);
}

function refuseNamesAlike(names: string[]): void {
  const lower = names.map((name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
  const again = names.find((_, index) => lower.indexOf(lower[index] as string) < index);
  if (again === undefined) return;
  throw new UsageError(`SQLite ignores letter case, so it takes "${again}" for another column. Rename that field.`);
}

async function* readGroups(spool: Database, task: Task): Rows {
  const yieldOrCancel = createYielder(task);
  let [group, chars]: [Value[][], number] = [[], 0];
  const sql = 'SELECT id, json FROM pages WHERE id > ? ORDER BY id';
  for (const { json } of spool.paged<{ id: number; json: string }>(sql, [], 'id', 0, 16)) {
    for (const row of JSON.parse(json)) group.push(row);
    chars += json.length;
    await yieldOrCancel();
    if (group.length < GROUP.rows && chars < GROUP.chars) continue;
    yield group;
    [group, chars] = [[], 0];
  }
  if (group.length > 0) yield group;
}

export async function writeRows(
  format: RowFormat,
  columns: Column[],
  rows: Rows,
  write: Write,
  task: Task,
): Promise<void> {
  const names = columns.map(({ name }) => name);
  if (format === 'csv' || format === 'jsonl') return writeLines(format, names, rows, write);
  if (format === 'sqlite') refuseNamesAlike(names);
  // Types come first in these files, and are known only at the last row. SQLite deletes this file however the process ends.
  const spool = new Database('');
  try {
    spool.exec('CREATE TABLE pages (id INTEGER PRIMARY KEY, json TEXT)');
    const types = columns.map((column) => new ColumnType(column));
    for await (const some of rows) {
      for (const row of some) for (const [index, type] of types.entries()) type.add(row[index] ?? null);
      spool.run('INSERT INTO pages (json) VALUES (?)', JSON.stringify(some));
    }
    await (format === 'parquet' ? writeParquet : writeSqlite)(types, readGroups(spool, task), write);
  } finally {
    spool.close();
  }
}
