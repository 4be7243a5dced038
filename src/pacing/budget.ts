import type { Tuning } from '../protocol/settings.ts';

const MINUTE_MS = 60_000;
export const HOUR_MS = 3_600_000;
export const DAY_MS = 86_400_000;

export function hasBudget({ hourlyBudget, dailyBudget }: Tuning): boolean {
  return (hourlyBudget ?? dailyBudget) !== null;
}

/** Counts requests by the minute, for the user's rolling hourly and daily budgets. */
export class Budget {
  /** Each minute is dated by its end, so that a request is never forgotten early. */
  constructor(readonly minutes: [untilMs: number, count: number][] = []) {}

  spend(count: number, nowMs: number): void {
    const last = this.minutes.at(-1);
    if (last && (last[0] > nowMs || count < 0)) last[1] += count;
    else if (count > 0) this.minutes.push([nowMs + MINUTE_MS, count]);
    while ((this.minutes[0]?.[0] ?? Infinity) < nowMs - DAY_MS) this.minutes.shift();
  }

  /** When the next request fits into `size` requests per `windowMs`; 0 when it fits now. */
  spentUntilMs(size: number, windowMs: number, nowMs: number): number {
    let spent = 0;
    for (let index = this.minutes.length - 1; index >= 0; index--) {
      const [untilMs, count] = this.minutes[index] as [number, number];
      if (untilMs + windowMs <= nowMs) break;
      spent += count;
      if (spent >= size) return untilMs + windowMs;
    }
    return 0;
  }
}
