import { formatDuration, formatRate, plural } from '../protocol/format.ts';
import type { Tuning } from '../protocol/settings.ts';
import { Breaker, type FailureCause } from './breaker.ts';
import { Controller, FIRST_REST_MS } from './controller.ts';
import { Doubts, type Finding, mayBeRefusal } from './doubts.ts';
import { ErrorClassifier } from './error-classifier.ts';
import { LatencyMonitor } from './latency-monitor.ts';
import {
  type Feedback,
  type Hold,
  type LogDecision,
  latest,
  NO_HOLD,
  type PaceMemory,
  type RandomSource,
} from './limiter.ts';
import { RefusalBudget } from './refusal-budget.ts';
import type { SentRequest } from './send-log.ts';
import { ServerLoad } from './server-load.ts';

/** The operator of an unpaced site has asked for its full capacity, so only answers well over this are an objection. */
const UNPACED_NORMAL_MS = 300;

function failureCauseOf({ verdict, status, timedOut }: Feedback): [FailureCause, description: string] | null {
  if (verdict === 'throttled' || status === 429) return ['throttle', `a ${status}`];
  if (verdict === 'challenge') return ['challenge', 'a challenge page'];
  if (verdict === 'blocked') return ['challenge', 'a block page'];
  if (verdict === 'suspect') return ['suspect', 'a suspect page'];
  if (verdict === 'network-error') return ['error', timedOut ? 'a time-out' : 'a network error'];
  if ((status ?? 0) >= 500 || mayBeRefusal(status) || status === 408) return ['error', `a ${status}`];
  return null;
}

export interface Answer {
  send: SentRequest;
  feedback: Feedback;
  /** The request had to wait for the adaptive rate, so the allowance is really being used. */
  wasPaced: boolean;
  hasRetryAfter: boolean;
  followsStall: boolean;
  /** Their latencies have no normal in common. */
  isOfManyHosts: boolean;
  tuning: Tuning;
  nowMs: number;
}

/** After a bare 403 or 503 that the pace hardly explains, the wait for its URL's retry to fall due. */
const DOUBT_REST_MS = 1600;
const MAX_SUSPECTS = 64;
/** A limit needs about this many requests to be reached, and shows itself within this long of a change of pace. */
const SUSPICIOUS = { sends: 6, withinMs: 70_000 };

/** Turns one target's answers into the pace that it can bear, and rests or parks it when it can bear none. */
export class TargetHealth {
  readonly controller: Controller;
  readonly latency: LatencyMonitor;
  readonly load: ServerLoad;
  readonly breaker: Breaker;
  readonly budget: RefusalBudget;
  readonly doubts = new Doubts();
  private readonly errors = new ErrorClassifier();
  rest: Hold = NO_HOLD;
  parkedReason: string | null;
  /** How often `clearFailures` has been called, so that a fleet can be told. */
  clearCount = 0;
  /** The longest that a refusal has taken of late. A request that has been in flight for longer has been let in. */
  refusalMs = Infinity;
  private failedAtMs = -Infinity;
  private grewAtMs = -Infinity;
  /** The look-alike pages since the last sure refusal. */
  private suspects: SentRequest[] = [];
  /** The rate at the first bare 403, as long as nothing else has been learned. */
  private rateBeforeDoubts: number | null = null;

  constructor(
    tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: RandomSource,
    private readonly note: LogDecision,
  ) {
    this.controller = new Controller(tuning.rate ?? Infinity, memory, nowMs, note);
    this.latency = new LatencyMonitor(memory.serverCapacity ?? null, nowMs, note);
    this.load = new ServerLoad(note);
    this.breaker = new Breaker(random);
    this.budget = new RefusalBudget(memory.refusedAtMs);
    this.parkedReason = memory.parkedReason ?? null;
  }

  get wantsCanary(): boolean {
    return this.breaker.wantsCanary || this.doubts.wantsCanary;
  }

  /** The pace has grown of late, so a limit may be about to show. */
  isAtNewPace(nowMs: number): boolean {
    return nowMs - this.grewAtMs < SUSPICIOUS.withinMs;
  }

