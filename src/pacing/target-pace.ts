import { formatDuration, formatRate } from '../protocol/format.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { PaceState } from '../protocol/views.ts';
import type { HeaderList } from '../protocol/words.ts';
import { Budget, DAY_MS, HOUR_MS } from './budget.ts';
import { Health, type Rest } from './health.ts';
import type { Judgement, Note, PaceMemory, PaceView } from './limiter.ts';
import { Quota } from './quota.ts';
import type { Random } from './random.ts';
import { retryAfterMs, statedQuotas } from './rate-headers.ts';
import type { Send } from './send-log.ts';
import { TokenBucket } from './token-bucket.ts';

const LONGEST_HOLD_MS = 30 * DAY_MS;
/** Covers the network delaying one request more than the next, which would shorten the gap at the server. */
const CRAWL_DELAY_MARGIN_MS = 15;

export interface Ticket {
  serial: number;
  send: Send;
  wasPaced: boolean;
  holdsSlot: boolean;
  judged: boolean;
  previousSentAtMs: number;
}

interface Stop {
  state: PaceState;
  reason: string;
  untilMs: number | null;
}

/** Everything that decides when one target may be sent its next request. */
export class TargetPace {
  readonly health: Health;
  private readonly bucket: TokenBucket;
  private readonly quota = new Quota();
  private readonly budget: Budget;
  private hold: Rest | null;
  private crawlDelayMs: number;
  private lastSentAtMs: number;
  private sentCount = 0;
  private inFlight = 0;
  private waitedForRate = false;
  private slotBoundShare = 0;

  constructor(
    private tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: Random,
    private readonly note: Note,
  ) {
    this.health = new Health(tuning, memory, nowMs, random, note);
    this.bucket = new TokenBucket(nowMs, random);
    this.budget = new Budget(memory.spent);
    this.hold = memory.hold ?? null;
    this.crawlDelayMs = (memory.crawlDelaySeconds ?? 0) * 1000;
    this.lastSentAtMs = memory.lastSentAtMs ?? -Infinity;
    this.applyRate(nowMs);
  }

  get allowedRate(): number {
    const { mode, maxRate } = this.tuning;
    const own = mode === 'fixed' ? (maxRate ?? Infinity) : this.health.controller.rate;
    return Math.min(own, this.quota.ratePerSecond, 1000 / this.crawlDelayMs);
  }

  /** Why nothing at all may be sent now, if so. */
  stop(nowMs: number): Stop | null {
    const { health, tuning } = this;
    if (tuning.paused) return { state: 'paused', reason: 'Paused by you', untilMs: null };
    if (health.parkedReason) return { state: 'parked', reason: `Parked: ${health.parkedReason}`, untilMs: null };
    const stated = latest(this.hold, { untilMs: this.quota.spentUntilMs(), reason: 'Quota used up' });
    if (stated.untilMs - nowMs > tuning.maxWaitSeconds * 1000) {
      return { state: 'parked', reason: `Parked: ${stated.reason}`, untilMs: stated.untilMs };
    }
    const spent = (size: number | null, windowMs: number, name: string): Rest | null =>
      size === null
        ? null
        : { untilMs: this.budget.spentUntilMs(size, windowMs, nowMs), reason: `${name} budget spent` };
    const budgets = latest(spent(tuning.hourlyBudget, HOUR_MS, 'Hourly'), spent(tuning.dailyBudget, DAY_MS, 'Daily'));
    const longest = stated.untilMs > nowMs ? latest(stated, budgets) : latest(budgets, health.rest);
    return longest.untilMs > nowMs ? { state: 'holding', ...longest } : null;
  }

  /** Budgets and quotas are left out: a granted permit has already been counted against them. */
  isInterrupted(nowMs: number): boolean {
    return this.tuning.paused || latest(this.hold, this.health.rest).untilMs > nowMs;
  }

  /** When a request may go: a time, or null for "when one in flight is done". */
  readyAtMs(nowMs: number): number | null {
    const single = this.health.breaker.isOpen || this.quota.isStale(nowMs);
    const slots = single ? 1 : this.tuning.concurrency;
    const gapMs = this.crawlDelayMs && this.crawlDelayMs * 1.01 + CRAWL_DELAY_MARGIN_MS;
    const readyAtMs = Math.max(this.bucket.readyAtMs(), this.lastSentAtMs + gapMs);
    if (readyAtMs > nowMs + 0.01) {
      this.waitedForRate = true;
      return readyAtMs;
    }
    if (this.inFlight < slots) return nowMs;
    this.waitedForRate = false;
    this.slotBoundShare += (1 - this.slotBoundShare) * 0.2;
    return null;
  }

