import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { type Clock, systemClock } from '../../src/system/clock.ts';

interface Timer {
  atMs: number;
  fire(): void;
  cancel(): void;
}

const POLL_MS = 10;

/** Real time, which jumps to the next timer while an engine only waits. A request in flight takes its real time. */
class SkippingClock implements Clock {
  skippedMs = 0;
  private readonly timers = new Set<Timer>();
  private firedCount = 0;

  nowMs() {
    return systemClock.nowMs() + this.skippedMs;
  }

  at(atMs: number, callback: () => void) {
    const fire = () => {
      this.timers.delete(timer);
      this.firedCount++;
      callback();
    };
    const timer = { atMs, fire, cancel: systemClock.at(atMs - this.skippedMs, fire) };
    this.timers.add(timer);
    return () => {
      this.timers.delete(timer);
      timer.cancel();
    };
  }

  /** Skips until `look` says "ended". Idle must hold at two looks with no timer between, so no request is on its way. */
  async skipUntilEnded(look: () => Promise<'idle' | 'busy' | 'ended'>) {
    let idleAtCount = -1;
    for (let state = await look(); state !== 'ended'; state = await look()) {
      if (state === 'idle' && idleAtCount === this.firedCount) this.skip();
      idleAtCount = state === 'idle' ? this.firedCount : -1;
      await sleep(POLL_MS);
    }
  }

  private skip() {
    const waitMs = Math.min(...[...this.timers].map(({ atMs }) => atMs)) - this.nowMs();
    // A run's own timer ticks each second, so a longer wait is for the daily retention of a run that is ending.
    if (waitMs <= 0 || waitMs > 1000) return;
    this.skippedMs += Math.ceil(waitMs);
    for (const timer of this.timers) {
      timer.cancel();
      timer.cancel = systemClock.at(timer.atMs - this.skippedMs, timer.fire);
    }
  }
}

/** The clock of this test's engines, if it has called `skipWaits`. */
export let testClock: SkippingClock | undefined;

/** The time of day by that clock, for a test's servers. */
export const testNowMs = () => Date.now() + (testClock?.skippedMs ?? 0);

/** Lets `ended()` and `crawl()` skip back-offs and holds. For one running engine at a time, without Redis. */
export function skipWaits() {
  testClock = new SkippingClock();
  onTestFinished(() => {
    testClock = undefined;
  });
}
