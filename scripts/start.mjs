import './install.mjs';
import { spawnSync } from 'node:child_process';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isBuilt } from './build-stamp.mjs';
import { refuseEatenFlags } from './eaten-flags.mjs';

const root = new URL('..', import.meta.url);
const cli = new URL('dist/cli.js', root);

if (!isBuilt()) {
  const build = ['--import', 'tsx', 'scripts/build.ts'];
  const { status } = spawnSync(process.execPath, build, { cwd: root, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}
const { npm_lifecycle_script: npmScript, INIT_CWD: userDir } = process.env;
const isNpmStart = npmScript === 'node andante';
// npm runs scripts from the project's folder, but the user's paths are relative to the folder that they ran it in.
if (isNpmStart && userDir) process.chdir(userDir);
process.env.ANDANTE_SCRIPT = relative('.', fileURLToPath(new URL('andante', root)));
if (isNpmStart) refuseEatenFlags(fileURLToPath(cli), process.argv.slice(2));
await import(cli);
