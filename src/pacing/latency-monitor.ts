// Rising time to first byte may be our load or may be chance. So it is tested: cut, and see whether it falls.
import { formatRate } from '../protocol/format.ts';
import type { LogDecision } from './limiter.ts';

/** The rest of a server's capacity is for its visitors. */
const CAPACITY_SHARE = 0.6;
/** A server that would be idle for most of the time at its capacity is not the limit: a queue before it is. */
const QUEUE = { busyShare: 0.52, share: 0.9 };
/** Differences smaller than this are scheduling noise, however large as a ratio. */
const NOTICEABLE_MS = 16;
const STRAINED = 1.7;
const CALM = 1.1;
/**
 * A poor link delays some answers at any pace, and strain delays them all. So latency counts as at most `aboveQuickest`
 * times the quickest of a run that is long enough for strays to fill it only by this `chance`.
 */
const STRAYS = { aboveQuickest: 1.4, chance: 1e-4, answers: 40 };
/** A queueing server at 60% of its capacity answers in 2.5 times its idle latency. */
const STEERED = { share: 0.56, highest: 2.05, strained: 2.9 };
/** An overloaded server stays this slow until the pace is under its capacity, so more cuts are tried. */
const OVERLOADED = 5;
/** A server that was calm at this pace, and is still slow at this share of it while nearly idle, is not slow from us. */
const NOT_OUR_LOAD = { calmRate: 3, paceShare: 0.25, busyShare: 0.08 };
const TRIAL_MS = 4000;
const MAX_SAMPLES = 64;
const RECHECK_AFTER_MS = 150_000;
const LONGEST_RECHECK_MS = 1_200_000;
const EARLY_SAMPLES = 40;
const NOISY_FROM = 0.22;
/** The median size of a second difference of normal noise, in standard deviations. */
const SECOND_DIFFERENCE_PER_DEVIATION = 1.65;

interface LatencySample {
  atMs: number;
  /** Log of latency over the baseline. */
  excess: number;
}

export class LatencyMonitor {
  /** The most that the server should be sent, once it has shown that it is the limit. */
  capRate = Infinity;
  /** Latency is up, though not yet beyond doubt: a reason not to climb just now. */
  isRising = false;
  roundTripMs = Infinity;
  /** The cap stays above this. */
  leastRate = 0;
  /** Pages and static files cost a server different amounts, so each has its own idea of normal. */
  private readonly baselines = { page: new LatencyBaseline(), file: new LatencyBaseline() };
  private samples: LatencySample[] = [];
  private trial: { ratio: number; throughput: number; cuts: number } | null = null;
  private steering = false;
  /** Just under the steered pace that last strained the server. It eases slowly. */
  private steeringCeiling = Infinity;
  private share = CAPACITY_SHARE;
  private calmRate = 0;
  private firstRate = 0;
  /** The share of answers that are slow while the next is not. */
  private strayShare = 0;
  private changedAtMs = 0;
  private recheckAfterMs = RECHECK_AFTER_MS;

  constructor(
    capacity: number | null,
    nowMs: number,
    private readonly note: LogDecision,
  ) {
    if (capacity !== null) this.setCap(capacity * CAPACITY_SHARE, nowMs);
  }

  get isSteady(): boolean {
    return !this.baselines.page.isNoisy;
  }

  get capacity(): number | null {
    return this.capRate === Infinity || this.trial ? null : this.capRate / this.share;
  }

  /** Our own lag can stretch a handshake, so the shortest one counts, and no answer can have been quicker. */
  timeNetwork(roundTripMs: number, latencyMs: number): void {
    const shortestMs = Math.min(roundTripMs, latencyMs * 0.8);
    if (shortestMs >= this.roundTripMs) return;
    for (const baseline of Object.values(this.baselines)) {
      if (baseline.count > 0) baseline.lengthen(this.roundTripMs - shortestMs);
    }
    this.roundTripMs = shortestMs;
  }

