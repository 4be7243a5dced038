// The terms on which a run's requests were sent, kept as they were sent, since settings change.
import type { Tuning } from '../protocol/settings.ts';
import type { Database } from './database.ts';

/** The settings that a site's owner would notice. */
export interface Conduct extends Pick<Tuning, 'mode' | 'maxRate' | 'concurrency' | 'refusalBudget'> {
  userAgent: string;
  ignoreRobots: boolean;
}

/** The requests to one target, from the first to the last, between which its conduct did not change. */
export interface Period {
  /** Counts from 0 for each run and target. */
  serial: number;
  fromMs: number;
  toMs: number;
  requests: number;
  /** The most requests within any 1,000 ms. */
  peakPerSecond: number;
  conduct: Conduct;
  /** Requests went before it of which no period is known, as when a run of Andante 0.1 is resumed. */
  followsUnrecorded: boolean;
}

/** Oldest first. With `limit`, only the newest so many. */
export function listPeriods(db: Database, runId: number, target: string, limit = -1): Period[] {
  const sql = 'SELECT period FROM periods WHERE run_id = ? AND target = ? ORDER BY serial DESC LIMIT ?';
  const rows = db.all<{ period: string }>(sql, runId, target, limit);
  return rows.reverse().map(({ period }) => JSON.parse(period) as Period);
}

export function savePeriod(db: Database, runId: number, target: string, period: Period): void {
  db.run('INSERT OR REPLACE INTO periods VALUES (?, ?, ?, ?)', runId, target, period.serial, JSON.stringify(period));
}

/** Every User-Agent that a period of the run has sent. */
export function userAgentsOf(db: Database, runId: number): string[] {
  const sql = `SELECT period ->> '$.conduct.userAgent' AS name FROM periods WHERE run_id = ?
    GROUP BY name ORDER BY min(period ->> '$.fromMs')`;
  return db.all<{ name: string }>(sql, runId).map(({ name }) => name);
}
