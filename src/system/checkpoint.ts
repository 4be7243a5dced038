import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Task } from '../protocol/analysis.ts';

const TURN_MS = 50;

/** A function for a long loop to await: it lets messages in now and then, and throws once the task is cancelled. */
export function checkpointOf({ signal }: Task): () => Promise<void> {
  let turnedAtMs = performance.now();
  return async () => {
    if (performance.now() - turnedAtMs > TURN_MS) {
      await nextTurn();
      turnedAtMs = performance.now();
    }
    signal?.throwIfAborted();
  };
}
