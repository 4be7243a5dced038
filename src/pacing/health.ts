import { formatDuration, formatRate } from '../protocol/format.ts';
import type { Tuning } from '../protocol/settings.ts';
import { Breaker, type Trouble } from './breaker.ts';
import { Controller } from './controller.ts';
import { ErrorWatch } from './error-watch.ts';
import { LatencyWatch } from './latency-watch.ts';
import type { Evidence } from './limit-estimate.ts';
import type { Feedback, Note, PaceMemory, RandomSource } from './limiter.ts';
import { type Hold, NO_HOLD } from './limiter.ts';
import type { Send } from './send-log.ts';

const EVIDENCE: Record<Trouble, Evidence> = {
  throttle: 'stated',
  challenge: 'costly',
  suspect: 'costly',
  error: 'doubtful',
};

/** The operator of an unpaced site has asked for its full capacity, so only answers well over this are an objection. */
const UNPACED_NORMAL_MS = 300;

function troubleOf({ verdict, status, timedOut }: Feedback): [Trouble, cause: string] | null {
  if (verdict === 'throttled' || status === 429) return ['throttle', `a ${status}`];
  if (verdict === 'challenge') return ['challenge', 'a challenge page'];
  if (verdict === 'blocked') return ['challenge', 'a block page'];
  if (verdict === 'suspect') return ['suspect', 'a suspect page'];
  if (verdict === 'network-error') return ['error', timedOut ? 'a time-out' : 'a network error'];
  // One 403 is a private page, but a run of them is how many sites block.
  if ((status ?? 0) >= 500 || status === 403 || status === 408) return ['error', `a ${status}`];
  return null;
}

/** Turns one target's answers into the pace that it can bear, and rests or parks it when it can bear none. */
export class Health {
  readonly controller: Controller;
  readonly latency: LatencyWatch;
  readonly breaker: Breaker;
  private readonly errors = new ErrorWatch();
  rest: Hold = NO_HOLD;
  parkedReason: string | null;
  /** How often `forgive` has been called. */
  forgiveness = 0;
  private failedAtMs = -Infinity;

  constructor(
    tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: RandomSource,
    private readonly note: Note,
  ) {
    this.controller = new Controller(tuning.rate ?? Infinity, memory.limit ?? null, nowMs, note);
    this.latency = new LatencyWatch(memory.serverCapacity ?? null, nowMs, note);
    this.breaker = new Breaker(random);
    this.parkedReason = memory.parkedReason ?? null;
  }

  /** `wasPaced`: the request had to wait for the adaptive rate, so the allowance is really being used. */
  judge(send: Send, wasPaced: boolean, feedback: Feedback, tuning: Tuning, nowMs: number): void {
    if (feedback.kind === 'page') this.breaker.sawPage();
    if (feedback.latencyMs !== null) this.latency.timeNetwork(feedback.roundTripMs ?? 0, feedback.latencyMs);
    const trouble = troubleOf(feedback);
    if (!trouble) this.worked(send, wasPaced, feedback, tuning, nowMs);
    // robots.txt has a back-off of its own, and a URL that fails again while others work is just broken.
    else if (trouble[0] === 'error' && feedback.kind === 'robots') return;
    else if (trouble[0] === 'throttle' || !feedback.repeated || this.breaker.failures > 0) {
      this.failed(send, trouble, feedback, tuning, nowMs);
    }
  }

  /** Ends the rest and the parking, but leaves the pace low. */
  forgive(nowMs: number): void {
    this.forgiveness++;
    this.parkedReason = null;
    this.rest = NO_HOLD;
    this.breaker.success(nowMs);
  }

  private worked(send: Send, wasPaced: boolean, feedback: Feedback, tuning: Tuning, nowMs: number): void {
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
    const mayGrow = wasPaced && !feedback.wasHeldBack && !latency.uneasy && feedback.verdict !== 'client-error';
    controller.accepted(send, mayGrow, nowMs);
  }

  private failed(
    send: Send,
    [trouble, cause]: [Trouble, string],
    judged: Feedback,
    tuning: Tuning,
    nowMs: number,
  ): void {
    const { controller, breaker } = this;
    const isNews = send.atMs > this.failedAtMs;
    const overload = judged.timedOut || judged.status === 503 || judged.status === 504;
    const meaning = trouble === 'error' ? this.errors.error(overload, controller.phase === 'probing') : 'strain';
    if (tuning.mode === 'adaptive' && meaning !== 'chance') {
      const what = trouble === 'error' && meaning === 'strain' ? `repeated failures, the last ${cause}` : cause;
      controller.refused(send, what, meaning === 'warning' ? 'none' : EVIDENCE[trouble], tuning.minRate, nowMs);
    } else if (meaning === 'chance') send.outcome = 'refused';
    if (!isNews) return;
    this.failedAtMs = nowMs;
    const restMs = breaker.failure(trouble, nowMs);
    if (breaker.shouldPark(tuning.patienceSeconds * 1000, nowMs)) {
      this.parkedReason = `${breaker.failures} failures in a row, the last ${cause}`;
      this.note('park', `Parked after ${this.parkedReason}.`);
    } else if (restMs > 0) {
      this.rest = { untilMs: nowMs + restMs, reason: `Resting after ${cause}` };
      if (breaker.failures > 1) {
        this.note('hold', `${breaker.failures} failures in a row. One probe will go in ${formatDuration(restMs)}.`);
      }
    }
  }
}
