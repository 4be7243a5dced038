// The queries by which two runs, exits or countries are compared.
import type { ExitFilter } from '../protocol/analysis.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { JOIN_DOM, SELECT_CAPTURES } from './capture-index.ts';
import { exitFilterSql } from './capture-queries.ts';
import type { Database } from './database.ts';

const MAX_REFERRERS = 200;

type Outcome = Pick<CaptureRow, 'id' | 'status' | 'verdict'>;

/** A URL with its last good capture in each run. */
export interface CapturePair {
  url: string;
  beforeId: number | null;
  afterId: number | null;
  isPage: number | null;
  digestCount: number;
}

export const isNotFound = ({ status, verdict }: Outcome): boolean =>
  verdict === 'client-error' && (status === 404 || status === 410);

/** A run's last response for a URL that says something about the page, which a refusal or a failure does not. */
export function lastOutcome(db: Database, run: number, url: string): Outcome | undefined {
  const sql = `SELECT id, status, verdict FROM captures WHERE url = ? AND run_id = ? AND kind != 'probe' AND method = 'GET'
    ORDER BY time_ms DESC, id DESC`;
  return db
    .all<Outcome>(sql, url, run)
    .find(
      (row) => row.verdict === 'ok' || isNotFound(row) || (row.verdict === 'redirect' && !endsAtStandIn(db, run, url)),
    );
}

function endsAtStandIn(db: Database, run: number, url: string): boolean {
  const sql = `WITH RECURSIVE chain(reason, flag, step) AS (
    SELECT reason, flag, 0 FROM urls WHERE run_id = ?1 AND url = ?2 AND errand = '' UNION ALL
    SELECT u.reason, u.flag, step + 1 FROM chain JOIN urls u ON u.run_id = ?1 AND u.errand = ''
      AND chain.reason LIKE 'Redirects to %' AND u.url = substr(chain.reason, 14) WHERE step < 20)
    SELECT 1 FROM chain WHERE flag IN ('login-wall', 'soft-404', 'holding-page', 'blank')`;
  return db.get(sql, run, url) !== undefined;
}

function wasRendered(db: Database, run: number, url: string): boolean {
  const sql = `SELECT 1 FROM captures c ${JOIN_DOM} WHERE url = ? AND run_id = ? AND part_id IS NOT NULL LIMIT 1`;
  return db.get(sql, url, run) !== undefined;
}

function referrerOf(db: Database, run: number, url: string): string | undefined {
  const sql = `SELECT r.url FROM urls u JOIN urls r ON r.id = u.referrer_id
    WHERE u.run_id = ? AND u.url = ? AND NOT u.is_seed ORDER BY u.errand LIMIT 1`;
  return db.get<{ url: string }>(sql, run, url)?.url;
}

/**
 * Whether `run` shows that nothing links any more to a URL that `knownInRun` had. It must have finished, and have read
 * the page that used to lead there: the pages behind a challenge, or behind a seed that was left out, are not gone.
 * Nor are those behind a page that was rendered then and not now, whose links may come from its scripts.
 */
export function isUnlinked(db: Database, url: string, knownInRun: number, run: number): boolean {
  if (!db.get(`SELECT 1 FROM runs WHERE id = ? AND end_reason IN ('done', 'parked')`, run)) return false;
  let step: string | undefined = url;
  for (let hop = 0; step !== undefined && hop < MAX_REFERRERS; hop++) {
    if (db.get('SELECT 1 FROM urls WHERE run_id = ? AND url = ?', run, step)) {
      const outcome = hop > 0 ? lastOutcome(db, run, step) : undefined;
      if (outcome?.verdict !== 'ok') return outcome !== undefined;
      return wasRendered(db, run, step) || !wasRendered(db, knownInRun, step);
    }
    step = referrerOf(db, knownInRun, step);
  }
  return step !== undefined;
}

/** The capture from an earlier run of a page that `beforeRun` merely missed. Such a page is not new in the next run. */
export function lastKnownId(db: Database, url: string, beforeRun: number, afterRun: number): number | null {
  if (beforeRun > afterRun || lastOutcome(db, beforeRun, url)) return null;
  const sql = `${SELECT_CAPTURES} WHERE url = ? AND c.run_id < ? AND method = 'GET'
    AND (verdict = 'ok' OR status IN (404, 410)) ORDER BY time_ms DESC LIMIT 1`;
  const known = db.get<CaptureRow>(sql, url, beforeRun);
  return known?.verdict === 'ok' && !isUnlinked(db, url, known.run ?? 0, beforeRun) ? known.id : null;
}

export function eachCapturePair(db: Database, beforeRun: number, afterRun: number): Generator<CapturePair> {
  const sql = `SELECT url, max(id) FILTER (WHERE run_id = ?1) AS beforeId, max(id) FILTER (WHERE run_id = ?2) AS afterId,
      max(kind = 'page') AS isPage, count(DISTINCT coalesce(digest, id) || coalesce(dom_digest, '')) AS digestCount
    FROM captures c ${JOIN_DOM}
    WHERE url > ?3 AND run_id IN (?1, ?2) AND verdict = 'ok' AND kind != 'probe' AND method = 'GET'
    GROUP BY url ORDER BY url`;
  return db.paged(sql, [beforeRun, afterRun], 'url', '', 1000);
}

export function eachPageSeenFromEither(
  db: Database,
  first: ExitFilter,
  second: ExitFilter,
): Generator<{ url: string }> {
  const [one, other] = [exitFilterSql(first), exitFilterSql(second)];
  const sql = `SELECT DISTINCT url FROM captures c WHERE kind = 'page' AND (${one.where} OR ${other.where}) AND url > ? ORDER BY url`;
  return db.paged(sql, [...one.values, ...other.values], 'url', '', 50);
}
