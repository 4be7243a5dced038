import { Collection, hasLiveWriter } from '../../collection/collection.ts';
import { readMeta } from '../../collection/meta.ts';
import { lastRun } from '../../collection/runs.ts';
import type { Workspace } from './workspace.ts';

export type Resumed = 'crawling' | 'paused' | 'stopped by the user' | 'nothing to do';

function wantedState(dir: string, isNamed: boolean): Resumed {
  using collection = Collection.openForReading(dir);
  const run = lastRun(collection.db);
  if (!run || ![null, 'crashed', 'stopped'].includes(run.endReason)) return 'nothing to do';
  const wanted = readMeta(collection.db, 'wantedState');
  if (wanted?.runId === run.id) return wanted.state === 'stopped' ? 'stopped by the user' : wanted.state;
  // Version 0.1 did not note who stopped a run.
  return run.endReason !== 'stopped' || isNamed ? 'crawling' : 'nothing to do';
}

/**
 * Goes on with a run that was cut short by a signal, a crash or a power cut. One that was paused comes back paused.
 * `isNamed`: the user named this collection, and not a folder that holds it.
 */
export async function resumeInterrupted(workspace: Workspace, dir: string, isNamed: boolean): Promise<Resumed> {
  const wanted = hasLiveWriter(dir) ? 'nothing to do' : wantedState(dir, isNamed);
  if (wanted !== 'crawling' && wanted !== 'paused') return wanted;
  const session = workspace.session();
  try {
    await session.request('open', { dir });
    // Asked together, so that no request goes out between the two.
    await Promise.all([session.request('resume', {}), wanted === 'paused' && session.request('pause', {})]);
    return wanted;
  } finally {
    await session.end();
  }
}
