import { type ReactElement, useEffect, useRef, useState } from 'react';

/** One input tends to be followed by another, so heavy drawing keeps clear of it for this long. */
const QUIET_MS = 600;
const LONGEST_WAIT_MS = 2500;

const jobs = new Map<object, () => void>();
let lastInputAtMs = 0;
let waitingSinceMs = 0;
let isScheduled = false;

for (const type of ['keydown', 'pointerdown', 'wheel']) {
  addEventListener(
    type,
    () => {
      lastInputAtMs = performance.now();
    },
    { capture: true, passive: true },
  );
}

function runOne(): void {
  const nowMs = performance.now();
  const [next] = jobs;
  isScheduled = next !== undefined;
  if (!next) return;
  const sinceInputMs = nowMs - lastInputAtMs;
  // Just after an input has been painted is the time least likely to delay the next.
  const isOverdue = nowMs - waitingSinceMs > LONGEST_WAIT_MS && sinceInputMs > 100;
  if (sinceInputMs > QUIET_MS || isOverdue) {
    jobs.delete(next[0]);
    next[1]();
  }
  setTimeout(() => requestIdleCallback(runOne, { timeout: 200 }), 20);
}

/** Draws its children when the window has nothing better to do, and one such part at a time. */
export function WhenIdle({ children }: { children: ReactElement }): ReactElement | null {
  const [shown, setShown] = useState<ReactElement | null>(null);
  const self = useRef({ hasDrawn: false }).current;
  useEffect(() => {
    if (jobs.size === 0) waitingSinceMs = performance.now();
    if (!self.hasDrawn) waitingSinceMs = -Infinity;
    jobs.set(self, () => {
      self.hasDrawn = true;
      setShown(children);
    });
    if (!isScheduled) setTimeout(runOne, 0);
    isScheduled = true;
  }, [children, self]);
  useEffect(() => () => void jobs.delete(self), [self]);
  return shown;
}
