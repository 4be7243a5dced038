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
/** Refusals that go on say more about a penalty period than about the limit, so they cut less than the first. */
const FURTHER_CUT_SHARE = 0.7;
const REFIT_EVERY_MS = 1500;
const REFIT_FOR_MS = 90_000;
/** Among the limits that fit the evidence, how far up to aim: lower where being wrong costs more. */
const QUANTILE = { first: 0.5, later: 0.3, costly: 0.3, costlyLater: 0.15 };
/** A probe costs about one refusal, so it is due after a time and a number of requests, both doubling. */
const DWELL_MS = 40_000;
const DWELL_REQUESTS = 200;
const LONGEST_DWELL_MS = 420_000;
/** A limit that dropped tends to come back, and one learned from errors may be none at all. */
const DOUBTFUL_DWELL_MS = 12_000;
const OUTRUN_RATIO = 2.7;
const PENALTY_FROM_MS = 3500;

export type Phase = 'climbing' | 'recovering' | 'cruising' | 'probing';
/** `stated`: a 429. `costly`: a challenge, which may bring a penalty. `doubtful`: errors. `none`: no limit is learned. */
export type Evidence = 'stated' | 'costly' | 'doubtful' | 'none';

export class Controller {
  readonly log = new SendLog();
  private probing = false;
  private failedProbes = 0;
  private cruisingSinceMs: number;
  private cutAtMs = -Infinity;
  private fittedAtMs = 0;
  private evidenceSinceMs = 0;
  private evidence: Evidence = 'stated';
  private limitsSeen = 0;
  private refusedRate = Infinity;
  private lastLimitSend: Send | null = null;
  private acceptedSinceCut = true;
  private highestLimit = 0;
  private longestPenaltyMs = 0;
  private announcedLimit = 0;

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

  private get hasDropped(): boolean {
    return (this.limit ?? Infinity) < this.highestLimit * 0.68;
  }

  sent(nowMs: number): Send {
    return this.log.add(nowMs, this.limit === null ? 70_000 : 900_000);
  }

  /** The pace really kept, which may be far under the allowance. */
  usedRate(): number {
    const recent = this.log.recentRate(6);
    if (recent === null) return Number.isFinite(this.rate) ? this.rate : 10;
    return Math.min(this.rate, this.rate === Infinity ? recent : recent * 1.8);
  }

  accepted(send: Send, mayGrow: boolean, nowMs: number): void {
    if (this.isOldNews(send)) return;
    if (!this.acceptedSinceCut && this.lastLimitSend) {
      this.longestPenaltyMs = Math.max(this.longestPenaltyMs, Math.min(120_000, send.atMs - this.lastLimitSend.atMs));
      this.cruisingSinceMs = nowMs;
    }
    this.acceptedSinceCut = true;
    if (this.limit === null) {
      if (mayGrow) this.grow(CLIMB_STEP);
    } else if (this.probing) this.probe(this.limit, mayGrow, nowMs);
    else this.cruise(this.limit, mayGrow, nowMs);
  }

  refused(send: Send, cause: string, evidence: Evidence, floor: number, nowMs: number): void {
    send.outcome = 'refused';
    if (this.isOldNews(send)) return;
    const [before, usedRate] = [this.rate, this.usedRate()];
    const showsLimit = this.acceptedSinceCut && evidence !== 'none' && this.log.sends.length > 3;
    if (showsLimit) this.learnFrom(send, usedRate, evidence, floor, nowMs);
    const isPenalty = !this.acceptedSinceCut && this.limit !== null;
    const cutRate = isPenalty
      ? before * FURTHER_CUT_SHARE
      : Math.min(usedRate / 2, (this.limit ?? Infinity) * CRUISE_SHARE);
    this.rate = Math.min(before, Math.max(floor, cutRate));
    this.acceptedSinceCut = false;
    this.cutAtMs = nowMs;
    this.probing = false;
    this.announcedLimit = 0;
    const change = this.rate < before ? `Cut from ${formatRate(before)} to` : 'Staying at the floor of';
    const outlook = showsLimit
      ? ` The limit looks like ${formatRate(this.limit)}; next try above it in about ${formatDuration(this.dwellMs())}.`
      : '';
    this.note('cut', `${change} ${formatRate(this.rate)} after ${cause}.${outlook}`);
  }

