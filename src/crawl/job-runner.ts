import type { JobCall } from '../analysis/job-worker.ts';
import type { Job, JobResult } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { EngineEvent } from '../protocol/views.ts';
import { Thread } from '../threads.ts';

/** Runs long work on a collection, such as an export, in a thread that lasts only as long as the work. */
export class JobRunner {
  private readonly thread: Thread<JobCall, JobResult>;
  private current: Promise<unknown> | null = null;

  constructor(emit: (event: EngineEvent) => void) {
    this.thread = new Thread('job', { onEvent: (event) => emit(event as EngineEvent) });
  }

  /** Refuses while other such work is under way. */
  async exclusively(work: () => Promise<JobResult>): Promise<JobResult> {
    if (this.current) throw new UsageError('Other work is still under way. Wait for it, or cancel it.');
    const result = work();
    this.current = result.catch(() => {});
    return result.finally(() => {
      this.current = null;
    });
  }

  call(dir: string, job: Job): Promise<JobResult> {
    return this.thread.call({ dir, job }).finally(() => this.thread.stop());
  }

  async cancel(): Promise<void> {
    if (this.thread.load > 0) this.thread.call('cancel').catch(() => {});
    await this.current;
  }
}
