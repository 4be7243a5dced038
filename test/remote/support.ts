import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import type { ServerEvent } from '../../src/protocol/remote.ts';
import { RemoteClient } from '../../src/protocol/remote-client.ts';
import { Access } from '../../src/remote/access.ts';
import { ServedFolder } from '../../src/remote/served-folder.ts';
import { RemoteServer } from '../../src/remote/server.ts';
import { harnessOf, tempDir, testWorkspace, until } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

export const TOKEN = 'a+test/token=1';
export const BEARER = { Authorization: `Bearer ${TOKEN}` };

export function newRoot() {
  const root = join(realpathSync(tempDir()), 'served');
  mkdirSync(root);
  return root;
}

/** A server in this process. */
export async function startServer({ root = newRoot(), port = 0, allowHosts = [] as string[], token = TOKEN } = {}) {
  const workspace = testWorkspace();
  const server = new RemoteServer(workspace, new ServedFolder(root), new Access(token, '127.0.0.1', allowHosts));
  const bound = await server.listen(port, '127.0.0.1');
  onTestFinished(() => server.close());
  const base = `http://127.0.0.1:${bound}/`;
  return {
    ...harnessOf(server.current),
    workspace,
    server,
    root,
    port: bound,
    base,
    address: `${base}#token=${token}`,
  };
}

export async function connectTo(base: string, token = TOKEN) {
  const events: ServerEvent[] = [];
  const hooks = { onEvent: (event: ServerEvent) => events.push(event), onChange() {} };
  const client = new RemoteClient(base, token, hooks, (url, protocols) => new WebSocket(url, protocols) as never);
  onTestFinished(() => client.close());
  await until(() => events.length > 0 || client.attachment.state === 'refused');
  return Object.assign(client, { events });
}

/** More pages than a test gets through. */
export const endlessSite = () =>
  startSite((path) => (path === '/robots.txt' ? undefined : page(path, `/${Number(path.slice(1)) + 1}`)));
