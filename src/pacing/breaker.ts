import type { Random } from './random.ts';

export type Trouble = 'throttle' | 'challenge' | 'suspect' | 'error';

/** The failure in a row from which the target rests, and its first rest. Each rest after it is longer. */
const RESTS: Record<Trouble, { from: number; firstMs: number }> = {
  throttle: { from: 1, firstMs: 1000 },
  suspect: { from: 1, firstMs: 1000 },
  // Challenges tend to come with a penalty period, and each request inside it is more harm.
  challenge: { from: 1, firstMs: 4000 },
  error: { from: 5, firstMs: 1000 },
};
const REST_GROWTH = 1.6;
const LONGEST_REST_MS = 300_000;
const LEAST_PATIENCE_MS = 40_000;
const LEAST_FAILURES_TO_PARK = 5;

/** Rests a target that keeps failing, probes it singly, and finally gives up on it. */
export class Breaker {
  failures = 0;
  trouble: Trouble = 'error';
  private failingSinceMs = 0;
  private firstSuccessAtMs: number | null = null;
  private servedPages = false;
  private knownPenaltyMs = 0;

  constructor(private readonly random: Random) {}

  get isOpen(): boolean {
    return this.failures >= RESTS[this.trouble].from;
  }

  /** A 429 is about us and not about the URL, so there is nothing to find out from a known page. */
  get wantsKnownGood(): boolean {
    return this.trouble !== 'throttle' && this.failures >= RESTS[this.trouble].from + 2 && this.failures % 2 === 1;
  }

  sawPage(): void {
    this.servedPages = true;
  }

  success(nowMs: number): void {
    if (this.failures > 1 && this.trouble === 'challenge') {
      this.knownPenaltyMs = Math.min(120_000, (nowMs - this.failingSinceMs) * 0.9);
    }
    this.firstSuccessAtMs ??= nowMs;
    this.failures = 0;
  }

  /** How long to rest. */
  failure(trouble: Trouble, nowMs: number): number {
    if (this.failures++ === 0) this.failingSinceMs = nowMs;
    this.trouble = trouble;
    if (!this.isOpen) return 0;
    const { from, firstMs } = RESTS[trouble];
    const restMs = Math.max(
      firstMs * REST_GROWTH ** (this.failures - from),
      this.failures === 1 ? this.knownPenaltyMs : 0,
    );
    return Math.min(LONGEST_REST_MS, restMs) * (1 + this.random() * 0.1);
  }

  /** A target earns patience by working: one that served for an hour is worth a longer wait than one that never did. */
  shouldPark(longestPatienceMs: number, nowMs: number): boolean {
    if (this.failures < LEAST_FAILURES_TO_PARK || !this.isOpen) return false;
    if (!this.servedPages && this.trouble === 'error') return true;
    const workedMs = this.failingSinceMs - (this.firstSuccessAtMs ?? this.failingSinceMs);
    return nowMs - this.failingSinceMs >= Math.min(longestPatienceMs, Math.max(LEAST_PATIENCE_MS, workedMs));
  }
}
