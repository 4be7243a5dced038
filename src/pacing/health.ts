import { formatDuration, formatRate } from '../protocol/format.ts';
import type { Tuning } from '../protocol/settings.ts';
import { Breaker, type FailureCause } from './breaker.ts';
import { Controller } from './controller.ts';
import { LatencyMonitor } from './latency-monitor.ts';
import type { EvidenceKind } from './limit-estimate.ts';
import { type Feedback, type Hold, type LogDecision, NO_HOLD, type PaceMemory, type RandomSource } from './limiter.ts';
import type { SentRequest } from './send-log.ts';

const EVIDENCE: Record<FailureCause, EvidenceKind> = {
  throttle: 'stated',
  challenge: 'costly',
  suspect: 'costly',
  error: 'doubtful',
};

/** The operator of an unpaced site has asked for its full capacity, so only answers well over this are an objection. */
const UNPACED_NORMAL_MS = 300;

function failureCauseOf({ verdict, status, timedOut }: Feedback): [FailureCause, description: string] | null {
  if (verdict === 'throttled' || status === 429) return ['throttle', `a ${status}`];
  if (verdict === 'challenge') return ['challenge', 'a challenge page'];
  if (verdict === 'blocked') return ['challenge', 'a block page'];
  if (verdict === 'suspect') return ['suspect', 'a suspect page'];
  if (verdict === 'network-error') return ['error', timedOut ? 'a time-out' : 'a network error'];
  // One 403 is a private page, but a run of them is how many sites block.
  if ((status ?? 0) >= 500 || status === 403 || status === 408) return ['error', `a ${status}`];
  return null;
}

/** So many errors within so many answers is a run, which chance seldom makes. */
const RUNS = {
  overload: { errors: 3, answers: 7 },
  any: { errors: 5, answers: 12 },
  sustained: { errors: 14, answers: 100 },
};
/** A limiter that is only just exceeded refuses at even intervals, and chance does not. */
const EVEN_GAPS = 4;
const QUIET_ANSWERS = 500;

/** `warning`: cut, but learn no limit from it. `chance`: leave the pace alone. */
type ErrorMeaning = 'strain' | 'warning' | 'chance';

/** Tells errors that our pace causes from those that a site makes at any pace. */
class ErrorClassifier {
  private answers = 0;
  private errors: { answer: number; overload: boolean }[] = [];
  private lastOverloadAnswer = -Infinity;
  private lastStrainAnswer = -Infinity;

  success(): void {
    this.answers++;
  }

  /** `overload` is a 503 or a time-out. `isProbing`: we are above a limit, so a refusal is expected. */
  error(overload: boolean, isProbing: boolean): ErrorMeaning {
    const answer = ++this.answers;
    const isFirstInAWhile = overload && answer - this.lastOverloadAnswer > QUIET_ANSWERS;
    if (overload) this.lastOverloadAnswer = answer;
    this.errors = [...this.errors.slice(-RUNS.sustained.errors), { answer, overload }];
    const overloads = this.errors.filter((error) => error.overload);
    const isRun = (errors: typeof this.errors, run: { errors: number; answers: number }): boolean =>
      (errors.at(-run.errors)?.answer ?? -Infinity) > answer - run.answers;
    const goesOn = answer - this.lastStrainAnswer === 1;
    const isOverloaded =
      overload && (isRun(overloads, RUNS.overload) || areEven(overloads.map((error) => error.answer)));
    const isStrain = goesOn || isOverloaded || isRun(this.errors, RUNS.any) || isRun(overloads, RUNS.sustained);
    if (!isStrain && !(overload && isProbing && isFirstInAWhile)) return isFirstInAWhile ? 'warning' : 'chance';
    this.errors = [];
    this.lastStrainAnswer = answer;
    return 'strain';
  }
}

function areEven(answers: number[]): boolean {
  const recent = answers.slice(-EVEN_GAPS - 1);
  const gaps = recent.slice(1).map((answer, index) => answer - (recent[index] as number));
  return gaps.length === EVEN_GAPS && Math.max(...gaps) <= Math.min(...gaps) * 1.4 + 1;
}

