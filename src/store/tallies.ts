import type { VerdictCounts } from '../protocol/verdict-counts.ts';
import type { Database } from './database.ts';

/** One target's figures for one run. */
export interface Counts {
  verdicts: VerdictCounts;
  saved: number;
  bytes: number;
  pagesTried: number;
  /** The most requests sent within one second of the clock. */
  peakPerSecond?: number;
}

export function readTallies(db: Database, runId: number): Map<string, Counts> {
  const rows = db.all<{ target: string; tally: string }>('SELECT target, tally FROM tallies WHERE run_id = ?', runId);
  return new Map(rows.map(({ target, tally }) => [target, JSON.parse(tally) as Counts]));
}

export function readTally(db: Database, runId: number, target: string): Counts | undefined {
  const row = db.get<{ tally: string }>('SELECT tally FROM tallies WHERE run_id = ? AND target = ?', runId, target);
  return row && (JSON.parse(row.tally) as Counts);
}

export function saveTally(db: Database, runId: number, target: string, counts: Counts): void {
  db.run('INSERT OR REPLACE INTO tallies VALUES (?, ?, ?)', runId, target, JSON.stringify(counts));
}
