// Builds the unpacked app into release/, from the same Electron that `npm start` uses.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'electron-builder';
import { findElectron } from '../src/cli/desktop/find-electron.ts';
import { buildAll } from './build-all.ts';
import { ROOT } from './bundles.ts';

await buildAll();
const { dist } = findElectron();
const electronVersion = readFileSync(join(dist, 'version'), 'utf8').trim().replace(/^v/, '');
await build({
  projectDir: ROOT,
  dir: true,
  publish: 'never',
  config: { extends: join(ROOT, 'electron-builder.yml'), electronDist: dist, electronVersion },
});
