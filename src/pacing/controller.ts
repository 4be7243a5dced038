// Climb until the site refuses. Work out which limits would explain that, and cruise under a low one of them: the
// lower, the fewer refusals are left to spend. Step up as quiet time rules the low ones out, and rarely try beyond.
import { formatRate } from '../protocol/format.ts';
import {
  atStakes,
  type Belief,
  CRUISE_SHARE,
  FIT_LASTS_MS,
  fittedLimit,
  learn,
  NO_BELIEF,
  PROBE_AFTER_MS,
  probeAfterMs,
  withFit,
} from './belief.ts';
import { fitLimit } from './limit-fit.ts';
import type { LogDecision } from './limiter.ts';
import { OPEN_MS, SendLog, type SentRequest } from './send-log.ts';

/** Adding a step per success grows the rate by that share of itself each second. */
const STEP = { climb: 0.35, recovery: 0.4 };
/** A slow try measures the limit closely. One towards a limit that held before has nothing to measure. */
const PROBE_STEP = { beyond: { first: 0.02, perExcess: 0.003 }, back: { first: 0.15, perExcess: 0.3 } };
const LARGEST_STEP_SHARE = 0.25;
const RESTART_SHARE = 0.7;
/** A pace that was not kept for this long before its refusal was a rush. */
const RUSH = { ms: 8000, keptShare: 0.8 };
const LEAST_STEP = 1.03;
const NEAR_SHARE = 1.5;
const BORNE_AFTER_MS = 20_000;
/** A fit replays the whole log, so it is made ever more rarely after a refusal, and at last not at all. */
const REFIT = { everyMs: 1500, shareOfQuiet: 0.1 };
/** The usual limits count over ten seconds at most. */
export const FIRST_REST_MS = 11_000;
/** Once a limit is known, the log has to reach back over a probe. */
const EVIDENCE_MS = 900_000;

export type Phase = 'climbing' | 'recovering' | 'cruising' | 'probing';

export interface Refusal {
  send: SentRequest;
  cause: string;
  /** False for a failure that is worth a cut, but may have nothing to do with a limit. */
  showsLimit: boolean;
  /** It came by its status alone, as those of a limit on connections do. */
  isPlain: boolean;
  followsStall: boolean;
  /** Of the budget, after this one. */
  left: number;
  floor: number;
}

/** Moves one target's rate. */
export class Controller {
  readonly log = new SendLog();
  /** One limiter would explain the last refusal together with those before it. */
  wasExplained = true;
  private belief: Belief;
  private readonly beforeRefusal = new WeakMap<SentRequest, { belief: Belief; rate: number }>();
  private probingSinceMs: number | null = null;
  private cutAtMs = -Infinity;
  /** Refusals since the last success. */
  private refusedInARow = 0;
  private fittedAtMs = 0;
  /** What the last fit asks for, at each of the stakes. */
  private restsMs: number[] | null = null;
  private readonly startedAtMs: number;

  constructor(
    public rate: number,
    { limit = null, connections = Infinity }: { limit?: number | null; connections?: number },
    /** When the limit that is believed in last changed. */
    private changedAtMs: number,
    private readonly note: LogDecision,
  ) {
    this.belief = { ...NO_BELIEF, limit, connections, refusals: limit === null ? 0 : 2 };
    this.startedAtMs = changedAtMs;
    if (limit !== null) this.rate = Math.min(rate, limit / 2);
  }

  get limit(): number | null {
    return this.belief.limit;
  }

  get connections(): number {
    return this.belief.connections;
  }

  get gaps(): Belief['gaps'] {
    return this.belief.gaps;
  }

  get phase(): Phase {
    if (this.limit === null) return 'climbing';
    if (this.probingSinceMs !== null) return 'probing';
    return this.rate < this.cruiseRate * 0.97 ? 'recovering' : 'cruising';
  }

  private get cruiseRate(): number {
    return (this.limit ?? Infinity) * CRUISE_SHARE;
  }

  sent(
    send: SentRequest,
    keepsEvidence = this.limit !== null || this.belief.refusedAtMs > send.atMs - EVIDENCE_MS,
  ): void {
    this.log.add(send, keepsEvidence ? EVIDENCE_MS : OPEN_MS);
  }

  accepted(send: SentRequest, mayGrow: boolean, left: number, nowMs: number): void {
    // An answer to a request from before the last cut says nothing about the pace since.
    if (send.atMs <= this.cutAtMs) return;
    if (this.refusedInARow > 0) this.reopen(send, left, nowMs);
    if (this.limit === null) this.grow(mayGrow ? STEP.climb : 0);
    else if (this.probingSinceMs !== null) this.probe(this.limit, this.probingSinceMs, mayGrow, left, nowMs);
    else {
      this.grow(mayGrow ? STEP.recovery : 0);
      this.rate = Math.min(this.rate, this.cruiseRate);
      if (this.phase === 'cruising' || this.connections < Infinity) this.cruise(this.limit, mayGrow, left, nowMs);
    }
  }

