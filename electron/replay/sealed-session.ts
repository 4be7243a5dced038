import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { type Session, session } from 'electron';

const PAGE_SCHEMES = /^(https?|data|blob|about):/;

/**
 * An in-memory session that cannot reach any network. Answering http and https from the archive is not
 * enough: preconnects, WebSockets and WebRTC go around it. So it also has a proxy that leads nowhere.
 */
export async function createSealedSession(partition: string): Promise<Session> {
  // The port is ours, so that no other program can come to listen on it.
  const deadEnd = createServer((socket) => socket.destroy())
    .listen(0, '127.0.0.1')
    .unref();
  await once(deadEnd, 'listening');
  const sealed = session.fromPartition(partition, { cache: false });
  const { port } = deadEnd.address() as AddressInfo;
  await sealed.setProxy({ proxyRules: `127.0.0.1:${port}`, proxyBypassRules: '<-loopback>' });
  sealed.setPermissionRequestHandler((_contents, _permission, allow) => allow(false));
  sealed.setPermissionCheckHandler(() => false);
  sealed.setSpellCheckerLanguages([]);
  sealed.setSpellCheckerEnabled(false);
  sealed.on('will-download', (event) => event.preventDefault());
  sealed.webRequest.onBeforeRequest(({ url }, decide) => decide({ cancel: !PAGE_SCHEMES.test(url) }));
  sealed.protocol.handle('file', () => new Response(null, { status: 403 }));
  return sealed;
}
