import type { RunSummary, UrlRow } from '../protocol/views.ts';
import type { UrlState } from '../protocol/words.ts';
import type { Database } from '../store/database.ts';

export interface UrlCounts {
  queued: number;
  waiting: number;
  done: number;
  failed: number;
  skipped: number;
}

export const SELECT_URLS = `SELECT u.id, u.url, u.target, u.kind, u.state, u.depth, r.url AS referrer, u.attempts, u.reason,
  iif(u.state = 'retrying', u.position, NULL) AS dueAtMs FROM urls u LEFT JOIN urls r ON r.id = u.referrer_id`;

/** `queued` covers all that is still to do. The counts are kept by triggers, so this never scans the queues. */
export function countUrls(db: Database, runId: number, target: string | null): UrlCounts {
  const select = 'SELECT state, sum(count) AS count FROM url_counts WHERE run_id = ?';
  const rows =
    target === null
      ? db.all<{ state: UrlState; count: number }>(`${select} GROUP BY state`, runId)
      : db.all<{ state: UrlState; count: number }>(`${select} AND target = ? GROUP BY state`, runId, target);
  const of = (state: UrlState): number => rows.find((row) => row.state === state)?.count ?? 0;
  const queued = of('queued') + of('waiting') + of('retrying');
  return { queued, waiting: of('waiting'), done: of('done'), failed: of('failed'), skipped: of('skipped') };
}

/** Every target that has more than skipped URLs. */
export function listTargets(db: Database, runId: number): string[] {
  const sql = `SELECT target FROM url_counts WHERE run_id = ?1 AND state != 'skipped' AND count > 0
    UNION SELECT target FROM tallies WHERE run_id = ?1
    UNION SELECT target FROM urls WHERE run_id = ?1 AND state IN ('queued', 'retrying') AND rank = 0`;
  return db.all<{ target: string }>(sql, runId).map(({ target }) => target);
}

export interface UrlFilter {
  state: UrlState;
  target: string | null;
  search: string;
}

function whereOf({ state, target, search }: UrlFilter, runId: number): [sql: string, ...values: (string | number)[]] {
  const sql = `WHERE u.run_id = ? AND u.state = ? AND u.errand = '' AND (? = '' OR instr(lower(u.url), ?) > 0)`;
  const values = [runId, state, search, search.toLowerCase()];
  return target === null ? [sql, ...values] : [`${sql} AND u.target = ?`, ...values, target];
}

/** By target, and within each in the order in which they would be fetched. */
export function listUrls(db: Database, runId: number, filter: UrlFilter, offset: number, limit: number): UrlRow[] {
  const [where, ...values] = whereOf(filter, runId);
  const order = 'ORDER BY u.target, u.rank, u.position, u.id';
  return db.all(
    `${SELECT_URLS} WHERE u.id IN (SELECT u.id FROM urls u ${where} ${order} LIMIT ? OFFSET ?) ${order}`,
    ...values,
    limit,
    offset,
  );
}

export function countMatching(db: Database, runId: number, filter: UrlFilter): number {
  if (filter.search === '') {
    const sql =
      'SELECT total(count) AS count FROM url_counts WHERE run_id = ? AND state = ? AND (?3 IS NULL OR target = ?3)';
    return db.get<{ count: number }>(sql, runId, filter.state, filter.target)?.count ?? 0;
  }
  const [where, ...values] = whereOf(filter, runId);
  return db.get<{ count: number }>(`SELECT count(*) AS count FROM urls u ${where}`, ...values)?.count ?? 0;
}

export function urlRow(db: Database, runId: number, url: string): UrlRow | undefined {
  return db.get(`${SELECT_URLS} WHERE u.run_id = ? AND u.url = ? AND u.errand = ''`, runId, url);
}

/** Why the target's robots.txt has not been read yet, and when it is tried next. */
export function robotsTrouble(
  db: Database,
  runId: number,
  target: string,
): { reason: string; dueAtMs: number } | undefined {
  const sql = `SELECT reason, position AS dueAtMs FROM urls WHERE run_id = ? AND state = 'retrying' AND target = ? AND rank = 0 LIMIT 1`;
  return db.get(sql, runId, target);
}

export function listTraps(db: Database, runId: number): RunSummary['traps'] {
  return db.all('SELECT pattern, reason, count FROM traps WHERE run_id = ? ORDER BY count DESC LIMIT 100', runId);
}
