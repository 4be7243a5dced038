import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { safeFileName } from '../protocol/file-jobs.ts';

/** A folder in `home` that does not exist yet, named after `name` and today. */
export function freshFolder(home: string, name: string): string {
  const stem = `${safeFileName(name).slice(0, 60) || 'crawl'}-${new Date().toLocaleDateString('sv')}`;
  for (let copy = 1; ; copy++) {
    const dir = join(home, copy === 1 ? stem : `${stem}-${copy}`);
    if (!existsSync(dir)) return dir;
  }
}

/** Where new collections go. Not under Documents, which Windows and macOS often sync to the cloud. */
export function defaultCollectionsFolder(): string {
  return process.env.ANDANTE_HOME || join(homedir(), 'Andante');
}