  judge(answer: Answer): void {
    const { send, feedback, nowMs } = answer;
    if (feedback.isForExit) {
      this.spend([send], answer);
      if (feedback.verdict === 'client-error') this.putDownToExit(nowMs);
      return;
    }
    if (feedback.kind === 'page') this.breaker.onPage();
    if (feedback.latencyMs !== null) this.latency.timeNetwork(feedback.roundTripMs ?? 0, feedback.latencyMs);
    if (feedback.latencyMs === null || feedback.verdict !== 'ok') this.load.missTiming(nowMs);
    const cause = failureCauseOf(feedback);
    if (!cause) this.onSuccess(answer);
    else if (cause[0] !== 'error') this.onRefusal(answer, cause);
    // robots.txt has a back-off of its own.
    else if (feedback.kind !== 'robots') {
      const finding = mayBeRefusal(feedback.status)
        ? this.doubts.afterDoubt(send, feedback, this.budget.recent(nowMs).length > 0)
        : null;
      if (finding?.type === 'refused') this.onDoubtfulRefusal(answer, finding, cause[1]);
      else if (finding?.type === 'private') this.adapt(answer, nowMs);
      // A URL that fails again while others work is just broken.
      else if (!feedback.repeated || this.breaker.failures > 0) this.onError(answer, cause[1]);
    }
  }

  /** A 429 is judged by its head, before anything is known of its URL. This follows, with the full feedback. */
  blameUrl(send: SentRequest, feedback: Feedback, nowMs: number): void {
    const sends = this.doubts.afterThrottle(send, feedback);
    if (sends.length === 0) return;
    this.controller.withdraw(sends);
    this.rest = NO_HOLD;
    this.breaker.success(nowMs);
    this.note('limit', 'One URL is refused each time while others work, so its refusals say nothing of the pace.');
  }

  /** Ends the rest and the parking, but leaves the pace low. */
  clearFailures(nowMs: number): void {
    this.clearCount++;
    this.parkedReason = null;
    this.rest = NO_HOLD;
    this.breaker.success(nowMs);
  }

  /** The look-alike pages were real after all. */
  onFalseAlarm(nowMs: number): void {
    this.clearFailures(nowMs);
    if (this.suspects.length > 0) this.controller.withdraw(this.suspects.splice(0));
    else this.controller.forgetLimit(nowMs);
  }

  private onSuccess(answer: Answer): void {
    const { send, feedback, tuning, nowMs } = answer;
    const { controller, latency, breaker } = this;
    const finding = this.doubts.afterSuccess(send, feedback);
    if (finding.type === 'withdrawn') {
      this.budget.giveBack(finding.sends.length);
      controller.withdraw(finding.sends);
      this.note('limit', 'A page that is known to work still does, so that answer was about its URL alone.');
    } else if (finding.type === 'refused') this.onDoubtfulRefusal(answer, finding, `a ${feedback.previousStatus}`);
    else if (finding.type === 'retry' && tuning.refusalBudget !== null)
      this.rest = latest(this.rest, { untilMs: nowMs + 2 * DOUBT_REST_MS, reason: 'Resting before a second try' });
    if (this.doubts.hasMistaken503s) this.putDownToChance(nowMs);
    if (send.atMs > this.failedAtMs || !breaker.isOpen) {
      if (breaker.isOpen && breaker.failures > 1) {
        this.note('limit', `Answering again. Recovering from ${formatRate(controller.rate)}.`);
      }
      breaker.success(nowMs);
    }
    this.errors.success();
    if (tuning.mode === 'fixed') return;
    // Error pages and redirects are cheap to serve, so their speed says nothing about health.
    if (feedback.verdict === 'ok' && feedback.latencyMs !== null && feedback.kind !== 'robots') {
      const isPage = feedback.kind !== 'requisite';
      const sendRate = Math.min(send.rate, (controller.log.recentRate(4) ?? Infinity) * 1.1);
      const latencyMs = Math.max(feedback.latencyMs, tuning.rate === null ? UNPACED_NORMAL_MS : 0);
      // Pages that differ in cost look like strain at any pace.
      latency.leastRate = latency.isSteady ? 0 : this.load.oneWorkerRate;
      if (this.load.isKnown) latency.standDown(nowMs);
      else if (!answer.isOfManyHosts) latency.observe(isPage, latencyMs, send.atMs, sendRate, nowMs);
      const [{ roundTripMs }, isSteady] = [latency, latency.isSteady && !answer.isOfManyHosts];
      if (tuning.rate !== null) this.load.observe(send, { isPage, latencyMs, roundTripMs, isSteady }, nowMs);
    }
    this.adapt(feedback.verdict === 'client-error' ? { ...answer, wasPaced: false } : answer, nowMs);
  }

