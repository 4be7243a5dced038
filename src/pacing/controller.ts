// Climb until the site refuses. Then halve, estimate the limit, recover to just under it and cruise there.
// Probe above it now and then, ever more rarely while the answer stays the same.
import { formatDuration, formatRate } from '../protocol/format.ts';
import { type EvidenceKind, LimitEstimate } from './limit-estimate.ts';
import type { LogDecision } from './limiter.ts';
import { OPEN_MS, SendLog, type SentRequest } from './send-log.ts';

/** Adding a step per success grows the rate by that share of itself each second. */
const CLIMB_STEP = 0.35;
const RECOVERY_STEP = 0.3;
const FIRST_PROBE_STEP = 0.02;
const LARGEST_STEP_SHARE = 0.25;
const CRUISE_SHARE = 0.95;
/** Refusals that go on say more about a penalty period than about the limit, so they cut less than the first. */
const FURTHER_CUT_SHARE = 0.7;
/** Once a limit is known, the log has to reach back over two probes. */
const EVIDENCE_MS = 900_000;

export type Phase = 'climbing' | 'recovering' | 'cruising' | 'probing';

/** Moves one target's rate. `LimitEstimate` says where the limit is. */
export class Controller {
  readonly log = new SendLog();
  private readonly estimate: LimitEstimate;
  private probingSinceMs: number | null = null;
  private cruisingSinceMs: number;
  private cutAtMs = -Infinity;
  private acceptedSinceCut = true;
  private announcedLimit = 0;

  constructor(
    public rate: number,
    limit: number | null,
    nowMs: number,
    private readonly note: LogDecision,
  ) {
    this.estimate = new LimitEstimate(limit, this.log);
    this.cruisingSinceMs = nowMs;
    if (limit !== null) this.rate = Math.min(rate, limit / 2);
  }

  get limit(): number | null {
    return this.estimate.limit;
  }

  get phase(): Phase {
    if (this.limit === null) return 'climbing';
    if (this.probingSinceMs !== null) return 'probing';
    return this.rate < this.cruiseRate * 0.97 ? 'recovering' : 'cruising';
  }

  private get cruiseRate(): number {
    return (this.limit ?? Infinity) * CRUISE_SHARE;
  }

  sent(nowMs: number): SentRequest {
    return this.log.add(nowMs, this.limit === null ? OPEN_MS : EVIDENCE_MS);
  }

  accepted(send: SentRequest, mayGrow: boolean, nowMs: number): void {
    if (this.predatesCut(send)) return;
    if (!this.acceptedSinceCut) {
      this.estimate.reopened(send.atMs);
      this.cruisingSinceMs = nowMs;
    }
    this.acceptedSinceCut = true;
    if (this.limit === null) {
      if (mayGrow) this.grow(CLIMB_STEP);
    } else if (this.probingSinceMs !== null) this.probe(this.limit, this.probingSinceMs, mayGrow, nowMs);
    else this.cruise(mayGrow, nowMs);
  }

  refused(send: SentRequest, cause: string, evidence: EvidenceKind, floor: number, nowMs: number): void {
    send.outcome = 'refused';
    if (this.predatesCut(send)) return;
    const [before, usedRate] = [this.rate, this.usedRate()];
    const showsLimit = this.acceptedSinceCut && evidence !== 'none' && this.log.size > 3;
    if (showsLimit) {
      // A refusal while recovering comes from a window still full of the earlier rush, not from this slow pace.
      const rate = Math.max(usedRate, this.phase === 'recovering' ? this.cruiseRate : 0);
      this.estimate.learnFrom({ send, rate, evidence, probingSinceMs: this.probingSinceMs }, floor);
    }
    const isPenalty = !this.acceptedSinceCut && this.limit !== null;
    const cutRate = isPenalty ? before * FURTHER_CUT_SHARE : Math.min(usedRate / 2, this.cruiseRate);
    this.rate = Math.min(before, Math.max(floor, cutRate));
    this.acceptedSinceCut = false;
    this.cutAtMs = nowMs;
    this.probingSinceMs = null;
    this.announcedLimit = 0;
    const change = this.rate < before ? `Cut from ${formatRate(before)} to` : 'Staying at the floor of';
    const outlook = showsLimit
      ? ` The limit looks like ${formatRate(this.limit)}; next try above it in about ${formatDuration(this.estimate.dwellMs)}.`
      : '';
    this.note('cut', `${change} ${formatRate(this.rate)} after ${cause}.${outlook}`);
  }

  /** Takes over a limit that another process has found. */
  adoptLimit(limit: number, nowMs: number): void {
    if (limit === this.limit) return;
    this.estimate.restart(limit, nowMs);
    this.rate = Math.min(this.rate, limit / 2);
    this.probingSinceMs = null;
    this.cruisingSinceMs = nowMs;
  }

  forgetLimit(nowMs: number): void {
    this.estimate.restart(null, nowMs);
    this.probingSinceMs = null;
  }

  /** The pace really kept, which may be far under the allowance. */
  private usedRate(): number {
    const recent = this.log.recentRate(6);
    if (recent === null) return Number.isFinite(this.rate) ? this.rate : 10;
    return Math.min(this.rate, this.rate === Infinity ? recent : recent * 1.8);
  }

  /** An answer to a request sent before the last cut says nothing about the pace since. */
  private predatesCut(send: SentRequest): boolean {
    return send.atMs <= this.cutAtMs;
  }

  private grow(step: number): void {
    this.rate += Math.min(step, this.rate * LARGEST_STEP_SHARE);
  }

  private cruise(mayGrow: boolean, nowMs: number): void {
    this.estimate.refine(nowMs);
    if (mayGrow) this.grow(RECOVERY_STEP);
    this.rate = Math.min(this.rate, this.cruiseRate);
    const { limit } = this;
    if (this.phase !== 'cruising' || limit === null) return;
    if (limit > this.announcedLimit * 1.25) {
      this.announcedLimit = limit;
      this.note('limit', `Cruising at ${formatRate(this.cruiseRate)}, just under a limit of ${formatRate(limit)}.`);
    }
    if (mayGrow && nowMs - this.cruisingSinceMs > this.estimate.dwellMs) {
      this.probingSinceMs = nowMs;
      this.note('probe', `Trying above ${formatRate(limit)} to see whether the limit has risen.`);
    }
  }

  private probe(limit: number, sinceMs: number, mayGrow: boolean, nowMs: number): void {
    const { hasDropped, formerLimit } = this.estimate;
    const excessShare = Math.max(0, this.rate / this.cruiseRate - 1);
    if (mayGrow) this.grow(Math.min(CLIMB_STEP, FIRST_PROBE_STEP * (hasDropped ? 5 : 1) + excessShare * 0.4));
    if (formerLimit !== null) this.rate = Math.min(this.rate, formerLimit * CRUISE_SHARE);
    // No burst allowance explains ten seconds' worth of requests over the old limit.
    const probedSeconds = (nowMs - sinceMs) / 1000;
    const excessRequests = (this.log.acceptedRate(sinceMs, nowMs) - limit) * probedSeconds;
    if (excessRequests < Math.max(20, limit * 10) && probedSeconds < 300) return;
    this.estimate.restart(formerLimit, sinceMs);
    this.probingSinceMs = null;
    this.cruisingSinceMs = nowMs;
    this.note('limit', `The limit has risen: no refusal at ${formatRate(this.rate)}.`);
  }
}
