// Builds the desktop app into release/: unpacked, or with --installers as this system's installers.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build, type Configuration } from 'electron-builder';
import { findElectron } from '../src/system/find-electron.ts';
import { buildAll } from './build-all.ts';
import { ROOT } from './bundles.ts';

/** The Electron that `npm start` uses. Installers cover other processors too, so electron-builder fetches theirs. */
function localElectron(): Configuration {
  const { dist } = findElectron();
  return { electronDist: dist, electronVersion: readFileSync(join(dist, 'version'), 'utf8').trim().replace(/^v/, '') };
}

const { installers } = parseArgs({ options: { installers: { type: 'boolean', default: false } } }).values;
// A workflow passes a secret that does not exist as an empty string, which would be taken for a certificate's path.
for (const [name, value] of Object.entries(process.env))
  if (value === '' && /^(CSC|WIN_CSC|APPLE)_/.test(name)) delete process.env[name];

await buildAll();
await build({ projectDir: ROOT, publish: 'never', ...(installers ? {} : { dir: true, config: localElectron() }) });
