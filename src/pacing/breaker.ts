import type { RandomSource } from './limiter.ts';

export type FailureCause = 'throttle' | 'challenge' | 'suspect' | 'error';

const GROWING_SECONDS = [1, 1.6, 2.6, 4, 6.5, 10, 17, 27, 43, 70, 110, 180, 300];
/** The failure in a row from which the target rests, and the rests in order. The last one repeats. */
const RESTS: Record<FailureCause, { from: number; seconds: number[] }> = {
  // The last probe before parking comes after 60 s, so that a limit by the minute is never taken for a ban.
  throttle: { from: 1, seconds: [1, 2, 4, 8, 16, 30, 60, 120, 300] },
  suspect: { from: 1, seconds: GROWING_SECONDS },
  // Challenges tend to bring a penalty of a round length, so the probes fall just after 5, 10, 20, 30 and 60 s.
  challenge: { from: 1, seconds: [5, 5.2, 10, 10.5, 30, 60, 180, 300] },
  error: { from: 5, seconds: GROWING_SECONDS },
};
/** With a budget, the further tries, in seconds since the first refusal. They fall just past the usual windows and penalties. */
const SPARING_TRIES = { afterFew: [31, 62], afterMany: [62, 125], challenge: [32, 122] };
/** A site that shuts after fewer requests than this can hardly be counting over minutes. */
const MANY_SUCCESSES = 30;
const LONGEST_SPARING_SECONDS = 240;
const REST_JITTER_SHARE = 0.05;
const LEAST_PATIENCE_MS = 40_000;
/** A site that allowed many requests and then only gives 429s may just count over a long window. */
const THROTTLE_PATIENCE_PER_SUCCESS_MS = { usual: 2000, sparing: 10_000 };
const LEAST_FAILURES_TO_PARK = { usual: 5, sparing: 3 };

/** Rests a target that keeps failing, probes it singly, and finally gives up on it. */
export class Breaker {
  failures = 0;
  failureCause: FailureCause = 'error';
  private failingSinceMs = 0;
  private firstSuccessAtMs: number | null = null;
  private successes = 0;
  private servedPages = false;
  private knownPenaltyMs = 0;
  private tries: 'usual' | 'sparing' = 'usual';

  constructor(private readonly random: RandomSource) {}

  get isOpen(): boolean {
    return this.failures >= RESTS[this.failureCause].from;
  }

  /** After a 429 any other URL does as well as a canary. */
  get wantsCanary(): boolean {
    return (
      this.failureCause !== 'throttle' && this.failures >= RESTS[this.failureCause].from + 2 && this.failures % 2 === 1
    );
  }

  onPage(): void {
    this.servedPages = true;
  }

  success(nowMs: number): void {
    if (this.failures > 1 && this.failureCause === 'challenge') {
      this.knownPenaltyMs = Math.min(120_000, (nowMs - this.failingSinceMs) * 0.97);
    }
    this.firstSuccessAtMs ??= nowMs;
    this.successes++;
    this.failures = 0;
  }

  /** Returns how long the target rests, in ms. `firstRestMs` is given for a refusal that spends from a budget. */
  failure(failureCause: FailureCause, nowMs: number, firstRestMs?: number): number {
    if (this.failures++ === 0) this.failingSinceMs = nowMs;
    this.failureCause = failureCause;
    this.tries = firstRestMs === undefined ? 'usual' : 'sparing';
    if (!this.isOpen) return 0;
    if (firstRestMs !== undefined) return this.failures === 1 ? firstRestMs : this.sparingRestMs(nowMs);
    const { from, seconds } = RESTS[failureCause];
    const restMs = (seconds[Math.min(this.failures - from, seconds.length - 1)] as number) * 1000;
    const penaltyMs = this.failures === 1 && failureCause === 'challenge' ? this.knownPenaltyMs : 0;
    return Math.max(restMs, penaltyMs) * (1 + this.random() * REST_JITTER_SHARE);
  }

  private sparingRestMs(nowMs: number): number {
    const shutSeconds = (nowMs - this.failingSinceMs) / 1000;
    const throttleTries = this.successes > MANY_SUCCESSES ? SPARING_TRIES.afterMany : SPARING_TRIES.afterFew;
    const tries = this.failureCause === 'throttle' ? throttleTries : SPARING_TRIES.challenge;
    const next = tries.find((seconds) => seconds > shutSeconds * 1.5);
    return (next === undefined ? LONGEST_SPARING_SECONDS : next - shutSeconds) * 1000;
  }

  /** The wait before parking grows with the time for which the target worked, up to `longestPatienceMs`. */
  shouldPark(longestPatienceMs: number, nowMs: number): boolean {
    if (this.failures < LEAST_FAILURES_TO_PARK[this.tries] || !this.isOpen) return false;
    if (!this.servedPages && this.failureCause === 'error') return true;
    const workedMs = this.failingSinceMs - (this.firstSuccessAtMs ?? this.failingSinceMs);
    const windowMs =
      this.failureCause === 'throttle' ? this.successes * THROTTLE_PATIENCE_PER_SUCCESS_MS[this.tries] : 0;
    return nowMs - this.failingSinceMs >= Math.min(longestPatienceMs, Math.max(LEAST_PATIENCE_MS, workedMs, windowMs));
  }
}
