// Starts and ends a Chromium that has no network of its own.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '../protocol/errors.ts';
import { lacksSandbox, sandboxError, whyNoSandbox } from '../system/sandbox.ts';
import { DevTools } from './devtools.ts';
import type { BrowserProgram } from './find-browser.ts';

const START_MS = 60_000;
const LAST_WORDS_MS = 2000;
const PROFILE_PREFIX = 'andante-browser-';

const SWITCHES = [
  // Chromium also quits when this pipe closes, so a kill of ours leaves no browser behind.
  '--remote-debugging-pipe',
  // WebSockets, preconnects and the browser's calls home cannot be paused. They meet a proxy whose name never resolves.
  '--proxy-server=http://no-network.invalid:1',
  '--proxy-bypass-list=<-loopback>',
  '--host-resolver-rules=MAP * ~NOTFOUND',
  '--disable-quic',
  '--webrtc-ip-handling-policy=disable_non_proxied_udp',
  '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
  // The address guard judges private addresses, and the rest would load pages or scan the local network unasked.
  '--disable-features=LocalNetworkAccessChecks,Prerender2,BackForwardCache,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,Translate,OptimizationHints,PaintHolding',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-component-extensions-with-background-pages',
  '--disable-extensions',
  '--disable-sync',
  '--disable-breakpad',
  '--no-first-run',
  '--no-default-browser-check',
  '--no-pings',
  '--password-store=basic',
  '--use-mock-keychain',
  // Tabs that nobody sees have to run as if somebody did.
  '--disable-background-timer-throttling',
  '--disable-backgrounding-occluded-windows',
  '--disable-renderer-backgrounding',
  '--disable-dev-shm-usage',
  '--js-flags=--max-old-space-size=1024',
];
const UNSEEN_SWITCHES = ['--disable-gpu', '--mute-audio', '--hide-scrollbars', '--disable-smooth-scrolling'];

export interface BrowserProcess {
  devTools: DevTools;
  /** Why Chromium's sandbox is off, or null if it is on. */
  sandboxProblem: string | null;
  close(): Promise<void>;
}

export async function startBrowser(program: BrowserProgram, isVisible: boolean): Promise<BrowserProcess> {
  await removeStaleProfiles();
  const { executable, args, isElectron, needsXvfb } = program;
  const sandboxProblem = whyNoSandbox();
  const profile = await mkdtemp(join(tmpdir(), `${PROFILE_PREFIX}${process.pid}-`));
  // Secrets are no business of a process that runs sites' code.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^ANDANTE_|^ELECTRON_(RUN_AS_NODE|DISABLE_SANDBOX)$|PASSWORD|_PROXY$/i.test(name),
    ),
  );
  const xvfb = needsXvfb ? await startXvfb(env) : null;
  const switches = [...SWITCHES, `--user-data-dir=${profile}`, ...(isVisible ? [] : UNSEEN_SWITCHES)];
  if (!isElectron) switches.push('--no-startup-window', ...(isVisible ? [] : ['--headless']));
  if (sandboxProblem) switches.push('--no-sandbox');
  // In a group of its own, so that Ctrl-C reaches it only through the crawl's orderly stop.
  const child = spawn(executable, [...args, ...switches], {
    stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'],
    detached: process.platform !== 'win32',
    env,
  });
  let errorText = '';
  child.stderr?.on('data', (chunk: Buffer) => {
    errorText = (errorText + chunk).slice(-4000);
  });
  const devTools = new DevTools(child.stdio[3] as Writable, child.stdio[4] as Readable);
  const ended = once(child, 'exit').then(
    () => devTools.close(),
    (error: unknown) => {
      errorText = messageOf(error);
      devTools.close();
    },
  );
  // Its last words may still be on their way when the pipe has closed.
  const silent = new Promise((resolve) => child.once('close', resolve));
  const close = async (): Promise<void> => {
    killGroup(child);
    await ended;
    xvfb?.kill();
    await rm(profile, { recursive: true, force: true, maxRetries: 5 }).catch(() => {});
  };
  const timer = setTimeout(() => devTools.close(), START_MS);
  try {
    await devTools.send('Browser.getVersion');
    return { devTools, sandboxProblem, close };
  } catch {
    await close();
    await Promise.race([silent, sleep(LAST_WORDS_MS, null, { ref: false })]);
    if (!sandboxProblem && lacksSandbox(errorText)) throw sandboxError(executable);
    const lines = errorText.trim().split('\n');
    const said = (lines.find((line) => line.includes('FATAL')) ?? lines.at(-1))?.slice(0, 300);
    const message = `${executable} did not start as a browser${said ? ` (${said})` : ''}.`;
    throw new Error(`${message} Name a working Chrome, Edge or Chromium with --browser.`);
  } finally {
    clearTimeout(timer);
  }
}

/** Sets DISPLAY in `env`. The server ends by itself soon after its last client has. */
async function startXvfb(env: NodeJS.ProcessEnv): Promise<ChildProcess> {
  const args = ['-displayfd', '1', '-screen', '0', '1280x800x24', '-nolisten', 'tcp', '-terminate', '3'];
  const xvfb = spawn('Xvfb', args, { stdio: ['ignore', 'pipe', 'ignore'], detached: true });
  const [number] = await Promise.race([once(xvfb.stdout, 'data'), once(xvfb, 'exit').then(() => [])]);
  if (!number) throw new Error('Xvfb did not start. Install Chromium, which needs no display.');
  env.DISPLAY = `:${Number(String(number))}`;
  return xvfb;
}

/** The profile holds nothing worth an orderly end, and a page that hangs would delay one. */
function killGroup(child: ChildProcess): void {
  try {
    if (child.pid && process.platform !== 'win32') process.kill(-child.pid, 'SIGKILL');
    else child.kill('SIGKILL');
  } catch {
    // It has ended already.
  }
}

/** Those of processes that were killed. They hold no page's data, which stays in memory. */
async function removeStaleProfiles(): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    if (!name.startsWith(PROFILE_PREFIX)) continue;
    try {
      process.kill(Number.parseInt(name.slice(PROFILE_PREFIX.length), 10), 0);
    } catch (error) {
      if (codeOf(error) === 'ESRCH') await rm(join(tmpdir(), name), { recursive: true, force: true }).catch(() => {});
    }
  }
}
