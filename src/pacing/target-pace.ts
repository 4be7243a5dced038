import { formatRate } from '../protocol/format.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { PaceState } from '../protocol/views.ts';
import type { Phase } from './controller.ts';
import { TargetHealth } from './health.ts';
import type { Feedback, LogDecision, PaceMemory, PaceView, RandomSource } from './limiter.ts';
import { type Hold, latest } from './limiter.ts';
import type { SentRequest } from './send-log.ts';
import { hasBudget, StatedLimits } from './stated-limits.ts';
import { TokenBucket } from './token-bucket.ts';

const LATEST_TURN_MS = 100;
const LONGEST_LATENESS_MS = 200;
/** Above this, requests have of late mostly waited for a free slot and not for the rate. */
const SLOT_BOUND_SHARE = 0.4;

const PHASE_TEXT: Record<Phase, string> = {
  climbing: 'Climbing: no limit found yet',
  recovering: 'Recovering after a cut',
  cruising: 'Cruising under its limit',
  probing: 'Trying above its limit',
};

export interface PermitState {
  serial: number;
  send: SentRequest;
  wasPaced: boolean;
  holdsSlot: boolean;
  judged: boolean;
  previousSentAtMs: number;
}

/** Joins one target's health, stated limits and tuning into the time of its next request. */
export class TargetPace {
  readonly health: TargetHealth;
  readonly stated: StatedLimits;
  private readonly bucket: TokenBucket;
  lastSentAtMs: number;
  /** The lowest ceiling among the other processes that share this target's budget. */
  private othersCeiling = Infinity;
  private quickestAnswerMs: number | null = null;
  private inFlight = 0;
  private waitedForRate = false;
  private slotBoundShare = 0;

  constructor(
    private tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: RandomSource,
    private readonly note: LogDecision,
  ) {
    this.health = new TargetHealth(tuning, memory, nowMs, random, note);
    this.bucket = new TokenBucket(nowMs, random);
    this.stated = new StatedLimits(memory, note);
    this.lastSentAtMs = memory.lastSentAtMs ?? -Infinity;
    this.applyRate(nowMs);
  }

  get allowedRate(): number {
    const { mode, maxRate } = this.tuning;
    const own = mode === 'fixed' ? (maxRate ?? Infinity) : this.health.controller.rate;
    return Math.min(own, this.stated.ratePerSecond, this.othersCeiling);
  }

  get hasBudget(): boolean {
    return hasBudget(this.tuning);
  }

  /** A budget or a quota is in force, which every single request counts against. */
  get countsRequests(): boolean {
    return this.hasBudget || this.stated.quota.ratePerSecond < Infinity;
  }

  /** Why nothing at all may be sent now, if so. */
  stop(nowMs: number): { state: PaceState; reason: string; untilMs: number | null } | null {
    const { health, tuning } = this;
    if (tuning.paused) return { state: 'paused', reason: 'Paused by you', untilMs: null };
    if (health.parkedReason) return { state: 'parked', reason: `Parked: ${health.parkedReason}`, untilMs: null };
    const asked = this.stated.serverHold;
    if (asked.untilMs - nowMs > tuning.maxWaitSeconds * 1000) {
      return { state: 'parked', reason: `Parked: ${asked.reason}`, untilMs: asked.untilMs };
    }
    const longest = latest(asked.untilMs > nowMs ? asked : health.rest, this.stated.budgetHold(tuning, nowMs));
    return longest.untilMs > nowMs ? { state: 'holding', ...longest } : null;
  }

  /** Budgets and quotas are left out: a granted permit has already been counted against them. */
  isInterrupted(nowMs: number): boolean {
    return this.tuning.paused || this.heldUntilMs() > nowMs;
  }

  /** When a request may go: a time, or null for "when one in flight is done". */
  readyAtMs(nowMs: number): number | null {
    const readyAtMs = Math.max(this.bucket.readyAtMs(), this.lastSentAtMs + this.stated.leastGapMs);
    if (readyAtMs > nowMs + 0.01) {
      this.waitedForRate = true;
      return readyAtMs;
    }
    if (this.inFlight < this.slots(nowMs)) return nowMs;
    this.waitedForSlot();
    return null;
  }

