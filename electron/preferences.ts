import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { app } from 'electron';
import { z } from 'zod';

const MAX_RECENT = 12;

/** Loose, so that keys written by a newer Andante survive. */
const preferencesSchema = z.looseObject({
  recent: z.array(z.looseObject({ dir: z.string(), openedAtMs: z.number() })).catch([]),
  bounds: z.object({ x: z.number(), y: z.number(), width: z.number(), height: z.number() }).optional().catch(undefined),
  isMaximized: z.boolean().catch(false),
  theme: z.enum(['system', 'light', 'dark']).catch('system'),
});
export type Preferences = z.infer<typeof preferencesSchema>;

function path(): string {
  return join(app.getPath('userData'), 'preferences.json');
}

export function readPreferences(): Preferences {
  try {
    return preferencesSchema.parse(JSON.parse(readFileSync(path(), 'utf8')));
  } catch {
    return preferencesSchema.parse({});
  }
}

export function updatePreferences(change: Partial<Preferences>): void {
  try {
    mkdirSync(app.getPath('userData'), { recursive: true });
    writeFileSync(`${path()}.part`, JSON.stringify({ ...readPreferences(), ...change }, null, 2));
    renameSync(`${path()}.part`, path());
  } catch {
    // A window's size is not worth interrupting a crawl for.
  }
}

export function rememberCollection(dir: string): void {
  const others = readPreferences().recent.filter((entry) => entry.dir !== dir);
  updatePreferences({ recent: [{ dir, openedAtMs: Date.now() }, ...others].slice(0, MAX_RECENT) });
}
