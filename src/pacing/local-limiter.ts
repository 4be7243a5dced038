import { PARKED_BY_USER } from '../protocol/families.ts';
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
import { SharedServer } from './shared-server.ts';
import { type PermitState, TargetPace } from './target-pace.ts';

const SHARED_POLL_MS = 25;
const RARE_REFUSALS = 4;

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
  /** By address and port, and by each of their targets. */
  private readonly servers = new Map<string, SharedServer>();
  private readonly serverOf = new Map<string, { key: string; server: SharedServer }>();
  private readonly serverStates = new Map<number, { server: SharedServer; state: PermitState }>();
  /** The one whose answer is being judged, to which its server's decisions are put down. */
  private lastTarget = '';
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
        const retryAtMs = this.readyAtMs(target, pace, nowMs);
        if (retryAtMs !== nowMs || permits.length === count) return { target, permits, retryAtMs, parked: false };
        permits.push(this.issue(target, nowMs));
      }
    });
  }

  /** The answer for a target that may be sent nothing at all just now. */
  heldGrant(target: string, nowMs: number): Omit<Grant, 'permits'> | null {
    const stop = this.paceOf(target, nowMs).stop(nowMs) ?? this.sharedPace(target)?.stop(nowMs) ?? null;
    const parked = stop?.state === 'parked' || (stop?.state === 'paused' && this.options.unattended === true);
    return stop && { target, retryAtMs: stop.untilMs, parked };
  }

  /** Counts a request, without asking whether it may go. `waitedForRate` is for one that another bucket has paced. */
  issue(target: string, nowMs: number, waitedForRate?: boolean, inFlight?: number): Permit {
    const pace = this.paceOf(target, nowMs);
    const { breaker, budget, doubts, wantsCanary } = pace.health;
    const id = ++this.lastPermitId;
    this.permitStates.set(id, pace.take(nowMs, waitedForRate, inFlight));
    const server = this.serverOf.get(target)?.server;
    if (server?.pace) this.serverStates.set(id, { server, state: server.pace.take(nowMs) });
    return {
      id,
      target,
      exit: 'direct',
      targetWasFailing: breaker.isOpen,
      targetMayRefuse: budget.total > 0 || !doubts.hasServedPage,
      refusalsAreRare: budget.recent(nowMs).length <= RARE_REFUSALS,
      prefers: breaker.isOpen ? 'fresh' : doubts.wantsRetry ? 'retry' : undefined,
      wantsCanary,
    };
  }

  async report(reports: LimiterReport[], nowMs: number): Promise<Decision[]> {
    for (const report of reports) this.apply(report, nowMs);
    const { decisions } = this;
    this.decisions = [];
    return decisions;
  }

  async isPermitValid(permit: Permit, nowMs: number): Promise<boolean> {
    const pace = this.paceOf(permit.target, nowMs);
    if (pace.isInterrupted(nowMs) || this.sharedPace(permit.target)?.isInterrupted(nowMs)) return false;
    pace.sending(nowMs);
    return true;
  }

  /** Takes up changed settings. */
  retune(nowMs: number): void {
    for (const [target, pace] of this.paces) pace.retune(this.options.tuningFor(target), nowMs);
  }

  retuneTarget(target: string, nowMs: number): void {
    this.paces.get(target)?.retune(this.options.tuningFor(target), nowMs);
  }

  /** Takes up the Retry-After of a response that an earlier process received but never acted on. */
  restoreRetryAfter(target: string, status: number, headers: HeaderList, receivedAtMs: number): void {
    this.paceOf(target, receivedAtMs).obeyRetryAfter(status, headers, receivedAtMs);
  }

  /** Counts a refusal that an earlier process received but never committed. */
  restoreRefusal(target: string, receivedAtMs: number): void {
    this.paceOf(target, receivedAtMs).health.budget.spend(receivedAtMs);
  }

  /** Why the target is parked, if it is and the cause was errors and not refusals. */
  parkedByErrors(target: string, nowMs: number): string | null {
    const { parkedReason, breaker } = this.paceOf(target, nowMs).health;
    return breaker.failureCause === 'error' ? parkedReason : null;
  }

  /** Those that the user has parked stay so. */
  unparkFailed(): void {
    for (const { health } of this.paces.values())
      if (health.parkedReason !== PARKED_BY_USER) health.parkedReason = null;
  }

  park(target: string, nowMs: number, reason = PARKED_BY_USER): void {
    this.paceOf(target, nowMs).health.parkedReason = reason;
  }

  unpark(target: string, nowMs: number): void {
    this.paceOf(target, nowMs).health.clearFailures(nowMs);
  }

  /** Looking at a target does not make it take up memory. */
  view(target: string, nowMs: number): PaceView {
    const own = (this.paces.get(target) ?? this.newPace(target, nowMs)).view(nowMs);
    const shared = this.sharedPace(target);
    if (!shared || own.allowedRate === 0 || (shared.isWatching && shared.allowedRate === Infinity)) return own;
    const { state, stateText, untilMs, refusalsLeft } = shared.view(nowMs);
    const left = shared.isWatching ? own.refusalsLeft : refusalsLeft;
    return { ...own, state, untilMs, stateText: `Shared server: ${stateText}`, refusalsLeft: left };
  }

  forget(target: string): void {
    this.paces.delete(target);
    this.leaveServer(target);
  }

  memory(target: string, nowMs: number): PaceMemory {
    return this.paceOf(target, nowMs).memory(nowMs);
  }

  apply(report: LimiterReport, nowMs: number): void {
    const pace = this.paceOf('permit' in report ? report.permit.target : report.target, nowMs);
    if (report.type === 'crawl-delay') pace.setCrawlDelay(report.seconds, nowMs);
    else if (report.type === 'false-alarm') pace.health.onFalseAlarm(nowMs);
    else {
      const state = this.permitStates.get(report.permit.id);
      if (!state) return;
      const [refusalsBefore, wasJudged] = [pace.health.budget.total, state.judged];
      if (report.type === 'answered') pace.answered(state, report.status, report.headers, nowMs);
      else if (report.type === 'unused') pace.giveBack(state, nowMs);
      else pace.freeSlot(state);
      if (report.type === 'judged') pace.close(state, nowMs);
      if (report.type === 'judged' && report.feedback) {
        pace.judge(state, report.feedback, nowMs);
        if (report.feedback.verdict === 'throttled') pace.blameUrl(state, report.feedback, nowMs);
      }
      const refusals = pace.health.budget.total - refusalsBefore;
      this.tellServer(report, state.judged && !wasJudged ? refusals : null, nowMs);
      if (report.type === 'judged' || report.type === 'unused') this.permitStates.delete(report.permit.id);
    }
  }

  private sharedPace(target: string): TargetPace | null {
    return this.serverOf.get(target)?.server.pace ?? null;
  }

  private readyAtMs(target: string, pace: TargetPace, nowMs: number): number | null {
    const [ownMs, shared] = [pace.readyAtMs(nowMs), this.sharedPace(target)];
    if (ownMs !== nowMs || !shared) return ownMs;
    // Nothing wakes a target when another frees a slot. The spread keeps any one from always being first.
    const sharedMs = Math.min(
      shared.readyAtMs(nowMs, pace.health.isAtNewPace(nowMs)) ?? Infinity,
      nowMs + SHARED_POLL_MS,
    );
    if (sharedMs === nowMs) return nowMs;
    pace.waitedForOthers();
    return sharedMs + this.options.random() * 3;
  }

  /** `refusals` is null unless this report has judged the answer. */
  private tellServer(report: Extract<LimiterReport, { permit: Permit }>, refusals: number | null, nowMs: number): void {
    const { id, target } = report.permit;
    const feedback = report.type === 'judged' ? report.feedback : null;
    if (feedback?.server && feedback.server !== this.serverOf.get(target)?.key)
      this.joinServer(target, feedback.server, nowMs);
    const { server, state } = this.serverStates.get(id) ?? {};
    if (!server?.pace || !state) return;
    this.lastTarget = target;
    if (report.type === 'unused') server.pace.giveBack(state, nowMs);
    else if (report.type !== 'answered') server.pace.freeSlot(state);
    if (report.type === 'judged') server.pace.close(state, nowMs);
    if (refusals !== null) server.judge(target, state, feedback, refusals, nowMs);
    if (report.type === 'judged' || report.type === 'unused') this.serverStates.delete(id);
  }

  private joinServer(target: string, key: string, nowMs: number): void {
    const tuning = this.options.tuningFor(target);
    this.leaveServer(target);
    if (tuning.mode === 'fixed' || tuning.rate === null) return;
    const server =
      this.servers.get(key) ??
      new SharedServer(this.options.random, (kind, text) => this.noteFor(this.lastTarget, kind, text));
    this.servers.set(key, server);
    this.serverOf.set(target, { key, server });
    server.join(target, tuning, nowMs);
  }

  private leaveServer(target: string): void {
    const joined = this.serverOf.get(target);
    this.serverOf.delete(target);
    if (joined?.server.members.delete(target) && joined.server.members.size === 0) this.servers.delete(joined.key);
  }

  private noteFor(target: string, kind: Decision['kind'], text: string): void {
    const { allowedRate, learnedLimit } = this.view(target, this.nowMs);
    this.decisions.push({ atMs: this.nowMs, target, kind, text, rate: allowedRate, limit: learnedLimit });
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
    return new TargetPace(tuningFor(target), memoryOf(target), nowMs, random, (kind, text) =>
      this.noteFor(target, kind, text),
    );
  }
}