  /** Returns how long the site probably needs before it will answer again, in ms. */
  refused(refusal: Refusal, nowMs: number): number {
    const { send, cause, showsLimit, left, floor } = refusal;
    // Challenges that go on are a penalty, which says nothing of the limit.
    send.outcome = showsLimit && refusal.isPlain ? 'shut' : 'failed';
    if (send.atMs <= this.cutAtMs) return this.restMs(left);
    const [before, usedRate] = [Math.min(this.rate, send.rate), this.usedRate(send)];
    const isFirst = this.refusedInARow++ === 0;
    this.beforeRefusal.set(send, { belief: this.belief, rate: this.rate });
    const learns = isFirst && showsLimit && this.log.size > 1;
    if (learns) this.learn(refusal, usedRate);
    this.rate = Math.max(floor, Math.min(before, isFirst ? Math.min(usedRate / 2, this.cruiseRate) : before * 0.7));
    this.cutAtMs = nowMs;
    this.probingSinceMs = null;
    const change = this.rate < before ? `Cut from ${formatRate(before)} to` : 'Staying at the floor of';
    const counted = this.connections < Infinity ? `, or ${this.connections} at once` : '';
    const outlook = learns ? ` The limit looks like ${formatRate(this.limit)}${counted}.` : '';
    this.note('cut', `${change} ${formatRate(this.rate)} after ${cause}.${outlook}`);
    return this.restMs(left);
  }

  private restMs(left: number): number {
    return Math.max(this.belief.shutMs, this.restsMs ? atStakes(this.restsMs, left) : FIRST_REST_MS);
  }

  /** The last refusals, oldest first, have turned out to be about their URLs, and not about the pace. */
  withdraw(sends: SentRequest[]): void {
    for (const send of sends) send.outcome = 'accepted';
    Object.assign(this, sends.map((send) => this.beforeRefusal.get(send)).find(Boolean), { refusedInARow: 0 });
  }

  /** Takes over what another process has found. */
  adoptLimit(limit: number, connections: number, nowMs: number): void {
    if (limit === this.limit) return;
    this.believe({ ...NO_BELIEF, limit, connections, refusals: 2, evidenceSinceMs: nowMs }, nowMs);
    this.rate = Math.min(this.rate, limit / 2);
  }

  forgetLimit(nowMs: number): void {
    this.believe({ ...NO_BELIEF, evidenceSinceMs: nowMs }, nowMs);
  }

  /** Whether one limiter would explain all the refusals in the log. */
  isExplained(send: SentRequest): boolean {
    return fitLimit(this.log.all(send), this.belief.evidenceSinceMs, this.usedRate(send), true).length > 0;
  }

  private believe(changes: Partial<Belief>, nowMs: number): void {
    this.belief = { ...this.belief, ...changes };
    this.changedAtMs = nowMs;
    this.probingSinceMs = null;
  }

  /** The pace really kept, which may be far under the allowance. */
  private usedRate({ rate }: SentRequest): number {
    const recent = this.log.recentRate(6);
    if (recent === null) return Number.isFinite(rate) ? rate : 10;
    return Math.min(rate, rate === Infinity ? recent : recent * 1.8);
  }

  private grow(step: number): void {
    this.rate += Math.min(step, this.rate * LARGEST_STEP_SHARE);
  }

  private learn({ send, left, floor, isPlain, followsStall }: Refusal, usedRate: number): void {
    const { log, probingSinceMs, startedAtMs } = this;
    send.outcome = 'limit';
    const sends = log.all(send);
    // A refusal while recovering comes from a window that is still full of the earlier rush.
    const refusedRate = Math.max(usedRate, this.phase === 'recovering' ? this.cruiseRate : 0);
    const wasRushed = log.acceptedRate(send.atMs - RUSH.ms, send.atMs) <= refusedRate * RUSH.keptShare;
    const evidence = { sends, refusedRate, wasRushed, isPlain, followsStall, probingSinceMs, startedAtMs, left, floor };
    const { belief, wasExplained, restsMs } = learn(this.belief, evidence);
    this.believe(belief, send.atMs);
    this.wasExplained = wasExplained;
    this.restsMs = restsMs ?? this.restsMs;
  }

  /** Fits the last refusal again, with the requests since. */
  private refit(left: number): void {
    const { evidenceSinceMs, refusedRate, connections, metStall } = this.belief;
    const fit = connections < Infinity ? [] : fitLimit(this.log.all(), evidenceSinceMs, refusedRate, metStall);
    this.belief = withFit(this.belief, fit, left);
  }

