import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from './database.ts';
import { readMeta, writeMeta } from './meta.ts';

/** Where a WARC file's rewritten copy waits. It is in the spool, so one that the index never took up is swept away. */
export function rewrittenPath(spoolDir: string, name: string): string {
  return join(spoolDir, `${name}.new`);
}

/** Completes the swap that the index has committed to. Safe to repeat after a kill at any point. */
export function finishSwap(db: Database, dir: string, spoolDir: string): void {
  const swap = readMeta(db, 'swap');
  if (!swap) return;
  const rewritten = rewrittenPath(spoolDir, swap.name);
  if (swap.isEmpty) rmSync(join(dir, swap.name), { force: true });
  else if (existsSync(rewritten)) renameSync(rewritten, join(dir, swap.name));
  writeMeta(db, 'swap', null);
}
