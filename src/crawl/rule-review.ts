// Tries the pages that a run has saved against rules that have changed since, and sends back those that fail.
import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { verdictRecord, type WarcArchive } from '../capture/warc-archive.ts';
import { captureById, relabelCapture } from '../collection/capture-index.ts';
import { withRecord } from '../collection/read-capture.ts';
import {
  isSavedElsewhere,
  locationOf,
  type PendingReview,
  pagesToReview,
  readPendingReview,
  SENT_BACK,
  savePendingReview,
} from '../collection/saved-pages.ts';
import type { WarcWriter } from '../collection/warc-writer.ts';
import { countsAsPage } from '../frontier/frontier.ts';
import type { Classification } from '../inspect/job.ts';
import { InspectPool } from '../inspect/pool.ts';
import { plural } from '../protocol/format.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import { isRefusal } from '../protocol/verdicts.ts';
import { overrideOf } from '../settings/resolve.ts';
import { requestFor } from './commit/outcomes.ts';
import { sendBack } from './fetch-again.ts';
import { type Run, saveRun } from './run.ts';
import { archiveFor, writerFor } from './run-archive.ts';

const PAGES_AT_ONCE = 4;
const PAGES_PER_BATCH = 200;
/** Bounds one query, where most captures are other runs' or no pages. */
const IDS_PER_BATCH = 5000;
/** Commands wait for the review of a run that has ended, so the rest of a long one is left to its resume. */
const ENDED_RUN_BUDGET_MS = 15_000;

const REVIEW_WAITS = 'Not all saved pages are tried yet: "Pause or Resume" in the menu goes on with that.';
/** The reason to abort a review with, when the rules have changed again. */
export const SUPERSEDED = 'superseded';

interface Relabelling extends Classification {
  capture: CaptureRow;
}

/** The targets whose rules differ, or null for all. */
export function targetsWithNewRules(before: Settings, now: Settings): string[] | null {
  const differ = (a: Pick<Partial<Settings>, 'rules'>, b: typeof a): boolean =>
    JSON.stringify(a.rules ?? []) !== JSON.stringify(b.rules ?? []);
  if (differ(before, now)) return null;
  const named = Object.keys({ ...before.targets, ...now.targets });
  return named.filter((target) => differ(overrideOf(before, target), overrideOf(now, target)));
}

/** Call inside the transaction that stores the settings which have replaced `before`. */
export function requestReview(
  { collection, record, settings }: Pick<Run, 'collection' | 'record' | 'settings'>,
  before: Settings,
): void {
  const changed = targetsWithNewRules(before, settings.current);
  if (changed?.length === 0) return;
  const { targets: unfinished = [] } = readPendingReview(collection.db, record.id) ?? {};
  const targets = changed && unfinished && [...new Set([...unfinished, ...changed])];
  savePendingReview(collection.db, { runId: record.id, targets, afterId: 0, flagged: 0, cleared: 0, unreadable: 0 });
}

function describe({ flagged, cleared, unreadable }: PendingReview): string {
  const pages = (count: number, one: string, many: string): string | false =>
    count > 0 && `${plural(count, 'saved page')} ${count === 1 ? one : many}.`;
  const sentences = [
    pages(flagged, 'fails the rules, and is queued again', 'fail the rules, and are queued again'),
    pages(cleared, 'passes the rules again, and has left the queue', 'pass the rules again, and have left the queue'),
    pages(unreadable, 'could not be read', 'could not be read'),
  ];
  return sentences.filter(Boolean).join(' ') || 'No saved page fails the rules.';
}

/** A few pages at a time, so that it takes little from a crawl, and a batch to a transaction. */
export class RuleReview {
  /** `onRelabel` hears of each target whose figures and queue have changed. */
  constructor(
    private readonly run: Run,
    private readonly archive: WarcArchive,
    private readonly writer: WarcWriter,
    private readonly onRelabel: (targets: string[]) => void = () => {},
  ) {}

  /**
   * Returns what the user should know, or null if `signal` came first. `uncommitted` settles once the pages that the old
   * rules have judged are all in the index.
   */
  async finish(signal: AbortSignal, uncommitted?: Promise<unknown>): Promise<string | null> {
    const { db } = this.run.collection;
    const review = readPendingReview(db, this.run.record.id);
    if (!review) return null;
    const finalId = uncommitted?.then(() => db.lastId('captures'));
    await this.reviewUpTo(db.lastId('captures'), review, signal);
    if (!signal.aborted)
      await this.reviewUpTo((await Promise.race([finalId, once(signal, 'abort').then(() => 0)])) ?? 0, review, signal);
    if (signal.aborted) return null;
    const text = describe(review);
    this.run.log.note('user', text);
    db.transaction(() => {
      savePendingReview(db, null);
      saveRun(this.run);
    });
    return text;
  }

