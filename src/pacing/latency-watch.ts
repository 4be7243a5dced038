// Rising time to first byte may be our load or may be chance. So it is tested: cut, and see whether it falls.
import { formatRate } from '../protocol/format.ts';
import type { Note } from './limiter.ts';

/** The rest of a server's capacity is for its visitors. */
const CAPACITY_SHARE = 0.6;
/** Differences smaller than this are scheduling noise, however large as a ratio. */
const NOTICEABLE_MS = 12;
const STRAINED = 1.7;
const CALM = 1.2;
/** A queueing server at 60% of its capacity answers in 2.5 times its idle latency. */
const STEERED = { raiseBelow: 2, lowerAbove: 2.35, strained: 2.9 };
const RECHECK_AFTER_MS = 150_000;
const LONGEST_RECHECK_MS = 1_200_000;

interface Sample {
  atMs: number;
  /** Log of latency over the baseline. */
  excess: number;
}

/** Pages and static files cost a server different amounts, so each has its own idea of normal. */
class Baseline {
  logMs = 0;
  count = 0;
  private previousLogMs = 0;
  private steps: number[] = [];

  /** The spread of log latency, from the median step between neighbours, which a trend barely moves. */
  get noise(): number {
    const sorted = this.steps.toSorted((a, b) => a - b);
    const median = sorted[sorted.length >> 1] ?? 0.5;
    return median * 1.05 * (1 + 2 / (sorted.length + 1));
  }

  add(logMs: number, isCalm: boolean): void {
    if (this.count > 0) this.steps = [...this.steps.slice(-30), Math.abs(logMs - this.previousLogMs)];
    this.previousLogMs = logMs;
    this.count++;
    const noisy = this.noise > 0.15;
    // It follows a fall quickly and a rise slowly, or a slow climb into overload would become the new normal.
    const weight = this.count <= (noisy ? 30 : 3) ? 1 / this.count : noisy ? 0.01 : logMs < this.logMs ? 0.1 : 0.0005;
    if (isCalm || this.count <= 3) this.logMs += (logMs - this.logMs) * weight;
  }
}

export class LatencyWatch {
  /** The most that the server should be sent, once it has shown that it is the limit. */
  capRate = Infinity;
  /** Latency is up, though not yet beyond doubt: a reason not to climb. */
  uneasy = false;
  private readonly baselines = { page: new Baseline(), file: new Baseline() };
  private samples: Sample[] = [];
  private trial: { ratio: number; throughput: number; cuts: number } | null = null;
  private steering = false;
  private calmRate = 0;
  private changedAtMs = 0;
  private recheckAfterMs = RECHECK_AFTER_MS;

  constructor(
    capacity: number | null,
    nowMs: number,
    private readonly note: Note,
  ) {
    if (capacity !== null) this.setCap(capacity * CAPACITY_SHARE, nowMs);
  }

  get capacity(): number | null {
    return this.capRate === Infinity || this.trial ? null : this.capRate / CAPACITY_SHARE;
  }