  take(nowMs: number): Ticket {
    const wasPaced = this.waitedForRate && this.allowedRate >= this.health.controller.rate * 0.99;
    const send = this.health.controller.sent(nowMs);
    const previousSentAtMs = this.lastSentAtMs;
    // A hold leaves the bucket full, and a burst is the worst way to come back.
    if (Math.max(this.hold?.untilMs ?? 0, this.health.rest?.untilMs ?? 0) > previousSentAtMs) {
      this.bucket.setRate(this.allowedRate, 1, nowMs);
    }
    this.bucket.take(nowMs);
    this.applyRate(nowMs);
    this.count(1, nowMs);
    this.lastSentAtMs = nowMs;
    this.waitedForRate = false;
    this.slotBoundShare *= 0.9;
    this.inFlight++;
    return { serial: this.sentCount, send, wasPaced, holdsSlot: true, judged: false, previousSentAtMs };
  }

  /** Connecting takes time, so Crawl-delay counts from the moment that the request really goes. */
  sending(nowMs: number): void {
    this.lastSentAtMs = Math.max(this.lastSentAtMs, nowMs);
  }

  giveBack(ticket: Ticket, nowMs: number): void {
    this.freeSlot(ticket);
    this.bucket.giveBack();
    this.count(-1, nowMs);
    this.health.controller.log.remove(ticket.send);
    if (this.lastSentAtMs === ticket.send.atMs) this.lastSentAtMs = ticket.previousSentAtMs;
  }

  freeSlot(ticket: Ticket): void {
    if (ticket.holdsSlot) this.inFlight--;
    ticket.holdsSlot = false;
  }

  /** Acts on the head alone, so that no request slips out while the body is read and inspected. */
  answered(ticket: Ticket, status: number, headers: HeaderList, nowMs: number): void {
    const hadQuota = this.quota.ratePerSecond < Infinity;
    const quotas = status >= 300 && retryAfterMs(headers, nowMs) !== null ? [] : statedQuotas(headers, nowMs);
    this.quota.observe(quotas, ticket.serial, Math.max(0, this.sentCount - ticket.serial), nowMs);
    if (!hadQuota && quotas[0]) {
      const { remaining, resetInMs } = quotas[0];
      this.note(
        'limit',
        `The server states a quota: ${remaining} left for ${formatDuration(resetInMs)}. Spreading it.`,
      );
    }
    if (status === 429) {
      const judgement = { status, latencyMs: null, repeated: false, timedOut: false };
      this.judge(ticket, { ...judgement, verdict: 'throttled', kind: 'requisite' }, nowMs);
    }
    this.obeyRetryAfter(status, headers, nowMs);
    this.applyRate(nowMs);
  }

  obeyRetryAfter(status: number, headers: HeaderList, nowMs: number): void {
    const waitMs = retryAfterMs(headers, nowMs);
    if (waitMs !== null && status >= 300) this.holdFor(waitMs, nowMs);
  }

  judge(ticket: Ticket, judgement: Judgement, nowMs: number): void {
    if (ticket.judged) return;
    ticket.judged = true;
    this.health.judge(ticket.send, ticket.wasPaced, judgement, this.tuning, nowMs);
    this.applyRate(nowMs);
  }

  setCrawlDelay(seconds: number, nowMs: number): void {
    if (seconds * 1000 === this.crawlDelayMs) return;
    this.crawlDelayMs = seconds * 1000;
    const { controller } = this.health;
    // The site has named its pace, so there is no need to creep up on it.
    if (seconds > 0 && controller.limit === null) controller.rate = Math.max(controller.rate, Math.min(2, 1 / seconds));
    this.applyRate(nowMs);
    if (seconds > 0) this.note('limit', `robots.txt asks for ${seconds} s between requests.`);
  }

  retune(tuning: Tuning, nowMs: number): void {
    const { controller } = this.health;
    if (tuning.rate !== this.tuning.rate && controller.limit === null) controller.rate = tuning.rate ?? Infinity;
    if (tuning.mode === 'adaptive' && this.tuning.mode === 'fixed') {
      controller.rate = Math.min(this.tuning.maxRate ?? Infinity, controller.limit ?? Infinity);
    }
    this.tuning = tuning;
    this.applyRate(nowMs);
  }