  private async reviewUpTo(lastId: number, review: PendingReview, signal: AbortSignal): Promise<void> {
    const { db } = this.run.collection;
    while (review.afterId < lastId && !signal.aborted) {
      const untilId = Math.min(lastId, review.afterId + IDS_PER_BATCH);
      const captures = pagesToReview(db, review, untilId, PAGES_PER_BATCH);
      const relabellings: Relabelling[] = [];
      for (let start = 0; start < captures.length && !signal.aborted; start += PAGES_AT_ONCE) {
        const some = captures.slice(start, start + PAGES_AT_ONCE);
        const tried = await Promise.all(some.map((capture) => this.tryPage(capture, review)));
        relabellings.push(...tried.filter((relabelling) => relabelling !== null));
        review.afterId = (some.at(-1) as CaptureRow).id;
      }
      if (captures.length < PAGES_PER_BATCH && !signal.aborted) review.afterId = untilId;
      await (relabellings.length > 0 ? this.writer.sync() : nextTurn());
      db.transaction(() => {
        for (const relabelling of relabellings) this.relabel(relabelling, review);
        // Rules that changed meanwhile have asked for a review from the start.
        if (signal.reason !== SUPERSEDED) savePendingReview(db, review);
        saveRun(this.run);
      });
      if (relabellings.length > 0) this.onRelabel([...new Set(relabellings.map(({ capture }) => capture.target))]);
    }
  }

  /** Null if its verdict stands. A new one goes into the WARC file first, where a rebuilt index finds it. */
  private async tryPage(capture: CaptureRow, review: PendingReview): Promise<Relabelling | null> {
    const { collection, queues } = this.run;
    const entry = queues.localFrontier.table.find(capture.url);
    // Rules do not apply to a frame, which is saved as a page but fetched as a requisite.
    if (entry?.kind !== 'page') return null;
    const request = requestFor(entry);
    const inspection = await this.archive.inspect(capture, request).catch(() => null);
    if (!inspection) review.unreadable++;
    if (!inspection || !(capture.verdict === 'ok' ? isRefusal(inspection.verdict) : inspection.verdict === 'ok'))
      return null;
    const { verdict, reason } = inspection;
    const recordId = await withRecord(collection.dir, capture, async (own) => own.field('warc-record-id') ?? '');
    await this.writer.appendNote(verdictRecord({ request, row: { ...capture, verdict, reason }, recordId }));
    return { capture, verdict, reason };
  }

  private relabel({ capture, verdict, reason }: Relabelling, review: PendingReview): void {
    const { collection, queues, statistics } = this.run;
    const [{ db }, { table }] = [collection, queues.localFrontier];
    // The crawl may have found it suspect meanwhile, and has then seen to all this.
    if (captureById(db, capture.id)?.verdict !== capture.verdict) return;
    const [row, isGood] = [{ ...capture, location: locationOf(db, capture.id) }, verdict === 'ok'];
    relabelCapture(db, row.location, verdict, reason as string);
    statistics.countSaved(row, isGood ? 1 : -1);
    statistics.relabel(row, capture.verdict, verdict);
    const entry = table.find(row.url);
    if (isGood && entry?.reason?.startsWith(SENT_BACK)) {
      table.update([entry], () => ({ ...entry, state: 'done', reason: null }));
      if (countsAsPage(entry)) statistics.count(row.target, ({ counts }) => counts.pagesTried++);
      review.cleared++;
    } else if (!isGood && entry && !isSavedElsewhere(db, row, row.timeMs)) {
      sendBack(this.run, entry, { reason: SENT_BACK + reason });
      review.flagged++;
    }
  }
}

/** For a run that has no crawler. Returns what the user should know. */
export async function reviewEndedRun(run: Run): Promise<string> {
  const [writer, inspector, { db }] = [writerFor(run), new InspectPool(), run.collection];
  const archive = archiveFor(run, writer, inspector, () => {});
  try {
    const text = await new RuleReview(run, archive, writer).finish(AbortSignal.timeout(ENDED_RUN_BUDGET_MS));
    const soFar = readPendingReview(db, run.record.id);
    return text ?? (soFar?.flagged ? `So far, ${describe(soFar)} ${REVIEW_WAITS}` : REVIEW_WAITS);
  } finally {
    await inspector.close();
    await writer.closeFile();
    db.transaction(() => writer.indexed([]));
  }
}
