import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { Decision } from '../protocol/views.ts';
import type {
  Grant,
  Limiter,
  LimiterReport,
  PaceMemory,
  PaceView,
  Permit,
  PermitRequest,
  RandomSource,
} from './limiter.ts';
import { type PermitState, TargetPace } from './target-pace.ts';

interface LimiterOptions {
  tuningFor(target: string): Tuning;
  memoryOf(target: string): PaceMemory;
  random: RandomSource;
  /** With nobody there to resume it, a paused target must not keep the crawl alive. */
  unattended?: boolean;
}

/** The limiter of one process. */
export class LocalLimiter implements Limiter {
  private readonly paces = new Map<string, TargetPace>();
  private readonly permitStates = new Map<number, PermitState>();
  private decisions: Decision[] = [];
  private lastPermitId = 0;
  private nowMs = 0;

  constructor(private readonly options: LimiterOptions) {}

  async acquire(wants: PermitRequest[], nowMs: number): Promise<Grant[]> {
    return wants.map(({ target, count }) => {
      const pace = this.paceOf(target, nowMs);
      const permits: Permit[] = [];
      for (;;) {
        const heldGrant = this.heldGrant(target, nowMs);
        if (heldGrant) return { ...heldGrant, permits };
        const retryAtMs = pace.readyAtMs(nowMs);
        if (retryAtMs !== nowMs || permits.length === count) return { target, permits, retryAtMs, parked: false };
        permits.push(this.issue(target, nowMs));
      }
    });
  }

  /** The answer for a target that may be sent nothing at all just now. */
  heldGrant(target: string, nowMs: number): Omit<Grant, 'permits'> | null {
    const stop = this.paceOf(target, nowMs).stop(nowMs);
    const parked = stop?.state === 'parked' || (stop?.state === 'paused' && this.options.unattended === true);
    return stop && { target, retryAtMs: stop.untilMs, parked };
  }

  /** Counts a request, without asking whether it may go. `waitedForRate` is for one that another bucket has paced. */
  issue(target: string, nowMs: number, waitedForRate?: boolean): Permit {
    const pace = this.paceOf(target, nowMs);
    const { isOpen, wantsCanary } = pace.health.breaker;
    const id = ++this.lastPermitId;
    this.permitStates.set(id, pace.take(nowMs, waitedForRate));
    return { id, target, exit: 'direct', targetWasFailing: isOpen, wantsCanary };
  }

  async report(reports: LimiterReport[], nowMs: number): Promise<Decision[]> {
    for (const report of reports) this.apply(report, nowMs);
    const { decisions } = this;
    this.decisions = [];
    return decisions;
  }

  async isPermitValid(permit: Permit, nowMs: number): Promise<boolean> {
    const pace = this.paceOf(permit.target, nowMs);
    if (pace.isInterrupted(nowMs)) return false;
    pace.sending(nowMs);
    return true;
  }

  /** Takes up changed settings. */
  retune(nowMs: number): void {
    for (const [target, pace] of this.paces) pace.retune(this.options.tuningFor(target), nowMs);
  }

  /** Takes up the Retry-After of a response that an earlier process received but never acted on. */
  restoreRetryAfter(target: string, status: number, headers: HeaderList, receivedAtMs: number): void {
    this.paceOf(target, receivedAtMs).obeyRetryAfter(status, headers, receivedAtMs);
  }

  /** Why the target is parked, if it is and the cause was errors and not refusals. */
  parkedByErrors(target: string, nowMs: number): string | null {
    const { parkedReason, breaker } = this.paceOf(target, nowMs).health;
    return breaker.failureCause === 'error' ? parkedReason : null;
  }

  unparkAll(): void {
    for (const pace of this.paces.values()) pace.health.parkedReason = null;
  }

  park(target: string, nowMs: number, reason = 'you set it aside'): void {
    this.paceOf(target, nowMs).health.parkedReason = reason;
  }

  unpark(target: string, nowMs: number): void {
    this.paceOf(target, nowMs).health.clearFailures(nowMs);
  }

  /** Looking at a target does not make it take up memory. */
  view(target: string, nowMs: number): PaceView {
    return (this.paces.get(target) ?? this.newPace(target, nowMs)).view(nowMs);
  }

  forget(target: string): void {
    this.paces.delete(target);
  }

  memory(target: string, nowMs: number): PaceMemory {
    return this.paceOf(target, nowMs).memory(nowMs);
  }

  apply(report: LimiterReport, nowMs: number): void {
    const pace = this.paceOf('permit' in report ? report.permit.target : report.target, nowMs);
    if (report.type === 'crawl-delay') pace.setCrawlDelay(report.seconds, nowMs);
    else if (report.type === 'false-alarm') {
      pace.health.clearFailures(nowMs);
      pace.health.controller.forgetLimit(nowMs);
    } else {
      const state = this.permitStates.get(report.permit.id);
      if (!state) return;
      if (report.type === 'answered') pace.answered(state, report.status, report.headers, nowMs);
      else if (report.type === 'unused') pace.giveBack(state, nowMs);
      else pace.freeSlot(state);
      if (report.type === 'judged' && report.feedback) pace.judge(state, report.feedback, nowMs);
      if (report.type === 'judged' || report.type === 'unused') this.permitStates.delete(report.permit.id);
    }
  }

  paceOf(target: string, nowMs: number): TargetPace {
    this.nowMs = nowMs;
    let pace = this.paces.get(target);
    if (!pace) {
      pace = this.newPace(target, nowMs);
      this.paces.set(target, pace);
    }
    return pace;
  }

  private newPace(target: string, nowMs: number): TargetPace {
    const { tuningFor, memoryOf, random } = this.options;
    return new TargetPace(tuningFor(target), memoryOf(target), nowMs, random, (kind, text) => {
      const { allowedRate, learnedLimit } = this.view(target, this.nowMs);
      this.decisions.push({ atMs: this.nowMs, target, kind, text, rate: allowedRate, limit: learnedLimit });
    });
  }
}
