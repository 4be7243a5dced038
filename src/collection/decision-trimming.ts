// Keeps the decision log of a crawl of weeks to a bounded size, and the report's counts of it whole.
import type { Database } from './database.ts';

/** For each target and kind. The report lists the first, and the monitor the newest. */
export const KEPT_FIRST = 100;
export const KEPT_NEWEST = 200;
const DECISIONS_PER_TRIM = 50;
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** What the report counts. */
const TOPICS = {
  slowdown: `kind = 'cut'`,
  'retry-after': `text LIKE '%Retry-After%'`,
  'robots-switch': `kind = 'user' AND text LIKE '%ignoreRobots%'`,
};
/** A pause that the user did not ask for is a warning, but is listed with the user's own. */
export const IS_PAUSE = `text LIKE 'Paused.%'`;

/** With those that have been dropped. */
export function countDecisions(db: Database, runId: number, target: string, topic: keyof typeof TOPICS): number {
  const sql = `SELECT (SELECT count(*) FROM decisions WHERE run_id = ?1 AND target = ?2 AND ${TOPICS[topic]})
    + (SELECT total(count) FROM dropped_decisions WHERE run_id = ?1 AND target = ?2 AND topic = ?3) AS count`;
  return db.get<{ count: number }>(sql, runId, target, topic)?.count ?? 0;
}

/** Call with each decision that is stored. Now and then it drops those from the middle of that target's log. */
export function trimDecisions(db: Database, runId: number, target: string | null, newId: number): void {
  // Not every fiftieth id, which would always pass over some of the targets that take turns.
  if ((newId * GOLDEN_RATIO) % 1 >= 1 / DECISIONS_PER_TRIM) return;
  const selectSurplus = `SELECT json_group_array(id) AS ids FROM (
      SELECT id, row_number() OVER (alike ORDER BY id) AS place, count(*) OVER alike AS total
      FROM decisions WHERE run_id = ? AND target IS ? WINDOW alike AS (PARTITION BY kind, ${IS_PAUSE}))
    WHERE place > ${KEPT_FIRST} AND place <= total - ${KEPT_NEWEST}`;
  const { ids = '[]' } = db.get<{ ids: string }>(selectSurplus, runId, target) ?? {};
  if (ids === '[]') return;
  const surplus = 'FROM decisions WHERE id IN (SELECT value FROM json_each(?))';
  db.transaction(() => {
    for (const [topic, condition] of target === null ? [] : Object.entries(TOPICS)) {
      const sql = `INSERT INTO dropped_decisions SELECT ?, ?, ?, count(*) ${surplus} AND ${condition}
        ON CONFLICT DO UPDATE SET count = count + excluded.count`;
      db.run(sql, runId, target, topic, ids);
    }
    db.run(`DELETE ${surplus}`, ids);
  });
}
