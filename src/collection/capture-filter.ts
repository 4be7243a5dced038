import type { CaptureFilter, ExitFilter } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Database, SqlValue } from './database.ts';

const EXIT_COLUMNS = ['exit', 'country'] as const;
const MAX_LISTED_NAMES = 20;

/** A column's distinct values. It hops from one to the next in the index, so the cost is by values and not by captures. */
export function distinctValues(db: Database, column: 'target' | keyof ExitFilter): string[] {
  const sql = `WITH RECURSIVE names(name) AS (SELECT min(${column}) FROM captures WHERE ${column} IS NOT NULL UNION ALL
    SELECT (SELECT min(${column}) FROM captures WHERE ${column} > name) FROM names WHERE name IS NOT NULL)
    SELECT name FROM names WHERE name IS NOT NULL`;
  return db.all<{ name: string }>(sql).map(({ name }) => name);
}

/** A condition on the captures table under this alias, and its values. */
export function exitFilterSql(exitFilter: ExitFilter, alias = 'c'): { where: string; values: string[] } {
  const given = EXIT_COLUMNS.filter((column) => exitFilter[column] !== undefined);
  // The plus keeps SQLite from preferring these columns' indexes, which narrow little, to the URL's.
  const where = given.map((column) => `+${alias}.${column} = ?`).join(' AND ') || '1';
  return { where, values: given.map((column) => exitFilter[column] as string) };
}

export function matchesExitFilter(capture: CaptureRow, { exit, country }: ExitFilter): boolean {
  return (
    (exit === undefined || capture.exit === exit) &&
    (country === undefined || capture.country?.toLowerCase() === country.toLowerCase())
  );
}

/** Such as " from de", to follow the word "capture". Empty for anywhere. */
export function describeExitFilter({ exit, country }: ExitFilter): string {
  const names = [exit, country].filter(Boolean);
  return names.length > 0 ? ` from ${names.join(', ')}` : '';
}

/** A mistyped name must not pass for an empty result. */
export function checkExitFilter(db: Database, exitFilter: ExitFilter): void {
  for (const column of EXIT_COLUMNS) {
    const name = exitFilter[column];
    if (name === undefined || db.get(`SELECT 1 FROM captures WHERE ${column} = ? LIMIT 1`, name)) continue;
    const names = distinctValues(db, column);
    const known = `It has: ${names.slice(0, MAX_LISTED_NAMES).join(', ')}${names.length > MAX_LISTED_NAMES ? ' and more' : ''}.`;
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
export function captureFilterSql(filter: CaptureFilter): { where: string; values: SqlValue[] } {
  const exitFilter = exitFilterSql(filter);
  const clauses = [TYPE_CLAUSES[filter.type], exitFilter.where];
  const values: SqlValue[] = exitFilter.values;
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
