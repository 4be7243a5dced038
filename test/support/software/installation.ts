import { type ChildProcess, execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { connect, type NetConnectOpts } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { installPackages, isRoot } from '../../../src/system/system-packages.ts';

const SERVICE_POLICY = '/usr/sbin/policy-rc.d';
const START_TIMEOUT_MS = 60_000;

const isInstalled = (name: string): boolean =>
  spawnSync('dpkg-query', ['--status', name], { encoding: 'utf8' }).stdout?.includes('ok installed') ?? false;

/** Installs those of these Debian packages that are missing. False, with the line to run printed, if it cannot. */
export function providePackages(packages: string[], purpose: string): boolean {
  const missing = packages.filter((name) => !isInstalled(name));
  // Web applications pull in Apache, which Debian starts at once unless this file forbids it.
  const addsPolicy = missing.length > 0 && isRoot && process.platform === 'linux' && !existsSync(SERVICE_POLICY);
  if (addsPolicy) writeFileSync(SERVICE_POLICY, '#!/bin/sh\nexit 101\n', { mode: 0o755 });
  try {
    return installPackages(missing, purpose);
  } finally {
    if (addsPolicy) rmSync(SERVICE_POLICY);
  }
}

function accepts(address: NetConnectOpts): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(address, () => {
      socket.destroy();
      resolve(true);
    }).on('error', () => resolve(false));
  });
}

/** A temporary folder and the programs that run in it. Both go at `remove`, or when this process exits. */
export class Installation {
  readonly dir = mkdtempSync(join(tmpdir(), 'andante-site-'));
  /** For every program. It has no proxy, and none of the user's own configuration. */
  readonly env: NodeJS.ProcessEnv = { PATH: `${process.env.PATH}:/usr/sbin`, HOME: this.dir, LANG: 'C.UTF-8' };
  private readonly servers: ChildProcess[] = [];
  private readonly ownServers: Server[] = [];

  constructor() {
    process.once('exit', this.discard);
  }

  path(...parts: string[]): string {
    return join(this.dir, ...parts);
  }

  /** Returns the file's whole path. */
  write(name: string, content: string | Buffer): string {
    const path = this.path(name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  /** Runs a program to its end, and returns what it printed. */
  async run(program: string, ...args: string[]): Promise<string> {
    try {
      return (await promisify(execFile)(program, args, { cwd: this.dir, env: this.env })).stdout;
    } catch (error) {
      const { message, stdout } = error as Error & { stdout?: string };
      throw new Error(`${message}${stdout ?? ''}`);
    }
  }

  /** Starts a server, and resolves once it listens on this loopback port, Unix socket or address. */
  async serve(address: number | string | NetConnectOpts, program: string, ...args: string[]): Promise<void> {
    // In a process group of its own, so that its workers can be ended with it.
    const child = spawn(program, args, { cwd: this.dir, env: this.env, detached: true });
    await once(child, 'spawn');
    this.servers.push(child);
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => (output = (output + chunk).slice(-2000)));
    }
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    const place = typeof address === 'number' ? { host: '127.0.0.1', port: address } : address;
    while (!(await accepts(typeof place === 'string' ? { path: place } : place))) {
      if (child.exitCode !== null || Date.now() > deadlineMs) throw new Error(`${program} did not start:\n${output}`);
      await sleep(25);
    }
  }

  /** Serves from this process, on a loopback port. */
  async listen(port: number, listener: RequestListener): Promise<void> {
    const server = createServer(listener);
    this.ownServers.push(server);
    await once(server.listen(port, '127.0.0.1'), 'listening');
  }

  async remove(): Promise<void> {
    process.off('exit', this.discard);
    for (const server of this.ownServers) server.close().closeAllConnections();
    const exits = this.running().map((child) => once(child, 'exit'));
    this.discard();
    await Promise.all(exits);
  }

  private running(): ChildProcess[] {
    return this.servers.filter((child) => child.exitCode === null && child.signalCode === null);
  }

  private readonly discard = (): void => {
    for (const { pid } of this.running()) if (pid) process.kill(-pid, 'SIGKILL');
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  };
}