  observe(isPage: boolean, latencyMs: number, sentAtMs: number, sendRate: number, nowMs: number): void {
    if (sentAtMs <= this.changedAtMs) return;
    const baseline = isPage ? this.baselines.page : this.baselines.file;
    const logMs = Math.log(latencyMs + NOTICEABLE_MS / 4);
    const excess = baseline.count < 3 ? 0 : logMs - baseline.logMs;
    const noticeable = latencyMs - Math.exp(baseline.logMs) > NOTICEABLE_MS;
    baseline.add(logMs, !this.trial && !this.steering && excess < Math.log(STRAINED) + 2 * baseline.noise);
    this.samples = [...this.samples.slice(-39), { atMs: nowMs, excess: noticeable ? excess : Math.min(0, excess) }];

    // Noisy latency needs more samples to show the same rise.
    const needed = Math.min(40, Math.max(3, Math.ceil((baseline.noise * 6) ** 2)));
    const recent = this.samples.slice(-needed);
    const ratio = Math.exp(typicalExcess(recent));
    this.uneasy = !this.steering && baseline.noise < 0.25 && noticeable && excess > Math.log(1.4) + baseline.noise;
    if (ratio < CALM && !this.uneasy) this.calmRate = sendRate;
    if (recent.length < needed) return;

    if (this.trial) {
      // The queue that built up before the cut has to drain first.
      if (nowMs - this.changedAtMs > 2500 && this.samples.length >= needed + 2) this.judgeTrial(ratio, nowMs);
    } else if (ratio > (this.steering ? STEERED.strained : STRAINED)) {
      this.cut(ratio, Math.min(sendRate, throughputOf(recent)), 1, nowMs);
    } else if (this.steering) this.steer(ratio, sendRate, nowMs);
    else if (this.capRate < Infinity && nowMs - this.changedAtMs > this.recheckAfterMs) {
      this.recheckAfterMs = Math.min(LONGEST_RECHECK_MS, this.recheckAfterMs * 2);
      this.note('probe', `Trying above ${formatRate(this.capRate)} to see whether the server has more room now.`);
      this.setCap(Infinity, nowMs);
    }
  }

  private setCap(capRate: number, nowMs: number): void {
    this.capRate = capRate;
    this.changedAtMs = nowMs;
    this.samples = [];
  }

  private cut(ratio: number, throughput: number, cuts: number, nowMs: number): void {
    this.trial = { ratio, throughput, cuts };
    this.setCap(Math.min(this.capRate, throughput) * CAPACITY_SHARE, nowMs);
    this.note('cut', `Cut to ${formatRate(this.capRate)}: answers take ${ratio.toFixed(1)} times as long as usual.`);
  }

  private judgeTrial(ratio: number, nowMs: number): void {
    const trial = this.trial as NonNullable<typeof this.trial>;
    const helped = ratio < trial.ratio * 0.85;
    if (ratio > STEERED.lowerAbove && (helped || trial.cuts < 3)) {
      this.cut(ratio, this.capRate, helped ? 1 : trial.cuts + 1, nowMs);
      return;
    }
    this.trial = null;
    this.steering = helped && ratio > CALM;
    if (!helped) {
      for (const baseline of Object.values(this.baselines)) baseline.logMs += Math.log(ratio);
      this.setCap(Infinity, nowMs);
      this.note('limit', 'Slowing down did not bring latency back, so our load is not the cause. Climbing again.');
    } else if (this.steering) {
      this.note('limit', `The server slows as load grows. Steering from ${formatRate(this.capRate)} to leave it room.`);
    } else {
      const capacity = Math.min(trial.throughput, Math.max(this.calmRate, trial.throughput * 0.85));
      this.setCap(capacity * CAPACITY_SHARE, nowMs);
      this.note('limit', `The server manages about ${formatRate(capacity)}. Settling at 60% of that.`);
    }
  }

  private steer(ratio: number, sendRate: number, nowMs: number): void {
    if (nowMs - this.changedAtMs < 1500) return;
    if (ratio > STEERED.lowerAbove) this.setCap(this.capRate * 0.93, nowMs);
    else if (ratio < STEERED.raiseBelow && sendRate > this.capRate * 0.8) {
      this.setCap(this.capRate * (ratio < STRAINED ? 1.1 : 1.03), nowMs);
    }
  }
}

/** The lower median of a few samples, so that two slow pages in a row do not count; the mean of many. */
function typicalExcess(samples: Sample[]): number {
  const sorted = samples.map(({ excess }) => excess).sort((a, b) => a - b);
  if (sorted.length <= 4) return ((sorted[0] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
  return sorted.reduce((sum, excess) => sum + excess, 0) / sorted.length;
}

function throughputOf(samples: Sample[]): number {
  const spanMs = (samples.at(-1)?.atMs ?? 0) - (samples[0]?.atMs ?? 0);
  return spanMs > 0 ? ((samples.length - 1) / spanMs) * 1000 : Infinity;
}
