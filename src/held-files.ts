// Windows refuses to replace or delete a file that anybody has open, as a virus scanner or a reader may for a moment.
import { rename } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './protocol/errors.ts';

const WAITS_MS = [10, 20, 50, 100, 200, 400, 800, 1400, 2000];

function isHeld(error: unknown): boolean {
  const code = codeOf(error);
  // Elsewhere the other two mean a lack of permission, which no wait mends.
  return code === 'EBUSY' || (process.platform === 'win32' && (code === 'EPERM' || code === 'EACCES'));
}

/** Waits up to five seconds for whoever holds either file. */
export async function renameFile(from: string, to: string): Promise<void> {
  for (const waitMs of WAITS_MS) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (!isHeld(error)) throw error;
      await sleep(waitMs);
    }
  }
  await rename(from, to);
}

/** The same patience for a synchronous rename or deletion. It blocks the thread while it waits. */
export function onceReleased(change: () => void): void {
  for (const waitMs of WAITS_MS) {
    try {
      change();
      return;
    } catch (error) {
      if (!isHeld(error)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, waitMs);
    }
  }
  change();
}
