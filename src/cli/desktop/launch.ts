import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { EXIT } from '../output.ts';
import { findElectron } from './find-electron.ts';
import { isRoot } from './system-packages.ts';

export function spawnMonitor(args: string[]): ChildProcess {
  const { executable } = findElectron();
  const isHeadless = args.some((arg) => /^--(headless|ozone-platform=headless)/.test(arg));
  if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY && !isHeadless) {
    throw new Error('There is no display to open the monitor on. Use "andante crawl", or run this under xvfb-run.');
  }
  const appDir = dirname(dirname(createRequire(import.meta.url).resolve('#workers/engine')));
  const { ELECTRON_RUN_AS_NODE: _asNode, ...env } = process.env;
  // Chromium refuses to start as root with its sandbox on.
  return spawn(executable, [appDir, ...(isRoot ? ['--no-sandbox'] : []), ...args], { stdio: 'inherit', env });
}

/** Resolves with the exit code once the window has closed. */
export async function launchMonitor(args: string[]): Promise<number> {
  const child = spawnMonitor(args);
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal));
  const [code] = (await once(child, 'exit')) as [number | null];
  return code ?? EXIT.interrupted;
}
