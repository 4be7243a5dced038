import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { app } from 'electron';
import * as z from 'zod';
import { keptNoticeSchema } from '../src/protocol/desktop.ts';
import type { Snapshot } from '../src/protocol/views.ts';

const MAX_RECENT = 30;

/** Loose, so that keys written by a newer Andante survive. */
const preferencesSchema = z.looseObject({
  recent: z.array(z.looseObject({ dir: z.string(), openedAtMs: z.number() })).catch([]),
  bounds: z.object({ x: z.number(), y: z.number(), width: z.number(), height: z.number() }).optional().catch(undefined),
  /** The collections whose watches start with the app. */
  watched: z.array(z.string()).catch([]),
  staysInTray: z.boolean().catch(true),
  /** Those that the user has not dismissed. */
  notices: z.array(keptNoticeSchema).catch([]),
  isMaximized: z.boolean().catch(false),
  /** Whether archived scripts may run when Chromium has no sandbox. */
  unsandboxedScripts: z.enum(['undecided', 'allowed', 'refused']).catch('undecided'),
  theme: z.enum(['system', 'light', 'dark']).catch('system'),
});
type Preferences = z.infer<typeof preferencesSchema>;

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

/** Synchronous, because the window's bounds are saved just before the app exits. */
export function updatePreferences(change: Partial<Preferences>): void {
  try {
    mkdirSync(app.getPath('userData'), { recursive: true });
    writeFileSync(`${path()}.part`, JSON.stringify({ ...readPreferences(), ...change }, null, 2));
    renameSync(`${path()}.part`, path());
  } catch {
    // A window's size is not worth interrupting a crawl for.
  }
}

export function rememberCollection({ collection, run }: Snapshot): void {
  if (!collection || run?.fleet) return;
  const others = readPreferences().recent.filter(({ dir }) => dir !== collection.dir);
  updatePreferences({ recent: [{ dir: collection.dir, openedAtMs: Date.now() }, ...others].slice(0, MAX_RECENT) });
}
