import { setImmediate as settle } from 'node:timers/promises';
import FlatQueue from 'flatqueue';

export const EPOCH_MS = Date.UTC(2026, 0, 1);

/** Jumps from one timer to the next, letting promises settle in between. */
export class VirtualClock {
  now = EPOCH_MS;
  timersFired = 0;
  private timers = new FlatQueue<{ callback: (() => void) | null }>();

  nowMs() {
    return this.now;
  }

  at(atMs: number, callback: () => void) {
    const timer: { callback: (() => void) | null } = { callback };
    this.timers.push(timer, Math.max(atMs, this.now));
    return () => {
      timer.callback = null;
    };
  }

  sleep(durationMs: number) {
    return new Promise<void>((resolve) => this.at(this.now + durationMs, resolve));
  }

  async advance(durationMs: number) {
    const endMs = this.now + durationMs;
    await settle();
    while ((this.timers.peekValue() ?? Infinity) <= endMs) {
      const [atMs, { callback }] = [this.timers.peekValue(), this.timers.pop()];
      if (!callback) continue;
      this.now = atMs;
      this.timersFired++;
      callback();
      await settle();
    }
    this.now = endMs;
  }
}
