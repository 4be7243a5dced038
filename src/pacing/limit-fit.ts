// The pace at which a refusal came overstates the limit, because servers forgive a burst first. So the
// request log is replayed through the two limiters that servers really use, token buckets and windows,
// at many settings. A setting explains the log if it was at its fullest whenever the server refused.
import type { Send } from './send-log.ts';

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

interface Candidate {
  ratePerSecond: number;
  weight: number;
}

interface Model {
  levelAt(atMs: number): number;
  add(send: Send): void;
}

/** How full the limiter was at the refusals, or null if it was once fuller and did not refuse. */
function levelAtRefusal(sends: Send[], sinceMs: number, model: Model): number | null {
  let fullestAccepted = 0;
  let emptiestRefused = Infinity;
  for (const send of sends) {
    const level = model.levelAt(send.atMs);
    model.add(send);
    if (send.atMs < sinceMs) continue;
    if (send.outcome === 'limit') emptiestRefused = Math.min(emptiestRefused, level);
    if (send.outcome === 'accepted') fullestAccepted = Math.max(fullestAccepted, level);
    if (fullestAccepted > emptiestRefused + (emptiestRefused < 25 ? SLACK_REQUESTS : 1)) return null;
  }
  return emptiestRefused;
}

function bucketCandidate(sends: Send[], ratePerSecond: number): Candidate[] {
  let [level, levelAtMs] = [0, 0];
  const burst = levelAtRefusal(sends, 0, {
    levelAt(atMs) {
      level = Math.max(0, level - ((atMs - levelAtMs) / 1000) * ratePerSecond);
      levelAtMs = atMs;
      return level;
    },
    add({ outcome }) {
      if (outcome === 'accepted') level++;
    },
  });
  const burstSeconds = Math.max(0, (burst ?? 0) - 3) / ratePerSecond;
  if (!burst || burstSeconds > LONGEST_BURST_SECONDS) return [];
  return [{ ratePerSecond, weight: 1 / (1 + (burstSeconds / 3) ** 2) }];
}

function windowCandidate(sends: Send[], sinceMs: number, seconds: number, countsRefused: boolean): number | null {
  const countedAtMs: number[] = [];
  let oldest = 0;
  const size = levelAtRefusal(sends, sinceMs, {
    levelAt(atMs) {
      while ((countedAtMs[oldest] ?? Infinity) <= atMs - seconds * 1000) oldest++;
      return countedAtMs.length - oldest;
    },
    add({ atMs, outcome }) {
      if (outcome === 'accepted' || countsRefused) countedAtMs.push(atMs);
    },
  });
  return size ? size / seconds : null;
}

/**
 * Returns a function from a quantile to the limit at it, among all that explain the log since `sinceMs`.
 * Null when none does, as after the limit has moved.
 */
export function fitLimit(sends: Send[], sinceMs: number, refusedRate: number): ((quantile: number) => number) | null {
  const evidence = sends.filter(({ atMs }) => atMs >= sinceMs);
  if (!evidence.some(({ outcome }) => outcome === 'limit')) return null;
  const loggedSeconds = ((sends.at(-1)?.atMs ?? 0) - (sends[0]?.atMs ?? 0)) / 1000;
  const candidates: Candidate[] = [];
  for (const [seconds, weight] of WINDOWS) {
    const ratePerSecond =
      windowCandidate(sends, sinceMs, seconds, false) ?? windowCandidate(sends, sinceMs, seconds, true);
    // A window longer than the log fits any single refusal, which says little for it.
    if (ratePerSecond) candidates.push({ ratePerSecond, weight: seconds > loggedSeconds * 1.5 ? weight / 5 : weight });
  }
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
