// The queries behind a run's summary. Each uses a small index, so that none grows with the queues.

import type { UrlRow } from '../protocol/rows.ts';
import type { Database } from './database.ts';

/** The size of all WARC files, as far as they are indexed. */
export function indexedBytes(db: Database): number {
  return db.get<{ bytes: number }>('SELECT total(indexed_bytes) AS bytes FROM files')?.bytes ?? 0;
}

/** A seed that only redirects has not been fetched until its destination has. */
export function hasFetchedSeed(db: Database, runId: number): boolean {
  const sql = `SELECT 1 FROM urls INDEXED BY urls_seeds WHERE run_id = ? AND is_seed = 1
    AND (reread = 1 OR state = 'done' AND coalesce(reason, '') NOT LIKE 'Redirects to %') LIMIT 1`;
  return db.get(sql, runId) !== undefined;
}

/** The first hundred that were skipped, or wait for robots.txt. */
export function unfetchedSeeds(db: Database, runId: number): Pick<UrlRow, 'url' | 'target' | 'state' | 'reason'>[] {
  const sql = `SELECT url, target, state, reason FROM urls INDEXED BY urls_skipped_seeds
    WHERE run_id = ?1 AND is_seed = 1 AND state = 'skipped'
    UNION ALL SELECT url, target, state, reason FROM urls INDEXED BY urls_by_queue
    WHERE run_id = ?1 AND is_seed = 1 AND state = 'waiting' LIMIT 100`;
  return db.all(sql, runId);
}

/** Every target that may be parked, without a look at the thousands that cannot be. */
export function possiblyParkedTargets(db: Database, runId: number): string[] {
  const sql = `SELECT target FROM pace_memories WHERE memory LIKE '%parkedReason%' OR memory LIKE '%"hold"%'
    UNION SELECT target FROM urls INDEXED BY urls_robots WHERE run_id = ? AND state = 'retrying' AND errand != ''`;
  return db.all<{ target: string }>(sql, runId).map(({ target }) => target);
}
