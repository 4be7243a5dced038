import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { retryWhileLocked, syncFolder } from '../system/files.ts';
import type { Database } from './database.ts';
import { readMeta, writeMeta } from './meta.ts';

/** Where a rewritten or imported WARC file waits. It is in the spool, so one that the index never took up is swept away. */
export function waitingPath(spoolDir: string, name: string): string {
  return join(spoolDir, `${name}.new`);
}

/** Completes the swap that the index has committed to. Safe to repeat after a kill at any point. */
export function finishSwap(db: Database, dir: string, spoolDir: string): void {
  const swap = readMeta(db, 'swap');
  if (!swap) return;
  for (const name of swap.names) {
    const waiting = waitingPath(spoolDir, name);
    if (swap.isEmpty) retryWhileLocked(() => rmSync(join(dir, name), { force: true }));
    else if (existsSync(waiting)) retryWhileLocked(() => renameSync(waiting, join(dir, name)));
  }
  syncFolder(dir);
  writeMeta(db, 'swap', null);
}
