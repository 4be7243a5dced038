import { availableParallelism } from 'node:os';
import { Thread } from '../system/threads.ts';
import type { Inspection, InspectJob } from './job.ts';

const MAX_THREADS = 8;
/** One to work on and one to go on with. A thread that has these is sent only full batches. */
const BUSY_BATCHES = 2;
/** Another thread costs memory, so it is started only when this many jobs wait. */
const BUSY_JOBS = 3;
const MAX_BATCH = { jobs: 16, bytes: 1024 * 1024 };
const BACKLOG_BATCHES = 4;

interface Waiting {
  job: InspectJob;
  resolve(inspection: Inspection): void;
  reject(error: unknown): void;
}

type InspectThread = Thread<InspectJob[], Inspection[]>;

let spareThread: InspectThread | null = null;

/** Starts a thread for the next pool to take, so that it loads on another core while `work` loads the engine. */
export async function withSpareThread<Result>(work: () => Promise<Result>): Promise<Result> {
  spareThread ??= new Thread('inspect');
  spareThread.start();
  try {
    return await work();
  } finally {
    await takeThread().stop();
  }
}

function takeThread(): InspectThread {
  const thread = spareThread ?? new Thread('inspect');
  spareThread = null;
  return thread;
}

/**
 * Inspects on other threads, so that parsing never delays a permit or inflates a measured latency. A job goes at once
 * while a thread has room. Those that have had to wait go in batches, which cost one message and one wake-up each way.
 * Not tinypool, which takes 75 µs of CPU for each call where a `Thread` takes 35.
 */
export class InspectPool {
  private readonly threads = [takeThread()];
  private readonly size = Math.min(MAX_THREADS, Math.max(1, availableParallelism() - 1));
  private readonly waiting: Waiting[] = [];

  /** The threads have work for some time to come. */
  get hasBacklog(): boolean {
    return this.threads.every(({ load }) => load >= BACKLOG_BATCHES);
  }

  warmUp(): void {
    this.threads[0]?.start();
  }

  inspect(job: InspectJob): Promise<Inspection> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ job, resolve, reject });
      this.dispatch();
    });
  }

  async close(): Promise<void> {
    for (const { reject } of this.waiting.splice(0)) reject(new Error('The inspect thread was closed'));
    await Promise.all(this.threads.map((thread) => thread.stop()));
  }

  private dispatch(): void {
    while (this.waiting.length > 0) {
      let thread = this.threads.reduce((least, next) => (next.load < least.load ? next : least));
      if (thread.load >= BUSY_BATCHES) {
        const mayGrow = this.threads.length < this.size;
        if (this.waiting.length < (mayGrow ? BUSY_JOBS : MAX_BATCH.jobs)) return;
        if (mayGrow) {
          thread = new Thread('inspect');
          this.threads.push(thread);
        }
      }
      void this.send(thread, this.takeBatch());
    }
  }

  private takeBatch(): Waiting[] {
    const maxJobs = Math.min(MAX_BATCH.jobs, this.waiting.length);
    let count = 0;
    for (let bytes = 0; count < maxJobs && bytes < MAX_BATCH.bytes; count++)
      bytes += (this.waiting[count] as Waiting).job.body.length;
    return this.waiting.splice(0, count);
  }

  private async send(thread: InspectThread, batch: Waiting[]): Promise<void> {
    try {
      // A copy of its own can be handed over; a body may be a slice of a shared buffer.
      const bodies = Buffer.allocUnsafeSlow(batch.reduce((sum, { job }) => sum + job.body.length, 0));
      let end = 0;
      const jobs = batch.map(({ job }) => {
        bodies.set(job.body, end);
        end += job.body.length;
        return { ...job, body: bodies.subarray(end - job.body.length, end) };
      });
      const inspections = await thread.call(jobs, [bodies.buffer]);
      for (const [index, { resolve }] of batch.entries()) resolve(inspections[index] as Inspection);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.dispatch();
  }
}
