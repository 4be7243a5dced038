// Climb until the site refuses. Work out which limits would explain that, and cruise under a low one of them: the
// lower, the fewer refusals are left to spend. Step up as quiet time rules the low ones out, and rarely try beyond.
import { formatRate } from '../protocol/format.ts';
import { bestLimit, bestRestMs, type Candidate, fitLimit } from './limit-fit.ts';
import type { LogDecision } from './limiter.ts';
import { OPEN_MS, SendLog, type SentRequest } from './send-log.ts';

/** Adding a step per success grows the rate by that share of itself each second. */
const STEP = { climb: 0.35, recovery: 0.4 };
/** A slow try measures the limit closely. One towards a limit that held before has nothing to measure. */
const PROBE_STEP = { beyond: { first: 0.02, perExcess: 0.003 }, back: { first: 0.15, perExcess: 0.3 } };
const LARGEST_STEP_SHARE = 0.25;
const CRUISE_SHARE = 0.965;
/**
 * What one more refusal would cost, by how many are left: one or none, two, and more. `worth` is the share of the limit
 * that a crawl can still hope to use after it, and `lostMs` the same in time. A limit that has dropped is guessed at
 * the share `dropped` of what it was.
 */
const STAKES = [
  { worth: -0.3, lostMs: 600_000, dropped: 0.27 },
  { worth: 0.5, lostMs: 100_000, dropped: 0.33 },
  { worth: 0.52, lostMs: 80_000, dropped: 0.35 },
] as const;
/** Taken off `worth` where a refusal tends to bring a penalty, or would not tell one long window from another. */
const WORTH_LOST = { penalty: 0.2, longWindow: 0.6 };
const RESTART_SHARE = 0.7;
/** What is kept of a strict limit after a refusal, and after the last but one. */
const STRICT_CUT = { usual: 0.85, last: 0.72 };
/** A chance that is worth acting on. */
const LIKELY = 0.25;
/** A pace that was not kept for this long before its refusal has used up a burst, so the limit is well under it. */
const RUSH = { ms: 8000, keptShare: 0.8, highestShare: 0.8 };
/** A limit this far under the pace that was refused rests on the fit alone. */
const VAGUE_SHARE = 0.7;
const LEAST_STEP = 1.03;
const SMALL_GAIN = { usual: 1.12, last: 1.5 };
const BORNE_AFTER_MS = 20_000;
/** A pace that is a little over the limit can hold for minutes, while it uses up a burst. */
const SURELY_BORNE_SHARE = 0.8;
/** A fit replays the whole log, so it is made ever more rarely after a refusal, and at last not at all. */
const REFIT = { everyMs: 1500, shareOfQuiet: 0.1, forMs: 240_000 };
/**
 * The quiet time before a try beyond the limit. It doubles with each that is refused. After a site has stayed shut, the
 * longest window is assumed, which is mostly too low.
 */
const PROBE_AFTER_MS = {
  shut: 30_000,
  unconfirmed: 60_000,
  confirmed: 300_000,
  penalty: 90_000,
  longest: 1_800_000,
  shareWithoutBudget: 0.25,
};
/** The usual limits count over ten seconds at most. */
export const FIRST_REST_MS = 11_000;
/** Once a limit is known, the log has to reach back over a probe. */
const EVIDENCE_MS = 900_000;

export type Phase = 'climbing' | 'recovering' | 'cruising' | 'probing';

/** What the refusals so far have taught. It is replaced whole, so that a lesson can be taken back. */
interface Belief {
  limit: number | null;
  /** The requests in flight that the site allows, if that seems to be what it counts. */
  connections: number;
  /** The highest belief in a limit that has held for a while. */
  borne: number;
  /** The limit before it dropped, and how long that had held. */
  former: { limit: number; heldMs: number } | null;
  /** Older requests met another limit. */
  evidenceSinceMs: number;
  refusals: number;
  refusedRate: number;
  /** The most that may be believed without a probe. */
  highest: number;
  refusedAtMs: number;
  failedProbes: number;
  /** How long the site has stayed shut after a refusal, when a first rest was too short. */
  shutMs: number;
  /** It refuses with a challenge or a block page, which tends to bring a penalty. */
  isCostly: boolean;
  /** The limiter probably allows no burst at all. */
  isStrict: boolean;
}