  forgetLimit(nowMs: number): void {
    this.limit = null;
    this.lastLimitSend = null;
    this.probing = false;
    this.failedProbes = 0;
    this.limitsSeen = 0;
    this.highestLimit = 0;
    this.evidenceSinceMs = nowMs;
  }

  /** An answer to a request sent before the last cut says nothing about the pace since. */
  private isOldNews(send: Send): boolean {
    return send.atMs <= this.cutAtMs;
  }

  private grow(step: number): void {
    this.rate += Math.min(step, this.rate * LARGEST_STEP_SHARE);
  }

  private quantile(): number {
    const isCostly = this.evidence === 'costly' || this.longestPenaltyMs > PENALTY_FROM_MS * 2;
    if (isCostly) return this.limitsSeen > 1 ? QUANTILE.costlyLater : QUANTILE.costly;
    return this.limitsSeen > 1 ? QUANTILE.later : QUANTILE.first;
  }

  private cruise(knownLimit: number, mayGrow: boolean, nowMs: number): void {
    let limit = knownLimit;
    if (nowMs - this.fittedAtMs > REFIT_EVERY_MS && nowMs - this.cutAtMs < REFIT_FOR_MS && this.failedProbes === 0) {
      // Each accepted request rules out the lowest explanations of the last refusal.
      this.fittedAtMs = nowMs;
      const fit = fitLimit(this.log.sends, this.evidenceSinceMs, this.refusedRate * CRUISE_SHARE);
      limit = Math.max(limit, fit?.(this.quantile()) ?? 0);
      this.limit = limit;
    }
    if (mayGrow) this.grow(RECOVERY_STEP);
    this.rate = Math.min(this.rate, limit * CRUISE_SHARE);
    if (this.phase !== 'cruising') return;
    if (limit > this.announcedLimit * 1.25) {
      this.announcedLimit = limit;
      this.note(
        'limit',
        `Cruising at ${formatRate(limit * CRUISE_SHARE)}, just under a limit of ${formatRate(limit)}.`,
      );
    }
    if (mayGrow && nowMs - this.cruisingSinceMs > this.dwellMs()) {
      this.probing = true;
      this.cruisingSinceMs = nowMs;
      this.note('probe', `Trying above ${formatRate(limit)} to see whether the limit has risen.`);
    }
  }

  private probe(limit: number, mayGrow: boolean, nowMs: number): void {
    const excessShare = Math.max(0, this.rate / (limit * CRUISE_SHARE) - 1);
    const eagerness = this.hasDropped ? 5 : 1;
    if (mayGrow) this.grow(Math.min(CLIMB_STEP, FIRST_PROBE_STEP * eagerness + excessShare * 0.4));
    const former = this.hasDropped && this.evidence !== 'doubtful' ? this.highestLimit : null;
    if (former !== null) this.rate = Math.min(this.rate, former * CRUISE_SHARE);
    // No burst allowance explains ten seconds' worth of requests over the old limit.
    const probedSeconds = (nowMs - this.cruisingSinceMs) / 1000;
    const excessRequests = (this.log.acceptedRate(this.cruisingSinceMs, nowMs) - limit) * probedSeconds;
    if (excessRequests < Math.max(20, limit * 10) && probedSeconds < 300) return;
    const probedSinceMs = this.cruisingSinceMs;
    this.forgetLimit(probedSinceMs);
    this.limit = former;
    this.cruisingSinceMs = nowMs;
    this.note('limit', `The limit has risen: no refusal at ${formatRate(this.rate)}.`);
  }

