// What a scheduled run has found: its line in the history, its alerts, and whether the next is compared with it.
import { compareRuns, reportChange } from '../../analysis/changes/compare.ts';
import type { Collection } from '../../collection/collection.ts';
import { hasSavedPageBy } from '../../collection/comparison-queries.ts';
import { type Checkpoint, checkpointAt } from '../../collection/page-selection.ts';
import { type Change, countChanges } from '../../protocol/changes.ts';
import { formatCount } from '../../protocol/format.ts';
import type { Check, WatchSettings } from '../../protocol/watch.ts';
import type { Alert } from './alert.ts';
import { compileConditions } from './conditions.ts';

const MAX_CHANGES = 1000;
const MAX_EDITS = 100;

export interface CheckJob {
  dir: string;
  run: number;
  baselineRun: number | null;
  checkpoint?: Checkpoint;
  settings: WatchSettings;
  /** The collection in the monitor, where one is served. */
  monitorUrl: string | null;
}

export interface CheckResult extends Pick<Check, 'outcome' | 'text'>, Pick<Alert, 'trouble' | 'changes' | 'total'> {
  /** Such as "1 row changed". */
  summary: string;
  checkpoint?: Checkpoint;
  baselineRun: number | null;
}

export async function checkRun(collection: Collection, job: CheckJob): Promise<CheckResult> {
  const { run, checkpoint, settings, monitorUrl } = job;
  // Against a run whose captures have all been deleted, everything would be new.
  const baselineRun =
    job.baselineRun !== null && hasSavedPageBy(collection.db, job.baselineRun) ? job.baselineRun : null;
  const { changes: all, trouble } = await compareRuns(
    collection,
    [baselineRun ?? run, run],
    settings.subject,
    checkpoint,
  );
  // The changes that are kept back are found again by the next run, since its baseline stays.
  const isKeptBack = trouble !== null && (trouble.isInconclusive || baselineRun === null);
  const found = isKeptBack ? [] : all;
  const wanted = found.filter(compileConditions(settings.when, settings.subject.recipe));
  const link = monitorUrl ? (id: number): string => `${monitorUrl}&screen=archive&capture=${id}` : undefined;
  const report = (change: Change): Alert['changes'][0] =>
    reportChange(collection, { ...change, edits: change.edits.slice(0, MAX_EDITS) }, link);
  const met = wanted.length < found.length ? `; ${formatCount(wanted.length)} met a condition` : '';
  const counted =
    baselineRun === null ? 'The first run. Later ones are compared with it.' : `${countChanges(found)}${met}.`;
  return {
    outcome: trouble ? 'trouble' : baselineRun === null ? 'first' : found.length > 0 ? 'changed' : 'unchanged',
    text: trouble ? `${trouble.text}${found.length > 0 ? ` ${counted}` : ''}` : counted,
    trouble: trouble && { kind: trouble.kind, text: trouble.text },
    changes: wanted.slice(0, MAX_CHANGES).map(report),
    total: wanted.length,
    summary: countChanges(wanted),
    baselineRun: isKeptBack ? baselineRun : run,
    checkpoint: isKeptBack ? checkpoint : await checkpointAt(collection.db, run, checkpoint),
  };
}
