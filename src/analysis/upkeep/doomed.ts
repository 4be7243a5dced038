import { eachCapture } from '../../archive/capture-index.ts';
import { filesToRepair } from '../../archive/repair.ts';
import type { Pruning } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { compilePattern } from '../../settings/pattern.ts';
import type { Collection } from '../../store/collection.ts';
import type { Database } from '../../store/database.ts';
import { readMeta } from '../../store/meta.ts';

const DAY_MS = 86_400_000;
const MAX_EXAMPLES = 100;

export interface Doom {
  beforeMs: number;
  isByPattern: boolean;
  matches(url: string): boolean;
}

export function doomOf({ olderThanDays, match }: Pruning, nowMs: number): Doom {
  if (olderThanDays === null && !match) throw new UsageError('Say what to delete: an age, a URL pattern or both.');
  const pattern = match ? compilePattern(match) : null;
  return {
    beforeMs: olderThanDays === null ? Number.MAX_SAFE_INTEGER : nowMs - olderThanDays * DAY_MS,
    isByPattern: pattern !== null,
    matches: (url) => !pattern || pattern.test(url) === true,
  };
}

export function* doomedCaptures(db: Database, doom: Doom): Generator<CaptureRow> {
  for (const capture of eachCapture(db, 'time_ms < ?', doom.beforeMs)) if (doom.matches(capture.url)) yield capture;
}

export function previewPruning(
  db: Database,
  pruning: Pruning,
): { captures: number; bytes: number; examples: string[] } {
  const preview = { captures: 0, bytes: 0, examples: [] as string[] };
  for (const { url, timeMs, length } of doomedCaptures(db, doomOf(pruning, Date.now()))) {
    preview.captures++;
    preview.bytes += length;
    if (preview.examples.length < MAX_EXAMPLES)
      preview.examples.push(`${new Date(timeMs).toISOString().slice(0, 10)}  ${url}`);
  }
  return preview;
}

/** The deletion that the next writer owes: one that was interrupted, or else the retention policy's. */
export function owedPruning(db: Database, nowMs: number): (Pruning & { nowMs: number }) | null {
  const [interrupted, olderThanDays] = [readMeta(db, 'pruning'), readMeta(db, 'retentionDays')];
  if (interrupted || olderThanDays === null) return interrupted;
  const isAnyTooOld = db.get('SELECT 1 FROM captures WHERE time_ms < ? LIMIT 1', nowMs - olderThanDays * DAY_MS);
  return isAnyTooOld ? { olderThanDays, match: null, nowMs } : null;
}

/** Whether a writer has anything to put right before the collection is read. */
export function needsUpkeep(collection: Collection): boolean {
  const { db } = collection;
  return readMeta(db, 'swap') !== null || owedPruning(db, Date.now()) !== null || filesToRepair(collection).length > 0;
}
