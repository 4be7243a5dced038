import { availableParallelism } from 'node:os';
import { Thread } from '../system/threads.ts';
import type { Inspection, InspectJob } from './job.ts';

const MAX_THREADS = 8;
/** Another thread is started only when each running one has this many jobs. */
const BUSY_JOBS = 4;

/**
 * Inspects on other threads, so that parsing never delays a permit or inflates a measured latency.
 * Not tinypool, which takes 75 µs of CPU for each job where a `Thread` takes 35.
 */
export class InspectPool {
  private readonly threads: Thread<InspectJob, Inspection>[] = [new Thread('inspect')];
  private readonly size = Math.min(MAX_THREADS, Math.max(1, availableParallelism() - 1));

  warmUp(): void {
    this.threads[0]?.start();
  }

  inspect(job: InspectJob): Promise<Inspection> {
    let thread = this.threads.reduce((least, next) => (next.load < least.load ? next : least));
    if (thread.load >= BUSY_JOBS && this.threads.length < this.size) {
      thread = new Thread('inspect');
      this.threads.push(thread);
    }
    // A copy of its own can be handed over; the original may be a slice of a shared buffer.
    const body = new Uint8Array(job.body);
    return thread.call({ ...job, body }, [body.buffer]);
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.stop()));
  }
}
