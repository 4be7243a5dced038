// The pace at which a refusal came overstates the limit, because servers allow a burst first. So the
// request log is replayed through the limiters that servers really use, token buckets and windows, at many
// settings. A setting explains the log if it was at its fullest whenever the server refused.
import type { SentRequest } from './send-log.ts';

/** The network delays requests unevenly, so the server's times may differ from ours by this much. */
const JITTER_SECONDS = 0.015;
/** Where that explains nothing, a bucket of some size may have met a request that was held up for this long. */
const STALL = { seconds: 0.1, leastSize: 4 };
/** Bucket rates are searched in ranges of this ratio, which are halved until they give one answer. */
const BUCKET_RANGE = 1.15;
/** Few sites allow less than this. */
const RARE_RATE = 0.4;
const LOWEST_RATE_SHARE = 1 / 40;
/** Window lengths in seconds, weighted by how common they are. */
const ROUND_WINDOWS: Record<number, number> = {
  1: 3,
  2: 1.5,
  3: 0.4,
  5: 2,
  10: 3,
  15: 0.7,
  20: 0.8,
  30: 1,
  60: 2,
  90: 0.05,
  100: 0.05,
  120: 0.1,
  180: 0.05,
  300: 0.1,
  600: 0.05,
  900: 0.1,
};
const ODD_WINDOW = { weight: 0.04, longestSeconds: 59 };
/** A window on the server's clock may begin at any moment, so this many beginnings are tried. */
const PHASES = 8;
/** Scales the kinds of limiter against each other. `noBurst` is nginx's default. Those two are per unit of log rate. */
const KIND_WEIGHT = {
  bucket: 100,
  noBurst: 50,
  sliding: 3,
  ownClock: 1,
  perClient: 2,
  weighted: 3,
};
/** Refusals that go on when the limiter should have let up need a penalty to explain them, and few sites have one. */
const PENALTY_WEIGHT = { short: 0.03, long: 0.002, longFromMs: 35_000 };
const REOPENING_STEPS_MS = [
  500, 1000, 2000, 3000, 5000, 7500, 10_000, 15_000, 20_000, 25_000, 30_000, 40_000, 50_000, 60_000,
];

/** One limiter that explains a log. */
export interface Candidate {
  ratePerSecond: number;
  /** How long after the log's last request it would have room for a few more. */
  reopensInMs: number;
  /** Its likelihood. Those of one log add up to 1. */
  weight: number;
  /** It allows no burst, so two requests that arrive close together are enough. */
  isStrict?: boolean;
}

interface Model {
  levelAt(atMs: number): number;
  add(send: SentRequest): void;
}

/** The limiter refuses from a level between `fullestAccepted` and `size`. */
interface Levels {
  fullestAccepted: number;
  /** How many requests were accepted at just that level. */
  timesAtFullest: number;
  size: number;
  emptiestShut: number;
  /** The longest that refusals have gone on. */
  shutMs: number;
}

/** Stops early once the limiter has been fuller than at a refusal, by more than `slack`, and did not refuse. */
function replay(sends: SentRequest[], sinceMs: number, model: Model, slack = Infinity): Levels {
  let [fullestAccepted, timesAtFullest, size, emptiestShut] = [0, 0, Infinity, Infinity];
  let [limitAtMs, shutMs] = [Infinity, 0];
  for (const send of sends) {
    const level = model.levelAt(send.atMs);
    model.add(send);
    if (send.atMs < sinceMs) continue;
    if (send.outcome === 'accepted') {
      if (level >= fullestAccepted) timesAtFullest = level > fullestAccepted ? 1 : timesAtFullest + 1;
      fullestAccepted = Math.max(fullestAccepted, level);
    } else if (send.outcome === 'limit') {
      size = Math.min(size, level);
      limitAtMs = send.atMs;
    } else if (send.outcome === 'shut') {
      emptiestShut = Math.min(emptiestShut, level);
      shutMs = Math.max(shutMs, send.atMs - limitAtMs);
    }
    if (fullestAccepted > size + slack) break;
  }
  return { fullestAccepted, timesAtFullest, size, emptiestShut, shutMs };
}

/** A setting that only just fits, or fits at one size out of very many, is more likely to be chance. */
function likelihood({ fullestAccepted, size, emptiestShut, shutMs }: Levels, slack: number): number {
  if (size <= 0 || fullestAccepted > size + slack) return 0;
  const leeway = Math.max(size - fullestAccepted, 0) + Math.min(slack, size + slack - fullestAccepted) / 2;
  const penalty = shutMs < PENALTY_WEIGHT.longFromMs ? PENALTY_WEIGHT.short : PENALTY_WEIGHT.long;
  return ((emptiestShut + Math.min(slack, size / 2) < size ? penalty : 1) * leeway) / (size + 2);
}

