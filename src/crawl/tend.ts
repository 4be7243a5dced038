import { needsUpkeep } from '../analysis/upkeep/doomed.ts';
import type { Collection } from '../store/collection.ts';
import { hasLiveWriter } from '../store/writer-lock.ts';

/** A reader's way to a writer's upkeep. It does nothing while a writer is at work. */
export async function tend(collection: Collection, onNote: (text: string) => void = () => {}): Promise<void> {
  if (hasLiveWriter(collection.dir) || !needsUpkeep(collection)) return;
  // Loaded only when there is work, since every reading command comes through this file.
  const { Session } = await import('./session.ts');
  const session = new Session(collection.dir, {}, (event) => {
    if (event.type === 'update') for (const { text } of event.decisions) onNote(text);
  });
  await session.view().finally(() => session.close());
}