  private adapt({ send, wasPaced, feedback, tuning }: Answer, nowMs: number): void {
    const { controller, latency, budget } = this;
    if (tuning.mode === 'fixed') return;
    const before = controller.rate;
    const mayGrow = wasPaced && !feedback.wasHeldBack && !latency.isRising;
    controller.accepted(send, mayGrow, budget.left(tuning.refusalBudget, nowMs), nowMs);
    // What is over the ceiling has been borne before, and is kept for when the ceiling is raised again.
    controller.rate = Math.min(controller.rate, Math.max(before, tuning.maxRate ?? Infinity));
    if (controller.rate > before) this.grewAtMs = nowMs;
  }

  private onRefusal(answer: Answer, [cause, description]: [FailureCause, string]): void {
    const { send, feedback, tuning } = answer;
    // Look-alike pages may be real, until the canary has become one of them.
    const isCounted = cause !== 'suspect' || feedback.kind === 'probe';
    if (isCounted) this.spend([send], answer);
    if (isCounted) this.suspects = [];
    else if (this.suspects.length < MAX_SUSPECTS) this.suspects.push(send);
    this.rateBeforeDoubts = null;
    this.doubts.countRefusal(false);
    if (cause !== 'throttle' && feedback.repeated && this.breaker.failures === 0) return;
    const restMs = this.cut(answer, send, description, true);
    const firstRestMs = answer.hasRetryAfter ? 0 : cause === 'challenge' ? Math.max(restMs, FIRST_REST_MS) : restMs;
    this.restAfter(answer, cause, description, isCounted && tuning.refusalBudget !== null ? firstRestMs : undefined);
  }

  private onDoubtfulRefusal(answer: Answer, finding: Extract<Finding, { type: 'refused' }>, description: string): void {
    const { controller, breaker } = this;
    const { tuning, feedback, nowMs } = answer;
    const [first] = finding.sends as [SentRequest];
    this.spend(finding.sends, answer);
    // The canary goes next, and at once.
    if (finding.isRepeat) {
      first.outcome = 'shut';
      return;
    }
    const isSuspicious =
      controller.log.size > SUSPICIOUS.sends && (controller.limit !== null || this.isAtNewPace(nowMs));
    if (controller.limit === null) this.rateBeforeDoubts ??= controller.rate;
    this.doubts.countRefusal(feedback.status === 503 && this.rateBeforeDoubts !== null);
    const wasKnown = controller.limit !== null && breaker.failures === 0;
    const restMs = this.cut(answer, first, description, true);
    // Two requests that arrived together explain a refusal that no log does.
    const mayBeChance = feedback.status === 503 && wasKnown && !answer.followsStall;
    const isLast = mayBeChance && this.budget.left(tuning.refusalBudget, nowMs) === 0;
    if (this.doubts.showsChance(mayBeChance && !controller.wasExplained, isLast)) this.putDownToChance(nowMs);
    else if (!finding.isOver) {
      const firstRestMs = finding.isCertain || isSuspicious ? Math.max(restMs, 2 * DOUBT_REST_MS) : DOUBT_REST_MS;
      this.restAfter(answer, 'throttle', description, tuning.refusalBudget === null ? undefined : firstRestMs);
    }
  }