function bucket(ratePerSecond: number): Model {
  let [level, levelAtMs] = [0, 0];
  return {
    levelAt(atMs) {
      level = Math.max(0, level - ((atMs - levelAtMs) / 1000) * ratePerSecond);
      levelAtMs = atMs;
      return level;
    },
    add({ outcome }) {
      if (outcome === 'accepted') level++;
    },
  };
}

/** Over a long log only a narrow range of rates fits, which a fixed grid would miss. */
function bucketCandidates(
  sends: SentRequest[],
  highestRate: number,
  jitterSeconds: number,
  leastSize = 0,
): Candidate[] {
  const candidates: Candidate[] = [];
  const at = (rate: number): Levels & { rate: number } => ({ rate, ...replay(sends, 0, bucket(rate)) });
  const search = (low: ReturnType<typeof at>, high: ReturnType<typeof at>): void => {
    const slack = 0.02 + high.rate * jitterSeconds;
    // A slower bucket is fuller at every moment.
    if (high.fullestAccepted > low.size + slack || low.size <= leastSize) return;
    const [middle, width] = [at(Math.sqrt(low.rate * high.rate)), Math.log(high.rate / low.rate)];
    const gapChange = low.size - low.fullestAccepted - (high.size - high.fullestAccepted);
    if (width > 0.0005 && (Math.abs(gapChange) > 0.15 || (width > 0.02 && low.size - high.size > slack))) {
      search(low, middle);
      search(middle, high);
      return;
    }
    const { rate, size, fullestAccepted } = middle;
    const withBurst = KIND_WEIGHT.bucket / (1 + (size / rate / 8) ** 2);
    const withoutBurst = fullestAccepted <= slack / 2 ? (KIND_WEIGHT.noBurst * (size + 2)) / (size + slack / 2) : 0;
    const weight = width * likelihood(middle, slack) * (withBurst + withoutBurst);
    candidates.push({ ratePerSecond: rate, reopensInMs: 1000 / rate, weight, isStrict: size < 1 });
  };
  for (let high = at(highestRate); high.rate > highestRate * LOWEST_RATE_SHARE; ) {
    const low = at(high.rate / BUCKET_RANGE);
    search(low, high);
    high = low;
  }
  return candidates;
}

function slidingWindow(windowMs: number, countsRefused: boolean): Model {
  const countedAtMs: number[] = [];
  let oldest = 0;
  return {
    levelAt(atMs) {
      while ((countedAtMs[oldest] ?? Infinity) <= atMs - windowMs) oldest++;
      return countedAtMs.length - oldest;
    },
    add({ atMs, outcome }) {
      if (outcome === 'accepted' || countsRefused) countedAtMs.push(atMs);
    },
  };
}

/**
 * `fixed` windows follow each other from `originMs`, and `perClient` ones begin with a request, as in express-rate-limit.
 * `weighted` adds the part of the last window that a sliding one would cover, as in HAProxy.
 */
function steppingWindow(kind: 'fixed' | 'perClient' | 'weighted', windowMs: number, originMs: number): Model {
  let [startMs, count, lastCount] = [originMs, 0, 0];
  return {
    levelAt(atMs) {
      const passed = Math.floor((atMs - startMs) / windowMs);
      if (passed > 0) {
        startMs = kind === 'perClient' || (kind === 'weighted' && passed > 1) ? atMs : startMs + passed * windowMs;
        [lastCount, count] = [passed > 1 ? 0 : count, 0];
      }
      return count + (kind === 'weighted' ? lastCount * (1 - (atMs - startMs) / windowMs) : 0);
    },
    add: () => void count++,
  };
}

