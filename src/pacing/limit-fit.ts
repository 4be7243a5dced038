// The pace at which a refusal came overstates the limit, because servers forgive a burst first. So the
// request log is replayed through the two limiters that servers really use, token buckets and windows,
// at many settings. A setting explains the log if it was at its fullest whenever the server refused.
import type { Send } from './send-log.ts';

/** The network reorders and delays, so the server's count may differ from ours by about one. */
const SLACK_REQUESTS = 1.2;
const BUCKET_STEP = 1.03;
const LONGEST_BURST_SECONDS = 12;
/** Window lengths in seconds, weighted by how common they are. */
const WINDOWS: [seconds: number, weight: number][] = [
  [1, 6],
  [2, 3],
  [3, 2],
  [4, 1],
  [5, 3],
  [6, 1],
  [8, 1],
  [10, 3],
  [15, 1],
  [20, 1],
  [30, 1],
  [60, 2],
];

interface Candidate {
  ratePerSecond: number;
  weight: number;
  windowMs: number | null;
}

export interface LimitFit {
  ratePerSecond: number;
  lowest: number;
  highest: number;
}

/** How full the limiter was at the refusals, or null if it was once fuller and did not refuse. */
function levelAtRefusal(sends: Send[], levelBefore: (send: Send) => number, accept: () => void): number | null {
  let fullestAccepted = 0;
  let emptiestRefused = Infinity;
  for (const send of sends) {
    if (send.outcome === 'refused') continue;
    const level = levelBefore(send);
    if (send.outcome === 'limit') emptiestRefused = Math.min(emptiestRefused, level);
    else {
      fullestAccepted = Math.max(fullestAccepted, level);
      accept();
    }
    if (fullestAccepted > emptiestRefused + SLACK_REQUESTS - 1) return null;
  }
  return emptiestRefused;
}

function bucketCandidate(sends: Send[], ratePerSecond: number): Candidate[] {
  let level = 0;
  let levelAtMs = 0;
  const drain = ({ atMs }: Send): number => {
    level = Math.max(0, level - ((atMs - levelAtMs) / 1000) * ratePerSecond);
    levelAtMs = atMs;
    return level;
  };
  const burst = levelAtRefusal(sends, drain, () => level++);
  if (burst === null || burst <= 0) return [];
  const burstSeconds = Math.max(0, burst - 3) / ratePerSecond;
  if (burstSeconds > LONGEST_BURST_SECONDS) return [];
  return [{ ratePerSecond, weight: 0.6 / (1 + burstSeconds / 2), windowMs: null }];
}

function windowCandidate(sends: Send[], seconds: number, weight: number): Candidate[] {
  const acceptedAtMs: number[] = [];
  let oldest = 0;
  let currentMs = 0;
  const slide = ({ atMs }: Send): number => {
    currentMs = atMs;
    while ((acceptedAtMs[oldest] ?? Infinity) <= atMs - seconds * 1000) oldest++;
    return acceptedAtMs.length - oldest;
  };
  const size = levelAtRefusal(sends, slide, () => acceptedAtMs.push(currentMs));
  return size ? [{ ratePerSecond: size / seconds, weight, windowMs: seconds * 1000 }] : [];
}

/** The limit that best explains the log, at most `refusedRate`. Null when no limiter does, as after a change. */
export function fitLimit(sends: Send[], refusedRate: number): LimitFit | null {
  if (!sends.some((send) => send.outcome === 'limit')) return null;
  const candidates = WINDOWS.flatMap(([seconds, weight]) => windowCandidate(sends, seconds, weight));
  for (let rate = refusedRate; rate > refusedRate / 12; rate /= BUCKET_STEP) {
    candidates.push(...bucketCandidate(sends, rate));
  }
  candidates.sort((a, b) => a.ratePerSecond - b.ratePerSecond);
  const totalWeight = candidates.reduce((sum, { weight }) => sum + weight, 0);
  const quantile = (share: number): number => {
    let weightBelow = 0;
    const found = candidates.find(({ weight }) => {
      weightBelow += weight;
      return weightBelow >= totalWeight * share;
    });
    return Math.min(refusedRate, found?.ratePerSecond ?? refusedRate);
  };
  if (candidates.length === 0) return null;
  return { ratePerSecond: quantile(0.45), lowest: quantile(0.01), highest: quantile(0.99) };
}
