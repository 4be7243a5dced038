import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { PaceState } from '../protocol/views.ts';
import { describeBottleneck } from './bottleneck.ts';
import { mayBeRefusal } from './doubts.ts';
import { TargetHealth } from './health.ts';
import type { Feedback, LogDecision, PaceMemory, PaceView, RandomSource } from './limiter.ts';
import { type Hold, latest } from './limiter.ts';
import { LONGEST_VERDICT_MS, OpenRequests } from './open-requests.ts';
import { retryAfterMs } from './rate-headers.ts';
import type { SentRequest } from './send-log.ts';
import { hasBudget, StatedLimits } from './stated-limits.ts';
import { TokenBucket } from './token-bucket.ts';

const LATEST_TURN_MS = 100;
const TIMER_SLACK_MS = 2;
const LONGEST_LATENESS_MS = 200;
/** An answer that is later than this is a slow page, and no longer a passing stall. */
const STALL_MS = 600;
/** Above this, requests have of late mostly waited for a free slot and not for the rate. */
const SLOT_BOUND_SHARE = 0.4;

export interface PermitState {
  serial: number;
  send: SentRequest;
  wasPaced: boolean;
  judged: boolean;
  previousSentAtMs: number;
  hasRetryAfter?: boolean;
}

/** Joins one target's health, stated limits and tuning into the time of its next request. */
export class TargetPace {
  readonly health: TargetHealth;
  readonly stated: StatedLimits;
  private readonly bucket: TokenBucket;
  lastSentAtMs: number;
  /** For a shared server: its refusals are counted, but do not yet bind. */
  isWatching: boolean;
  /** The lowest ceiling among the other processes that share this target's budget. */
  private othersCeiling = Infinity;
  /** The requests that hold a slot. */
  private readonly inFlight = new Set<SentRequest>();
  private readonly open = new OpenRequests();
  private waitedForRate = false;
  private slotBoundShare = 0;

  constructor(
    private tuning: Tuning,
    memory: PaceMemory,
    nowMs: number,
    random: RandomSource,
    private readonly note: LogDecision,
    private readonly isOfManyHosts = false,
  ) {
    this.isWatching = isOfManyHosts;
    this.health = new TargetHealth(tuning, memory, nowMs, random, note);
    this.bucket = new TokenBucket(nowMs, random);
    this.stated = new StatedLimits(memory, note);
    this.lastSentAtMs = memory.lastSentAtMs ?? -Infinity;
    this.applyRate(nowMs);
  }

  get allowedRate(): number {
    const { mode, maxRate } = this.tuning;
    const { controller, doubts } = this.health;
    const learned = mode === 'fixed' || this.isWatching || doubts.isDeciding ? Infinity : controller.rate;
    return Math.min(learned, maxRate ?? Infinity, this.loadRate, this.stated.ratePerSecond, this.othersCeiling);
  }

  private get loadRate(): number {
    const { mode, concurrency, burst } = this.tuning;
    return mode === 'fixed' ? Infinity : this.health.load.capRate(concurrency > 1 && burst > 1);
  }

  /** Two requests are to go together, since at its ceiling none would overlap by itself. */
  private get wantsPair(): boolean {
    const { controller, load } = this.health;
    const isAtCeiling = controller.limit === null && this.allowedRate === this.tuning.maxRate;
    return isAtCeiling && this.inFlight.size === 0 && this.burst >= 2 && load.needsPair(this.allowedRate);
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
    if (this.isWatching) return null;
    if (tuning.paused) return { state: 'paused', reason: 'Paused by you', untilMs: null };
    if (health.parkedReason) return { state: 'parked', reason: `Parked: ${health.parkedReason}`, untilMs: null };
    const asked = this.stated.serverHold;
    if (asked.untilMs - nowMs > tuning.maxWaitSeconds * 1000) {
      return { state: 'parked', reason: `Parked: ${asked.reason}`, untilMs: asked.untilMs };
    }
    const budgets = latest(this.stated.budgetHold(tuning, nowMs), health.budget.hold(tuning.refusalBudget, nowMs));
    const longest = latest(asked.untilMs > nowMs ? asked : health.rest, budgets);
    return longest.untilMs > nowMs ? { state: 'holding', ...longest } : null;
  }

