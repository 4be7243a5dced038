import { type Hold, NO_HOLD } from './limiter.ts';

/** fail2ban's default window, and a moment more, since its clock is not ours. */
export const REFUSAL_WINDOW_MS = 602_000;

/** The refusals that a target has drawn of late. Sites count them, and ban those who draw too many. */
export class RefusalBudget {
  /** Goes up and down with each refusal that is spent or given back, however long ago. */
  total = 0;

  constructor(private timesMs: number[] = []) {}

  recent(nowMs: number): number[] {
    if ((this.timesMs[0] ?? Infinity) <= nowMs - REFUSAL_WINDOW_MS)
      this.timesMs = this.timesMs.filter((atMs) => atMs > nowMs - REFUSAL_WINDOW_MS);
    return this.timesMs;
  }

  /** Infinity without a budget. */
  left(size: number | null, nowMs: number): number {
    return size === null ? Infinity : Math.max(0, size - this.recent(nowMs).length);
  }

  /** With none left, any request might be one too many. */
  hold(size: number | null, nowMs: number): Hold {
    const oldestMs = size === null ? undefined : this.recent(nowMs).at(-size);
    return oldestMs === undefined ? NO_HOLD : { untilMs: oldestMs + REFUSAL_WINDOW_MS, reason: 'Out of refusals' };
  }

  spend(nowMs: number): void {
    this.total++;
    // No budget is larger than this.
    this.timesMs = [...this.recent(nowMs).slice(-999), nowMs];
  }

  /** For answers that have turned out to be no refusals. */
  giveBack(count: number): void {
    this.total -= count;
    this.timesMs = this.timesMs.slice(0, Math.max(0, this.timesMs.length - count));
  }

  /** Takes up another process's list, if that knows of more. */
  adopt(timesMs: number[], nowMs: number): void {
    if (new RefusalBudget(timesMs).recent(nowMs).length > this.recent(nowMs).length) this.timesMs = timesMs;
  }
}
