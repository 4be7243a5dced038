// Hosts at one address and port may be one small server, or strangers behind a proxy. So they are paced together only
// on evidence: when their pages wait for each other, or when one limiter would explain refusals by two of them.
import type { Tuning } from '../protocol/settings.ts';
import type { Feedback, LogDecision, RandomSource } from './limiter.ts';
import { REFUSAL_WINDOW_MS } from './refusal-budget.ts';
import { type PermitState, TargetPace } from './target-pace.ts';

const REFUSAL: Feedback = {
  verdict: 'throttled',
  status: 429,
  kind: 'page',
  latencyMs: null,
  repeated: false,
  timedOut: false,
};

export class SharedServer {
  readonly members = new Set<string>();
  /** Of all the members' requests together. It is made when a second one joins. */
  pace: TargetPace | null = null;
  private lastRefusal: { target: string; atMs: number } | null = null;

  constructor(
    private readonly random: RandomSource,
    private readonly note: LogDecision,
  ) {}

  join(target: string, tuning: Tuning, nowMs: number): void {
    this.members.add(target);
    if (this.pace || this.members.size < 2) return;
    const unbounded = {
      rate: 1e6,
      maxRate: null,
      concurrency: 1024,
      burst: 1000,
      hourlyBudget: null,
      dailyBudget: null,
    };
    const note: LogDecision = (kind, text) =>
      this.note(kind, `For the ${this.members.size} hosts on its server: ${text}`);
    this.pace = new TargetPace({ ...tuning, ...unbounded, paused: false }, {}, nowMs, this.random, note, true);
  }

  /** `refusals` is what the answer has added to its own target's count, or taken from it. */
  judge(target: string, state: PermitState, feedback: Feedback | null, refusals: number, nowMs: number): void {
    const pace = this.pace as TargetPace;
    const { health } = pace;
    if (refusals < 0) health.budget.giveBack(-refusals);
    if (refusals <= 0) {
      if (feedback?.verdict === 'ok') pace.judge(state, { ...feedback, previousStatus: undefined }, nowMs);
      else state.send.outcome = 'failed';
      return;
    }
    const last = this.lastRefusal;
    this.lastRefusal = { target, atMs: nowMs };
    if (pace.isWatching) {
      state.send.outcome = 'limit';
      const isSecond = last !== null && last.target !== target && nowMs - last.atMs < REFUSAL_WINDOW_MS;
      pace.isWatching = !(isSecond && health.controller.isExplained(state.send));
      if (pace.isWatching) return void health.budget.spend(nowMs);
      health.controller.rate = health.controller.log.recentRate(16) ?? health.controller.rate;
      this.note('limit', `${last?.target} is on the same server, and was refused too. Its hosts now share one limit.`);
    }
    pace.judge(state, { ...REFUSAL, status: feedback?.status ?? 429 }, nowMs);
    // Each member parks by itself.
    health.parkedReason = null;
  }
}
