import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { warn } from './process.ts';

export const isRoot = process.getuid?.() === 0;

export function hasProgram(name: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((dir) => {
    try {
      accessSync(join(dir, name), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** Installs Debian packages when running as root with apt; otherwise prints the line to run. True if installed. */
export function installPackages(packages: string[], purpose: string): boolean {
  if (packages.length === 0) return true;
  if (!isRoot || !hasProgram('apt-get')) {
    warn(
      `${purpose} needs more system packages. On Debian or Ubuntu, run:\n  sudo apt-get install -y ${packages.join(' ')}`,
    );
    return false;
  }
  warn(`Installing ${packages.join(', ')}…`);
  const apt = (...words: string[]): boolean => {
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    const options = ['-qq', '-o', 'DPkg::Lock::Timeout=120'];
    return spawnSync('apt-get', [...options, ...words], { stdio: ['ignore', 'ignore', 2], env }).status === 0;
  };
  apt('update');
  return apt('install', '-y', '--no-install-recommends', ...packages);
}

/** The packages that hold the shared libraries which this Electron cannot find. */
export function packagesMissingFor(executable: string): string[] {
  if (process.platform !== 'linux') return [];
  if (!spawnSync('ldd', [executable], { encoding: 'utf8' }).stdout?.includes('not found')) return [];
  // Newer releases renamed these two for 64-bit time.
  const suffix = spawnSync('apt-cache', ['show', 'libasound2t64'], { encoding: 'utf8' }).stdout?.includes('Package:')
    ? 't64'
    : '';
  return [`libgtk-3-0${suffix}`, 'libnss3', `libasound2${suffix}`, 'libgbm1'];
}