  /** Call after `timeNetwork`. */
  observe(isPage: boolean, firstByteMs: number, sentAtMs: number, sendRate: number, nowMs: number): void {
    this.capRate = Math.max(this.capRate, this.leastRate);
    if (sentAtMs <= this.changedAtMs) return;
    const latencyMs = firstByteMs - this.roundTripMs;
    const baseline = isPage ? this.baselines.page : this.baselines.file;
    const logMs = Math.log(latencyMs + NOTICEABLE_MS / 4);
    const excess = baseline.count < 3 ? 0 : logMs - baseline.logMs;
    if (baseline.count === 2) this.firstRate ||= sendRate * 0.7;
    const noticeable = latencyMs - Math.exp(baseline.logMs) > NOTICEABLE_MS;
    baseline.add(logMs, !this.trial && !this.steering && excess < Math.log(STRAINED) + 2 * baseline.noise);
    const wasStray = (this.samples.at(-1)?.excess ?? 0) > Math.log(STRAINED) && !noticeable;
    this.strayShare += (Number(wasStray) - this.strayShare) / Math.min(STRAYS.answers, baseline.count + 8);
    this.samples = [
      ...this.samples.slice(1 - MAX_SAMPLES),
      { atMs: nowMs, excess: noticeable || this.trial || this.steering ? excess : Math.min(0, excess) },
    ];

    // Noisy latency needs more samples to show the same rise.
    const forNoise = Math.min(MAX_SAMPLES, Math.max(3, Math.ceil((baseline.noise * 8) ** 2)));
    const forStrays = Math.max(3, Math.ceil(Math.log(STRAYS.chance) / Math.log(this.strayShare)));
    const needed = Math.max(forNoise, forStrays);
    const recent = this.samples.slice(-forNoise);
    const quickest = Math.min(...this.samples.slice(-forStrays).map(({ excess }) => excess));
    const highest = Math.exp(quickest + (baseline.isNoisy ? baseline.noise : 0)) * STRAYS.aboveQuickest;
    const ratio = Math.min(Math.exp(typicalExcess(recent)), highest);
    const isUp = !this.steering && !baseline.isNoisy && noticeable && excess > Math.log(1.4) + baseline.noise;
    // The climb slows but goes on, or a harmless rise would hold it for good.
    this.isRising = isUp && baseline.count % 4 !== 0;
    if (ratio < CALM + 0.1 && !isUp) this.calmRate = sendRate;
    if (this.samples.length < needed) return;

    if (ratio > STRAINED && this.isNotOurLoad(latencyMs)) this.acceptNewBaseline(ratio, nowMs);
    else if (this.trial) {
      // The queue that built up before the cut has to drain first.
      if (nowMs - this.changedAtMs > TRIAL_MS && this.samples.length >= needed + 2)
        this.judgeTrial(ratio, baseline.noise, nowMs);
    } else if (ratio > (this.steering ? STEERED.strained : STRAINED)) {
      if (this.steering) this.steeringCeiling = this.capRate * 0.85;
      // Answers that could not be timed leave gaps in the samples, which are no gaps in the server's work.
      this.cut(ratio, Math.min(sendRate, Math.max(throughputOf(recent), sendRate * 0.7)), 1, nowMs);
    } else if (this.steering) this.steer(ratio, sendRate, nowMs);
    else if (this.capRate < Infinity && nowMs - this.changedAtMs > this.recheckAfterMs / (baseline.isNoisy ? 8 : 1)) {
      this.recheckAfterMs = Math.min(LONGEST_RECHECK_MS, this.recheckAfterMs * 2);
      this.note('probe', `Trying above ${formatRate(this.capRate)} to see whether the server has more room now.`);
      this.setCap(Infinity, nowMs);
    }
  }

  /** While the server's workers are known, they explain its latency, and set the pace. */
  standDown(nowMs: number): void {
    [this.trial, this.steering, this.isRising] = [null, false, false];
    this.setCap(Infinity, nowMs);
  }

  private isNotOurLoad(latencyMs: number): boolean {
    const isFarUnder = this.calmRate > NOT_OUR_LOAD.calmRate && this.capRate < this.calmRate * NOT_OUR_LOAD.paceShare;
    return isFarUnder && (this.capRate * latencyMs) / 1000 < NOT_OUR_LOAD.busyShare;
  }

  private acceptNewBaseline(ratio: number, nowMs: number): void {
    this.trial = null;
    this.steering = false;
    this.steeringCeiling = Infinity;
    for (const baseline of Object.values(this.baselines)) baseline.shift(Math.log(ratio));
    this.setCap(Infinity, nowMs);
    this.note('limit', 'Slowing down did not bring latency back, so our load is not the cause. Climbing again.');
  }

  private setCap(capRate: number, nowMs: number): void {
    this.capRate = Math.max(capRate, this.leastRate);
    this.changedAtMs = nowMs;
    this.samples = [];
  }

  private cut(ratio: number, throughput: number, cuts: number, nowMs: number): void {
    this.trial = { ratio, throughput, cuts };
    this.setCap(Math.min(this.capRate, throughput) * CAPACITY_SHARE, nowMs);
    this.note('cut', `Cut to ${formatRate(this.capRate)}: answers take ${ratio.toFixed(1)} times as long as usual.`);
  }

