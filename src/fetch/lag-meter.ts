const BEAT_MS = 10;
const TOLERANCE_MS = 4;

/** Adds up the time for which our own thread was late, so that it is not blamed on a site. */
export class LagMeter {
  private totalMs = 0;
  private beatAtMs = 0;
  private users = 0;
  private timer: NodeJS.Timeout | undefined;

  /** Returns a function that gives the lag since this call. It beats only between this and `end`. */
  begin(): () => number {
    if (this.users++ === 0) {
      this.beatAtMs = Date.now();
      this.timer = setInterval(() => {
        this.totalMs = this.read();
        this.beatAtMs = Date.now();
      }, BEAT_MS).unref();
    }
    const startMs = this.read();
    return () => this.read() - startMs;
  }

  end(): void {
    if (--this.users === 0) clearInterval(this.timer);
  }

  /** By the wall clock, so that a laptop's sleep counts too. */
  private read(): number {
    return this.totalMs + Math.max(0, Date.now() - this.beatAtMs - BEAT_MS - TOLERANCE_MS);
  }
}