const NO_BELIEF: Belief = {
  limit: null,
  connections: Infinity,
  borne: 0,
  former: null,
  evidenceSinceMs: 0,
  refusals: 0,
  refusedRate: Infinity,
  highest: Infinity,
  refusedAtMs: -Infinity,
  failedProbes: 0,
  shutMs: 0,
  isCostly: false,
  isStrict: false,
};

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
  /** The limits that the last fit of a refusal gave, at each of the stakes. */
  private fitted: { refusedAtMs: number; limits: number[] } | null = null;
  /** The last fit left much room above the limit that was chosen. */
  private mayBeHigher = false;
  /** What the last fit asks for, at each of the stakes. */
  private restsMs: number[] = [];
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

  get isStrict(): boolean {
    return this.belief.isStrict;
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
    else if (this.probingSinceMs !== null) this.probe(this.limit, this.probingSinceMs, mayGrow, nowMs);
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
    const fit = learns ? this.learn(refusal, usedRate) : [];
    this.rate = Math.max(floor, Math.min(before, isFirst ? Math.min(usedRate / 2, this.cruiseRate) : before * 0.7));
    this.cutAtMs = nowMs;
    this.probingSinceMs = null;
    const change = this.rate < before ? `Cut from ${formatRate(before)} to` : 'Staying at the floor of';
    const counted = this.connections < Infinity ? `, or ${this.connections} at once` : '';
    const outlook = learns ? ` The limit looks like ${formatRate(this.limit)}${counted}.` : '';
    this.note('cut', `${change} ${formatRate(this.rate)} after ${cause}.${outlook}`);
    if (fit.length > 0) this.restsMs = STAKES.map(({ lostMs }) => bestRestMs(fit, lostMs) + 500);
    return this.restMs(left);
  }

  private restMs(left: number): number {
    return Math.max(this.belief.shutMs, this.restsMs[stakesIndex(left)] ?? FIRST_REST_MS);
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
    return fitLimit(this.log.all(send), this.belief.evidenceSinceMs, this.usedRate(send)).length > 0;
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

  /** From the first refusal after a success. */
  private learn({ send, left, floor, isPlain, followsStall }: Refusal, usedRate: number): Candidate[] {
    const old = this.belief;
    const { atMs } = send;
    send.outcome = 'limit';
    const wasProbing = this.probingSinceMs !== null;
    // A refusal while recovering comes from a window that is still full of the earlier rush.
    const refusedRate = Math.max(usedRate, this.phase === 'recovering' ? this.cruiseRate : 0);
    const sends = this.log.all(send);
    const isCrowded =
      isPlain && send.inFlight > 1 && sends.filter(({ inFlight }) => inFlight >= send.inFlight).length <= 2;
    const next: Belief = { ...old, refusedRate, refusedAtMs: atMs, refusals: old.refusals + 1, isCostly: !isPlain };
    const wasKept = this.log.acceptedRate(atMs - RUSH.ms, atMs) > refusedRate * RUSH.keptShare;
    next.highest = refusedRate * (wasKept ? 1 : RUSH.highestShare);
    next.connections = isCrowded ? send.inFlight - 1 : Infinity;
    next.failedProbes += Number(wasProbing);
    let fit = fitLimit(sends, old.evidenceSinceMs, refusedRate);
    this.wasExplained = fit.length > 0;
    const isBunched = old.isStrict || (followsStall && isPlain && (old.borne === old.limit || !this.wasExplained));
    if (old.limit !== null && isBunched && !wasProbing && !isCrowded) {
      // A request that was held up on its way has probably arrived too close to the next. If not, the next refusal tells.
      const limit = Math.max(floor, old.limit * (left > 1 ? STRICT_CUT.usual : STRICT_CUT.last));
      this.believe(
        { ...next, limit, borne: limit, isStrict: atMs - old.refusedAtMs > 10_000, evidenceSinceMs: atMs + 1 },
        atMs,
      );
      return [];
    }
    const isStale = atMs - old.refusedAtMs > REFIT.forMs && old.borne === old.limit;
    if (old.limit !== null && !wasProbing && !isCrowded && (!this.wasExplained || isStale)) {
      // The limit has dropped, and by how much the log cannot tell.
      const former = old.former ?? { limit: old.borne || refusedRate, heldMs: atMs - this.startedAtMs };
      const limit = refusedRate * STAKES[stakesIndex(left)].dropped;
      this.believe(
        { ...NO_BELIEF, limit: Math.max(floor, limit), former, refusedAtMs: atMs, evidenceSinceMs: atMs + 1 },
        atMs,
      );
      return [];
    }
    if (!this.wasExplained) {
      next.evidenceSinceMs = this.probingSinceMs ?? old.refusedAtMs + 1;
      fit = fitLimit(sends, next.evidenceSinceMs, refusedRate);
    }
    if (isCrowded) next.highest = refusedRate;
    const fitted = isCrowded ? refusedRate : this.choose(fit, left, next) || refusedRate * 0.7;
    // A small gain is not worth leaving a pace that has held for minutes, nor the last refusal where a window is long.
    const hasHeld = atMs - old.refusedAtMs > PROBE_AFTER_MS.confirmed && fitted < old.borne * SMALL_GAIN.usual;
    const isRisky = left <= 1 && old.shutMs > 0 && refusedRate < old.borne * SMALL_GAIN.last;
    if (wasProbing && (hasHeld || isRisky)) next.highest = old.borne;
    const borne = wasProbing || old.limit === null ? old.borne * (left > 1 ? 1 : SURELY_BORNE_SHARE) : 0;
    const limit = Math.max(floor, Math.min(refusedRate, Math.max(Math.min(fitted, next.highest), borne)));
    const isStrict = wasKept && chanceOf(fit, (found) => found.isStrict === true) > LIKELY;
    this.believe({ ...next, limit, borne: Math.min(old.borne, limit), isStrict }, atMs);
    return fit;
  }

  /** 0 if there is no candidate. */
  private choose(fit: Candidate[], left: number, { isCostly, shutMs, highest, refusedAtMs } = this.belief): number {
    const lost = isCostly ? WORTH_LOST.penalty : shutMs > 0 ? WORTH_LOST.longWindow : 0;
    const limits = STAKES.map(({ worth }) => Math.min(highest, bestLimit(fit, worth - lost, CRUISE_SHARE)));
    const limit = limits[stakesIndex(left)] as number;
    this.fitted = { refusedAtMs, limits };
    this.mayBeHigher = chanceOf(fit, ({ ratePerSecond }) => ratePerSecond > limit * 1.2) > LIKELY;
    return limit;
  }

  /** The first success after refusals. Those that were in flight, and how long the site stayed shut, are known now. */
  private reopen({ atMs }: SentRequest, left: number, nowMs: number): void {
    const { limit, evidenceSinceMs, refusedRate, refusedAtMs, connections, borne } = this.belief;
    const [wasShut, shutMs] = [this.refusedInARow > 1, atMs - refusedAtMs];
    this.refusedInARow = 0;
    if (limit === null) return;
    const fit = connections < Infinity ? [] : fitLimit(this.log.all(), evidenceSinceMs, refusedRate);
    if (wasShut && shutMs < 130_000) this.belief = { ...this.belief, shutMs };
    const revised = Math.max(borne, this.choose(fit, left) || limit);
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
    const { former, refusals, failedProbes, shutMs, connections, refusedRate, isCostly } = belief;
    const isVague = this.mayBeHigher || (refusedRate < Infinity && limit < refusedRate * VAGUE_SHARE);
    // A limit that is vague, or rests on one refusal that may be bad luck, is worth the last refusal but one.
    const isDoubtful = former !== null || ((refusals <= 1 || isVague) && failedProbes === 0);
    const doubtfulMs = shutMs > 0 ? PROBE_AFTER_MS.shut : Math.max(PROBE_AFTER_MS.unconfirmed, 40_000 / limit);
    const usualMs = (isDoubtful ? doubtfulMs : PROBE_AFTER_MS.confirmed) + (isCostly ? PROBE_AFTER_MS.penalty : 0);
    const baseMs = former ? Math.min(240_000, Math.max(20_000, former.heldMs * 0.5)) : usualMs;
    const dueMs = Math.max(
      baseMs * (former ? 1.3 : 2) ** failedProbes * (left === Infinity ? PROBE_AFTER_MS.shareWithoutBudget : 1),
      failedProbes > 0 ? shutMs * 10 : 0,
    );
    if (quietMs < Math.min(dueMs, PROBE_AFTER_MS.longest) || left < (isDoubtful ? 2 : 3)) return;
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
    const { refusedAtMs, refusedRate, evidenceSinceMs, shutMs, failedProbes } = this.belief;
    // The log may no longer reach back over all that a long window has shown.
    if (failedProbes > 0 && shutMs > 60_000) return false;
    const sinceMs = nowMs - refusedAtMs;
    const isDue = nowMs - this.fittedAtMs > Math.max(REFIT.everyMs, sinceMs * REFIT.shareOfQuiet);
    if (!isDue || this.connections < Infinity) return false;
    this.fittedAtMs = nowMs;
    if (sinceMs <= REFIT.forMs) this.choose(fitLimit(this.log.all(), evidenceSinceMs, refusedRate), left);
    const better =
      this.fitted?.refusedAtMs === refusedAtMs
        ? Math.min(this.belief.highest, this.fitted.limits[stakesIndex(left)] as number)
        : 0;
    if (better < limit * LEAST_STEP) return false;
    this.believe({ limit: better }, nowMs);
    return true;
  }

  private probe(limit: number, sinceMs: number, mayGrow: boolean, nowMs: number): void {
    const { former } = this.belief;
    const excessShare = Math.max(0, this.rate / this.cruiseRate - 1);
    const { first, perExcess } = PROBE_STEP[former ? 'back' : 'beyond'];
    this.grow(mayGrow ? Math.min(STEP.climb, first + excessShare * perExcess) : 0);
    if (former) this.rate = Math.min(this.rate, former.limit * CRUISE_SHARE);
    // No burst or window explains this many requests over the old limit: ten seconds' worth, or a whole rest's.
    const probedSeconds = (nowMs - sinceMs) / 1000;
    const excessRequests = (this.log.acceptedRate(sinceMs, nowMs) - limit) * probedSeconds;
    if (excessRequests < Math.max(20, limit * Math.max(10, this.restMs(2) / 1000)) && probedSeconds < 300) return;
    // A large burst or a long window may yet explain it, so the old refusals stay evidence until one is unexplained.
    const { connections, shutMs, evidenceSinceMs, refusedAtMs, refusals, borne } = this.belief;
    const kept = { connections, shutMs, evidenceSinceMs, refusedAtMs, refusals, borne };
    const known = former && { limit: former.limit, refusals: 2, evidenceSinceMs: sinceMs, refusedAtMs: -Infinity };
    this.believe({ ...NO_BELIEF, ...kept, ...known }, nowMs);
    this.note('limit', `The limit has risen: no refusal at ${formatRate(this.rate)}.`);
  }
}

const stakesIndex = (left: number): 0 | 1 | 2 => (left >= 3 ? 2 : left >= 2 ? 1 : 0);

const chanceOf = (fit: Candidate[], test: (found: Candidate) => boolean): number =>
  fit.filter(test).reduce((sum, { weight }) => sum + weight, 0);