/** Turns one target's answers into the pace that it can bear, and rests or parks it when it can bear none. */
export class TargetHealth {
  readonly controller: Controller;
  readonly latency: LatencyMonitor;
  readonly breaker: Breaker;
  private readonly errors = new ErrorClassifier();
  rest: Hold = NO_HOLD;
  parkedReason: string | null;
  /** How often `clearFailures` has been called, so that a fleet can be told. */
  clearCount = 0;
  private failedAtMs = -Infinity;

  constructor(
    tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: RandomSource,
    private readonly note: LogDecision,
  ) {
    this.controller = new Controller(tuning.rate ?? Infinity, memory.limit ?? null, nowMs, note);
    this.latency = new LatencyMonitor(memory.serverCapacity ?? null, nowMs, note);
    this.breaker = new Breaker(random);
    this.parkedReason = memory.parkedReason ?? null;
  }

  /** `wasPaced`: the request had to wait for the adaptive rate, so the allowance is really being used. */
  judge(send: SentRequest, wasPaced: boolean, feedback: Feedback, tuning: Tuning, nowMs: number): void {
    if (feedback.kind === 'page') this.breaker.onPage();
    if (feedback.latencyMs !== null) this.latency.timeNetwork(feedback.roundTripMs ?? 0, feedback.latencyMs);
    const cause = failureCauseOf(feedback);
    if (!cause) this.onSuccess(send, wasPaced, feedback, tuning, nowMs);
    // robots.txt has a back-off of its own, and a URL that fails again while others work is just broken.
    else if (cause[0] === 'error' && feedback.kind === 'robots') return;
    else if (cause[0] === 'throttle' || !feedback.repeated || this.breaker.failures > 0) {
      this.onFailure(send, cause, feedback, tuning, nowMs);
    }
  }

  /** Ends the rest and the parking, but leaves the pace low. */
  clearFailures(nowMs: number): void {
    this.clearCount++;
    this.parkedReason = null;
    this.rest = NO_HOLD;
    this.breaker.success(nowMs);
  }

  private onSuccess(send: SentRequest, wasPaced: boolean, feedback: Feedback, tuning: Tuning, nowMs: number): void {
    const { controller, latency, breaker } = this;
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
      const sendRate = Math.min(controller.rate, (controller.log.recentRate(4) ?? Infinity) * 1.1);
      const latencyMs = Math.max(feedback.latencyMs, tuning.rate === null ? UNPACED_NORMAL_MS : 0);
      latency.observe(feedback.kind !== 'requisite', latencyMs, send.atMs, sendRate, nowMs);
    }
    const mayGrow = wasPaced && !feedback.wasHeldBack && !latency.isRising && feedback.verdict !== 'client-error';
    controller.accepted(send, mayGrow, nowMs);
  }

  private onFailure(
    send: SentRequest,
    [cause, description]: [FailureCause, string],
    feedback: Feedback,
    tuning: Tuning,
    nowMs: number,
  ): void {
    const { controller, breaker } = this;
    const isAfterLastFailure = send.atMs > this.failedAtMs;
    const overload = feedback.timedOut || feedback.status === 503 || feedback.status === 504;
    const meaning = cause === 'error' ? this.errors.error(overload, controller.phase === 'probing') : 'strain';
    if (tuning.mode === 'adaptive' && meaning !== 'chance') {
      const what =
        cause === 'error' && meaning === 'strain' ? `repeated failures, the last ${description}` : description;
      controller.refused(send, what, meaning === 'warning' ? 'none' : EVIDENCE[cause], tuning.minRate, nowMs);
    } else if (meaning === 'chance') send.outcome = 'refused';
    if (!isAfterLastFailure) return;
    this.failedAtMs = nowMs;
    const restMs = breaker.failure(cause, nowMs);
    if (breaker.shouldPark(tuning.patienceSeconds * 1000, nowMs)) {
      this.parkedReason = `${breaker.failures} failures in a row, the last ${description}`;
      this.note('park', `Parked after ${this.parkedReason}.`);
    } else if (restMs > 0) {
      this.rest = { untilMs: nowMs + restMs, reason: `Resting after ${description}` };
      if (breaker.failures > 1) {
        this.note('hold', `${breaker.failures} failures in a row. One probe will go in ${formatDuration(restMs)}.`);
      }
    }
  }
}
