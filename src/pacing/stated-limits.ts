import { formatDuration } from '../protocol/format.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import { Budget, DAY_MS, HOUR_MS, hasBudget } from './budget.ts';
import type { LogDecision, PaceMemory } from './limiter.ts';
import { type Hold, latest, NO_HOLD } from './limiter.ts';
import { Quota } from './quota.ts';
import { retryAfterMs, statedQuotas } from './rate-headers.ts';

const LONGEST_HOLD_MS = 30 * DAY_MS;
/** Covers the network delaying one request more than the next, which would shorten the gap at the server. */
const CRAWL_DELAY_MARGIN_MS = 15;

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
