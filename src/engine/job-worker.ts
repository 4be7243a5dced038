import type { Job } from '../protocol/analysis.ts';
import { answerCalls } from '../system/threads.ts';
import { runJob, runMaintenance } from './jobs.ts';
import type { WatchCall } from './watch/watch-work.ts';

const PROGRESS_EVERY_MS = 250;

export type JobCall =
  { dir: string; job: Job } | { dir: string; maintainAtMs: number } | { watch: WatchCall } | 'cancel';

let cancel = new AbortController();
let reportedAtMs = 0;

const emit = answerCalls(async (call: JobCall) => {
  if (call === 'cancel') return cancel.abort();
  if ('maintainAtMs' in call) return runMaintenance(call.dir, call.maintainAtMs);
  if ('watch' in call) return (await import('./watch/watch-work.ts')).doWatchWork(call.watch);
  cancel = new AbortController();
  const { signal } = cancel;
  const onProgress = (done: number, total: number): void => {
    if (Date.now() - reportedAtMs < PROGRESS_EVERY_MS) return;
    reportedAtMs = Date.now();
    emit({ type: 'progress', done, total });
  };
  return runJob(call.dir, call.job, { signal, onProgress }).catch((error: unknown) => {
    if (signal.aborted) return { message: 'Cancelled.', problems: [] };
    throw error;
  });
});
