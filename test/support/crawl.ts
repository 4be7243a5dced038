import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { onTestFinished, vi } from 'vitest';
import { readUpTo } from '../../src/archive/stored-response.ts';
import { STOP_SIGNALS } from '../../src/cli/output.ts';
import { eachCapture } from '../../src/collection/capture-index.ts';
import { Collection } from '../../src/collection/collection.ts';
import { withResponse } from '../../src/collection/read-capture.ts';
import { Engine } from '../../src/engine/engine.ts';
import type { EngineOptions } from '../../src/engine/events.ts';
import { type Session, Workspace } from '../../src/engine/workspace/workspace.ts';
import type { Config } from '../../src/protocol/settings.ts';
import type { UrlState } from '../../src/protocol/url.ts';
import type { EngineEvent } from '../../src/protocol/views.ts';
import { testClock } from './skipping-clock.ts';

export const CLI = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), 'andante-test-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}

/** No test may ask a real name server, so no link can lead off this machine by name. */
const noNames = async (host: string): Promise<string[]> => {
  throw Object.assign(new Error(`No such host: ${host}`), { code: 'ENOTFOUND' });
};

const offline = (options: EngineOptions) => ({ lookup: noNames, hasNetwork: () => true, clock: testClock, ...options });

/** An engine in this process, closed when the test ends. */
export function testEngine(options: EngineOptions = {}) {
  const engine = new Engine(offline(options));
  onTestFinished(() => engine.request('close', {}));
  return harnessOf(engine);
}

export function testWorkspace(options: EngineOptions = {}) {
  const workspace = new Workspace(offline(options));
  onTestFinished(() => workspace.close());
  return workspace;
}

export function harnessOf<Client extends Engine | Session>(engine: Client) {
  const events: EngineEvent[] = [];
  (engine as Session).on('message', (event) => events.push(event));
  return {
    engine,
    events,
    /** Waits for the run to end. */
    async ended() {
      await testClock?.skipUntilEnded(async () => {
        const { run } = await engine.request('snapshot', {});
        if (run?.state === 'ended') return 'ended';
        return run?.state === 'crawling' && run.totals.inFlight === 0 ? 'idle' : 'busy';
      });
      while ((await engine.request('snapshot', {})).run?.state !== 'ended')
        await new Promise((wake) => setTimeout(wake, 20));
      const failure = events.find((event) => event.type === 'failure');
      if (failure) throw new Error(failure.message);
      return engine.request('summary', {});
    },
    urls: async (state: UrlState) =>
      (await engine.request('urls', { state, target: null, search: '', offset: 0, limit: 1000 })).rows,
    decisions: () => engine.request('decisions', { target: null, limit: 1000 }),
  };
}

export function capturesIn(dir: string) {
  const collection = Collection.openForReading(dir);
  try {
    return [...eachCapture(collection.db)];
  } finally {
    collection.close();
  }
}

/** Starts a crawl in this process, unpaced unless the config says otherwise. */
export async function startCrawl(
  config: Config,
  { dir = join(tempDir(), 'crawl'), ...options }: EngineOptions & { dir?: string } = {},
) {
  const harness = testEngine(options);
  await harness.engine.request('start', { dir, config: { preset: 'own-site', ...config } });
  return { ...harness, dir };
}

export async function crawl(config: Config, options: EngineOptions & { dir?: string } = {}) {
  const started = await startCrawl(config, options);
  const summary = await started.ended();
  return { ...started, summary, captures: capturesIn(started.dir) };
}

function resultOf(code: number | null, out: Buffer[], err: Buffer[]) {
  const bytes = Buffer.concat(out);
  return { code, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err).toString() };
}

/** The built command line, in a process of its own. */
export function startCli(...args: string[]) {
  const child = spawn(process.execPath, [CLI, ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const [out, err]: [Buffer[], Buffer[]] = [[], []];
  child.stdout.on('data', (chunk) => out.push(chunk));
  child.stderr.on('data', (chunk) => err.push(chunk));
  const stderr = () => Buffer.concat(err).toString();
  return { child, stderr, result: once(child, 'close').then(([code]) => resultOf(code, out, err)) };
}

export const spawnCli = (...args: string[]) => startCli(...args).result;

const inTurn = pLimit(1);

/**
 * The command line in this process, which saves about a second of loading. What belongs to a process (signals, standard
 * input, ending by itself, Node's own variables) is tested through `startCli` or `spawnCli`.
 */
export function cli(...args: string[]) {
  const [out, err]: [Buffer[], Buffer[]] = [[], []];
  const collect = (chunks: Buffer[]) => (chunk: string | Uint8Array) => chunks.push(Buffer.from(chunk)) > 0;
  return inTurn(async () => {
    const { argv, stdout, stderr } = process;
    const [writeOut, writeErr] = [stdout.write, stderr.write];
    const events = [[stdout, 'error'], [stderr, 'error'], ...STOP_SIGNALS.map((signal) => [process, signal])];
    const listeners = events.flatMap(([emitter, event]) => emitter.listeners(event));
    process.argv = [process.execPath, CLI, ...args];
    [stdout.write, stderr.write] = [collect(out), collect(err)];
    try {
      await (await import('../../src/cli/main.ts')).main();
      return resultOf(Number(process.exitCode ?? 0), out, err);
    } finally {
      [process.argv, process.exitCode, stdout.write, stderr.write] = [argv, undefined, writeOut, writeErr];
      for (const [emitter, event] of events)
        for (const listener of emitter.listeners(event))
          if (!listeners.includes(listener)) emitter.off(event, listener);
    }
  });
}

export const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 30_000, interval: 5 });

/** Each URL in that state, by path and query, with the reason for it. */
export async function reasons({ urls }: Pick<ReturnType<typeof testEngine>, 'urls'>, state: UrlState) {
  return Object.fromEntries((await urls(state)).map(({ url, reason }) => [url.replace(/^\w+:\/\/[^/]+/, ''), reason]));
}

/** The newest capture of the URL that ends so, as it is stored. */
export function stored(dir: string, urlEnd: string) {
  const capture = capturesIn(dir).findLast(({ url }) => url.endsWith(urlEnd));
  if (!capture) throw new Error(`Nothing was captured for ${urlEnd}`);
  return withResponse(dir, capture, async ({ record, headBytes, body }) => ({
    capture,
    record,
    head: headBytes.toString('latin1'),
    body: (await readUpTo(body, Infinity)).bytes,
  }));
}

export const warcsIn = (dir: string) =>
  readdirSync(dir)
    .filter((name) => name.includes('.warc.gz'))
    .sort()
    .map((name) => join(dir, name));
