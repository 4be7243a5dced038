// Joins revisit records to the captures that hold their bodies.
import type { RevisitReference } from '../archive/revisit.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { SELECT_CAPTURES, URL_IN_SPELLINGS, urlSpellings } from './capture-index.ts';
import type { Database, SqlValue } from './database.ts';

/** The reason given for a revisit that has no body to show. */
export const ORPHAN_REASON = 'A revisit record whose original is not in this collection';

/** By the stated URL and date, then by digest, and for a 304 by the URL's last good response. */
export function findOriginal(db: Database, reference: RevisitReference): CaptureRow | undefined {
  const { url, timeMs, refersToUrl, refersToMs, digest, isNotModified } = reference;
  const find = (where: string, ...values: SqlValue[]): CaptureRow | undefined =>
    db.get(
      `${SELECT_CAPTURES} WHERE payload_id IS NULL AND ${where} ORDER BY verdict = 'suspect', time_ms <= ? DESC, time_ms DESC LIMIT 1`,
      ...values,
      timeMs,
    );
  const named = urlSpellings(db, refersToUrl ?? url);
  return (
    (refersToMs === null
      ? undefined
      : find(
          `${URL_IN_SPELLINGS} AND time_ms = ? AND (? OR digest = ?)`,
          named,
          refersToMs,
          Number(isNotModified),
          digest,
        )) ??
    find(`${URL_IN_SPELLINGS} AND digest = ?`, named, digest) ??
    (refersToMs === null
      ? undefined
      : find(`${URL_IN_SPELLINGS} AND time_ms / 1000 = ?`, named, Math.floor(refersToMs / 1000))) ??
    (isNotModified
      ? find(`${URL_IN_SPELLINGS} AND verdict = 'ok' AND time_ms <= ?`, urlSpellings(db, url), timeMs)
      : find('digest = ?', digest))
  );
}

/** A revisit whose original is gone must not pass for a good capture with an empty body. */
export function markOrphans(db: Database): void {
  db.run('UPDATE captures SET payload_id = 0 WHERE payload_id > 0 AND payload_id NOT IN (SELECT id FROM captures)');
  db.run(
    `UPDATE captures SET verdict = 'network-error', reason = ? WHERE payload_id = 0 AND verdict = 'ok'`,
    ORPHAN_REASON,
  );
}

/** The newest good capture of a URL outside this run. */
export function lastGoodCapture(db: Database, url: string, runId: number): CaptureRow | undefined {
  const sql = `${SELECT_CAPTURES} WHERE ${URL_IN_SPELLINGS} AND verdict = 'ok' AND c.run_id IS NOT ? ORDER BY time_ms DESC, c.id DESC LIMIT 1`;
  return db.get(sql, urlSpellings(db, url), runId);
}
