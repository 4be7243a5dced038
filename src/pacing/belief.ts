// What a target's refusals have taught, as pure functions: which limit to go by, and when to try beyond it.
import { bestLimit, bestRestMs, type Candidate, fitLimit } from './limit-fit.ts';
import type { SentRequest } from './send-log.ts';

export const CRUISE_SHARE = 0.965;
/**
 * What one more refusal would cost, by how many are left: one or none, two, and more. `worth` is the share of the limit
 * that a crawl can still hope to use after it, and `lostMs` the same in time. The last refusal stops the target, so it
 * counts as a loss. A limit that has dropped is guessed at the share `dropped` of what it was.
 */
const STAKES = [
  { worth: -1, lostMs: 600_000, dropped: 0.27 },
  { worth: 0.5, lostMs: 100_000, dropped: 0.33 },
  { worth: 0.52, lostMs: 80_000, dropped: 0.35 },
] as const;
/** Taken off `worth` where a refusal tends to bring a penalty, or would not tell one long window from another. */
const WORTH_LOST = { penalty: 0.2, longWindow: 0.6 };
/** What is kept of a strict limit after a refusal, and after the last but one. */
const STRICT_CUT = { usual: 0.85, last: 0.72 };
/** Chances that are worth acting on: where that costs pace, and where it costs next to nothing. */
const CHANCE = { likely: 0.25, possible: 0.02 };
/** The limit is well under a pace that was refused in a rush, since that has used up a burst. */
const RUSHED_SHARE = 0.8;
/** A limit this far under the pace that was refused rests on the fit alone. */
const VAGUE_SHARE = 0.7;
/** A refusal is about connections if none of this many requests before it had as many in flight. */
const CROWD_SENDS = 60;
const SMALL_GAIN = { usual: 1.12, last: 1.5 };
/** A pace that is a little over the limit can hold for minutes, while it uses up a burst. */
const SURELY_BORNE_SHARE = 0.8;
/** For this long after a refusal, further requests still say something about what explains it. */
export const FIT_LASTS_MS = 240_000;
/**
 * The quiet time before a try beyond the limit. It doubles with each that is refused. After a site has stayed shut, the
 * longest window is assumed, which is mostly too low.
 */
export const PROBE_AFTER_MS = {
  shut: 30_000,
  unconfirmed: 60_000,
  confirmed: 300_000,
  penalty: 90_000,
  longest: 1_800_000,
  shareWithoutBudget: 0.25,
};

/** It is replaced whole, so that a lesson can be taken back. */
export interface Belief {
  limit: number | null;
  /** The limits that the last refusal's fit gives, at each of the stakes. Empty without a fit. */
  fittedLimits: number[];
  /** That fit leaves much room above the limit. */
  mayBeHigher: boolean;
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
  /** One of the refusals came just after a request was held up, so the log's times are less sure. */
  metStall: boolean;
  /** The limiter probably allows no burst at all. */
  isStrict: boolean;
  /**
   * How two requests are kept from arriving together. `even`, while a strict limiter is not ruled out: one that is
   * unusually late delays the next. `sure`, after such a pair was refused: so does any that is later than the quickest.
   */
  gaps: 'free' | 'even' | 'sure';
}

export const NO_BELIEF: Belief = {
  limit: null,
  fittedLimits: [],
  mayBeHigher: false,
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
  metStall: false,
  isStrict: false,
  gaps: 'free',
};

/** The first refusal after a success. */
export interface Evidence {
  /** The log, which ends with the refused request. */
  sends: SentRequest[];
  refusedRate: number;
  /** That pace had not been kept for long. */
  wasRushed: boolean;
  /** It came by its status alone, as those of a limit on connections do. */
  isPlain: boolean;
  followsStall: boolean;
  probingSinceMs: number | null;
  startedAtMs: number;
  /** Of the budget, after this one. */
  left: number;
  floor: number;
}

export interface Lesson {
  belief: Belief;
  /** One limiter would explain this refusal together with those before it. */
  wasExplained: boolean;
  /** The rest that the site probably needs, at each of the stakes. Null where there is no fit to tell. */
  restsMs: number[] | null;
}