  waitedForSlot(): void {
    this.waitedForRate = false;
    this.slotBoundShare += (1 - this.slotBoundShare) * 0.2;
  }

  /** The limits that this process asks a fleet to keep, apart from the learned rate. */
  claim(nowMs: number): { ceiling: number; burst: number; slots: number; gapMs: number; isAdaptive: boolean } {
    const isAdaptive = this.tuning.mode === 'adaptive';
    const latencyCap = isAdaptive ? Math.max(this.tuning.minRate, this.health.latency.capRate) : Infinity;
    const ceiling = Math.min(this.tuning.maxRate ?? Infinity, this.stated.ratePerSecond, latencyCap);
    return { ceiling, burst: this.burst, slots: this.slots(nowMs), gapMs: this.stated.leastGapMs, isAdaptive };
  }

  /** Takes up what the processes that share this target's budget have agreed on. */
  follow(shared: { rate: number; othersCeiling: number; asked: Hold | null; rest: Hold | null }, nowMs: number): void {
    const { health, stated } = this;
    health.controller.rate = shared.rate;
    this.othersCeiling = shared.othersCeiling;
    if (shared.asked) stated.hold = latest(stated.hold, shared.asked);
    if (shared.rest) health.rest = latest(health.rest, shared.rest);
    this.applyRate(nowMs);
  }

  take(nowMs: number, waitedElsewhere?: boolean): PermitState {
    // A target that was ready long before its turn came is held back by our capacity, and not by its rate.
    const isOnTime = nowMs - this.bucket.readyAtMs() < LATEST_TURN_MS + 1000 / this.allowedRate;
    const waited = waitedElsewhere ?? (this.waitedForRate && isOnTime);
    const wasPaced = waited && this.allowedRate >= this.health.controller.rate * 0.99;
    const send = this.health.controller.sent(nowMs);
    const previousSentAtMs = this.lastSentAtMs;
    // A hold leaves the bucket full, and a burst is the worst way to come back.
    if (this.heldUntilMs() > previousSentAtMs) this.bucket.setRate(this.allowedRate, 1, nowMs);
    this.bucket.take(nowMs);
    this.applyRate(nowMs);
    this.stated.spend(1, this.tuning, nowMs);
    this.lastSentAtMs = nowMs;
    this.waitedForRate = false;
    this.slotBoundShare *= 0.9;
    this.inFlight++;
    return { serial: this.stated.sentCount, send, wasPaced, holdsSlot: true, judged: false, previousSentAtMs };
  }

  /** Connecting takes time, so Crawl-delay counts from the moment that the request really goes. */
  sending(nowMs: number): void {
    this.lastSentAtMs = Math.max(this.lastSentAtMs, nowMs);
  }

  giveBack(state: PermitState, nowMs: number): void {
    this.freeSlot(state);
    this.bucket.giveBack();
    this.stated.spend(-1, this.tuning, nowMs);
    this.health.controller.log.remove(state.send);
    if (this.lastSentAtMs === state.send.atMs) this.lastSentAtMs = state.previousSentAtMs;
  }

  freeSlot(state: PermitState): void {
    if (state.holdsSlot) this.inFlight--;
    state.holdsSlot = false;
  }

  /** Acts on the head alone, so that no request slips out while the body is read and inspected. */
  answered(state: PermitState, status: number, headers: HeaderList, nowMs: number): void {
    // An answer that is later than the quickest may be to a request that arrived late, and Crawl-delay counts from there.
    const lateMs = nowMs - state.send.atMs - (this.quickestAnswerMs ?? 0);
    if (lateMs < 0 || this.quickestAnswerMs === null) this.quickestAnswerMs = nowMs - state.send.atMs;
    this.sending(state.send.atMs + Math.min(lateMs, LONGEST_LATENESS_MS));
    this.stated.readQuotas(state.serial, status, headers, nowMs);
    if (status === 429) {
      const feedback = { status, latencyMs: null, repeated: false, timedOut: false };
      this.judge(state, { ...feedback, verdict: 'throttled', kind: 'requisite' }, nowMs);
    }
    this.obeyRetryAfter(status, headers, nowMs);
    this.applyRate(nowMs);
  }

  obeyRetryAfter(status: number, headers: HeaderList, nowMs: number): void {
    this.stated.readRetryAfter(status, headers, this.tuning, nowMs);
  }