  /** The bare 403s have turned out to be for one exit, and not for the pace. */
  private putDownToExit(nowMs: number): void {
    if (this.rateBeforeDoubts === null) return;
    this.controller.forgetLimit(nowMs);
    this.controller.rate = this.rateBeforeDoubts;
    this.rateBeforeDoubts = null;
  }

  private putDownToChance(nowMs: number): void {
    this.budget.giveBack(this.doubts.putDownToChance());
    this.controller.forgetLimit(nowMs);
    this.note('limit', 'Its 503s come at any pace, so they are no refusals. Climbing again.');
  }

  private onError(answer: Answer, description: string): void {
    const { send, feedback } = answer;
    const overload = feedback.timedOut || feedback.status === 503 || feedback.status === 504;
    const meaning = this.errors.error(overload, this.controller.phase === 'probing');
    if (meaning === 'strain' && feedback.status === 503) this.doubts.reconsiderChance();
    if (meaning === 'chance') send.outcome = 'failed';
    else
      this.cut(
        answer,
        send,
        meaning === 'strain' ? `repeated failures, the last ${description}` : description,
        meaning === 'strain',
      );
    this.restAfter(answer, 'error', description);
  }

  private spend(sends: SentRequest[], { send, tuning, nowMs }: Answer): void {
    const hadLeft = this.budget.left(tuning.refusalBudget, nowMs) > 0;
    for (const _send of sends) this.budget.spend(nowMs);
    if (sends.includes(send))
      this.refusalMs = Math.max(nowMs - send.atMs, this.refusalMs === Infinity ? 0 : this.refusalMs / 2);
    const { untilMs } = this.budget.hold(tuning.refusalBudget, nowMs);
    if (!hadLeft || untilMs <= nowMs) return;
    const spent = `Refused ${plural(tuning.refusalBudget ?? 0, 'time')} in 10 minutes, which is its budget`;
    this.note('hold', `${spent}. Holding for ${formatDuration(untilMs - nowMs)}.`);
  }

  /** Returns the rest that the site probably needs. */
  private cut(
    { tuning, feedback, followsStall, nowMs }: Answer,
    send: SentRequest,
    cause: string,
    showsLimit: boolean,
  ): number {
    if (tuning.mode === 'fixed') return FIRST_REST_MS;
    const left = this.budget.left(tuning.refusalBudget, nowMs);
    return this.controller.refused(
      {
        send,
        cause,
        showsLimit,
        followsStall,
        isPlain: (feedback.status ?? 0) >= 400 && feedback.verdict !== 'challenge',
        left,
        floor: tuning.minRate,
      },
      nowMs,
    );
  }

  private restAfter(
    { send, feedback, hasRetryAfter, tuning, nowMs }: Answer,
    cause: FailureCause,
    description: string,
    firstRestMs?: number,
  ): void {
    const { breaker } = this;
    if (send.atMs <= this.failedAtMs) {
      // It was in flight meanwhile. With fewer refusals left, the rest has to be surer.
      if (breaker.failures === 1 && firstRestMs)
        this.rest = latest(this.rest, { untilMs: nowMs + firstRestMs, reason: `Resting after ${description}` });
      return;
    }
    this.failedAtMs = nowMs;
    const restMs = breaker.failure(cause, nowMs, firstRestMs);
    if (breaker.shouldPark(tuning.patienceSeconds * 1000, nowMs)) {
      this.parkedReason = `${breaker.failures} failures in a row, the last ${description}`;
      this.note('park', `Parked after ${this.parkedReason}.`);
    } else if (restMs > 0) {
      this.rest = { untilMs: nowMs + restMs, reason: `Resting after ${description}` };
      const inARow = breaker.failures > 1 ? `${breaker.failures} failures in a row` : `Resting after ${description}`;
      // A short rest after a status that may be innocent is no news, and Retry-After has a line of its own.
      if (breaker.failures > 1 || restMs > 2 * DOUBT_REST_MS || !(mayBeRefusal(feedback.status) || hasRetryAfter))
        this.note('hold', `${inARow}. One probe will go in ${formatDuration(restMs)}.`);
    }
  }
}
