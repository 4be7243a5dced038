import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocket } from 'ws';
import { RemoteClient } from '../../../src/protocol/remote-client.ts';
import type { Input, Output, RequestName } from '../../../src/protocol/requests.ts';
import { andanteCommand } from '../crawl/contenders.ts';

export const megabytes = (bytes: number) => Math.round(bytes / 1e5) / 10;

export function printTable(title: string, rows: Record<string, string | number>[]) {
  const columns = Object.keys(rows[0]);
  const lines = [columns, columns.map(() => '--:'), ...rows.map(Object.values)].map(
    (cells) => `| ${cells.join(' | ')} |`,
  );
  console.log(`\n${title}\n\n${lines.join('\n')}`);
}

/** One server for any number of hosts under localhost. */
export async function serveHosts(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1', 4096), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    origin: (index: number) => `http://site-${index}.localhost:${port}`,
    close: () => server.close().closeAllConnections(),
  };
}

export interface Reading {
  heapBytes: number;
  bufferBytes: number;
  rssBytes: number;
  handles: number;
  openFiles: number;
  /** The process's CPU time before and after the reading's own garbage collection. */
  cpuBeforeMs: number;
  cpuAfterMs: number;
}

/** `andante serve` with a probe in it, and a client attached as a monitor would be. */
export async function serveProbed(dir: string) {
  const [, cli, ...args] = andanteCommand('serve', dir, '--port', '0');
  const probe = new URL('probe.mjs', import.meta.url).href;
  const child = fork(cli, args, {
    execArgv: ['--expose-gc', '--import', probe],
    stdio: ['ignore', 'pipe', 'ignore', 'ipc'],
  });
  const address = new URL(String(await once(child.stdout, 'data')).trim());
  const token = new URLSearchParams(address.hash.slice(1)).get('token');
  let client: RemoteClient;
  await new Promise((attached) => {
    const hooks = { onEvent: attached, onChange() {} };
    client = new RemoteClient(
      `${address.origin}/`,
      token,
      hooks,
      (url, protocols) => new WebSocket(url, protocols) as never,
    );
  });
  return {
    ask: <Name extends RequestName>(name: Name, input: Input<Name>) =>
      client.handle({ name, input }) as Promise<Output<Name>>,
    async read(): Promise<Reading> {
      child.send('read');
      return (await once(child, 'message'))[0];
    },
    async stop() {
      client.close();
      child.kill('SIGINT');
      await once(child, 'exit');
    },
  };
}