/** A refusal shows one of four things: a number of connections, a bunched pair, a limit that dropped, or a rate. */
export function learn(old: Belief, evidence: Evidence): Lesson {
  const { sends, refusedRate, wasRushed, isPlain, followsStall, probingSinceMs, left, floor } = evidence;
  const { atMs, inFlight } = sends.at(-1) as SentRequest;
  const timesAsFull = (some: SentRequest[]): number => some.filter((send) => send.inFlight >= inFlight).length;
  const isCrowded =
    isPlain && inFlight > 1 && (timesAsFull(sends) <= 2 || timesAsFull(sends.slice(-CROWD_SENDS)) === 1);
  const metStall = old.metStall || followsStall;
  let fit = fitLimit(sends, old.evidenceSinceMs, refusedRate, metStall);
  const [wasExplained, strictChance] = [fit.length > 0, chanceOfStrict(fit)];
  const next: Belief = {
    ...old,
    fittedLimits: [],
    connections: isCrowded ? inFlight - 1 : Infinity,
    refusals: old.refusals + 1,
    refusedRate,
    highest: refusedRate * (wasRushed && !isCrowded ? RUSHED_SHARE : 1),
    refusedAtMs: atMs,
    failedProbes: old.failedProbes + Number(probingSinceMs !== null),
    isCostly: !isPlain,
    metStall,
    gaps: old.gaps !== 'free' ? (followsStall ? 'sure' : old.gaps) : strictChance > CHANCE.possible ? 'even' : 'free',
  };

  if (old.limit !== null && probingSinceMs === null && !isCrowded) {
    const [hadHeld, quietMs] = [old.borne === old.limit, atMs - old.refusedAtMs];
    const isBunched = old.isStrict
      ? followsStall || !wasExplained || strictChance > CHANCE.likely
      : followsStall && isPlain && (hadHeld || !wasExplained);
    if (isBunched) {
      // A request that was held up on its way has probably arrived too close to the next. If not, the next refusal tells.
      const limit = Math.max(floor, old.limit * (left > 1 ? STRICT_CUT.usual : STRICT_CUT.last));
      const belief: Belief = {
        ...next,
        limit,
        borne: limit,
        isStrict: quietMs > 10_000,
        gaps: followsStall || old.gaps === 'sure' ? 'sure' : 'even',
        highest: limit,
        evidenceSinceMs: wasExplained ? old.evidenceSinceMs : atMs + 1,
      };
      return { belief, wasExplained, restsMs: null };
    }
    // Above the pace that has been borne, a wrong guess is likelier than a change.
    const wasGuess = old.borne > 0 && old.limit > old.borne * SMALL_GAIN.usual;
    if ((!wasExplained && !wasGuess) || (hadHeld && quietMs > FIT_LASTS_MS)) {
      // The limit has dropped, and by how much the log cannot tell.
      const former = old.former ?? { limit: old.borne || refusedRate, heldMs: atMs - evidence.startedAtMs };
      const limit = Math.max(floor, refusedRate * atStakes(STAKES, left).dropped);
      const belief = { ...NO_BELIEF, limit, former, gaps: next.gaps, refusedAtMs: atMs, evidenceSinceMs: atMs + 1 };
      return { belief, wasExplained, restsMs: null };
    }
  }

  if (!wasExplained) {
    next.evidenceSinceMs = probingSinceMs ?? old.refusedAtMs + 1;
    fit = fitLimit(sends, next.evidenceSinceMs, refusedRate, metStall);
  }
  const belief = settle(old, isCrowded ? next : withFit(next, fit, left), evidence);
  return {
    belief: { ...belief, isStrict: !wasRushed && chanceOfStrict(fit) > CHANCE.likely },
    wasExplained,
    restsMs: fit.length > 0 ? STAKES.map(({ lostMs }) => bestRestMs(fit, lostMs) + 500) : null,
  };
}