function windowCandidates(sends: SentRequest[], sinceMs: number, seconds: number, refusedRate: number): Candidate[] {
  const [windowMs, firstMs, lastMs] = [seconds * 1000, sends[0]?.atMs ?? 0, sends.at(-1)?.atMs ?? 0];
  const slack = refusedRate * seconds < 25 ? 0.3 : 1;
  const tried = (model: Model, share: number): Candidate[] => {
    const levels = replay(sends, sinceMs, model, slack);
    // Jitter may let one request into a full window, but hardly many.
    const luck = levels.fullestAccepted >= levels.size ? 0.4 ** (levels.timesAtFullest - 1) : 1;
    const weight = (ROUND_WINDOWS[seconds] ?? ODD_WINDOW.weight) * share * luck * likelihood(levels, slack);
    if (weight < 1e-9) return [];
    const hasRoom = (inMs: number): boolean => model.levelAt(lastMs + inMs) <= levels.size * 0.9;
    return [
      {
        ratePerSecond: Math.max(1, Math.floor(levels.size + 0.1)) / seconds,
        reopensInMs: REOPENING_STEPS_MS.find(hasRoom) ?? windowMs,
        weight,
      },
    ];
  };
  const origins = Array.from(
    { length: seconds in ROUND_WINDOWS ? PHASES : 0 },
    (_, phase) => firstMs - (windowMs * (phase + 0.5)) / PHASES,
  );
  return [
    ...[false, true].map((counts) => tried(slidingWindow(windowMs, counts), KIND_WEIGHT.sliding / 2)),
    ...(['perClient', 'weighted'] as const).map((kind) =>
      tried(steppingWindow(kind, windowMs, firstMs), KIND_WEIGHT[kind]),
    ),
    ...origins.map((originMs) => tried(steppingWindow('fixed', windowMs, originMs), KIND_WEIGHT.ownClock / PHASES)),
  ].flat();
}

const WINDOW_SECONDS = [
  ...Array.from({ length: ODD_WINDOW.longestSeconds }, (_, index) => index + 1),
  ...Object.keys(ROUND_WINDOWS)
    .map(Number)
    .filter((seconds) => seconds > ODD_WINDOW.longestSeconds),
];

/** Slowest first. Empty when nothing explains the log since `sinceMs`, as after the limit has moved. */
export function fitLimit(
  sends: SentRequest[],
  sinceMs: number,
  refusedRate: number,
  allowsStall: boolean,
): Candidate[] {
  const evidence = sends.filter(({ atMs }) => atMs >= sinceMs);
  if (!evidence.some(({ outcome }) => outcome === 'limit')) return [];
  const isPossible = ({ weight }: Candidate): boolean => weight > 0;
  const close = WINDOW_SECONDS.flatMap((seconds) => windowCandidates(sends, sinceMs, seconds, refusedRate))
    .concat(bucketCandidates(evidence, refusedRate * 1.1, JITTER_SECONDS))
    .filter(isPossible);
  const candidates = (
    close.length > 0 || !allowsStall
      ? close
      : bucketCandidates(evidence, refusedRate * 1.1, STALL.seconds, STALL.leastSize)
  )
    .filter(isPossible)
    .map((found) => ({ ...found, weight: found.weight / (1 + (RARE_RATE / found.ratePerSecond) ** 2) }));
  const totalWeight = candidates.reduce((sum, { weight }) => sum + weight, 0);
  return candidates
    .map((found) => ({
      ...found,
      ratePerSecond: Math.min(refusedRate, found.ratePerSecond),
      weight: found.weight / totalWeight,
    }))
    .sort((a, b) => a.ratePerSecond - b.ratePerSecond);
}

/**
 * The limit to go by. Each candidate that allows it is worth the share of its rate that would be used, and each that
 * would refuse is worth `worthIfRefused`.
 */
export function bestLimit(candidates: Candidate[], worthIfRefused: number, cruiseShare: number): number {
  const worthOf = (limit: number): number =>
    candidates.reduce(
      (sum, { ratePerSecond, weight }) =>
        sum +
        weight * (ratePerSecond > limit * (cruiseShare + 0.025) ? Math.min(1, limit / ratePerSecond) : worthIfRefused),
      0,
    );
  let best = { limit: 0, worth: -Infinity };
  for (const limit of new Set(candidates.map(({ ratePerSecond }) => ratePerSecond))) {
    const worth = worthOf(limit);
    if (worth > best.worth) best = { limit, worth };
  }
  return best.limit;
}

/** The rest that loses the least time, if one that is too short loses `refusalMs`. */
export function bestRestMs(candidates: Candidate[], refusalMs: number): number {
  const lossOf = (restMs: number): number =>
    candidates.reduce((sum, { reopensInMs, weight }) => sum + (reopensInMs > restMs ? weight * refusalMs : 0), restMs);
  return REOPENING_STEPS_MS.reduce((best, restMs) => (lossOf(restMs) < lossOf(best) ? restMs : best));
}
