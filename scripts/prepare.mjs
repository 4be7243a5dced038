// Installs what the build needs, and mends `npm install --global GIT_URL`.
//
// npm prepares a git dependency by running `npm install` in a temporary clone, and lets that inherit `--global`. It then
// installs nothing in the clone. Instead it replaces the folder that the outer npm is filling with a link to the clone,
// which is about to be deleted. So the folder is put back here, with its dependencies.
import { execSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, realpathSync, rmSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { npmIn } from './npm.mjs';

const root = realpathSync(fileURLToPath(new URL('..', import.meta.url)));

function strayLink() {
  const { _PACOTE_NO_PREPARE_: preparedUrls, npm_config_global: global, npm_config_location: location } = process.env;
  if (!preparedUrls || (global !== 'true' && location !== 'global')) return null;
  const path = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'andante');
  return existsSync(path) && realpathSync(path) === root ? path : null;
}

const installDir = strayLink();
if (installDir) {
  unlinkSync(installDir);
  mkdirSync(installDir, { recursive: true });
  // Halves of packages, which the outer npm wrote through the link.
  rmSync(join(root, 'node_modules'), { recursive: true, force: true, maxRetries: 5 });
}
await import('./install.mjs');
if (installDir) {
  for (const name of ['package.json', 'package-lock.json']) copyFileSync(join(root, name), join(installDir, name));
  // Naming what to include cancels the inherited --include=dev.
  npmIn(installDir, 'ci --omit=dev --include=prod');
  rmSync(join(installDir, 'package-lock.json'));
}
