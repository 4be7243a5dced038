export interface Clock {
  nowMs(): number;
  /** Runs `callback` at or after `atMs`. Returns a function that cancels it. `ref` is as for Node's timers. */
  at(atMs: number, callback: () => void, options?: { ref: boolean }): () => void;
}

/** Under the 2^31 ms at which a timer overflows, and short enough to notice a laptop waking. */
const LONGEST_TIMER_MS = 60_000;

let offsetMs = performance.timeOrigin;

/** Epoch time that never runs backwards, and that catches up after the machine has slept. */
export const systemClock: Clock = {
  nowMs(): number {
    const nowMs = performance.now() + offsetMs;
    const behindMs = Date.now() - nowMs;
    if (behindMs < 1000) return nowMs;
    offsetMs += behindMs;
    return nowMs + behindMs;
  },

  at(atMs: number, callback: () => void, options?: { ref: boolean }): () => void {
    let cancel: () => void;
    const arm = (): void => {
      const waitMs = atMs - systemClock.nowMs();
      if (waitMs <= 0) {
        const immediate = setImmediate(callback);
        cancel = () => clearImmediate(immediate);
      } else {
        const fire = (): void => (systemClock.nowMs() >= atMs ? callback() : arm());
        const timer = setTimeout(fire, Math.min(Math.ceil(waitMs), LONGEST_TIMER_MS));
        if (options?.ref === false) timer.unref();
        cancel = () => clearTimeout(timer);
      }
    };
    arm();
    return () => cancel();
  },
};
