// The queries that replay makes. Each reads a bounded stretch of an index.
import type { CaptureRow } from '../protocol/rows.ts';
import { goodPageSql, SELECT_CAPTURES } from './capture-index.ts';
import type { Database } from './database.ts';

export interface SeenUrl {
  url: string;
  timeMs: number;
}

/** Captured URLs that begin with `prefix`: up to `limit` on each side of `prefix + pivot`, in the index's order. */
export function urlsAround(db: Database, prefix: string, pivot: string, limit: number): SeenUrl[] {
  const sql = 'SELECT url, time_ms AS timeMs FROM captures WHERE url >= ? AND url < ? ORDER BY url';
  return [
    ...db.all<SeenUrl>(`${sql} DESC LIMIT ?`, prefix, prefix + pivot, limit),
    ...db.all<SeenUrl>(`${sql} LIMIT ?`, prefix + pivot, `${prefix}\x7f`, limit),
  ];
}

/** The answers to a method at a URL, up to `limit` on each side of a time. With a digest, only those to that body. */
export function answersAround(
  db: Database,
  { method, url, digest }: { method: string; url: string; digest: string | null },
  timeMs: number,
  limit: number,
): CaptureRow[] {
  const sql = `${SELECT_CAPTURES} WHERE url = ?1 AND method = ?2 AND (?3 IS NULL OR request_digest = ?3)`;
  return ['time_ms >= ?4 ORDER BY time_ms', 'time_ms < ?4 ORDER BY time_ms DESC'].flatMap((side) =>
    db.all<CaptureRow>(`${sql} AND ${side} LIMIT ?5`, url, method, digest, timeMs, limit),
  );
}

/** Up to `limit` saved HTML pages, spread evenly over the collection, from its first on. */
export function spreadPages(db: Database, limit: number): CaptureRow[] {
  const sql = `${SELECT_CAPTURES} WHERE c.id >= ? AND ${goodPageSql()} AND mime LIKE '%html%' ORDER BY c.id LIMIT 1`;
  const step = Math.ceil(db.lastId('captures') / limit);
  const pages: CaptureRow[] = [];
  for (let page = db.get<CaptureRow>(sql, 0); page; page = db.get<CaptureRow>(sql, page.id + step)) pages.push(page);
  return pages;
}

/** Whether a URL has been captured, by any method. */
export function isCaptured(db: Database, url: string): boolean {
  return db.get('SELECT 1 FROM captures WHERE url = ? LIMIT 1', url) !== undefined;
}
