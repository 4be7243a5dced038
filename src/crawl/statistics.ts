import type { NewCapture } from '../collection/capture-index.ts';
import type { Database } from '../collection/database.ts';
import { type Counts, readTallies, readTally, saveTally } from '../collection/runs.ts';
import { isSavedElsewhere } from '../collection/saved-pages.ts';
import { DIRECT } from '../pacing/exits/exit.ts';
import { noVerdicts, totalOf, type Verdict } from '../protocol/verdicts.ts';
import type { RunSettings } from '../settings/resolve.ts';
import type { ExitStatistics } from './exit-statistics.ts';
import { HistoryRecorder } from './history-recorder.ts';
import { PeriodRecorder } from './period-recorder.ts';

const KEPT_SECONDS = 60;
/** A rate is taken over this long, or over so many gaps between requests if those take longer. */
const RATE_WINDOW = { ms: 2000, gaps: 8 };
export const MEDIA_TYPE = /^(image|video|audio|font)\/|^application\/(ogg$|(x-)?font-|vnd\.ms-fontobject$)/;

/** Counts for one target, or for the whole run, with the last minute's activity. */
export class Meter {
  inFlight = 0;
  /** Leased but not yet committed, so already counted against a page limit. */
  pagesUncommitted = 0;
  latencyMs: number | null = null;
  private sentBySecond: number[] = [];
  private newestSecond = 0;
  /** The requests of the rate's window, and the one before them. */
  private sentAtMs: number[] = [];
  private inLastSecond = 0;

  constructor(readonly counts: Counts = { verdicts: noVerdicts(), saved: 0, bytes: 0, pagesTried: 0 }) {}

  get hasWorked(): boolean {
    return totalOf(this.counts.verdicts) > this.counts.verdicts['network-error'];
  }

  /** Returns how many requests, with this one, have gone within the last 1,000 ms. */
  sent(nowMs: number): number {
    const second = Math.floor(nowMs / 1000);
    const gap = Math.min(KEPT_SECONDS, second - this.newestSecond);
    if (gap === KEPT_SECONDS) this.sentBySecond = [];
    else if (gap > 0) this.sentBySecond = new Array(gap).fill(0).concat(this.sentBySecond.slice(0, KEPT_SECONDS - gap));
    this.newestSecond = second;
    this.sentBySecond[0] = (this.sentBySecond[0] ?? 0) + 1;
    if (!this.isRecentlyActive(nowMs) && this.sentAtMs.length > 1 && this.rate(nowMs) === 0) this.sentAtMs = [];
    const times = this.sentAtMs;
    times.push(nowMs);
    this.inLastSecond = Math.min(times.length, this.inLastSecond + 1);
    while ((times.at(-this.inLastSecond) as number) <= nowMs - 1000) this.inLastSecond--;
    while (times.length > RATE_WINDOW.gaps + 1 && (times[1] as number) <= nowMs - RATE_WINDOW.ms) times.shift();
    this.counts.peakPerSecond = Math.max(this.counts.peakPerSecond ?? 0, this.inLastSecond);
    return this.inLastSecond;
  }

  answered(verdict: Verdict, latencyMs: number | null): void {
    this.counts.verdicts[verdict]++;
    if (latencyMs === null) return;
    this.latencyMs = this.latencyMs === null ? latencyMs : this.latencyMs * 0.8 + latencyMs * 0.2;
  }

  /** It counts gaps and not requests: four requests in three seconds are one a second. */
  rate(nowMs: number): number {
    const times = this.sentAtMs;
    const [firstMs = 0, secondMs, lastMs = 0] = [times[0], times[1], times.at(-1)];
    if (secondMs === undefined) return 0;
    const silentMs = this.silentMs(nowMs);
    const isUsual = (atMs: number, index: number): boolean => silentMs <= 2 * (atMs - (times[index - 1] ?? atMs));
    if (silentMs > RATE_WINDOW.ms && !times.some(isUsual)) return 0;
    return ((times.length - 1) * 1000) / Math.max(1000, lastMs - firstMs, nowMs - secondMs);
  }

  spark(nowMs: number): number[] {
    const first = Math.floor(nowMs / 2000) * 2 - KEPT_SECONDS;
    const slots = new Array<number>(KEPT_SECONDS / 2).fill(0);
    for (const [age, count] of this.sentBySecond.entries()) {
      const slot = Math.floor((this.newestSecond - age - first) / 2);
      if (slot >= 0 && slot < slots.length) slots[slot] = (slots[slot] ?? 0) + count;
    }
    return slots;
  }

  isRecentlyActive(nowMs: number): boolean {
    return this.silentMs(nowMs) < KEPT_SECONDS * 1000;
  }

  /** The time since its last request. */
  silentMs(nowMs: number): number {
    return nowMs - (this.sentAtMs.at(-1) ?? 0);
  }
}

/** Which request an answer was to. `timeMs` is when that began. */
type Answer = Pick<NewCapture, 'target' | 'exit' | 'timeMs'>;

/** A run's figures. Every answer and relabelling comes through here, so that totals, charts and exits agree. */
export class Statistics {
  readonly whole = new Meter();
  readonly history: HistoryRecorder;
  private readonly periods: PeriodRecorder;
  private readonly byTarget = new Map<string, Meter>();
  private readonly unsaved = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    settings: RunSettings,
    private readonly exits: ExitStatistics,
  ) {
    this.history = new HistoryRecorder(db, runId);
    this.periods = new PeriodRecorder(db, runId, settings);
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
    this.periods.forget(target);
  }

  countInFlight(target: string, change: number): void {
    this.of(target).inFlight += change;
    this.whole.inFlight += change;
  }

  countSent(target: string, nowMs: number): void {
    const meter = this.of(target);
    this.periods.countSent(target, nowMs, meter.sent(nowMs), meter.hasWorked);
    this.whole.sent(nowMs);
    this.history.touch(target);
  }

  countAnswer({ target, exit, timeMs }: Answer, verdict: Verdict, latencyMs: number | null): void {
    this.count(target, (meter) => meter.answered(verdict, latencyMs));
    this.exits.countAnswer(exit ?? DIRECT, verdict, latencyMs);
    this.history.countAnswer(target, timeMs, verdict, latencyMs);
  }

  relabel({ target, exit, timeMs }: Answer, from: Verdict, to: Verdict): void {
    this.count(target, ({ counts }) => {
      counts.verdicts[from]--;
      counts.verdicts[to]++;
    });
    this.exits.relabel(exit ?? DIRECT, from, to);
    this.history.relabel(target, timeMs, from, to);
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
    this.history.save();
    this.periods.save();
    this.db.onCommit(() => this.unsaved.clear());
    return targets;
  }
}
