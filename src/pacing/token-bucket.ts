import type { RandomSource } from './limiter.ts';

/** Each request is late by up to this share of the interval. It is never early. */
const JITTER_SHARE = 0.1;

export class TokenBucket {
  private tokens = 1;
  private jitter = 0;
  private ratePerSecond = 0;
  private capacity = 1;

  constructor(
    private filledAtMs: number,
    private readonly random: RandomSource,
  ) {}

  setRate(ratePerSecond: number, capacity: number, nowMs: number): void {
    this.refill(nowMs);
    this.ratePerSecond = ratePerSecond;
    this.capacity = capacity;
    this.tokens = Math.min(this.tokens, capacity + this.jitter);
  }

  /** A time in the past when a token is ready. */
  readyAtMs(tokens = 1): number {
    if (this.ratePerSecond === Infinity) return 0;
    return this.filledAtMs + ((tokens + this.jitter - this.tokens) / this.ratePerSecond) * 1000;
  }

  take(nowMs: number): void {
    this.refill(nowMs);
    this.tokens = Math.min(this.tokens, this.capacity) - 1;
    // Without room to make up for it, jitter would only lose time.
    this.jitter = this.capacity > 1.1 ? this.random() * JITTER_SHARE : 0;
  }

  giveBack(): void {
    this.tokens = Math.min(this.tokens + 1, this.capacity + this.jitter);
  }

  private refill(nowMs: number): void {
    const earned = this.ratePerSecond === Infinity ? Infinity : ((nowMs - this.filledAtMs) / 1000) * this.ratePerSecond;
    this.tokens = Math.min(this.capacity + this.jitter, this.tokens + Math.max(0, earned));
    this.filledAtMs = nowMs;
  }
}
