const BEAT_MS = 10;
const TOLERANCE_MS = 4;
/** A thread that was away this long at one stretch was asleep with its machine. */
const SLEEP_MS = 5000;

/** What has happened to our own thread since `begin`. */
export interface Lag {
  totalMs(): number;
  hasSlept(): boolean;
}

/** Adds up the time for which our own thread was late, so that it is not blamed on a site. */
export class LagMeter {
  private totalMs = 0;
  private sleeps = 0;
  private beatAtMs = 0;
  private users = 0;
  private timer: NodeJS.Timeout | undefined;

  /** It beats only between this and `end`. */
  begin(): Lag {
    if (this.users++ === 0) {
      this.beatAtMs = Date.now();
      this.timer = setInterval(() => {
        this.totalMs = this.read();
        this.sleeps = this.countSleeps();
        this.beatAtMs = Date.now();
      }, BEAT_MS).unref();
    }
    const [startMs, sleepsBefore] = [this.read(), this.countSleeps()];
    return { totalMs: () => this.read() - startMs, hasSlept: () => this.countSleeps() > sleepsBefore };
  }

  end(): void {
    if (--this.users === 0) clearInterval(this.timer);
  }

  private countSleeps(): number {
    return this.sleeps + Number(Date.now() - this.beatAtMs > SLEEP_MS);
  }

  /** By the wall clock, so that a laptop's sleep counts too. */
  private read(): number {
    return this.totalMs + Math.max(0, Date.now() - this.beatAtMs - BEAT_MS - TOLERANCE_MS);
  }
}
