import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { distDir } from '../remote/static-pages.ts';
import { findElectron } from '../system/find-electron.ts';
import { requireSandbox, whyNoSandbox } from '../system/sandbox.ts';
import { EXIT } from './output.ts';

/** An Electron that fails sooner than this never had a window, as with a DISPLAY that leads nowhere. */
const START_MS = 10_000;
const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export function spawnMonitor(args: string[]): ChildProcess {
  const isHeadless = args.some((arg) => /^--(headless|ozone-platform=headless)/.test(arg));
  if (process.platform === 'linux' && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY && !isHeadless)
    throw new Error('There is no display.');
  const { executable } = findElectron();
  const { ELECTRON_RUN_AS_NODE: _asNode, ...env } = process.env;
  // In the C locale Electron cannot load a preload from a path that is not ASCII, and the window stays blank.
  if (process.platform === 'linux' && /^(C|POSIX)$/.test(env.LC_ALL || env.LC_CTYPE || env.LANG || 'C'))
    env[env.LC_ALL ? 'LC_ALL' : 'LC_CTYPE'] = 'C.UTF-8';
  // The app warns of this itself.
  const goesWithout = whyNoSandbox() !== null || args.includes('--no-sandbox');
  if (!goesWithout) requireSandbox(executable);
  return spawn(executable, [dirname(distDir()), ...(goesWithout ? ['--no-sandbox'] : []), ...args], {
    stdio: 'inherit',
    env,
  });
}

/** Resolves with the exit code once the window has closed. Throws if there can be no window. */
export async function launchMonitor(args: string[]): Promise<number> {
  const child = spawnMonitor(args);
  const startedAtMs = Date.now();
  let isInterrupted = false;
  const forward = (signal: NodeJS.Signals): void => {
    isInterrupted = true;
    // On Windows a signal cannot be sent, only a kill. The app gets the console's Ctrl-C by itself.
    if (process.platform !== 'win32') child.kill(signal);
  };
  for (const signal of FORWARDED_SIGNALS) process.on(signal, forward);
  const [code, endedBy] = (await once(child, 'exit')) as [number | null, string | null];
  for (const signal of FORWARDED_SIGNALS) process.off(signal, forward);
  const wasStopped = isInterrupted || /^SIG(INT|TERM|KILL|HUP)$/.test(endedBy ?? '');
  if (code !== 0 && !wasStopped && Date.now() - startedAtMs < START_MS) throw new Error('Electron could not start.');
  return code ?? EXIT.interrupted;
}
