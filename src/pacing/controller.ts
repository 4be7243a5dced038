// Climb until the site refuses. Then halve, estimate the limit, recover to just under it and cruise there.
// Probe above it now and then, ever more rarely while the answer stays the same.
import { formatDuration, formatRate } from '../protocol/format.ts';
import { fitLimit } from './limit-fit.ts';
import type { Note } from './limiter.ts';
import { type Send, SendLog } from './send-log.ts';

/** Adding a step per success grows the rate by that share of itself each second. */
const CLIMB_STEP = 0.35;
const RECOVERY_STEP = 0.3;
const FIRST_PROBE_STEP = 0.02;
const LARGEST_STEP_SHARE = 0.25;
const CRUISE_SHARE = 0.95;
const REFIT_EVERY_MS = 1500;
/** A probe costs about one refusal, so it is due after a time and a number of requests, both doubling. */
const DWELL_MS = 40_000;
const DWELL_REQUESTS = 200;
const LONGEST_DWELL_MS = 420_000;
/** A limit that dropped tends to come back, so it is probed sooner. */
const DWELL_AFTER_DROP_MS = 14_000;

export type Phase = 'climbing' | 'recovering' | 'cruising' | 'probing';

export class Controller {
  readonly log = new SendLog();
  private probing = false;
  private failedProbes = 0;
  private cruisingSinceMs: number;
  private cutAtMs = -Infinity;
  private fittedAtMs = 0;
  private refusedRate = Infinity;
  private lastLimitSend: Send | null = null;
  private acceptedSinceCut = true;
  private limitBeforeDrop: number | null = null;
  private heldLimit: number | null = null;
  private longestPenaltyMs = 0;

  constructor(
    public rate: number,
    public limit: number | null,
    nowMs: number,
    private readonly note: Note,
  ) {
    this.cruisingSinceMs = nowMs;
    if (limit !== null) this.rate = Math.min(rate, limit / 2);
  }

  get phase(): Phase {
    if (this.limit === null) return 'climbing';
    if (this.probing) return 'probing';
    return this.rate < this.limit * CRUISE_SHARE * 0.97 ? 'recovering' : 'cruising';
  }

  sent(nowMs: number): Send {
    return this.log.add(nowMs, this.limit === null ? 70_000 : 900_000);
  }

  /** An answer to a request sent before the last cut says nothing about the pace since. */
  isOldNews(send: Send): boolean {
    return send.atMs <= this.cutAtMs;
  }

  /** The pace really kept, which may be far under the allowance. */
  usedRate(): number {
    const recent = this.log.recentRate(8);
    if (recent === null) return Number.isFinite(this.rate) ? this.rate : 10;
    return Math.min(this.rate, this.rate === Infinity ? recent : recent * 1.8);
  }

  accepted(send: Send, mayGrow: boolean, nowMs: number): void {
    if (this.isOldNews(send)) return;
    if (!this.acceptedSinceCut && this.lastLimitSend) {
      this.longestPenaltyMs = Math.max(this.longestPenaltyMs, send.atMs - this.lastLimitSend.atMs);
      this.cruisingSinceMs = nowMs;
    }
    this.acceptedSinceCut = true;
    if (this.limit === null) {
      if (mayGrow) this.grow(CLIMB_STEP);
    } else if (this.probing) this.probe(this.limit, mayGrow, nowMs);
    else this.cruise(this.limit, mayGrow, nowMs);
  }

  refused(send: Send, cause: string, floor: number, nowMs: number): void {
    const showsLimit = this.acceptedSinceCut && this.log.sends.some((other) => other !== send);
    send.outcome = 'refused';
    if (this.isOldNews(send)) return;
    const usedRate = this.usedRate();
    if (showsLimit) this.learnFrom(send, usedRate, floor, nowMs);
    this.acceptedSinceCut = false;
    const before = this.rate;
    this.cutTo(Math.max(floor, Math.min(usedRate / 2, (this.limit ?? Infinity) * CRUISE_SHARE)), nowMs);
    const outlook =
      showsLimit && this.limit !== null
        ? ` The limit looks like ${formatRate(this.limit)}; next try above it in about ${formatDuration(this.dwellMs())}.`
        : '';
    const change =
      this.rate < before ? `Cut from ${formatRate(before)} to ${formatRate(this.rate)}` : `Kept at ${formatRate(floor)}`;
    this.note('cut', `${change} after ${cause}.${outlook}`);
  }

  cutTo(rate: number, nowMs: number): void {
    this.rate = Math.min(this.rate, rate);
    this.cutAtMs = nowMs;
    this.probing = false;
  }

  forgetLimit(): void {
    this.limit = null;
    this.limitBeforeDrop = null;
    this.lastLimitSend = null;
    this.probing = false;
    this.failedProbes = 0;
    for (const send of this.log.sends) if (send.outcome === 'limit') send.outcome = 'refused';
  }

  private grow(step: number): void {
    this.rate += Math.min(step, this.rate * LARGEST_STEP_SHARE);
  }

