const RECENT_ANSWERS = 12;
const RUN_OF_ERRORS = 4;
/** Errors count as unrelated to pace when they go on at this share of the pace at which they began. */
const SLOWER_SHARE = 0.6;

export type ErrorMeaning = 'strain' | 'chance' | 'unrelated';

/** Tells errors that our pace causes from those that a site makes at any pace. */
export class ErrorWatch {
  private recent: boolean[] = [];
  private usualShare = 0;
  private unrelated = false;
  private successes = 0;
  private isolatedAtRates: number[] = [];

  success(): void {
    this.record(false);
    this.successes++;
    if (this.successes === 400) {
      this.unrelated = false;
      this.isolatedAtRates = [];
    }
  }

  /** `overload` is a 503 or a time-out, which is taken at its word until slowing down has failed to cure it. */
  error(overload: boolean, rate: number): ErrorMeaning {
    const [successesBefore, usualShare] = [this.successes, this.usualShare];
    this.successes = 0;
    this.record(true);
    if (this.recent.filter(Boolean).length >= RUN_OF_ERRORS + Math.min(3, usualShare * 25)) {
      this.recent = this.recent.slice(-RUN_OF_ERRORS);
      if (successesBefore > 0) this.unrelated = false;
      return 'strain';
    }
    if (!overload || this.unrelated) return 'chance';
    if (successesBefore < 3) return 'strain';
    this.isolatedAtRates = [...this.isolatedAtRates.slice(-5), rate];
    if (this.isolatedAtRates.length < 3 || rate > Math.max(...this.isolatedAtRates) * SLOWER_SHARE) return 'strain';
    this.unrelated = true;
    this.isolatedAtRates = [];
    return 'unrelated';
  }

  private record(failed: boolean): void {
    this.recent.push(failed);
    if (this.recent.length > RECENT_ANSWERS) this.recent.shift();
    this.usualShare += (Number(failed) - this.usualShare) * 0.01;
  }
}
