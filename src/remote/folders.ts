import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { safeFileName } from '../protocol/file-jobs.ts';
import type { RunView } from '../protocol/views.ts';

/** A folder in `home` that does not exist yet, named after `name` and today. */
export function freshFolder(home: string, name: string): string {
  const stem = `${safeFileName(name).slice(0, 60) || 'crawl'}-${new Date().toLocaleDateString('sv')}`;
  for (let copy = 1; ; copy++) {
    const dir = join(home, copy === 1 ? stem : `${stem}-${copy}`);
    if (!existsSync(dir)) return dir;
  }
}

export function folderBytes(dir: string): number {
  const sizeOf = (name: string): number => statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(dir).reduce((sum, name) => sum + sizeOf(name), 0);
}

/** What a list of collections says of one whose last run this is. */
export function collectionState(run: (Pick<RunView, 'endReason'> & { hasQueue: boolean }) | null): string {
  if (!run) return 'Imported';
  // A crawl that is last known as running never got to end.
  if (run.endReason === null || run.endReason === 'crashed') return 'Interrupted';
  return run.hasQueue ? 'Can be resumed' : 'Finished';
}

/** Where new collections go. Not under Documents, which Windows and macOS often sync to the cloud. */
export function defaultCollectionsFolder(): string {
  return process.env.ANDANTE_HOME || join(homedir(), 'Andante');
}
