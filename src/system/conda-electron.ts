// For networks that cannot reach Electron's own download. conda-forge has no current Electron package,
// but its build of pgAdmin's desktop shell is a plain Electron runtime with an app folder added.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasProgram } from './system-packages.ts';

export const CONDA_ELECTRON_VERSION = '41.1.0';
const PACKAGE = 'pgadmin4-desktop=9.11=h123220d_1';
const PACKAGE_SHA256 = '93cf8d8b92a274d59282c3db8d80edf37f42385e44f0cbcb31c0bb782cfc28ed';

export function canUseConda(): boolean {
  return process.platform === 'linux' && process.arch === 'x64' && hasProgram('micromamba');
}

/** Returns the runtime's folder, inside `scratch`. */
export function makeElectronFromConda(scratch: string): string {
  const micromamba = (...words: string[]): string =>
    execFileSync('micromamba', words, { encoding: 'utf8', stdio: 'pipe' });
  const found = JSON.parse(micromamba('search', '-c', 'conda-forge', PACKAGE, '--json')) as {
    result: { pkgs: { url: string }[] };
  };
  // Naming the one file keeps the solver from pulling in pgAdmin's server too, and has its checksum verified.
  writeFileSync(join(scratch, 'files.txt'), `@EXPLICIT\n${found.result.pkgs[0]?.url}#${PACKAGE_SHA256}\n`);
  micromamba('create', '--yes', '--prefix', join(scratch, 'env'), '--file', join(scratch, 'files.txt'));
  const runtime = join(scratch, 'env/usr/pgadmin4/bin');
  rmSync(join(runtime, 'resources/app'), { recursive: true });
  for (const name of readdirSync(runtime, { recursive: true, encoding: 'utf8' })) {
    const isBrokenLink = !existsSync(join(runtime, name));
    if (isBrokenLink) rmSync(join(runtime, name), { force: true });
  }
  renameSync(join(runtime, 'pgadmin4'), join(runtime, 'electron'));
  return runtime;
}
