import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Job, JobResult } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Decision, EngineEvent } from '../protocol/views.ts';
import { Thread } from '../system/threads.ts';
import type { JobCall } from './job-worker.ts';

/** Runs long work on a collection, such as an export, in a thread that lasts only as long as the work. */
export class JobRunner {
  private readonly thread: Thread<JobCall, JobResult>;
  private current: Promise<unknown> | null = null;

  constructor(emit: (event: EngineEvent) => void) {
    this.thread = new Thread('job', { onEvent: (event) => emit(event as EngineEvent) });
  }

  /** Refuses while other such work is under way. */
  async exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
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

  /** Repairs a collection and applies its retention policy. Under another job, which may be reading, the policy waits. */
  maintain(dir: string, nowMs: number): Promise<Decision[]> {
    const thread = new Thread<JobCall, Decision[]>('job');
    const run = (maintainAtMs: number): Promise<Decision[]> =>
      thread.call({ dir, maintainAtMs }).finally(() => thread.stop());
    return this.current ? run(0) : this.exclusively(() => run(nowMs));
  }

  async idle(): Promise<void> {
    while (this.current) await this.current.then(() => nextTurn());
  }

  async cancel(): Promise<void> {
    if (this.thread.load > 0) this.thread.call('cancel').catch(() => {});
    await this.current;
  }
}
