import type { Database } from '../collection/database.ts';

const TEN_MINUTES_MS = 600_000;

export interface WorstSpell {
  target: string;
  count: number;
  /** The time of its first refusal. */
  fromMs: number;
}

/** A bare 403 or 503 may be a private or broken page. It was a refusal if the same request was served later. */
const REFUSALS = `SELECT target, time_ms FROM captures AS asked
  WHERE run_id = ? AND verdict != 'ok' AND (verdict IN ('throttled', 'challenge', 'blocked') OR (status IN (403, 503) AND EXISTS (
    SELECT 1 FROM captures AS later WHERE later.url = asked.url AND later.time_ms >= asked.time_ms
      AND later.run_id = asked.run_id AND later.method = asked.method AND later.verdict IN ('ok', 'redirect'))))`;

/** The most refusals in any ten minutes of a run, for each target that had one. */
export function worstTenMinutes(db: Database, runId: number): Map<string, WorstSpell> {
  const spells = db.all<WorstSpell>(
    `SELECT target, max(count) AS count, fromMs FROM (
      SELECT target, time_ms AS fromMs, count(*) OVER (
        PARTITION BY target ORDER BY time_ms RANGE BETWEEN CURRENT ROW AND ${TEN_MINUTES_MS - 1} FOLLOWING) AS count
      FROM (${REFUSALS})) GROUP BY target`,
    runId,
  );
  return new Map(spells.map((spell) => [spell.target, spell]));
}
