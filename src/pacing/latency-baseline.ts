const EARLY_SAMPLES = 40;
const NOISY_FROM = 0.22;
/** The median size of a second difference of normal noise, in standard deviations. */
const SECOND_DIFFERENCE_PER_DEVIATION = 1.65;

/** A server's normal latency and its spread, both as logarithms. */
export class LatencyBaseline {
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
