import { availableParallelism } from 'node:os';
import type { ExtractedRow } from '../../protocol/analysis.ts';
import { Thread } from '../../threads.ts';
import { type ExtractJob, extractRows } from './extract-rows.ts';

const MAX_THREADS = 16;
/** Up to here, starting threads takes longer than the work. */
const INLINE_PAGES = 128;

/** Extracts on this thread at first, and on every core once the work has proved large. */
export class ExtractPool {
  private readonly threads = Array.from(
    { length: Math.min(MAX_THREADS, availableParallelism()) },
    () => new Thread<ExtractJob, ExtractedRow[]>('extract'),
  );
  private pages = 0;

  /** How many jobs to have under way, so that no thread waits for its next. */
  get appetite(): number {
    return this.pages <= INLINE_PAGES ? 1 : this.threads.length * 3;
  }

  extract(job: ExtractJob): Promise<ExtractedRow[]> {
    this.pages += job.captures.length;
    if (this.pages <= INLINE_PAGES) return extractRows(job);
    return this.threads.reduce((least, next) => (next.load < least.load ? next : least)).call(job);
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.stop()));
  }
}
