import type { NewCapture } from '../collection/capture-index.ts';
import type { Database } from '../collection/database.ts';
import { type Counts, readTallies, readTally, saveTally } from '../collection/runs.ts';
import { isSavedElsewhere } from '../collection/saved-pages.ts';
import { noVerdicts, totalOf, type Verdict, type VerdictCounts } from '../protocol/verdicts.ts';

const KEPT_SECONDS = 60;
export const MEDIA_TYPE = /^(image|video|audio|font)\/|^application\/(ogg$|(x-)?font-|vnd\.ms-fontobject$)/;

/** Counts for one target, or for the whole run, with the last minute's activity. */
export class Meter {
  inFlight = 0;
  /** Leased but not yet committed, so already counted against a page limit. */
  pagesUncommitted = 0;
  latencyMs: number | null = null;
  private sentBySecond: number[] = [];
  private newestSecond = 0;
  private firstSentAtMs = 0;
  private lastSentAtMs = 0;
  private slice: { verdicts: VerdictCounts; latencySumMs: number; latencies: number } | null = null;

  constructor(readonly counts: Counts = { verdicts: noVerdicts(), saved: 0, bytes: 0, pagesTried: 0 }) {}

  get hasWorked(): boolean {
    return totalOf(this.counts.verdicts) > this.counts.verdicts['network-error'];
  }

  sent(nowMs: number): void {
    const second = Math.floor(nowMs / 1000);
    if (nowMs - this.lastSentAtMs > KEPT_SECONDS * 1000) this.firstSentAtMs = nowMs;
    const gap = Math.min(KEPT_SECONDS, second - this.newestSecond);
    if (gap === KEPT_SECONDS) this.sentBySecond = [];
    else if (gap > 0) this.sentBySecond = new Array(gap).fill(0).concat(this.sentBySecond.slice(0, KEPT_SECONDS - gap));
    this.newestSecond = second;
    this.lastSentAtMs = nowMs;
    this.sentBySecond[0] = (this.sentBySecond[0] ?? 0) + 1;
    this.counts.peakPerSecond = Math.max(this.counts.peakPerSecond ?? 0, this.sentBySecond[0]);
  }

  answered(verdict: Verdict, latencyMs: number | null): void {
    this.slice ??= { verdicts: noVerdicts(), latencySumMs: 0, latencies: 0 };
    this.slice.verdicts[verdict]++;
    this.counts.verdicts[verdict]++;
    if (latencyMs === null) return;
    this.slice.latencySumMs += latencyMs;
    this.slice.latencies++;
    this.latencyMs = this.latencyMs === null ? latencyMs : this.latencyMs * 0.8 + latencyMs * 0.2;
  }

  /** Over two seconds when that holds enough requests, and over longer when the pace is slow. */
  rate(nowMs: number): number {
    const nowSecond = Math.floor(nowMs / 1000);
    let [count, seconds] = [0, 0];
    for (let back = 0; back <= 20 && (seconds < 2 || count < 4); back++) {
      count += this.sentIn(nowSecond - back);
      seconds = Math.min(back + (nowMs % 1000) / 1000, Math.max(1, (nowMs - this.firstSentAtMs) / 1000));
    }
    const silentSeconds = (nowMs - this.lastSentAtMs) / 1000;
    return count === 0 || (silentSeconds > 2 && silentSeconds > (seconds / count) * 3) ? 0 : count / seconds;
  }

  spark(nowMs: number): number[] {
    const first = Math.floor(nowMs / 2000) * 2 - KEPT_SECONDS;
    return Array.from(
      { length: KEPT_SECONDS / 2 },
      (_, slot) => this.sentIn(first + slot * 2) + this.sentIn(first + slot * 2 + 1),
    );
  }

  isRecentlyActive(nowMs: number): boolean {
    return nowMs - this.lastSentAtMs < KEPT_SECONDS * 1000;
  }

  /** What has happened since the last call. */
  takeSlice(): { verdicts: VerdictCounts; latencyMs: number | null } {
    const { slice } = this;
    this.slice = null;
    return {
      verdicts: slice?.verdicts ?? noVerdicts(),
      latencyMs: slice?.latencies ? slice.latencySumMs / slice.latencies : null,
    };
  }

  private sentIn(second: number): number {
    return this.sentBySecond[this.newestSecond - second] ?? 0;
  }
}

export class Statistics {
  readonly whole = new Meter();
  private readonly byTarget = new Map<string, Meter>();
  private readonly unsaved = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {
    for (const counts of readTallies(db, runId).values()) {
      const total = this.whole.counts;
      for (const key of ['saved', 'bytes', 'pagesTried'] as const) total[key] += counts[key];
      total.savedMedia = (total.savedMedia ?? 0) + (counts.savedMedia ?? 0);
      for (const [verdict, count] of Object.entries(counts.verdicts)) total.verdicts[verdict as Verdict] += count;
    }
  }

  of(target: string): Meter {
    let meter = this.byTarget.get(target);
    if (!meter) {
      meter = new Meter(readTally(this.db, this.runId, target));
      this.byTarget.set(target, meter);
    }
    return meter;
  }

  /** Those in memory that have sent nothing for a minute, and whose figures are saved. */
  quietTargets(nowMs: number): string[] {
    const quiet = [...this.byTarget].filter(
      ([target, meter]) => !meter.isRecentlyActive(nowMs) && !this.unsaved.has(target),
    );
    return quiet.map(([target]) => target);
  }

  forget(target: string): void {
    this.byTarget.delete(target);
  }

  countInFlight(target: string, change: number): void {
    this.of(target).inFlight += change;
    this.whole.inFlight += change;
  }

  countSent(target: string, nowMs: number): void {
    this.of(target).sent(nowMs);
    this.whole.sent(nowMs);
  }

  /** Applies a change to the target's meter and to the whole run's. */
  update(target: string, change: (meter: Meter) => void): void {
    change(this.of(target));
    change(this.whole);
  }

  /** Like `update`, for a change to the counts that are stored. */
  count(target: string, change: (meter: Meter) => void): void {
    this.update(target, change);
    this.unsaved.add(target);
  }

  /** A page has gained or lost a good capture. It counts once, however often the run fetches it. */
  countSaved(row: Pick<NewCapture, 'url' | 'run' | 'target' | 'mime' | 'location'>, change: 1 | -1): void {
    if (isSavedElsewhere(this.db, row)) return;
    this.count(row.target, ({ counts }) => {
      counts.saved += change;
      if (MEDIA_TYPE.test(row.mime)) counts.savedMedia = (counts.savedMedia ?? 0) + change;
    });
  }

  /** Has the target saved with the next commit, its pace included. */
  markChanged(target: string): void {
    this.unsaved.add(target);
  }

  /** Returns the targets that were written. */
  save(): string[] {
    const targets = [...this.unsaved];
    for (const target of targets) {
      saveTally(this.db, this.runId, target, this.of(target).counts);
    }
    this.db.onCommit(() => this.unsaved.clear());
    return targets;
  }
}
