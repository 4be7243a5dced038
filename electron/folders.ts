import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { app } from 'electron';
import type { DesktopOutput } from '../src/protocol/desktop.ts';
import { readPreferences } from './preferences.ts';

export function collectionsHome(): string {
  return process.env.ANDANTE_HOME || join(app.getPath('documents'), 'Andante');
}

export function suggestFolder(name: string): string {
  const stem = `${
    name
      .replace(/[^\p{L}\p{N}.-]+/gu, '-')
      .replace(/^[.-]+/, '')
      .slice(0, 60) || 'crawl'
  }-${new Date().toLocaleDateString('sv')}`;
  for (let copy = 1; ; copy++) {
    const dir = join(collectionsHome(), copy === 1 ? stem : `${stem}-${copy}`);
    if (!existsSync(dir)) return dir;
  }
}

/** Leaves out those that are gone, such as on a drive that is not plugged in. */
export function recentCollections(): DesktopOutput<'home'>['recent'] {
  return readPreferences().recent.flatMap(({ dir, openedAtMs, state }) => {
    try {
      const bytes = readdirSync(dir).reduce(
        (sum, name) => sum + (statSync(join(dir, name), { throwIfNoEntry: false })?.size ?? 0),
        0,
      );
      return [{ dir, name: basename(dir), bytes, openedAtMs, state }];
    } catch {
      return [];
    }
  });
}