  private cruise(knownLimit: number, mayGrow: boolean, nowMs: number): void {
    let limit = knownLimit;
    if (nowMs - this.fittedAtMs > REFIT_EVERY_MS && nowMs - this.cutAtMs < 90_000 && this.failedProbes === 0) {
      // Each accepted request rules out the lowest explanations of the last refusal.
      this.fittedAtMs = nowMs;
      limit = Math.max(limit, fitLimit(this.log.sends, this.refusedRate * CRUISE_SHARE)?.ratePerSecond ?? 0);
      this.limit = limit;
    }
    const wasRecovering = this.phase === 'recovering';
    if (mayGrow) this.grow(RECOVERY_STEP);
    this.rate = Math.min(this.rate, limit * CRUISE_SHARE);
    if (this.phase !== 'cruising') return;
    if (wasRecovering) {
      this.note('limit', `Cruising at ${formatRate(limit * CRUISE_SHARE)}, just under a limit of ${formatRate(limit)}.`);
    }
    if (mayGrow && nowMs - this.cruisingSinceMs > this.dwellMs()) {
      this.probing = true;
      this.cruisingSinceMs = nowMs;
      this.note('probe', `Trying above ${formatRate(limit)} to see whether the limit has risen.`);
    }
  }

  private probe(limit: number, mayGrow: boolean, nowMs: number): void {
    const excessShare = Math.max(0, this.rate / (limit * CRUISE_SHARE) - 1);
    const eagerness = this.limitBeforeDrop === null ? 1 : 3;
    if (mayGrow) this.grow(Math.min(CLIMB_STEP, FIRST_PROBE_STEP * eagerness + excessShare * 0.4));
    const formerCruise = (this.limitBeforeDrop ?? Infinity) * CRUISE_SHARE;
    if (this.rate > formerCruise) this.rate = formerCruise;
    // No burst allowance explains twenty requests and ten seconds' worth over the old limit.
    const probedSeconds = (nowMs - this.cruisingSinceMs) / 1000;
    const excessRequests = (this.log.acceptedRate(this.cruisingSinceMs, nowMs) - limit) * probedSeconds;
    if (excessRequests < Math.max(20, limit * 10) && probedSeconds < 300) return;
    const former = this.limitBeforeDrop;
    this.forgetLimit();
    this.limit = former;
    this.cruisingSinceMs = nowMs;
    this.note('limit', `The limit has risen: no refusal at ${formatRate(this.rate)}.`);
  }

  private learnFrom(send: Send, usedRate: number, floor: number, nowMs: number): void {
    const [previous, previousSend] = [this.limit, this.lastLimitSend];
    send.outcome = 'limit';
    this.lastLimitSend = send;
    // A refusal while recovering comes from a window still full of the earlier rush, not from this slow pace.
    this.refusedRate = Math.max(usedRate, this.phase === 'recovering' ? (previous ?? 0) * CRUISE_SHARE : 0);
    let fit = fitLimit(this.log.sends, this.refusedRate);
    if (!fit && previousSend) {
      // The limit has moved, so only what happened since the previous refusal still counts.
      this.log.forgetBefore(previousSend.atMs + 1);
      fit = fitLimit(this.log.sends, this.refusedRate);
    }
    let limit = fit?.ratePerSecond ?? this.afterUnexplained(send, usedRate, previousSend);
    if (this.probing && previous !== null && previous >= (fit?.lowest ?? 0) * 0.97) {
      limit = Math.max(previous, Math.min(limit, previous * 1.03));
      this.failedProbes++;
    } else if (this.probing) {
      this.failedProbes = 0;
      if (limit > (this.limitBeforeDrop ?? Infinity) * 0.8) this.limitBeforeDrop = null;
    } else if (previous !== null) {
      limit = Math.min(limit, this.refusedRate * 0.98);
      this.noticeDrop(previous, limit, send, previousSend);
    }
    this.limit = Math.max(floor, limit);
    this.fittedAtMs = nowMs;
    this.cruisingSinceMs = nowMs;
  }

  private afterUnexplained(send: Send, usedRate: number, previousSend: Send | null): number {
    const sinceMs = Math.max(previousSend?.atMs ?? 0, send.atMs - 10_000);
    const acceptedRate = this.log.acceptedRate(sinceMs, send.atMs);
    this.log.forgetBefore(send.atMs + 1);
    return Math.min(usedRate * 0.8, Math.max(acceptedRate, usedRate * 0.5));
  }

  /** A drop is a fall from a limit that had held for a while, as opposed to the first rough estimates. */
  private noticeDrop(previous: number, limit: number, send: Send, previousSend: Send | null): void {
    if (send.atMs - (previousSend?.atMs ?? 0) > 12_000) this.heldLimit = previous;
    if (this.heldLimit === null || limit > this.heldLimit * 0.7) return;
    this.limitBeforeDrop = Math.max(this.limitBeforeDrop ?? 0, this.heldLimit);
    this.failedProbes = 0;
  }

  private dwellMs(): number {
    const limit = this.limit ?? 1;
    const baseMs =
      this.limitBeforeDrop === null
        ? Math.max(DWELL_MS, (DWELL_REQUESTS / limit) * 1000) * 2 ** this.failedProbes
        : Math.max(DWELL_AFTER_DROP_MS, (10 / limit) * 1000) * 1.3 ** this.failedProbes;
    // Where a refusal brings a penalty period, probing must stay a small share of the time.
    const penaltyShareMs = this.longestPenaltyMs > 2800 ? this.longestPenaltyMs * 30 * 2 ** this.failedProbes : 0;
    return Math.min(Math.max(baseMs, penaltyShareMs), Math.max(LONGEST_DWELL_MS, this.longestPenaltyMs * 100));
  }
}
