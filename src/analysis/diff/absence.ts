import type { Database } from '../../collection/database.ts';

const MAX_REFERRERS = 200;

interface Answer {
  id: number;
  status: number;
  verdict: string;
}

export const isNotFound = ({ status, verdict }: Answer): boolean =>
  verdict === 'client-error' && (status === 404 || status === 410);

/** A run's last answer for a URL that says something about the page, which a refusal or a failure does not. */
export function lastAnswer(db: Database, run: number, url: string): Answer | undefined {
  const sql = `SELECT id, status, verdict FROM captures WHERE url = ? AND run_id = ? AND kind != 'probe'
    ORDER BY time_ms DESC, id DESC`;
  return db
    .all<Answer>(sql, url, run)
    .find((answer) => answer.verdict === 'ok' || answer.verdict === 'redirect' || isNotFound(answer));
}

function referrerOf(db: Database, run: number, url: string): string | undefined {
  const sql = `SELECT r.url FROM urls u JOIN urls r ON r.id = u.referrer_id
    WHERE u.run_id = ? AND u.url = ? AND NOT u.is_seed ORDER BY u.errand LIMIT 1`;
  return db.get<{ url: string }>(sql, run, url)?.url;
}

/**
 * Whether `run` shows that nothing links any more to a URL that `knownInRun` had. It must have finished, and have read
 * the page that used to lead there: the pages behind a challenge, or behind a seed that was left out, are not gone.
 */
export function isUnlinked(db: Database, url: string, knownInRun: number, run: number): boolean {
  if (!db.get(`SELECT 1 FROM runs WHERE id = ? AND end_reason IN ('done', 'parked')`, run)) return false;
  let step: string | undefined = url;
  for (let hop = 0; step !== undefined && hop < MAX_REFERRERS; hop++) {
    if (db.get('SELECT 1 FROM urls WHERE run_id = ? AND url = ?', run, step)) {
      return hop > 0 && lastAnswer(db, run, step) !== undefined;
    }
    step = referrerOf(db, knownInRun, step);
  }
  return step !== undefined;
}
