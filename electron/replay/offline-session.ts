import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { type Session, session } from 'electron';

const PAGE_SCHEMES = /^(https?|data|blob|about):/;

/**
 * An in-memory session that cannot reach any network. Answering http and https from the archive is not
 * enough: preconnects, WebSockets and WebRTC go around it. So it also has a proxy that leads nowhere.
 */
export async function createOfflineSession(partition: string): Promise<Session> {
  // The port is ours, so that no other program can come to listen on it.
  const deadEnd = createServer((socket) => socket.destroy())
    .listen(0, '127.0.0.1')
    .unref();
  await once(deadEnd, 'listening');
  const offline = session.fromPartition(partition, { cache: false });
  const { port } = deadEnd.address() as AddressInfo;
  await offline.setProxy({ proxyRules: `127.0.0.1:${port}`, proxyBypassRules: '<-loopback>' });
  offline.setPermissionRequestHandler((_contents, _permission, allow) => allow(false));
  offline.setPermissionCheckHandler(() => false);
  offline.setSpellCheckerLanguages([]);
  offline.setSpellCheckerEnabled(false);
  offline.on('will-download', (event) => event.preventDefault());
  offline.webRequest.onBeforeRequest(({ url }, decide) => decide({ cancel: !PAGE_SCHEMES.test(url) }));
  offline.protocol.handle('file', () => new Response(null, { status: 403 }));
  return offline;
}