  judge(state: PermitState, feedback: Feedback, nowMs: number): void {
    if (state.judged) return;
    state.judged = true;
    this.health.judge(state.send, state.wasPaced, feedback, this.tuning, nowMs);
    this.applyRate(nowMs);
  }

  setCrawlDelay(seconds: number, nowMs: number): void {
    if (seconds * 1000 === this.stated.crawlDelayMs) return;
    this.stated.crawlDelayMs = seconds * 1000;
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
    const [state, stateText] = stop ? [stop.state, stop.reason] : this.describeBottleneck();
    const { controller, latency } = this.health;
    const limit = Math.min(controller.limit ?? Infinity, latency.capacity ?? Infinity);
    return {
      state,
      stateText,
      untilMs: stop?.untilMs ?? null,
      allowedRate: stop ? 0 : finiteOrNull(this.allowedRate),
      learnedLimit: finiteOrNull(limit),
      inFlight: this.inFlight,
      refusalsLeft: this.tuning.refusalBudget,
      tuning: this.tuning,
    };
  }

  memory(nowMs: number): PaceMemory {
    const longest = latest(this.stated.serverHold, this.health.rest);
    return {
      limit: this.health.controller.limit ?? undefined,
      serverCapacity: this.health.latency.capacity ?? undefined,
      hold: longest.untilMs > nowMs ? longest : undefined,
      parkedReason: this.health.parkedReason ?? undefined,
      crawlDelaySeconds: this.stated.crawlDelayMs / 1000 || undefined,
      lastSentAtMs: finiteOrNull(this.lastSentAtMs) ?? undefined,
      spent: this.stated.budget.minutes.length > 0 ? this.stated.budget.minutes : undefined,
    };
  }

  /** Names what keeps a target that is sending from going faster. */
  private describeBottleneck(): [PaceState, string] {
    const { mode, maxRate, concurrency } = this.tuning;
    const { controller, latency, breaker } = this.health;
    const { crawlDelayMs, quota } = this.stated;
    const binds = (rate: number): boolean => rate < Infinity && rate <= this.allowedRate * 1.001;
    if (breaker.isOpen) return ['probing', 'Probing, one request at a time'];
    if (binds(1000 / crawlDelayMs)) return ['crawl-delay', `Crawl-delay: ${crawlDelayMs / 1000} s`];
    if (binds(quota.ratePerSecond)) return ['quota', 'Spreading its stated quota'];
    if (this.slotBoundShare > SLOT_BOUND_SHARE) return ['in-flight-cap', `At its cap of ${concurrency} in flight`];
    if (binds(this.othersCeiling) && !binds(maxRate ?? Infinity))
      return ['ceiling', 'At the ceiling of another process'];
    if (mode === 'fixed') return ['ceiling', maxRate === null ? 'Unpaced' : `Fixed at ${formatRate(maxRate)}`];
    if (binds(maxRate ?? Infinity)) return ['ceiling', 'At your ceiling'];
    if (controller.rate === Infinity) return ['ceiling', 'Unpaced'];
    if (latency.capRate <= controller.rate) return ['latency', 'Leaving a slow server room'];
    return [controller.phase, PHASE_TEXT[controller.phase]];
  }

  private heldUntilMs(): number {
    return Math.max(this.stated.hold.untilMs, this.health.rest.untilMs);
  }

  private slots(nowMs: number): number {
    return this.health.breaker.isOpen || this.stated.quota.isStale(nowMs) ? 1 : this.tuning.concurrency;
  }

  private get burst(): number {
    const { controller, latency } = this.health;
    // Near a known limit a burst is what tips it over; only enough is kept to make up for late timers.
    const nearLimit = controller.limit !== null || latency.capRate < Infinity;
    return Math.min(this.tuning.burst, nearLimit ? 1.15 + this.allowedRate / 100 : Math.max(2, this.allowedRate / 10));
  }

  private applyRate(nowMs: number): void {
    const { controller, latency } = this.health;
    const { minRate, maxRate } = this.tuning;
    controller.rate = Math.min(maxRate ?? Infinity, Math.max(minRate, Math.min(controller.rate, latency.capRate)));
    this.bucket.setRate(this.allowedRate, this.burst, nowMs);
  }
}

function finiteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}
