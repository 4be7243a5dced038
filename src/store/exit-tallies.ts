import type { VerdictCounts } from '../protocol/verdict-counts.ts';
import type { Database } from './database.ts';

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
