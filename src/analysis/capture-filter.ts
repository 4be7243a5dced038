import type { SqlValue } from '../collection/database.ts';
import type { CaptureFilter } from '../protocol/analysis.ts';
import { vantageSql } from './vantage.ts';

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
