// The queries on the captures table that listings, checks and exports make.
import type { CaptureFilter, ExitFilter } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Input, Output } from '../protocol/requests.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { eachCapture, goodPageSql, NOT_THE_PAGE, PART_OF_CAPTURE, SELECT_CAPTURES } from './capture-index.ts';
import type { Collection } from './collection.ts';
import type { Database, SqlValue } from './database.ts';

/** A 304 replays empty in pywb, and without its content type in ReplayWeb.page. */
const IS_REPLAYABLE = `method NOT IN ('HEAD', 'OPTIONS') AND status != 304 AND payload_id IS NOT 0 AND coalesce(reason, '') NOT GLOB '${NOT_THE_PAGE}*'`;

/** As `eachCapture`, but in the order of the WARC files, which is the same after a reindex. */
function* eachCaptureAsStored(db: Database, where: string, ...values: SqlValue[]): Generator<CaptureRow> {
  const sql = `${SELECT_CAPTURES} WHERE (${where}) AND file_id = ? AND offset > ? ORDER BY offset`;
  for (const { id } of db.all<{ id: number }>('SELECT id FROM files ORDER BY id')) {
    yield* db.paged<CaptureRow>(sql, [...values, id], 'offset', -1);
  }
}

/** Captures of any kind, in the order of the WARC files. */
export function eachStoredCapture(db: Database, filter: ExitFilter): Generator<CaptureRow> {
  const { where, values } = exitFilterSql(filter);
  return eachCaptureAsStored(db, where, ...values);
}

/** The first good capture of each page, in the order of the WARC files. */
export function eachFirstGoodPage(db: Database, filter: ExitFilter): Generator<CaptureRow> {
  const [own, earlier] = [exitFilterSql(filter), exitFilterSql(filter, 'e')];
  const where = `${goodPageSql()} AND ${own.where} AND NOT EXISTS
    (SELECT 1 FROM captures e WHERE e.url = c.url AND e.id < c.id AND ${goodPageSql('e')} AND ${earlier.where})`;
  return eachCaptureAsStored(db, where, ...own.values, ...earlier.values);
}

export function listCaptures(
  db: Database,
  { filter, newestFirst, limit, offset }: Input<'captures'>,
): Output<'captures'> {
  const { where, values } = captureFilterSql(filter);
  const order = `ORDER BY c.id ${newestFirst ? 'DESC' : ''}`;
  const ids = `SELECT c.id FROM captures c WHERE ${where} ${order} LIMIT ? OFFSET ?`;
  return {
    total: db.get<{ total: number }>(`SELECT count(*) AS total FROM captures c WHERE ${where}`, ...values)?.total ?? 0,
    rows: db.all(`${SELECT_CAPTURES} WHERE c.id IN (${ids}) ${order}`, ...values, limit, offset),
  };
}

/** A target's HTML pages whose status was good, whatever their verdict, newest first. */
export function recentHtmlPages(db: Database, target: string, limit: number): CaptureRow[] {
  const sql = `${SELECT_CAPTURES} WHERE target = ? AND kind = 'page' AND mime LIKE '%html%'
    AND (status BETWEEN 200 AND 299 OR status = 304) ORDER BY c.id DESC LIMIT ?`;
  return db.all(sql, target, limit);
}

export function isArchived(db: Database, url: string): boolean {
  return db.get(`SELECT 1 FROM captures WHERE url = ? AND method = 'GET' LIMIT 1`, url) !== undefined;
}

/** Where the capture before this one in its file ends, or 0. */
export function previousCaptureEnd(db: Database, { file, offset }: CaptureRow): number {
  const sql = `SELECT offset + length AS end FROM captures
    WHERE file_id = (SELECT id FROM files WHERE name = ?) AND offset < ? ORDER BY offset DESC LIMIT 1`;
  return db.get<{ end: number }>(sql, file, offset)?.end ?? 0;
}

/** The length of each indexed record in a file, by its offset. */
export function captureLengths(db: Database, fileId: number, endOffset = Number.MAX_SAFE_INTEGER): Map<number, number> {
  const sql = `SELECT offset, length FROM captures WHERE file_id = ?1 AND offset < ?2 UNION ALL
    SELECT part_offset, part_length FROM rendering_parts WHERE part_file_id = ?1 AND part_offset < ?2`;
  const rows = db.all<{ offset: number; length: number }>(sql, fileId, endOffset);
  return new Map(rows.map(({ offset, length }) => [offset, length]));
}

/** Whether readers leave this capture or picture out, because it has expired or is being deleted. */
export function isHidden({ db, visibleSql }: Collection, fileId: number, offset: number): boolean {
  const sql = `SELECT 1 FROM main.captures c WHERE file_id = ?1 AND offset = ?2 AND NOT (${visibleSql}) UNION ALL
    SELECT 1 FROM rendering_parts r JOIN main.captures c ON ${PART_OF_CAPTURE}
    WHERE part_file_id = ?1 AND part_offset = ?2 AND NOT (${visibleSql})`;
  return visibleSql !== '1' && db.get(sql, fileId, offset) !== undefined;
}

/** In order, the URLs that have a capture which is bad or truncated. */
export function eachUrlWithBadCapture(db: Database): Generator<{ url: string }> {
  const sql = `SELECT DISTINCT url FROM captures WHERE url > ? AND (verdict != 'ok' OR truncated IS NOT NULL) ORDER BY url`;
  return db.paged(sql, [], 'url', '', 50);
}

/** The capture at an offset, and whether other replay tools can show it. */
export function replayStatusAt(
  db: Database,
  fileId: number,
  offset: number,
): { id: number; method: string; isReplayable: 0 | 1 } | undefined {
  const sql = `SELECT id, method, ${IS_REPLAYABLE} AS isReplayable FROM captures WHERE file_id = ? AND offset = ?`;
  return db.get(sql, fileId, offset);
}

/** The good pages that other replay tools can show. An export restates the 304 of a rendered one for them. */
export function eachReplayablePage(db: Database): Generator<CaptureRow> {
  return eachCapture(db, `${goodPageSql()} AND (${IS_REPLAYABLE} OR dom_digest IS NOT NULL)`);
}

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
  if (filter.verdicts.length > 0) {
    add('verdict IN (SELECT value FROM json_each(?))', JSON.stringify(filter.verdicts));
    // Spelled out so that the small index of troubled captures is used.
    if (!filter.verdicts.includes('ok')) clauses.push(`verdict != 'ok'`);
  }
  return { where: clauses.join(' AND '), values };
}
