// The queries that replay makes. Each reads a bounded stretch of an index.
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
