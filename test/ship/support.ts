import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { onTestFinished, vi } from 'vitest';
import { whyNoSandbox } from '../../src/system/sandbox.ts';

/** Under `npm run check:release`. */
export const isReleaseCheck = process.env.ANDANTE_TEST_RELEASE === '1';

export async function run(cwd: string, program: string, ...args: string[]) {
  const env = { ...process.env, npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** Runs a program until it ends or the test does. */
export function start(program: string, args: string[], env: NodeJS.ProcessEnv) {
  return follow(spawn(program, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] }));
}

export function follow(
  child: ChildProcess,
  send: (signal: NodeJS.Signals) => unknown = (signal) => child.kill(signal),
) {
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'exit').then(([code, signal]) => code ?? signal);
  // Asked first, so that a launcher takes its window along.
  onTestFinished(async () => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    const timer = setTimeout(() => send('SIGKILL'), 10_000);
    send('SIGTERM');
    await exited;
    clearTimeout(timer);
  });
  return {
    exited,
    output: () => output,
    printed: (pattern: RegExp) =>
      vi.waitFor(() => pattern.exec(output)?.[0] ?? Promise.reject(new Error(`No ${pattern} in: ${output}`)), 45_000),
    stop() {
      send('SIGTERM');
      return exited;
    },
  };
}

/** Drives the window through Chromium's own port, since the fuses shut Node's inspector. */
export async function startWindow(program: string, home: string, args: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const switches = ['--remote-debugging-port=0', '--disable-gpu', `--user-data-dir=${home}/profile`];
  if (whyNoSandbox()) switches.push('--no-sandbox');
  return connectToWindow(start(program, [...switches, ...args], { ANDANTE_HOME: `${home}/collections`, ...env }));
}

export async function connectToWindow(app: ReturnType<typeof follow>) {
  const browser = await chromium.connectOverCDP(await app.printed(/ws:\/\/\S+\/devtools\/browser\/\S+/));
  const pageAt = (url: RegExp) => {
    const pages = () => browser.contexts().flatMap((context) => context.pages());
    return vi.waitUntil(() => pages().findLast((page) => url.test(page.url())), 30_000);
  };
  return { ...app, pageAt, window: await pageAt(/^andante:/) };
}
