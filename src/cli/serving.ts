import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { Engine } from '../engine/engine.ts';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { Access, isLoopback, randomKey, servedEnvironment } from '../remote/access.ts';
import { defaultCollectionsFolder } from '../remote/folders.ts';
import { ServedFolder } from '../remote/served-folder.ts';
import { RemoteServer } from '../remote/server.ts';
import { Secrets } from '../settings/secrets.ts';
import { warn } from '../system/process.ts';
import { DEFAULT_PORT, type ServeFlags } from './flags.ts';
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

/** Resolves with the exit code after Ctrl-C. With `isOneCollection`, `dir` is a collection even before it exists. */
export async function serveUntilStopped(
  dir: string | undefined,
  { host = '127.0.0.1', port, token: flagged, allowHost = [], demo, redis, name }: ServeFlags,
  isOneCollection?: boolean,
): Promise<number> {
  if (host.trim() === '') throw new UsageError('--host is empty. To listen on every address, give 0.0.0.0.');
  const given = flagged ?? (process.env.ANDANTE_TOKEN || undefined);
  const token = given ?? randomKey();
  const access = new Access(token, host, allowHost);
  // A server that already has collections under Documents goes on showing those.
  const inDocuments = join(homedir(), 'Documents', 'Andante');
  const home = !process.env.ANDANTE_HOME && existsSync(inDocuments) ? inDocuments : defaultCollectionsFolder();
  const folder = new ServedFolder(dir ?? home, isOneCollection);
  const engine = new Engine({ secrets: new Secrets(servedEnvironment(process.env)) });
  const server = new RemoteServer(engine, folder, access);
  let isCrawling = false;
  engine.on('message', (event) => event.type === 'failure' && warn(`error: ${event.message}`));
  engine.on('runStarted', () => {
    isCrawling = true;
  });
  engine.on('runEnded', () => {
    isCrawling = false;
  });
  const interrupted = new Promise<void>((resolve) => onInterrupt(resolve));
  try {
    const boundPort = await listen(server, port, host);
    if (redis && name) await engine.request('watchFleet', { redis, name });
    else if (demo) await engine.request('start', { dir: folder.suggest('demo'), config: {}, demo });
    else if (folder.isOneCollection) await engine.request('open', { dir: folder.root });

    const shownHost = ['0.0.0.0', '::'].includes(host) ? hostname() : isIPv6(host) ? `[${host}]` : host;
    warn(`Serving ${folder.root}. Open this address in a browser or the desktop app; Ctrl-C stops.`);
    if (!isLoopback(host)) warn('The connection is not encrypted. Use it on a trusted network, or behind TLS.');
    // A token that the user chose is a standing secret, and stays out of logs.
    if (given) warn('The monitor will ask for your token.');
    await writeOut(`http://${shownHost}:${boundPort}/${given ? '' : `#token=${token}`}\n`);
    await interrupted;
    if (isCrawling) warn('Stopping… The crawl can be resumed.');
    return isCrawling ? EXIT.interrupted : EXIT.done;
  } finally {
    await server.close();
  }
}
