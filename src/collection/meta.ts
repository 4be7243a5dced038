import type { Pruning } from '../protocol/analysis.ts';
import type { Config } from '../protocol/settings.ts';
import type { Database } from './database.ts';

/** Says that a run is one worker's part of a fleet. */
export interface FleetMembership {
  runId: number;
  name: string;
  fleetId: string;
  workerId: string;
  /** The settings that are this worker's alone. */
  own: Config;
  /** What the fleet had left to do when this worker last left it. */
  queued: number;
  /** The same for each target that was parked or paused then. */
  queuedByTarget?: Record<string, number>;
}

/** Facts about the collection as a whole. */
interface Meta {
  /** Tells this collection's WARC files from another's that were put in its folder. */
  id: string;
  /** Where format 1 began by keeping the policy. A writer moves it to the policy's own file. */
  retentionDays: number;
  enlistment: FleetMembership;
  /** A deletion that was begun, with its cut-off fixed, and is finished by the next writer. */
  pruning: Pruning & { nowMs: number; isPolicy?: boolean; newestMs?: number; captures?: number; bytes?: number };
  /** A WARC file that was being replaced, so that its index cannot be trusted even at the right size. */
  replacedFile: string;
  /** Captures that were recovered after a crash, and whose verdicts no WARC file has yet. */
  unwrittenVerdicts: { firstId: number; lastId: number };
  /** Hashes of the text that an unfinished run has seen, by which it goes on telling what is new. */
  seenHashes: { runId: number; base64: string };
  /** What the user last asked of a run. A signal or a shutdown leaves it as it is, so `serve --resume` can go on. */
  wantedState: { runId: number; state: 'crawling' | 'paused' | 'stopped' };
  /** Left by a killed version 0.1: indexed WARC files that have yet to leave the spool or, if empty, to be deleted. */
  swap: { names: string[]; isEmpty: boolean };
}

export function readMeta<Key extends keyof Meta>(db: Database, key: Key): Meta[Key] | null {
  const row = db.get<{ value: string }>('SELECT value FROM meta WHERE key = ?', key);
  return row ? (JSON.parse(row.value) as Meta[Key]) : null;
}

export function writeMeta<Key extends keyof Meta>(db: Database, key: Key, value: Meta[Key] | null): void {
  db.durably(() => {
    if (value === null) db.run('DELETE FROM meta WHERE key = ?', key);
    else db.run('INSERT OR REPLACE INTO meta VALUES (?, ?)', key, JSON.stringify(value));
  });
}
