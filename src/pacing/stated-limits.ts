import { formatDuration } from '../protocol/format.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import { type Hold, type LogDecision, latest, NO_HOLD, type PaceMemory } from './limiter.ts';
import { retryAfterMs, type StatedQuota, statedQuotas } from './rate-headers.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const DAY_MS = 86_400_000;
const LONGEST_HOLD_MS = 30 * DAY_MS;
/** Covers the network delaying one request more than the next, which would shorten the gap at the server. */
const CRAWL_DELAY_MARGIN_MS = 15;
const LONGEST_QUOTA_WAIT_MS = DAY_MS;
const MAX_WINDOWS = 8;
/** From this size on, the last request of a window is kept back in case the server rounds its reset down. */
const RESERVE_FROM_SIZE = 20;

/** The limits that need no finding out: Retry-After, quota headers, Crawl-delay and the user's budgets. */
export class StatedLimits {
  readonly quota = new Quota();
  readonly budget: Budget;
  /** From Retry-After, or left by an earlier process. */
  hold: Hold;
  crawlDelayMs: number;
  sentCount = 0;

  constructor(
    memory: PaceMemory,
    private readonly note: LogDecision,
  ) {
    this.budget = new Budget(memory.spent);
    this.hold = memory.hold ?? NO_HOLD;
    this.crawlDelayMs = (memory.crawlDelaySeconds ?? 0) * 1000;
  }

  get ratePerSecond(): number {
    return Math.min(this.quota.ratePerSecond, 1000 / this.crawlDelayMs);
  }

  get leastGapMs(): number {
    return this.crawlDelayMs && this.crawlDelayMs * 1.01 + CRAWL_DELAY_MARGIN_MS;
  }

  get serverHold(): Hold {
    return latest(this.hold, { untilMs: this.quota.spentUntilMs(), reason: 'Quota used up' });
  }

  budgetHold({ hourlyBudget, dailyBudget }: Tuning, nowMs: number): Hold {
    const spent = (size: number | null, windowMs: number, reason: string): Hold =>
      size === null ? NO_HOLD : { untilMs: this.budget.spentUntilMs(size, windowMs, nowMs), reason };
    return latest(
      spent(hourlyBudget, HOUR_MS, 'Hourly budget spent'),
      spent(dailyBudget, DAY_MS, 'Daily budget spent'),
    );
  }

  /** A negative count gives requests back. */
  spend(requests: number, tuning: Tuning, nowMs: number): void {
    this.sentCount += requests;
    this.quota.spend(requests);
    if (hasBudget(tuning)) this.budget.spend(requests, nowMs);
  }

  /** `serial` is `sentCount` as it was once the answered request had been counted. */
  readQuotas(serial: number, status: number, headers: HeaderList, nowMs: number): void {
    const hadQuota = this.quota.ratePerSecond < Infinity;
    const quotas = status >= 300 && retryAfterMs(headers, nowMs) !== null ? [] : statedQuotas(headers, nowMs);
    this.quota.observe(quotas, serial, Math.max(0, this.sentCount - serial), nowMs);
    if (hadQuota || !quotas[0]) return;
    const { remaining, resetInMs } = quotas[0];
    this.note('limit', `The server states a quota: ${remaining} left for ${formatDuration(resetInMs)}. Spreading it.`);
  }

  readRetryAfter(status: number, headers: HeaderList, tuning: Tuning, nowMs: number): void {
    const waitMs = Math.min(LONGEST_HOLD_MS, status >= 300 ? (retryAfterMs(headers, nowMs) ?? 0) : 0);
    const extendsByMs = nowMs + waitMs - Math.max(nowMs, this.hold.untilMs);
    if (extendsByMs <= 0) return;
    this.hold = { untilMs: nowMs + waitMs, reason: 'Retry-After' };
    const wait = formatDuration(waitMs);
    if (waitMs > tuning.maxWaitSeconds * 1000) this.note('park', `Parked: Retry-After asks for ${wait} or more.`);
    else if (extendsByMs > waitMs / 2) this.note('hold', `Holding for ${wait}, as Retry-After asks.`);
  }
}

interface QuotaWindow {
  stated: number;
  /** Less what was sent after the request whose answer stated it. */
  remaining: number;
  resetAtMs: number;
  reserve: number;
}

/** Spreads what a server says is left of its quota over the time that is left. */
class Quota {
  private windows = new Map<string, QuotaWindow>();
  private newestSerial = -1;
  ratePerSecond = Infinity;

  observe(quotas: StatedQuota[], serial: number, sentSince: number, nowMs: number): void {
    if (serial < this.newestSerial) return;
    for (const [name, window] of this.windows) if (window.resetAtMs <= nowMs) this.windows.delete(name);
    for (const quota of quotas.slice(0, MAX_WINDOWS)) {
      if (this.windows.size >= MAX_WINDOWS && !this.windows.has(quota.name)) continue;
      this.newestSerial = serial;
      this.windows.set(quota.name, this.updated(quota, sentSince, nowMs));
    }
    const rates = [...this.windows.values()].map(
      ({ remaining, reserve, resetAtMs }) => ((Math.max(0, remaining - reserve) + 1) / (resetAtMs - nowMs)) * 1000,
    );
    this.ratePerSecond = Math.min(...rates);
  }

  spend(count: number): void {
    for (const window of this.windows.values()) window.remaining -= count;
  }

  /** When the quota is used up, the time of its reset; otherwise 0. */
  spentUntilMs(): number {
    let untilMs = 0;
    for (const { remaining, reserve, resetAtMs } of this.windows.values()) {
      if (remaining <= reserve) untilMs = Math.max(untilMs, resetAtMs);
    }
    return untilMs;
  }

  /** Past a reset that no answer has confirmed yet, requests go one at a time. */
  isStale(nowMs: number): boolean {
    for (const window of this.windows.values()) if (window.resetAtMs <= nowMs) return true;
    return false;
  }

  private updated(quota: StatedQuota, sentSince: number, nowMs: number): QuotaWindow {
    const known = this.windows.get(quota.name);
    let resetAtMs = nowMs + Math.min(LONGEST_QUOTA_WAIT_MS, quota.resetInMs || 1000);
    // Resets come rounded to seconds, so within one window the earliest of them is nearest the truth.
    const sameWindow = known && quota.remaining < known.stated && resetAtMs - known.resetAtMs < 1100;
    if (sameWindow) resetAtMs = Math.min(resetAtMs, known.resetAtMs);
    const reserve = Math.max(quota.size ?? 0, quota.remaining) >= RESERVE_FROM_SIZE ? 1 : (known?.reserve ?? 0);
    return { stated: quota.remaining, remaining: quota.remaining - sentSince, resetAtMs, reserve };
  }
}

export function hasBudget({ hourlyBudget, dailyBudget }: Tuning): boolean {
  return (hourlyBudget ?? dailyBudget) !== null;
}

/** Counts requests by the minute, for the user's rolling hourly and daily budgets. */
class Budget {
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