/** Weighs the fit's limit against the pace that the site has borne before. */
function settle(old: Belief, next: Belief, { probingSinceMs, left, floor }: Evidence): Belief {
  const { refusedRate, refusedAtMs, connections } = next;
  const wasProbing = probingSinceMs !== null;
  const fitted = connections < Infinity ? refusedRate : fittedLimit(next, left) || refusedRate * VAGUE_SHARE;
  // A small gain is not worth leaving a pace that has held for minutes, nor the last refusal where a window is long.
  const hasHeld = refusedAtMs - old.refusedAtMs > PROBE_AFTER_MS.confirmed && fitted < old.borne * SMALL_GAIN.usual;
  const isRisky = left <= 1 && old.shutMs > 0 && refusedRate < old.borne * SMALL_GAIN.last;
  const highest = wasProbing && (hasHeld || isRisky) ? old.borne : next.highest;
  const borne = wasProbing || old.limit === null ? old.borne * (left > 1 ? 1 : SURELY_BORNE_SHARE) : 0;
  const limit = Math.max(floor, Math.min(refusedRate, Math.max(Math.min(fitted, highest), borne)));
  return { ...next, limit, highest, borne: Math.min(old.borne, limit) };
}

export function withFit(belief: Belief, fit: Candidate[], left: number): Belief {
  const { isCostly, shutMs, highest } = belief;
  const lost = isCostly ? WORTH_LOST.penalty : shutMs > 0 ? WORTH_LOST.longWindow : 0;
  const fittedLimits = STAKES.map(({ worth }) => Math.min(highest, bestLimit(fit, worth - lost, CRUISE_SHARE)));
  const limit = atStakes(fittedLimits, left);
  const mayBeHigher = chanceOf(fit, ({ ratePerSecond }) => ratePerSecond > limit * 1.2) > CHANCE.likely;
  return { ...belief, fittedLimits, mayBeHigher };
}

/** 0 without a fit. */
export const fittedLimit = ({ fittedLimits, highest }: Belief, left: number): number =>
  fittedLimits.length > 0 ? Math.min(highest, atStakes(fittedLimits, left)) : 0;

/** How long `limit` has to hold before a try beyond it. Infinity while too few refusals are left. */
export function probeAfterMs(belief: Belief, limit: number, left: number): number {
  const { former, refusals, failedProbes, shutMs, refusedRate, isCostly, mayBeHigher } = belief;
  const isVague = mayBeHigher || (refusedRate < Infinity && limit < refusedRate * VAGUE_SHARE);
  // A limit that is vague, or rests on one refusal that may be bad luck, is worth the last refusal but one.
  const isDoubtful = former !== null || ((refusals <= 1 || isVague) && failedProbes === 0);
  if (left < (isDoubtful ? 2 : 3)) return Infinity;
  const doubtfulMs = shutMs > 0 ? PROBE_AFTER_MS.shut : Math.max(PROBE_AFTER_MS.unconfirmed, 40_000 / limit);
  const usualMs = (isDoubtful ? doubtfulMs : PROBE_AFTER_MS.confirmed) + (isCostly ? PROBE_AFTER_MS.penalty : 0);
  const baseMs = former ? Math.min(240_000, Math.max(20_000, former.heldMs * 0.5)) : usualMs;
  const dueMs = Math.max(
    baseMs * (former ? 1.3 : 2) ** failedProbes * (left === Infinity ? PROBE_AFTER_MS.shareWithoutBudget : 1),
    failedProbes > 0 ? shutMs * 10 : 0,
  );
  return Math.min(dueMs, PROBE_AFTER_MS.longest);
}

/** Picks from a list that has an entry for each of the stakes. */
export const atStakes = <Entry>(entries: readonly Entry[], left: number): Entry =>
  entries[left >= 3 ? 2 : left >= 2 ? 1 : 0] as Entry;

const chanceOf = (fit: Candidate[], test: (found: Candidate) => boolean): number =>
  fit.filter(test).reduce((sum, { weight }) => sum + weight, 0);

const chanceOfStrict = (fit: Candidate[]): number => chanceOf(fit, ({ isStrict }) => isStrict === true);
