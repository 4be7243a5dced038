import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join, relative } from 'node:path';
import { ROOT } from './bundles.ts';

/** The id of the user and the group that own nothing. */
export const NOBODY = 65_534;
const MADE = ['.git', 'node_modules', 'dist', 'release'];

/** What a fresh clone holds. */
export function copySources(to: string): void {
  cpSync(ROOT, to, { recursive: true, filter: (path) => !MADE.includes(relative(ROOT, path)) });
}

/** A copy by hard links, which costs the disk next to nothing, or a real one across file systems. */
export function linkTree(from: string, to: string): void {
  if (spawnSync('cp', ['-al', from, to]).status === 0) return;
  rmSync(to, { recursive: true, force: true });
  cpSync(from, to, { recursive: true, verbatimSymlinks: true });
}

/** A clone with its packages installed. A symbolic link to them would mislead tsc and electron-builder. */
export function copyCheckout(to: string): void {
  copySources(to);
  linkTree(join(ROOT, 'node_modules'), join(to, 'node_modules'));
}

/** A loopback port that was free a moment ago, for a program that cannot pick one by itself. */
export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((closed) => server.close(closed));
  return port;
}

/** A virtual display keeps windows off the user's screen, and gives them a known size. */
export function onVirtualDisplay(command: string[], size = '1440x960'): [program: string, args: string[]] {
  return ['xvfb-run', ['--auto-servernum', `--server-args=-screen 0 ${size}x24`, ...command]];
}

/** Runs this script again on a virtual display, and exits as that does. */
export function restartOnVirtualDisplay(size?: string, env = process.env): never {
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync(...onVirtualDisplay(again, size), { stdio: 'inherit', env }).status ?? 1);
}
