import type { CaptureFilter, ExitFilter } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Database, SqlValue } from './database.ts';

const COLUMNS = ['exit', 'country'] as const;
const MAX_NAMED = 20;

/** A column's distinct values. It hops from one to the next in the index, so the cost is by values and not by captures. */
export function distinctValues(db: Database, column: 'target' | keyof ExitFilter): string[] {
  const sql = `WITH RECURSIVE names(name) AS (SELECT min(${column}) FROM captures WHERE ${column} IS NOT NULL UNION ALL
    SELECT (SELECT min(${column}) FROM captures WHERE ${column} > name) FROM names WHERE name IS NOT NULL)
    SELECT name FROM names WHERE name IS NOT NULL`;
  return db.all<{ name: string }>(sql).map(({ name }) => name);
}

/** A condition on the captures table under this alias, and its values. */
export function vantageSql(vantage: ExitFilter, alias = 'c'): { where: string; values: string[] } {
  const given = COLUMNS.filter((column) => vantage[column] !== undefined);
  // The plus keeps SQLite from preferring these columns' indexes, which narrow little, to the URL's.
  const where = given.map((column) => `+${alias}.${column} = ?`).join(' AND ') || '1';
  return { where, values: given.map((column) => vantage[column] as string) };
}

export function isSeenFrom(capture: CaptureRow, { exit, country }: ExitFilter): boolean {
  return (
    (exit === undefined || capture.exit === exit) &&
    (country === undefined || capture.country?.toLowerCase() === country.toLowerCase())
  );
}

/** Such as " from de", to follow the word "capture". Empty for anywhere. */
export function fromWords({ exit, country }: ExitFilter): string {
  const names = [exit, country].filter(Boolean);
  return names.length > 0 ? ` from ${names.join(', ')}` : '';
}

/** A mistyped name must not pass for an empty result. */
export function requireVantage(db: Database, vantage: ExitFilter): void {
  for (const column of COLUMNS) {
    const name = vantage[column];
    if (name === undefined || db.get(`SELECT 1 FROM captures WHERE ${column} = ? LIMIT 1`, name)) continue;
    const names = distinctValues(db, column);
    const known = `It has: ${names.slice(0, MAX_NAMED).join(', ')}${names.length > MAX_NAMED ? ' and more' : ''}.`;
    const advice = names.length > 0 ? known : `None of its captures names one.`;
    throw new UsageError(`This collection has no capture from the ${column} "${name}". ${advice}`);
  }
}

const TYPE_CLAUSES: Record<CaptureFilter['type'], string> = {
  all: '1',
  pages: `kind = 'page'`,
  html: `mime LIKE '%html%'`,
  images: `mime LIKE 'image/%'`,
  styles: `(mime = 'text/css' OR mime LIKE '%font%')`,
  scripts: `(mime LIKE '%script%' OR mime LIKE '%json%')`,
  documents: `(mime IN ('application/pdf', 'text/plain', 'text/csv', 'application/msword') OR mime LIKE 'application/vnd.%')`,
};

/** A condition on the captures table, aliased `c`, and its values. */
export function filterSql(filter: CaptureFilter): { where: string; values: SqlValue[] } {
  const vantage = vantageSql(filter);
  const clauses = [TYPE_CLAUSES[filter.type], vantage.where];
  const values: SqlValue[] = vantage.values;
  const add = (clause: string, value: SqlValue): void => {
    if (value === null) return;
    clauses.push(clause);
    values.push(value);
  };
  add('target = ?', filter.target);
  add('status / 100 = ?', filter.statusClass);
  add('c.run_id = ?', filter.run);
  add('time_ms >= ?', filter.fromMs);
  add('time_ms <= ?', filter.toMs);
  if (filter.search) {
    // URLs are shown decoded, and stored percent-encoded.
    clauses.push(`(instr(lower(coalesce(title, '')), lower(?)) > 0 OR instr(lower(url), lower(?)) > 0)`);
    values.push(filter.search, filter.search.replace(/[^\p{ASCII}\p{Surrogate}]+/gu, encodeURIComponent));
  }
  add(
    'verdict IN (SELECT value FROM json_each(?))',
    filter.verdicts.length > 0 ? JSON.stringify(filter.verdicts) : null,
  );
  // Spelled out so that the small index of troubled captures is used.
  if (filter.verdicts.length > 0 && !filter.verdicts.includes('ok')) clauses.push(`verdict != 'ok'`);
  return { where: clauses.join(' AND '), values };
}