  private learnFrom(send: Send, usedRate: number, evidence: Evidence, floor: number, nowMs: number): void {
    const [previous, previousAtMs] = [this.limit, this.lastLimitSend?.atMs ?? null];
    // A refusal while recovering comes from a window still full of the earlier rush, not from this slow pace.
    this.refusedRate = Math.max(usedRate, this.phase === 'recovering' ? (previous ?? 0) * CRUISE_SHARE : 0);
    send.outcome = 'limit';
    this.lastLimitSend = send;
    this.evidence = evidence;
    this.limitsSeen++;
    // A probe that got this far has outrun any usual burst allowance, so the old evidence is in doubt.
    if (this.probing && usedRate > (previous ?? 0) * OUTRUN_RATIO) this.evidenceSinceMs = this.cruisingSinceMs;
    const fit = this.fitSince([this.evidenceSinceMs, previousAtMs, previousAtMs === null ? null : previousAtMs + 1]);
    let limit = fit?.(this.quantile()) ?? this.refusedRate * 0.75;
    if (!fit) this.evidenceSinceMs = send.atMs;

    const confirms =
      previous !== null &&
      (limit < previous * 1.15 || (this.failedProbes > 0 && !this.hasDropped && previous > (fit?.(0) ?? 0)));
    if (this.probing && previous !== null && confirms) {
      limit = Math.max(previous, Math.min(limit, previous * 1.03));
      this.failedProbes++;
    } else if (this.probing) {
      this.failedProbes = 0;
      this.highestLimit = Math.min(this.highestLimit, this.refusedRate);
    } else {
      limit = Math.min(limit, this.refusedRate * 0.98);
      if (limit < (previous ?? 0) * 0.8) this.failedProbes = 0;
      // What was accepted between two refusals is a pace that the site has really allowed.
      const allowedRate = previousAtMs === null ? 0 : this.log.acceptedRate(previousAtMs, send.atMs);
      const wasSettled = send.atMs - (previousAtMs ?? send.atMs) > DOUBTFUL_DWELL_MS;
      this.highestLimit = Math.max(
        this.highestLimit,
        wasSettled ? Math.min(previous ?? 0, allowedRate * 1.25) : 0,
        Math.min(limit, previous ?? limit) * 0.8,
      );
    }
    this.limit = Math.max(floor, limit);
    this.fittedAtMs = nowMs;
    this.cruisingSinceMs = nowMs;
  }

  /** Gives up older evidence only as far as it must, which is how a moving limit is followed. */
  private fitSince(startsMs: (number | null)[]): ((quantile: number) => number) | null {
    for (const sinceMs of startsMs) {
      const fit = sinceMs === null ? null : fitLimit(this.log.sends, sinceMs, this.refusedRate);
      if (fit === null || sinceMs === null) continue;
      this.evidenceSinceMs = sinceMs;
      return fit;
    }
    return null;
  }

  private dwellMs(): number {
    const limit = this.limit ?? 1;
    const isDoubtful = this.hasDropped || (this.evidence === 'doubtful' && this.failedProbes === 0);
    const baseMs = isDoubtful
      ? Math.max(DOUBTFUL_DWELL_MS, (8 / limit) * 1000) * 1.35 ** this.failedProbes
      : Math.max(DWELL_MS, (DWELL_REQUESTS / limit) * 1000) * 2 ** this.failedProbes;
    // Where a refusal brings a penalty period, probing must stay a small share of the time.
    const penaltyMs = this.longestPenaltyMs > PENALTY_FROM_MS ? this.longestPenaltyMs : 0;
    const wantedMs = Math.max(baseMs, penaltyMs * (isDoubtful ? 4 : 15) * 2 ** this.failedProbes);
    return Math.min(wantedMs, Math.max(LONGEST_DWELL_MS, penaltyMs * 60));
  }
}