  /** The first success after refusals. Those that were in flight, and how long the site stayed shut, are known now. */
  private reopen({ atMs }: SentRequest, left: number, nowMs: number): void {
    const { limit, refusedAtMs, borne } = this.belief;
    const [wasShut, shutMs] = [this.refusedInARow > 1, atMs - refusedAtMs];
    this.refusedInARow = 0;
    if (limit === null) return;
    if (wasShut && shutMs < 130_000) this.belief = { ...this.belief, shutMs };
    this.refit(left);
    const revised = Math.max(borne, fittedLimit(this.belief, left) || limit);
    this.believe({ limit: revised }, nowMs);
    this.rate = Math.max(this.rate, revised * RESTART_SHARE);
  }

  private cruise(limit: number, mayGrow: boolean, left: number, nowMs: number): void {
    const { belief } = this;
    const quietMs = nowMs - this.changedAtMs;
    if (quietMs > BORNE_AFTER_MS && belief.borne < limit) {
      this.belief = { ...belief, borne: limit };
      this.note('limit', `Cruising at ${formatRate(this.cruiseRate)}, just under a limit of ${formatRate(limit)}.`);
    }
    if (mayGrow && this.stepsUp(limit, left, nowMs)) return;
    if (quietMs < probeAfterMs(this.belief, limit, left)) return;
    const { connections, refusals } = belief;
    if (mayGrow) {
      this.probingSinceMs = nowMs;
      this.note('probe', `Trying above ${formatRate(limit)} to see whether the limit has risen.`);
    } else if (connections < Infinity && quietMs > PROBE_AFTER_MS.confirmed * 2 ** (refusals - 1)) {
      this.believe({ connections: connections + 1 }, nowMs);
      this.note('probe', `Trying ${connections + 1} requests at once, to see whether the site allows that now.`);
    }
  }

  /** Each accepted request rules out the lowest explanations of the last refusal, and expired refusals lower the stakes. */
  private stepsUp(limit: number, left: number, nowMs: number): boolean {
    const { refusedAtMs, shutMs, failedProbes } = this.belief;
    // The log may no longer reach back over all that a long window has shown.
    if (failedProbes > 0 && shutMs > 60_000) return false;
    const sinceMs = nowMs - refusedAtMs;
    const isDue = nowMs - this.fittedAtMs > Math.max(REFIT.everyMs, sinceMs * REFIT.shareOfQuiet);
    if (!isDue || this.connections < Infinity) return false;
    this.fittedAtMs = nowMs;
    if (sinceMs <= FIT_LASTS_MS) this.refit(left);
    const better = fittedLimit(this.belief, left);
    if (better < limit * LEAST_STEP) return false;
    this.believe({ limit: better }, nowMs);
    return true;
  }

  private probe(limit: number, sinceMs: number, mayGrow: boolean, left: number, nowMs: number): void {
    const { former } = this.belief;
    const excessShare = Math.max(0, this.rate / this.cruiseRate - 1);
    const { first, perExcess } = PROBE_STEP[former ? 'back' : 'beyond'];
    this.grow(mayGrow ? Math.min(STEP.climb, first + excessShare * perExcess) : 0);
    if (former) this.rate = Math.min(this.rate, former.limit * CRUISE_SHARE);
    // No burst or window explains this many requests over the old limit: ten seconds' worth, or a whole rest's.
    const probedSeconds = (nowMs - sinceMs) / 1000;
    const excessRequests = (this.log.acceptedRate(sinceMs, nowMs) - limit) * probedSeconds;
    if (excessRequests < Math.max(20, limit * Math.max(10, this.restMs(2) / 1000)) && probedSeconds < 300) return;
    // The longest window is ruled out, but a shorter one may be near, and a slow try measures it better than a climb.
    if (!former && this.belief.shutMs > 0) {
      this.refit(left);
      const better = fittedLimit(this.belief, left);
      if (better > limit * LEAST_STEP && better < this.rate * NEAR_SHARE) {
        this.believe({ limit: better }, nowMs);
        this.probingSinceMs = nowMs;
        return;
      }
    }
    // A large burst or a long window may yet explain it, so the old refusals stay evidence until one is unexplained.
    const { connections, shutMs, evidenceSinceMs, refusedAtMs, refusals, borne, gaps } = this.belief;
    const kept = { connections, shutMs, evidenceSinceMs, refusedAtMs, refusals, borne, gaps };
    const known = former && { limit: former.limit, refusals: 2, evidenceSinceMs: sinceMs, refusedAtMs: -Infinity };
    this.believe({ ...NO_BELIEF, ...kept, ...known }, nowMs);
    this.note('limit', `The limit has risen: no refusal at ${formatRate(this.rate)}.`);
  }
}
