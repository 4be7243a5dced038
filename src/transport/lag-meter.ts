const TICK_MS = 10;
const TOLERANCE_MS = 4;
/** A thread that did not run for this long was suspended with its machine. */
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
  private tickAtMs = 0;
  private users = 0;
  private timer: NodeJS.Timeout | undefined;

  /** The timer runs only between this and `end`. */
  begin(): Lag {
    if (this.users++ === 0) {
      this.tickAtMs = Date.now();
      this.timer = setInterval(() => {
        this.totalMs = this.read();
        this.sleeps = this.countSleeps();
        this.tickAtMs = Date.now();
      }, TICK_MS).unref();
    }
    const [startMs, sleepsBefore] = [this.read(), this.countSleeps()];
    return { totalMs: () => this.read() - startMs, hasSlept: () => this.countSleeps() > sleepsBefore };
  }

  end(): void {
    if (--this.users === 0) clearInterval(this.timer);
  }

  private countSleeps(): number {
    return this.sleeps + Number(Date.now() - this.tickAtMs > SLEEP_MS);
  }

  /** By the wall clock, so that a laptop's sleep counts too. */
  private read(): number {
    return this.totalMs + Math.max(0, Date.now() - this.tickAtMs - TICK_MS - TOLERANCE_MS);
  }
}
