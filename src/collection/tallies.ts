import type { VerdictCounts } from '../protocol/verdicts.ts';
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

/** One exit's figures for one run. */
export interface ExitTally {
  address: string;
  country: string | null;
  verdicts: VerdictCounts;
  failures: number;
  bytes: number;
  latencyMs: number | null;
  /** The last price that it had, so that what it cost still counts once it is removed. */
  pricePerGb: number | null;
}

export function readExitTallies(db: Database, runId: number): Map<string, ExitTally> {
  const rows = db.all<{ exit: string; tally: string }>('SELECT exit, tally FROM exit_tallies WHERE run_id = ?', runId);
  return new Map(rows.map(({ exit, tally }) => [exit, JSON.parse(tally) as ExitTally]));
}

export function saveExitTally(db: Database, runId: number, label: string, tally: ExitTally): void {
  db.run('INSERT OR REPLACE INTO exit_tallies VALUES (?, ?, ?)', runId, label, JSON.stringify(tally));
}
