// The queries on the pages that a run has saved, and on trying them against changed rules.
import type { CaptureRow } from '../protocol/rows.ts';
import { goodPageSql, type NewCapture, SELECT_CAPTURES } from './capture-index.ts';
import type { Database } from './database.ts';
import type { Location } from './warc-writer.ts';

/** How the reason of a queued URL begins when a review has sent it back. The capture's own reason follows. */
export const SENT_BACK = 'To be fetched again: ';

/** A review that has begun. It is kept until it is done, so that it goes on after a stop or a crash. */
export interface PendingReview {
  runId: number;
  /** Those whose rules have changed, or null for all. */
  targets: string[] | null;
  /** The last capture that was tried. */
  afterId: number;
  flagged: number;
  cleared: number;
  unreadable: number;
}

export function readPendingReview(db: Database, runId: number): PendingReview | null {
  const row = db.get<{ value: string }>(`SELECT value FROM meta WHERE key = 'ruleReview'`);
  const review = row && (JSON.parse(row.value) as PendingReview);
  return review?.runId === runId ? review : null;
}

export function savePendingReview(db: Database, review: PendingReview | null): void {
  if (review) db.run(`INSERT OR REPLACE INTO meta VALUES ('ruleReview', ?)`, JSON.stringify(review));
  else db.run(`DELETE FROM meta WHERE key = 'ruleReview'`);
}

/** Up to `lastId`: the run's good HTML pages, and those that a review has sent back and that still wait. */
export function pagesToReview(db: Database, review: PendingReview, lastId: number, limit: number): CaptureRow[] {
  const sql = `${SELECT_CAPTURES.replace('FROM captures c', 'FROM captures c NOT INDEXED')}
    WHERE c.id > ?1 AND c.id <= ?2 AND c.run_id = ?3 AND kind = 'page' AND mime LIKE '%html%'
    AND (?4 = 'null' OR target IN (SELECT value FROM json_each(?4)))
    AND (verdict = 'ok' OR EXISTS (SELECT 1 FROM urls u WHERE u.run_id = ?3 AND u.url = c.url AND u.errand = ''
      AND u.reason = ?5 || c.reason)) ORDER BY c.id LIMIT ?6`;
  return db.all(sql, review.afterId, lastId, review.runId, JSON.stringify(review.targets), SENT_BACK, limit);
}

export function locationOf(db: Database, captureId: number): Location {
  return db.get('SELECT file_id AS fileId, offset, length FROM captures WHERE id = ?', captureId) as Location;
}

const SELECT_OTHER_SAVED = `SELECT 1 FROM captures c INDEXED BY captures_by_url WHERE url = ? AND time_ms >= ?
  AND run_id = ? AND ${goodPageSql()} AND NOT (file_id = ? AND offset = ?) LIMIT 1`;

/** Whether the capture's run has another good capture of that page, from `sinceMs` on. */
export function isSavedElsewhere(
  db: Database,
  { url, run, location }: Pick<NewCapture, 'url' | 'run' | 'location'>,
  sinceMs = 0,
): boolean {
  return db.get(SELECT_OTHER_SAVED, url, sinceMs, run, location.fileId, location.offset) !== undefined;
}
