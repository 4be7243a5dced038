import { needsUpkeep, owedPruning } from '../analysis/upkeep/doomed.ts';
import type { Collection } from '../store/collection.ts';
import type { RunState } from './state/run-state.ts';

/** What a writer does first: repairs a crash, then deletes what is past its time. `state` is the last run's. */
export async function upkeep(collection: Collection, state: RunState | null): Promise<void> {
  if (!needsUpkeep(collection)) return;
  // Loaded only when there is work, which is seldom.
  if (state) await (await import('./commit/recovery.ts')).recover(state);
  const pruning = owedPruning(collection.db, Date.now());
  if (!pruning) return;
  const { prune } = await import('../analysis/upkeep/prune.ts');
  const { message, problems } = await prune(collection, pruning);
  state?.note(problems.length > 0 ? 'warning' : 'run', [message, ...problems].join(' '));
}
