// The queries by which two runs, exits or countries are compared.
import type { ExitFilter } from '../protocol/analysis.ts';
import type { StandIn } from '../protocol/families.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { isRefusal } from '../protocol/verdicts.ts';
import { captureById, goodPageSql, JOIN_DOM, newestInRun, SELECT_CAPTURES } from './capture-index.ts';
import { exitFilterSql } from './capture-queries.ts';
import type { Database } from './database.ts';
import { referrerOf, robotsTrouble } from './urls.ts';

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
    .find((row) => row.verdict === 'ok' || isNotFound(row) || (row.verdict === 'redirect' && !standInAt(db, run, url)));
}

/** What came in the place of the page, at the URL or where it redirects to. */
function standInAt(db: Database, run: number, url: string): StandIn | undefined {
  const sql = `WITH RECURSIVE chain(reason, flag, step) AS (
    SELECT reason, flag, 0 FROM urls WHERE run_id = ?1 AND url = ?2 AND errand = '' UNION ALL
    SELECT u.reason, u.flag, step + 1 FROM chain JOIN urls u ON u.run_id = ?1 AND u.errand = ''
      AND chain.reason LIKE 'Redirects to %' AND u.url = substr(chain.reason, 14) WHERE step < 20)
    SELECT flag FROM chain WHERE flag IN ('login-wall', 'soft-404', 'holding-page', 'blank')`;
  return db.get<{ flag: StandIn }>(sql, run, url)?.flag;
}

function wasRendered(db: Database, run: number, url: string): boolean {
  const sql = `SELECT 1 FROM captures c ${JOIN_DOM} WHERE url = ? AND run_id = ? AND part_id IS NOT NULL LIMIT 1`;
  return db.get(sql, url, run) !== undefined;
}

/** A trimmed frontier keeps only the rows that the captures do not tell of. */
function hasReached(db: Database, run: number, url: string): boolean {
  const sql = `SELECT 1 FROM urls WHERE run_id = ?1 AND url = ?2 UNION ALL SELECT 1 FROM captures WHERE url = ?2 AND run_id = ?1 LIMIT 1`;
  return db.get(sql, run, url) !== undefined;
}

/**
 * Whether `run` shows that nothing links any more to a URL that `knownInRun` had. It must have finished, and have read
 * the page that used to lead there: the pages behind a challenge, or behind a seed that was left out, are not gone.
 * Nor are those behind a page that was rendered then and not now, whose links may come from its scripts.
 */
export function isUnlinked(db: Database, url: string, knownInRun: number, run: number): boolean {
  if (!hasFinished(db, run)) return false;
  let step: string | undefined = url;
  for (let hop = 0; step !== undefined && hop < MAX_REFERRERS; hop++) {
    if (hasReached(db, run, step)) {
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

/** It was ended by no limit, stop or crash. */
export function hasFinished(db: Database, run: number): boolean {
  return db.get(`SELECT 1 FROM runs WHERE id = ? AND end_reason IN ('done', 'parked')`, run) !== undefined;
}

/** A saved page's URL, then the page on which it was found, and so on back to the seed. */
function* wayTo(db: Database, saved: Pick<CaptureRow, 'url' | 'run'>): Generator<string> {
  let step: string | undefined = saved.url;
  for (let hop = 0; step !== undefined && hop < MAX_REFERRERS; hop++) {
    yield step;
    step = referrerOf(db, saved.run ?? 0, step);
  }
}

/** A run's answer for a page that was saved earlier or, where it never asked, for the nearest page that led there. */
export function lastWordOn(db: Database, saved: Pick<CaptureRow, 'url' | 'run'>, run: number): CaptureRow | undefined {
  for (const step of wayTo(db, saved)) {
    const outcome = lastOutcome(db, run, step);
    const capture = outcome ? captureById(db, outcome.id) : newestInRun(db, step, run);
    if (capture) return capture;
  }
  return undefined;
}

/** What went wrong at `url`. */
export interface Obstacle {
  url: string;
  cause: 'login' | 'refusal' | 'failure';
  reason: string | null;
}

function obstacleAt(db: Database, run: number, url: string): Obstacle | null {
  const capture = newestInRun(db, url, run);
  const sql = `SELECT state, reason, target, (SELECT end_reason FROM runs WHERE id = run_id) AS endReason FROM urls
    WHERE run_id = ? AND url = ? AND errand = ''`;
  const entry = db.get<{ state: string; reason: string | null; target: string; endReason: string | null }>(
    sql,
    run,
    url,
  );
  const reason = capture?.reason ?? entry?.reason ?? (capture ? `HTTP ${capture.status}` : null);
  if (!capture) {
    if (entry?.state === 'skipped') return reason?.startsWith('robots.txt') ? { url, cause: 'refusal', reason } : null;
    if (entry?.state === 'waiting')
      return { url, cause: 'failure', reason: robotsTrouble(db, run, entry.target)?.reason ?? reason };
    const isPastLimit = entry?.state === 'queued' && entry.endReason !== 'parked';
    return isPastLimit ? null : { url, cause: 'failure', reason };
  }
  if (lastOutcome(db, run, url)) return null;
  const standIn = standInAt(db, run, url);
  if (standIn === 'login-wall' || capture.status === 401) return { url, cause: 'login', reason };
  return {
    url,
    cause: !standIn && (isRefusal(capture.verdict) || capture.status === 403) ? 'refusal' : 'failure',
    reason,
  };
}

/** What kept a run from a saved page: at the page, or on the way there. Null if that was only a setting or a limit. */
export function obstacleTo(db: Database, saved: Pick<CaptureRow, 'url' | 'run'>, run: number): Obstacle | null {
  for (const step of wayTo(db, saved)) if (hasReached(db, run, step)) return obstacleAt(db, run, step);
  return null;
}

/** The patterns of the families that the last run held by itself, as bringing nothing new. */
export function heldPatterns(db: Database): Set<string> {
  const sql = 'SELECT pattern FROM families WHERE run_id = ? AND reason IS NOT NULL';
  return new Set(db.all<{ pattern: string }>(sql, db.lastId('runs')).map(({ pattern }) => pattern));
}

export function isSeed(db: Database, url: string): boolean {
  return db.get('SELECT 1 FROM urls WHERE run_id = ? AND url = ? AND is_seed', db.lastId('runs'), url) !== undefined;
}

/** The good captures of the last runs whose URLs begin so and are wanted: the newest run first, and each in its order. */
export function goodCapturesByRun(
  db: Database,
  prefix: string,
  isWanted: (url: string) => boolean,
  runs: number,
): CaptureRow[] {
  const urls = db.all<{ url: string }>(
    'SELECT DISTINCT url FROM captures WHERE url >= ? AND url < ?',
    prefix,
    `${prefix}\x7f`,
  );
  const sql = `${SELECT_CAPTURES} WHERE url IN (SELECT value FROM json_each(?)) AND c.run_id > ? AND verdict = 'ok'
    AND kind != 'probe' ORDER BY c.run_id DESC, c.id`;
  return db.all(sql, JSON.stringify(urls.map(({ url }) => url).filter(isWanted)), db.lastId('runs') - runs);
}

export function hasSavedPageBy(db: Database, run: number): boolean {
  return db.get(`SELECT 1 FROM captures c WHERE run_id <= ? AND ${goodPageSql()} LIMIT 1`, run) !== undefined;
}
