// Reading pages for the search index: on this thread, or on others while this one writes.
import { availableParallelism } from 'node:os';
import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import QuickLRU from 'quick-lru';
import type { CaptureRow } from '../../protocol/rows.ts';
import { Thread } from '../../system/threads.ts';
import { isPdf, pageText } from '../read-capture.ts';
import { indexableText } from './tokens.ts';

interface PageTerms {
  terms: string;
  /** Kept for snippets, since reading a PDF again can take seconds. */
  pdfText: string | null;
}

export interface PendingPage {
  capture: CaptureRow;
  isWanted: boolean;
}

/** It has no terms when they are in the index or came with an earlier page, or when it cannot be read. */
export type ReadPage = [capture: CaptureRow, read: PageTerms | null];

export const payloadOf = ({ domDigest, digest, mime, id }: CaptureRow): string =>
  domDigest ?? (digest ? `${digest} ${mime}` : String(id));

interface TermsJob {
  dir: string;
  captures: CaptureRow[];
}

const MAX_THREADS = 4;
const JOB_PAGES = 24;
const JOB_CHARS = 1_000_000;
/** Enough to keep the threads busy while one step is written. */
const JOBS_AHEAD = 12;
/** A thread more is used each time that the writer has waited this long in all. One too many takes the writer's core. */
const WAIT_PER_THREAD_MS = 500;
/** More than can be on their way into the index. */
const RECENT_PAYLOADS = 2000;

/** Null for a page that cannot be read. It stops early, after one page at least, once it holds much text. */
export async function readTerms({ dir, captures }: TermsJob): Promise<(PageTerms | null)[]> {
  const pages: (PageTerms | null)[] = [];
  let chars = 0;
  for (const capture of captures) {
    const text = await pageText(dir, capture).catch(() => null);
    pages.push(text === null ? null : { terms: indexableText(text), pdfText: isPdf(capture) ? text : null });
    chars += text?.length ?? 0;
    await nextTurn();
    if (chars > JOB_CHARS) break;
  }
  return pages;
}

export class TermsReader {
  private readonly threads: Thread<TermsJob, (PageTerms | null)[]>[];
  private readonly loopAtStart = performance.eventLoopUtilization();

  constructor(
    private readonly dir: string,
    usesThreads: boolean,
  ) {
    const length = usesThreads ? Math.min(MAX_THREADS, availableParallelism()) : 0;
    this.threads = Array.from({ length }, () => new Thread('text'));
  }

  /** The pages in order. Of several with one payload, only the first that can be read has the terms. */
  async *read(pending: Iterable<PendingPage>): AsyncGenerator<ReadPage> {
    const payloads = new QuickLRU<string, 'asked' | 'read'>({ maxSize: RECENT_PAYLOADS });
    const copies = new WeakSet<CaptureRow>();
    function* firsts(): Generator<PendingPage> {
      for (const { capture, isWanted } of pending) {
        const isFirst = isWanted && !payloads.has(payloadOf(capture));
        if (isFirst) payloads.set(payloadOf(capture), 'asked');
        else if (isWanted) copies.add(capture);
        yield { capture, isWanted: isFirst };
      }
    }
    for await (let [capture, read] of this.readAhead(firsts())) {
      const payload = payloadOf(capture);
      if (copies.has(capture) && payloads.get(payload) !== 'read') [read = null] = await this.start([capture]);
      if (read) payloads.set(payload, 'read');
      yield [capture, read];
    }
  }

  private async *readAhead(captures: Iterable<PendingPage>): AsyncGenerator<ReadPage> {
    const [jobPages, jobsAhead] = this.threads.length > 0 ? [JOB_PAGES, JOBS_AHEAD] : [1, 0];
    const started: AsyncGenerator<ReadPage>[] = [];
    let [all, wanted]: [CaptureRow[], CaptureRow[]] = [[], []];
    for (const { capture, isWanted } of captures) {
      all.push(capture);
      if (isWanted) wanted.push(capture);
      if (all.length < jobPages) continue;
      started.push(this.collect(all, wanted, this.start(wanted)));
      [all, wanted] = [[], []];
      if (started.length > jobsAhead) yield* started.shift() ?? [];
    }
    started.push(this.collect(all, wanted, this.start(wanted)));
    for (const job of started) yield* job;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.stop()));
  }

  private start(captures: CaptureRow[]): Promise<(PageTerms | null)[]> {
    const job = { dir: this.dir, captures: [...captures] };
    const waitedMs = performance.eventLoopUtilization(this.loopAtStart).idle;
    const inUse = this.threads.slice(0, 1 + Math.floor(waitedMs / WAIT_PER_THREAD_MS));
    const [idlest] = inUse.sort((a, b) => a.load - b.load);
    const pages = idlest && captures.length > 0 ? idlest.call(job) : readTerms(job);
    // A failure is reported when this job's turn comes.
    pages.catch(() => {});
    return pages;
  }

  private async *collect(
    all: CaptureRow[],
    wanted: CaptureRow[],
    first: Promise<(PageTerms | null)[]>,
  ): AsyncGenerator<ReadPage> {
    let pages = await first;
    for (const capture of all) {
      if (capture !== wanted[0]) {
        yield [capture, null];
        continue;
      }
      if (pages.length === 0) pages = await this.start(wanted);
      wanted.shift();
      yield [capture, pages.shift() ?? null];
    }
  }
}
