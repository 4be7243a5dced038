import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir, hostname } from 'node:os';
import { basename, join } from 'node:path';
import { Watches } from '../engine/watch/watches.ts';
import { type Resumed, resumeInterrupted } from '../engine/workspace/resume-interrupted.ts';
import { Workspace } from '../engine/workspace/workspace.ts';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { Access, isLoopback, randomKey, servedEnvironment } from '../remote/access.ts';
import { defaultCollectionsFolder } from '../remote/folders.ts';
import { ServedFolder } from '../remote/served-folder.ts';
import { RemoteServer } from '../remote/server.ts';
import { Secrets } from '../settings/secrets.ts';
import { warn } from '../system/process.ts';
import { DEFAULT_PORT, type ListenFlags, type ServeFlags } from './flags.ts';
import { EXIT, onInterrupt, writeOut } from './output.ts';

async function listen(server: RemoteServer, port: number | undefined, host: string): Promise<number> {
  try {
    return await server.listen(port ?? DEFAULT_PORT, host);
  } catch (error) {
    const isTaken = codeOf(error) === 'EADDRINUSE';
    if (isTaken && port === undefined) return listen(server, 0, host);
    const cause = isTaken ? 'the port is taken' : messageOf(error);
    throw new UsageError(`Cannot listen on ${host}, port ${port ?? DEFAULT_PORT}: ${cause}. Change --port or --host.`);
  }
}

interface Listening {
  server: RemoteServer;
  workspace: Workspace;
  /** With the token, unless the user chose that. */
  address: string;
  /** What the user should know of the address. */
  notes: string[];
}

async function startServer(
  folder: ServedFolder,
  { host = '127.0.0.1', port, token: flagged, allowHost = [] }: ListenFlags,
): Promise<Listening> {
  if (host.trim() === '') throw new UsageError('--host is empty. To listen on every address, give 0.0.0.0.');
  const given = flagged ?? (process.env.ANDANTE_TOKEN || undefined);
  const token = given ?? randomKey();
  const access = new Access(token, host, allowHost);
  const workspace = new Workspace({ secrets: new Secrets(servedEnvironment(process.env)) });
  const server = new RemoteServer(workspace, folder, access);
  const boundPort = await listen(server, port, host);
  const shownHost = ['0.0.0.0', '::'].includes(host) ? hostname() : isIPv6(host) ? `[${host}]` : host;
  const notes = [
    ...(isLoopback(host) ? [] : ['The connection is not encrypted. Use it on a trusted network, or behind TLS.']),
    // A token that the user chose is a standing secret, and stays out of logs.
    ...(given ? ['The monitor will ask for your token.'] : []),
  ];
  return { server, workspace, address: `http://${shownHost}:${boundPort}/${given ? '' : `#token=${token}`}`, notes };
}

/** For `crawl --serve`. It listens at once, so that a port that is taken is found before anything is crawled. */
export async function serveCrawl(
  dir: string,
  flags: ListenFlags,
): Promise<{ show(): Promise<void>; close(): Promise<void> }> {
  const folder = new ServedFolder(dir, true);
  const { server, address, notes } = await startServer(folder, flags);
  return {
    async show() {
      await server.current.request('open', { dir: folder.root });
      for (const line of [`The monitor is at ${address}`, ...notes]) warn(line);
    },
    close: () => server.close(),
  };
}

const RESUMED: Record<Resumed, string | null> = {
  crawling: 'resumed',
  paused: 'resumed, and paused as it was before',
  'stopped by the user': 'not resumed, because you stopped it',
  'nothing to do': null,
};

/** One that cannot go on, as for lack of a secret, does not hold up the others. */
async function resumeAll(workspace: Workspace, folder: ServedFolder): Promise<void> {
  for (const dir of folder.dirs()) {
    const outcome = await resumeInterrupted(workspace, dir, folder.isOneCollection).then(
      (resumed) => RESUMED[resumed],
      (error: unknown) => `not resumed. ${messageOf(error)}`,
    );
    if (outcome) warn(`${basename(dir)}: ${outcome.replace(/\.?$/, '.')}`);
  }
}

function keepWatches(workspace: Workspace, folder: ServedFolder, address: string): Watches {
  const monitorUrl = (dir: string): string =>
    `${new URL(address).origin}/?${new URLSearchParams({ collection: folder.isOneCollection ? '.' : basename(dir) })}`;
  return new Watches(workspace, { monitorUrl, dirs: () => folder.dirs() })
    .on('log', (dir, text) => warn(`${basename(dir)}: ${text}`))
    .on('check', (dir, { run, text }) => warn(`${basename(dir)}${run === null ? '' : `, run ${run}`}: ${text}`));
}

/** Resolves with the exit code after Ctrl-C. With `isOneCollection`, `dir` is a collection even before it exists. */
export async function serveUntilStopped(
  dir: string | undefined,
  { demo, redis, name, resume, ...flags }: ServeFlags,
  isOneCollection?: boolean,
): Promise<number> {
  // A server that already has collections under Documents goes on showing those.
  const inDocuments = join(homedir(), 'Documents', 'Andante');
  const home = !process.env.ANDANTE_HOME && existsSync(inDocuments) ? inDocuments : defaultCollectionsFolder();
  const folder = new ServedFolder(dir ?? home, isOneCollection);
  const interrupted = new Promise<void>((resolve) => onInterrupt(resolve));
  const { server, workspace, address, notes } = await startServer(folder, flags);
  const { current } = server;
  workspace.on('message', (event, { shown }) => {
    if (event.type === 'failure')
      warn(`error: ${shown.collection ? `${shown.collection.name}: ` : ''}${event.message}`);
  });
  let watches: Watches | undefined;
  try {
    if (resume) await resumeAll(workspace, folder);
    watches = keepWatches(workspace, folder, address);
    if (redis && name) await current.request('watchFleet', { redis, name });
    else if (demo) await current.request('start', { dir: folder.suggest('demo'), config: {}, demo });
    else if (folder.isOneCollection) await current.request('open', { dir: folder.root });

    warn(`Serving ${folder.root}. Open this address in a browser or the desktop app; Ctrl-C stops.`);
    if (current.collection.isAttached) warn('Its crawl runs in another process, and goes on when this one stops.');
    for (const note of notes) warn(note);
    await writeOut(`${address}\n`);
    await interrupted;
    const running = workspace.crawls().length;
    if (running > 0) warn(`Stopping… The ${running === 1 ? 'crawl' : `${running} crawls`} can be resumed.`);
    return running > 0 ? EXIT.interrupted : EXIT.done;
  } finally {
    await watches?.close();
    await server.close();
  }
}