  view(nowMs: number): PaceView {
    const stop = this.stop(nowMs);
    const [state, stateText] = stop ? [stop.state, stop.reason] : this.binding();
    const { controller, latency } = this.health;
    const limit = Math.min(controller.limit ?? Infinity, latency.capacity ?? Infinity);
    return {
      state,
      stateText,
      untilMs: stop?.untilMs ?? null,
      allowedRate: stop ? 0 : finiteOrNull(this.allowedRate),
      learnedLimit: finiteOrNull(limit),
      inFlight: this.inFlight,
      tuning: this.tuning,
    };
  }

  memory(nowMs: number): PaceMemory {
    const hold = latest(this.hold, { untilMs: this.quota.spentUntilMs(), reason: 'Quota used up' });
    const longest = latest(hold, this.health.rest);
    return {
      limit: this.health.controller.limit ?? undefined,
      serverCapacity: this.health.latency.capacity ?? undefined,
      hold: longest.untilMs > nowMs ? longest : undefined,
      parkedReason: this.health.parkedReason ?? undefined,
      crawlDelaySeconds: this.crawlDelayMs / 1000 || undefined,
      lastSentAtMs: finiteOrNull(this.lastSentAtMs) ?? undefined,
      spent: this.budget.minutes.length > 0 ? this.budget.minutes : undefined,
    };
  }

  private binding(): [PaceState, string] {
    const { controller, latency, breaker } = this.health;
    const { mode, maxRate, concurrency } = this.tuning;
    const binds = (rate: number): boolean => rate < Infinity && rate <= this.allowedRate * 1.001;
    if (breaker.isOpen) return ['probing', 'Probing, one request at a time'];
    if (binds(1000 / this.crawlDelayMs)) return ['crawl-delay', `Crawl-delay: ${this.crawlDelayMs / 1000} s`];
    if (binds(this.quota.ratePerSecond)) return ['quota', 'Spreading its stated quota'];
    if (this.slotBoundShare > 0.4) return ['in-flight-cap', `At its cap of ${concurrency} in flight`];
    if (mode === 'fixed') return ['ceiling', maxRate === null ? 'Unpaced' : `Fixed at ${formatRate(maxRate)}`];
    if (binds(maxRate ?? Infinity)) return ['ceiling', 'At your ceiling'];
    if (latency.capRate <= controller.rate) return ['latency', 'Leaving a slow server room'];
    if (controller.rate === Infinity) return ['ceiling', 'Unpaced'];
    return [controller.phase, PHASE_TEXT[controller.phase]];
  }

  private count(requests: number, nowMs: number): void {
    this.sentCount += requests;
    this.quota.spend(requests);
    if ((this.tuning.hourlyBudget ?? this.tuning.dailyBudget) !== null) this.budget.spend(requests, nowMs);
  }

  private holdFor(waitMs: number, nowMs: number): void {
    const untilMs = nowMs + Math.min(waitMs, LONGEST_HOLD_MS);
    const extendsByMs = untilMs - Math.max(nowMs, this.hold?.untilMs ?? 0);
    if (extendsByMs <= 0) return;
    this.hold = { untilMs, reason: 'Retry-After' };
    const wait = formatDuration(Math.min(waitMs, LONGEST_HOLD_MS));
    if (waitMs > this.tuning.maxWaitSeconds * 1000) this.note('park', `Parked: Retry-After asks for ${wait} or more.`);
    else if (extendsByMs > waitMs / 2) this.note('hold', `Holding for ${wait}, as Retry-After asks.`);
  }

  private applyRate(nowMs: number): void {
    const { controller, latency } = this.health;
    const { minRate, maxRate, burst } = this.tuning;
    controller.rate = Math.min(maxRate ?? Infinity, Math.max(minRate, Math.min(controller.rate, latency.capRate)));
    const rate = this.allowedRate;
    // Near a known limit a burst is what tips it over; only enough is kept to make up for late timers.
    const nearLimit = controller.limit !== null || latency.capRate < Infinity;
    const capacity = nearLimit ? 1.1 + rate / 200 : Math.max(2, rate / 10);
    this.bucket.setRate(rate, Math.min(burst, capacity), nowMs);
  }
}

const PHASE_TEXT = {
  climbing: 'Climbing: no limit found yet',
  recovering: 'Recovering after a cut',
  cruising: 'Cruising under its limit',
  probing: 'Trying above its limit',
};

function latest(a: Rest | null, b: Rest | null): Rest {
  return ((a?.untilMs ?? 0) >= (b?.untilMs ?? 0) ? a : b) ?? { untilMs: 0, reason: '' };
}

function finiteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}
