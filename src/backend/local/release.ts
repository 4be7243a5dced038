// Ends the wait of an origin's URLs for its robots.txt.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../../collection/database.ts';
import { countByState } from '../../collection/urls.ts';
import type { Release } from '../../frontier/frontier.ts';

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
  const targets = new Set([target, new URL(origin).hostname]);
  const isLong = (): boolean => [...targets].some((name) => (countByState(db, runId, name).waiting ?? 0) > FEW_ROWS);
  // By URL, so that the target's other origins cost nothing. "0" is the character after "/".
  const range = 'run_id = ? AND url >= ? AND url < ?';
  const next = `SELECT url FROM urls WHERE ${range} ORDER BY url LIMIT 1 OFFSET ${ROWS_PER_SLICE}`;
  const update = `UPDATE urls SET state = ?, reason = ?, target = ? WHERE ${range} AND +state = 'waiting'`;
  for (let [from, end] = [`${origin}/`, `${origin}0`]; from !== end && isLong(); ) {
    const to = db.get<{ url: string }>(next, runId, from, end)?.url ?? end;
    db.run(update, state, reason, target, runId, from, to);
    from = to;
    await nextTurn();
  }
}
