// The queries on the captures table that listings, checks and exports make.
import type { ExitFilter } from '../protocol/analysis.ts';
import type { Input, Output } from '../protocol/requests.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { captureFilterSql, exitFilterSql } from './capture-filter.ts';
import { eachCapture, goodPageSql, NOT_THE_PAGE, SELECT_CAPTURES } from './capture-index.ts';
import type { Collection } from './collection.ts';
import type { Database, SqlValue } from './database.ts';

/** A 304 replays empty in pywb, and without its content type in ReplayWeb.page. */
const IS_REPLAYABLE = `status != 304 AND payload_id IS NOT 0 AND coalesce(reason, '') NOT GLOB '${NOT_THE_PAGE}*'`;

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
  return db.get('SELECT 1 FROM captures WHERE url = ? LIMIT 1', url) !== undefined;
}

/** Where the capture before this one in its file ends, or 0. */
export function previousCaptureEnd(db: Database, { file, offset }: CaptureRow): number {
  const sql = `SELECT offset + length AS end FROM captures
    WHERE file_id = (SELECT id FROM files WHERE name = ?) AND offset < ? ORDER BY offset DESC LIMIT 1`;
  return db.get<{ end: number }>(sql, file, offset)?.end ?? 0;
}

/** The length of each capture in a file, by its offset. */
export function captureLengths(db: Database, fileId: number, endOffset = Number.MAX_SAFE_INTEGER): Map<number, number> {
  const sql = 'SELECT offset, length FROM captures WHERE file_id = ? AND offset < ?';
  const rows = db.all<{ offset: number; length: number }>(sql, fileId, endOffset);
  return new Map(rows.map(({ offset, length }) => [offset, length]));
}

/** Whether readers leave this capture out, because it has expired or is being deleted. */
export function isHidden({ db, visibleSql }: Collection, fileId: number, offset: number): boolean {
  const sql = `SELECT 1 FROM main.captures c WHERE file_id = ? AND offset = ? AND NOT (${visibleSql})`;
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
): { id: number; isReplayable: 0 | 1 } | undefined {
  return db.get(
    `SELECT id, ${IS_REPLAYABLE} AS isReplayable FROM captures WHERE file_id = ? AND offset = ?`,
    fileId,
    offset,
  );
}

/** The good pages that other replay tools can show. */
export function eachReplayablePage(db: Database): Generator<CaptureRow> {
  return eachCapture(db, `${goodPageSql()} AND ${IS_REPLAYABLE}`);
}
