import { needsUpkeep, owedPruning } from '../analysis/upkeep/doomed.ts';
import type { Collection } from '../store/collection.ts';
import { hasLiveWriter } from '../store/writer-lock.ts';
import type { RunState } from './run-state.ts';

/** What a writer does first: repairs a crash, then deletes what is past its time. `state` is the last run's. */
export async function upkeep(collection: Collection, state: RunState | null): Promise<void> {
  if (!needsUpkeep(collection)) return;
  // Loaded only when there is work, since every reading command comes through this file.
  if (state) await (await import('./recovery.ts')).recover(state);
  const pruning = owedPruning(collection.db, Date.now());
  if (!pruning) return;
  const { prune } = await import('../analysis/upkeep/prune.ts');
  const { message, problems } = await prune(collection, pruning);
  state?.note(problems.length > 0 ? 'warning' : 'run', [message, ...problems].join(' '));
}

/** A reader's way to the same upkeep. It does nothing while a writer is at work. */
export async function tend(collection: Collection, onNote: (text: string) => void = () => {}): Promise<void> {
  if (hasLiveWriter(collection.dir) || !needsUpkeep(collection)) return;
  const { Session } = await import('./session.ts');
  const session = new Session(collection.dir, {}, (event) => {
    if (event.type === 'update') for (const { text } of event.decisions) onNote(text);
  });
  await session.view().finally(() => session.close());
}
