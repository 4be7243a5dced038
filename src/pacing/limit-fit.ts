// The pace at which a refusal came overstates the limit, because servers allow a burst first. So the
// request log is replayed through the limiters that servers really use, token buckets and windows, at many
// settings. A setting explains the log if it was at its fullest whenever the server refused.
import type { SentRequest } from './send-log.ts';

/** The network delays requests unevenly, so the server's count may differ a little from ours. */
const SLACK_REQUESTS = 0.3;
const BUCKET_STEP = 1.03;
const LONGEST_BURST_SECONDS = 12;
/** Window lengths in seconds, weighted by how common they are. */
const WINDOWS: [seconds: number, weight: number][] = [
  [1, 4],
  [2, 2],
  [3, 1],
  [4, 0.5],
  [5, 2],
  [6, 0.5],
  [8, 0.5],
  [10, 2],
  [15, 0.5],
  [20, 0.5],
  [30, 0.5],
  [60, 1],
];
/** A fixed window may begin at any moment, so this many beginnings are tried. */
const FIXED_PHASES = 8;
/** Scales the weights of the three families against each other. */
const FAMILY_WEIGHT = { bucket: 1, sliding: 6, fixed: 2 };

/** From a quantile to the limit at it, among all that explain the log. */
export type Fit = (quantile: number) => number;

interface LimitCandidate {
  ratePerSecond: number;
  weight: number;
}

interface Model {
  levelAt(atMs: number): number;
  add(send: SentRequest): void;
}

/** The limiter refuses from a level that is at most `size` and less than `leeway` under it. */
interface Threshold {
  size: number;
  leeway: number;
}

/** Null if the limiter was once fuller than at a refusal and did not refuse. */
function thresholdOf(sends: SentRequest[], sinceMs: number, model: Model): Threshold | null {
  let fullestAccepted = 0;
  let size = Infinity;
  const leeway = (): number => size + (size < 25 ? SLACK_REQUESTS : 1) - fullestAccepted;
  for (const send of sends) {
    const level = model.levelAt(send.atMs);
    model.add(send);
    if (send.atMs < sinceMs) continue;
    if (send.outcome === 'limit') size = Math.min(size, level);
    if (send.outcome === 'accepted') fullestAccepted = Math.max(fullestAccepted, level);
    if (leeway() < 0) return null;
  }
  return size > 0 ? { size, leeway: leeway() } : null;
}

/** A setting that only just fits, or fits at one size out of very many, is more likely to be chance. */
function likelihood({ size, leeway }: Threshold): number {
  return (leeway + 0.1) / (size + 2);
}

function bucketCandidate(sends: SentRequest[], ratePerSecond: number): LimitCandidate[] {
  let [level, levelAtMs] = [0, 0];
  const threshold = thresholdOf(sends, 0, {
    levelAt(atMs) {
      level = Math.max(0, level - ((atMs - levelAtMs) / 1000) * ratePerSecond);
      levelAtMs = atMs;
      return level;
    },
    add({ outcome }) {
      if (outcome === 'accepted') level++;
    },
  });
  if (!threshold) return [];
  const burstSeconds = Math.max(0, threshold.size - 3) / ratePerSecond;
  if (burstSeconds > LONGEST_BURST_SECONDS) return [];
  return [{ ratePerSecond, weight: (FAMILY_WEIGHT.bucket * likelihood(threshold)) / (1 + (burstSeconds / 3) ** 2) }];
}

/** `startOf` gives the beginning of the window that a request falls in. */
function windowModel(startOf: (atMs: number) => number, countsRefused: boolean): Model {
  const countedAtMs: number[] = [];
  let oldest = 0;
  return {
    levelAt(atMs) {
      const startMs = startOf(atMs);
      while ((countedAtMs[oldest] ?? Infinity) <= startMs) oldest++;
      return countedAtMs.length - oldest;
    },
    add({ atMs, outcome }) {
      if (outcome === 'accepted' || countsRefused) countedAtMs.push(atMs);
    },
  };
}

function windowCandidates(sends: SentRequest[], sinceMs: number, seconds: number, weight: number): LimitCandidate[] {
  const windowMs = seconds * 1000;
  const tried = (startOf: (atMs: number) => number, countsRefused: boolean, share: number): LimitCandidate[] => {
    const threshold = thresholdOf(sends, sinceMs, windowModel(startOf, countsRefused));
    return threshold
      ? [{ ratePerSecond: threshold.size / seconds, weight: weight * share * likelihood(threshold) }]
      : [];
  };
  const sliding = [false, true].flatMap((counts) =>
    tried((atMs) => atMs - windowMs, counts, FAMILY_WEIGHT.sliding / 2),
  );
  const fixed = Array.from({ length: FIXED_PHASES }, (_, phase) => {
    const originMs = (sends[0]?.atMs ?? 0) - 1 - (windowMs * phase) / FIXED_PHASES;
    return tried((atMs) => atMs - ((atMs - originMs) % windowMs), false, FAMILY_WEIGHT.fixed / FIXED_PHASES);
  });
  return [...sliding, ...fixed.flat()];
}

/** Null when nothing explains the log since `sinceMs`, as after the limit has moved. */
export function fitLimit(sends: SentRequest[], sinceMs: number, refusedRate: number): Fit | null {
  const evidence = sends.filter(({ atMs }) => atMs >= sinceMs);
  if (!evidence.some(({ outcome }) => outcome === 'limit')) return null;
  const loggedSeconds = ((sends.at(-1)?.atMs ?? 0) - (sends[0]?.atMs ?? 0)) / 1000;
  // A window longer than the log fits any single refusal, which says little for it.
  const candidates = WINDOWS.flatMap(([seconds, weight]) =>
    windowCandidates(sends, sinceMs, seconds, seconds > loggedSeconds * 1.5 ? weight / 5 : weight),
  );
  for (let rate = refusedRate; rate > refusedRate / 12; rate /= BUCKET_STEP)
    candidates.push(...bucketCandidate(evidence, rate));
  if (candidates.length === 0) return null;
  candidates.sort((a, b) => a.ratePerSecond - b.ratePerSecond);
  const totalWeight = candidates.reduce((sum, { weight }) => sum + weight, 0);
  return (quantile) => {
    let weightBelow = 0;
    const found = candidates.find(({ weight }) => {
      weightBelow += weight;
      return weightBelow >= totalWeight * quantile;
    });
    return Math.min(refusedRate, found?.ratePerSecond ?? refusedRate);
  };
}
