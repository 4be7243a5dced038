// Comparing runs and trimming old ones. A watch has a job thread do this, so that other crawls of the process go on meanwhile.
import { Collection } from '../../collection/collection.ts';
import { hideDeleted } from '../../collection/prune/retention.ts';
import { trimFrontier } from '../../collection/trim-frontier.ts';
import { type CheckJob, type CheckResult, checkRun } from './check-run.ts';

export type WatchCall = CheckJob | { dir: string; trim: number[] };

export async function doWatchWork(call: WatchCall): Promise<CheckResult | null> {
  if ('trim' in call) {
    using writer = Collection.openForWriting(call.dir, { create: false });
    for (const run of call.trim) trimFrontier(writer.db, run);
    return null;
  }
  using collection = Collection.openForReading(call.dir);
  hideDeleted(collection);
  return await checkRun(collection, call);
}
