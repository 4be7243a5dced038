import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { onTestFinished, vi } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { kill } from '../support/programs.ts';

const MADE = ['.git', 'node_modules', 'dist', 'release'];

/** Packing and packaging rebuild dist/, from which the other tests are running. */
export async function copyCheckout(to: string) {
  cpSync(ROOT, to, { recursive: true, filter: (path) => !MADE.includes(relative(ROOT, path)) });
  // Hard links cost the disk next to nothing. Where they cannot be made, the build installs its own packages.
  const packages = join(to, 'node_modules');
  await run(ROOT, 'cp', '-al', 'node_modules', packages).catch(() => rm(packages, { recursive: true, force: true }));
}

export async function run(cwd: string, program: string, ...args: string[]) {
  const env = { ...process.env, npm_config_prefer_offline: 'true', npm_config_audit: 'false' };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** Runs a program until it ends or the test does. */
export function start(program: string, args: string[], env: NodeJS.ProcessEnv) {
  const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const exited = once(child, 'exit').then(([code, signal]) => code ?? signal);
  // Asked first, so that a launcher takes its window along.
  onTestFinished(async () => {
    const timer = setTimeout(() => child.kill('SIGKILL'), 10_000);
    await kill(child, 'SIGTERM');
    clearTimeout(timer);
  });
  return {
    exited,
    output: () => output,
    printed: (pattern: RegExp) =>
      vi.waitFor(() => pattern.exec(output)?.[0] ?? Promise.reject(new Error(`No ${pattern} in: ${output}`)), 45_000),
    stop() {
      child.kill('SIGTERM');
      return exited;
    },
  };
}

/** Drives the window through Chromium's own port, since the fuses shut Node's inspector. */
export async function startWindow(program: string, home: string, args: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const switches = ['--remote-debugging-port=0', '--disable-gpu', `--user-data-dir=${home}/profile`];
  if (process.getuid?.() === 0) switches.push('--no-sandbox');
  const app = start(program, [...switches, ...args], { ANDANTE_HOME: `${home}/collections`, ...env });
  const browser = await chromium.connectOverCDP(await app.printed(/ws:\/\/\S+\/devtools\/browser\/\S+/));
  const pageAt = (url: RegExp) => {
    const pages = () => browser.contexts().flatMap((context) => context.pages());
    return vi.waitUntil(() => pages().findLast((page) => url.test(page.url())), 30_000);
  };
  return { ...app, pageAt, window: await pageAt(/^andante:/) };
}