  private judgeTrial(ratio: number, noise: number, nowMs: number): void {
    const trial = this.trial as NonNullable<typeof this.trial>;
    const helped = ratio < trial.ratio * (noise < 0.1 && ratio < STRAINED ? 0.94 : 0.85);
    const isHigh = ratio > STEERED.highest;
    if (helped ? isHigh : trial.cuts < (ratio > OVERLOADED ? 5 : isHigh ? 3 : 2)) {
      this.cut(ratio, this.capRate, helped ? 1 : trial.cuts + 1, nowMs);
      return;
    }
    this.trial = null;
    this.steering = helped && ratio > CALM + Math.min(0.15, noise);
    if (!helped) {
      this.acceptNewBaseline(ratio, nowMs);
    } else if (this.steering) {
      this.note('limit', `The server slows as load grows. Steering from ${formatRate(this.capRate)} to leave it room.`);
    } else {
      const capacity = Math.min(trial.throughput, Math.max(this.calmRate, trial.throughput * 0.92));
      const isQueue = (capacity * Math.exp(this.baselines.page.logMs)) / 1000 < QUEUE.busyShare;
      this.share = isQueue ? QUEUE.share : CAPACITY_SHARE;
      this.setCap((isQueue ? trial.throughput : capacity) * this.share, nowMs);
      const seen = isQueue ? 'A limiter delays requests beyond' : 'The server manages';
      this.note('limit', `${seen} about ${formatRate(capacity)}. Settling at ${this.share * 100}% of that.`);
    }
  }

  /** A queue's latency goes as 1 / (1 - load), so two paces and their latencies give its capacity. */
  private steer(ratio: number, sendRate: number, nowMs: number): void {
    if (nowMs - this.changedAtMs < 1500 || this.samples.length < 4 || sendRate < this.capRate * 0.8) return;
    // A server slower than the starting rate was first measured while it was still idle.
    const baselineRate = Math.min(this.firstRate, this.capRate / 2);
    const capacity = ratio > 1.02 ? (ratio * this.capRate - baselineRate) / (ratio - 1) : Infinity;
    const share = Math.min(
      ratio < STRAINED ? 1.25 : 1.1,
      Math.max(0.9, ((capacity * STEERED.share) / this.capRate) ** 0.5),
    );
    const capRate = this.capRate * (ratio > STEERED.highest ? Math.min(share, 0.95) : share);
    this.steeringCeiling *= 1.002;
    this.setCap(Math.min(capRate, this.steeringCeiling), nowMs);
  }
}

/** Of a few samples, between the quickest and the median; of many, the mean. */
function typicalExcess(samples: LatencySample[]): number {
  const sorted = samples.map(({ excess }) => excess).sort((a, b) => a - b);
  if (sorted.length <= 4) return ((sorted[0] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
  return sorted.reduce((sum, excess) => sum + excess, 0) / sorted.length;
}

function throughputOf(samples: LatencySample[]): number {
  const spanMs = (samples.at(-1)?.atMs ?? 0) - (samples[0]?.atMs ?? 0);
  return spanMs > 0 ? ((samples.length - 1) / spanMs) * 1000 : Infinity;
}

/** A server's normal latency and its spread, both as logarithms. */
class LatencyBaseline {
  logMs = 0;
  count = 0;
  noise = 0.2;
  /** The first samples come at the lowest pace, so they are what normal is taken from. */
  private early: number[] | null = [];
  private lastTwo: number[] = [];
  private secondDifferences: number[] = [];

  get isNoisy(): boolean {
    return this.noise > NOISY_FROM;
  }

  add(logMs: number, isCalm: boolean): void {
    this.count++;
    this.measureNoise(logMs);
    if (this.early) {
      const early = [...this.early, logMs];
      this.early = early.length < EARLY_SAMPLES ? early : null;
      const mean = early.reduce((sum, value) => sum + value) / early.length;
      this.logMs = this.isNoisy
        ? mean
        : Math.min(mean, Math.min(...early) + Math.min(0.15, this.noise * (early.length > 10 ? 1.5 : 0.5)));
    } else if (isCalm) {
      // It follows a fall quickly and a rise slowly, or a slow climb into overload would become the new normal.
      this.logMs += (logMs - this.logMs) * (this.isNoisy ? 0.01 : logMs < this.logMs - this.noise * 2 ? 0.05 : 0.0005);
    }
  }

  /** The server has become slower for reasons of its own. */
  shift(byLog: number): void {
    this.early = null;
    this.logMs += byLog;
  }

  /** Time that was put down to the network has turned out to be the server's. */
  lengthen(byMs: number): void {
    const longer = (logMs: number): number => Math.log(Math.exp(logMs) + byMs);
    this.logMs = longer(this.logMs);
    this.early = this.early?.map(longer) ?? null;
    this.lastTwo = this.lastTwo.map(longer);
  }

  /** From second differences, which a steady rise does not move. */
  private measureNoise(logMs: number): void {
    const [older, newer] = this.lastTwo;
    this.lastTwo = [...this.lastTwo.slice(-1), logMs];
    if (older === undefined || newer === undefined) return;
    this.secondDifferences.push(Math.abs(logMs - 2 * newer + older));
    if (this.secondDifferences.length > 60) this.secondDifferences.shift();
    if (this.count > 100 && this.count % 8 !== 0) return;
    const median = this.secondDifferences.toSorted((a, b) => a - b)[this.secondDifferences.length >> 1] ?? 0;
    this.noise = (median / SECOND_DIFFERENCE_PER_DEVIATION) * (1 + 1 / this.secondDifferences.length);
  }
}
