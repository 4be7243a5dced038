import { basename } from 'node:path';
import type { DesktopOutput } from '../src/protocol/desktop.ts';
import { folderBytes } from '../src/remote/folders.ts';
import { readPreferences } from './preferences.ts';

/** Leaves out those that are gone, such as on a drive that is not plugged in. */
export function recentCollections(): DesktopOutput<'home'>['recent'] {
  return readPreferences().recent.flatMap(({ dir, openedAtMs, state }) => {
    try {
      return [{ dir, name: basename(dir), bytes: folderBytes(dir), openedAtMs, state }];
    } catch {
      return [];
    }
  });
}