  /** Budgets and quotas are left out: a granted permit has already been counted against them. */
  isInterrupted(nowMs: number): boolean {
    const isSpent = this.health.budget.left(this.tuning.refusalBudget, nowMs) === 0;
    return !this.isWatching && (this.tuning.paused || isSpent || this.heldUntilMs() > nowMs);
  }

  /** When a request may go: a time, or null for "when one in flight is done". */
  readyAtMs(nowMs: number, isAtNewPace = this.health.isAtNewPace(nowMs)): number | null {
    const readyAtMs = Math.max(this.bucket.readyAtMs(this.wantsPair ? 2 : 1), this.lastSentAtMs + this.leastGapMs);
    if (readyAtMs > nowMs + 0.01) {
      this.waitedForRate = true;
      return readyAtMs;
    }
    const atMs = this.inFlight.size < this.slots(nowMs) ? this.affordableAtMs(nowMs, isAtNewPace) : Infinity;
    if (atMs > nowMs) this.waitedForSlot();
    return atMs === Infinity ? null : atMs;
  }

  /** When the budget would cover a refusal of one more request, and of all that may yet be refused. */
  private affordableAtMs(nowMs: number, isAtNewPace: boolean): number {
    const [{ budget, refusalMs, controller }, { refusalBudget, mode }, { open }] = [this.health, this.tuning, this];
    if (refusalBudget === null) return nowMs;
    const left = budget.left(refusalBudget, nowMs);
    // One is kept back, since the last would stop the target.
    const affordable = left === refusalBudget ? Math.max(left, this.tuning.concurrency) : Math.max(1, left - 1);
    const patienceMs = Math.min(LONGEST_VERDICT_MS, refusalMs * 1.2 + 5);
    const rate = this.isWatching ? (controller.log.recentRate(16) ?? Infinity) : this.allowedRate;
    const needed = mode === 'adaptive' && isAtNewPace && rate < Infinity ? open.neededFor(rate) : Infinity;
    return Math.max(
      nowMs,
      open.doubtEndsAtMs,
      this.isWatching ? 0 : open.fewerAtMs(affordable, patienceMs),
      open.fewerAtMs(needed, STALL_MS),
      controller.gaps === 'free' ? 0 : (open.overdueSinceMs(nowMs) ?? -Infinity) + STALL_MS,
    );
  }

  /** Its server's other hosts have held it back, which is no reason to go faster. */
  waitedForOthers(): void {
    this.waitedForRate = false;
  }

  waitedForSlot(): void {
    this.waitedForRate = false;
    this.slotBoundShare += (1 - this.slotBoundShare) * 0.2;
  }

