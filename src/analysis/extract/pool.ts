import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { Tinypool } from 'tinypool';
import { codeOf } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { CAT_HINT, type ExtractedPage, type ExtractJob, extractRows, failedPage } from './extract-rows.ts';
import type { RowRecipe } from './field.ts';

type Size = ExtractJob['size'];

const SMALL_THREADS = Math.min(4, availableParallelism());
/** Together these keep the process under 1 GB. A tree that dies in the young generation is never copied. */
const THREADS = {
  small: { count: SMALL_THREADS, heapMb: 80, youngMb: 96 / SMALL_THREADS },
  large: { count: 1, heapMb: 450, youngMb: 48 },
};
/** Up to here, starting threads takes longer than the work. */
export const INLINE_PAGES = 128;

/** Extracts small pages on this thread at first and later on several, and large ones on a thread of their own. */
export class ExtractPool {
  private readonly pools: Partial<Record<Size, Tinypool>> = {};
  private readonly starts: Promise<unknown>[] = [];
  private pages = 0;
  private isClosed = false;

  constructor(
    private readonly dir: string,
    private readonly recipe: RowRecipe,
    private readonly inlinePages = INLINE_PAGES,
  ) {}

  /** How many jobs to have under way, so that no thread waits for its next. */
  get maxJobsInFlight(): number {
    return this.pages <= this.inlinePages ? 1 : THREADS.small.count * 3;
  }

  async extract(captures: CaptureRow[]): Promise<ExtractedPage[]> {
    this.pages += captures.length;
    const isInline = this.pages <= this.inlinePages;
    const rows = await (isInline ? extractRows(this.job('small', captures)) : this.run('small', captures));
    return Promise.all(captures.map((capture, index) => rows[index] ?? this.extractLarge(capture)));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.isClosed = true;
    // Ending a thread while it links its modules can abort the whole process.
    await Promise.all(this.starts);
    await Promise.all(Object.values(this.pools).map((pool) => pool.destroy()));
  }

  private async extractLarge(capture: CaptureRow): Promise<ExtractedPage> {
    const [row] = await this.run('large', [capture]);
    const problem = `The page takes over ${THREADS.large.heapMb} MB of memory. ${CAT_HINT}`;
    return row ?? failedPage(problem);
  }

  private job(size: Size, captures: CaptureRow[]): ExtractJob {
    return { dir: this.dir, recipe: this.recipe, captures, size };
  }

  /** Gives no rows if the thread ran out of memory. */
  private async run(size: Size, captures: CaptureRow[]): Promise<(ExtractedPage | null)[]> {
    if (this.isClosed) throw new Error('The extraction has ended.');
    this.pools[size] ??= this.start(size);
    const pool = this.pools[size];
    return pool.run(this.job(size, captures)).catch((error: unknown) => {
      if (codeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      this.watchStart(pool, size);
      return [];
    });
  }

  private start(size: Size): Tinypool {
    const { count, heapMb, youngMb } = THREADS[size];
    const pool = new Tinypool({
      filename: createRequire(import.meta.url).resolve('#workers/extract'),
      minThreads: count,
      maxThreads: count,
      execArgv: [],
      useAtomics: false,
      resourceLimits: { maxOldGenerationSizeMb: heapMb, maxYoungGenerationSizeMb: youngMb },
    });
    // A thread that fails to start fails its job too, and is reported there.
    pool.on('error', () => {});
    this.watchStart(pool, size);
    return pool;
  }

  /** A thread has started once it has answered an empty job. */
  private watchStart(pool: Tinypool, size: Size): void {
    this.starts.push(Promise.allSettled(pool.threads.map(() => pool.run(this.job(size, [])))));
  }
}
