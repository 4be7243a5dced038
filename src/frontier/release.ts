// Ends the wait of an origin's URLs for its robots.txt.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../store/database.ts';
import type { Release } from './frontier.ts';
import { countByState } from './frontier-queries.ts';

/** A row takes about 10 µs, so a million in one statement would freeze the engine for ten seconds. */
const ROWS_PER_SLICE = 2000;
const FEW_ROWS = 200;

export function releaseAll(db: Database, runId: number, { origin, target, state, reason }: Release): void {
  // A seed's redirect may have made the host part of a domain's target while its URLs waited.
  db.run(
    `UPDATE urls INDEXED BY urls_by_queue SET state = ?, reason = ?, target = ?
     WHERE run_id = ? AND state = 'waiting' AND target IN (?, ?) AND substr(url, 1, ?) = ?`,
    ...[state, reason, target, runId, target, new URL(origin).hostname, origin.length + 1, `${origin}/`],
  );
}

/**
 * Does most of a long queue ahead of `releaseAll`, with breaks for other work. A crash in between is safe: robots.txt
 * is still queued then, and each URL is put to its rules again when it is leased.
 */
export async function releaseBulk(db: Database, runId: number, release: Release): Promise<void> {
  const { origin, target, state, reason } = release;
  const sql = `UPDATE urls SET state = ?, reason = ? WHERE substr(url, 1, ?) = ? AND id IN (
    SELECT id FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = 'waiting' AND target = ?
    ORDER BY rank, position, id LIMIT ${ROWS_PER_SLICE} OFFSET ?)`;
  // The rows of the target's other origins stay where they are, and are stepped over.
  for (let others = 0; (countByState(db, runId, target).waiting ?? 0) - others > FEW_ROWS; ) {
    others +=
      ROWS_PER_SLICE - db.run(sql, state, reason, origin.length + 1, `${origin}/`, runId, target, others).changes;
    await nextTurn();
  }
}