  /** The limits that this process asks a fleet to keep, apart from the learned rate. */
  claim(nowMs: number): { ceiling: number; burst: number; slots: number; gapMs: number; isAdaptive: boolean } {
    const isAdaptive = this.tuning.mode === 'adaptive';
    const latencyCap = isAdaptive ? Math.max(this.tuning.minRate, this.health.latency.capRate) : Infinity;
    const ceiling = Math.min(this.tuning.maxRate ?? Infinity, this.stated.ratePerSecond, latencyCap, this.loadRate);
    const left = this.health.budget.left(this.tuning.refusalBudget, nowMs);
    const slots = Math.min(this.slots(nowMs), left === this.tuning.refusalBudget ? Infinity : Math.max(1, left));
    return { ceiling, burst: this.burst, slots, gapMs: this.stated.leastGapMs, isAdaptive };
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

  /** `inFlight` counts this request, where another process counts the slots. */
  take(nowMs: number, waitedElsewhere?: boolean, inFlight = this.inFlight.size + 1): PermitState {
    // A target that was ready long before its turn came is held back by our capacity, and not by its rate.
    const isOnTime = nowMs - this.bucket.readyAtMs() < LATEST_TURN_MS + 1000 / this.allowedRate;
    const waited = waitedElsewhere ?? (this.waitedForRate && isOnTime);
    const wasPaced = waited && this.allowedRate >= this.health.controller.rate * 0.99;
    const send: SentRequest = { atMs: nowMs, outcome: 'accepted', rate: this.allowedRate, inFlight };
    this.health.controller.sent(send, this.isOfManyHosts || undefined);
    const previousSentAtMs = this.lastSentAtMs;
    // A hold leaves the bucket full, and a burst is the worst way to come back.
    if (this.heldUntilMs() > previousSentAtMs) this.bucket.setRate(this.allowedRate, 1, nowMs);
    this.bucket.take(nowMs);
    this.applyRate(nowMs);
    this.stated.spend(1, this.tuning, nowMs);
    this.lastSentAtMs = nowMs;
    this.waitedForRate = false;
    this.slotBoundShare *= 0.9;
    this.inFlight.add(send);
    this.open.add(send);
    return { serial: this.stated.sentCount, send, wasPaced, judged: false, previousSentAtMs };
  }

  /** Connecting takes time, so Crawl-delay counts from the moment that the request really goes. */
  sending(nowMs: number): void {
    this.lastSentAtMs = Math.max(this.lastSentAtMs, nowMs);
  }

  giveBack(state: PermitState, nowMs: number): void {
    this.freeSlot(state);
    this.open.close(state.send);
    this.bucket.giveBack();
    this.stated.spend(-1, this.tuning, nowMs);
    this.health.controller.log.remove(state.send);
    if (this.lastSentAtMs === state.send.atMs) this.lastSentAtMs = state.previousSentAtMs;
  }

  freeSlot(state: PermitState): void {
    this.inFlight.delete(state.send);
  }

  /** Its verdict is in, or there will be none. */
  close(state: PermitState, nowMs: number): void {
    this.open.close(state.send, nowMs);
  }

  /** Acts on the head alone, so that no request slips out while the body is read and inspected. */
  answered(state: PermitState, status: number, headers: HeaderList, nowMs: number): void {
    // A late answer may be to a request that arrived late, and a gap counts from there.
    const { atMostMs, probablyMs } = this.open.answered(state.send, nowMs, status >= 400);
    const { gaps } = this.health.controller;
    const lateMs = this.stated.leastGapMs > 0 || gaps === 'sure' ? atMostMs : gaps === 'even' ? probablyMs : 0;
    this.sending(state.send.atMs + Math.min(lateMs, gaps === 'free' ? LONGEST_LATENESS_MS : STALL_MS));
    this.stated.readQuotas(state.serial, status, headers, nowMs);
    state.hasRetryAfter = status >= 400 && retryAfterMs(headers, nowMs) !== null;
    if (mayBeRefusal(status) || state.hasRetryAfter) this.open.doubt(state.send);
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
    const [{ send, wasPaced, hasRetryAfter = false }, { tuning, isOfManyHosts }] = [state, this];
    const followsStall = this.open.hasStalled(Math.min(state.previousSentAtMs, send.atMs - LONGEST_LATENESS_MS), nowMs);
    this.health.judge({ send, feedback, wasPaced, hasRetryAfter, followsStall, isOfManyHosts, tuning, nowMs });
    this.applyRate(nowMs);
  }

  blameUrl({ send }: PermitState, feedback: Feedback, nowMs: number): void {
    if (this.tuning.refusalBudget === null) return;
    this.health.blameUrl(send, feedback, nowMs);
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
    // A ceiling under the starting rate takes that along, which is no wish to start again.
    const isNewStart = tuning.rate !== this.tuning.rate && tuning.maxRate === this.tuning.maxRate;
    if (
      controller.limit === null &&
      (isNewStart || (tuning.rate ?? Infinity) > Math.max(controller.rate, this.tuning.rate ?? Infinity))
    )
      controller.rate = tuning.rate ?? Infinity;
    if (tuning.mode === 'adaptive' && this.tuning.mode === 'fixed') {
      controller.rate = Math.min(this.tuning.maxRate ?? Infinity, controller.limit ?? Infinity);
    }
    this.tuning = tuning;
    this.applyRate(nowMs);
  }

  view(nowMs: number): PaceView {
    const stop = this.stop(nowMs);
    const { tuning, health, stated, allowedRate, loadRate, othersCeiling } = this;
    const isSlotBound = this.slotBoundShare > SLOT_BOUND_SHARE;
    const [state, stateText] = stop
      ? [stop.state, stop.reason]
      : describeBottleneck({ tuning, health, stated, allowedRate, loadRate, othersCeiling, isSlotBound });
    const { controller, latency } = this.health;
    const limit = Math.min(controller.limit ?? Infinity, latency.capacity ?? Infinity);
    return {
      state,
      stateText,
      untilMs: stop?.untilMs ?? null,
      allowedRate: stop ? 0 : finiteOrNull(this.allowedRate),
      learnedLimit: finiteOrNull(limit),
      inFlight: this.inFlight.size,
      refusalsLeft: finiteOrNull(this.health.budget.left(this.tuning.refusalBudget, nowMs)),
      tuning: this.tuning,
    };
  }

  memory(nowMs: number): PaceMemory {
    const longest = latest(this.stated.serverHold, this.health.rest);
    const refusedAtMs = this.health.budget.recent(nowMs);
    return {
      limit: this.health.controller.limit ?? undefined,
      connections: finiteOrNull(this.health.controller.connections) ?? undefined,
      refusedAtMs: refusedAtMs.length > 0 && this.tuning.refusalBudget !== null ? refusedAtMs : undefined,
      serverCapacity: this.health.latency.capacity ?? undefined,
      hold: longest.untilMs > nowMs ? longest : undefined,
      parkedReason: this.health.parkedReason ?? undefined,
      crawlDelaySeconds: this.stated.crawlDelayMs / 1000 || undefined,
      lastSentAtMs: finiteOrNull(this.lastSentAtMs) ?? undefined,
      spent: this.stated.budget.minutes.length > 0 ? this.stated.budget.minutes : undefined,
    };
  }

  private heldUntilMs(): number {
    return Math.max(this.stated.hold.untilMs, this.health.rest.untilMs);
  }

  private slots(nowMs: number): number {
    const { breaker, doubts, controller, load } = this.health;
    if (this.isWatching) return load.slots;
    if (breaker.isOpen || doubts.wantsCanary || this.stated.quota.isStale(nowMs)) return 1;
    const { concurrency, mode } = this.tuning;
    return mode === 'fixed' ? concurrency : Math.min(concurrency, controller.connections, load.slots);
  }

  /** A limiter may allow no burst at all, so near a known limit even a late request is not made up for. */
  private get leastGapMs(): number {
    const isNearLimit = this.health.controller.limit !== null && this.tuning.mode === 'adaptive' && !this.isWatching;
    return Math.max(this.stated.leastGapMs, isNearLimit ? 1000 / this.allowedRate - TIMER_SLACK_MS : 0);
  }

  private get burst(): number {
    const { controller, latency } = this.health;
    // Near a known limit a burst is what tips it over; only enough is kept to make up for late timers.
    const nearLimit = controller.limit !== null || latency.capRate < Infinity || this.loadRate < Infinity;
    const isClimbing =
      controller.rate < (this.tuning.maxRate ?? Infinity) &&
      this.tuning.refusalBudget !== null &&
      this.tuning.mode === 'adaptive';
    return Math.min(
      this.tuning.burst,
      nearLimit || isClimbing ? 1 + this.allowedRate / 250 : Math.max(2, this.allowedRate / 10),
    );
  }

  private applyRate(nowMs: number): void {
    const { controller, latency } = this.health;
    controller.rate = Math.max(this.tuning.minRate, Math.min(controller.rate, latency.capRate));
    this.bucket.setRate(this.allowedRate, this.burst, nowMs);
  }
}

function finiteOrNull(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}
