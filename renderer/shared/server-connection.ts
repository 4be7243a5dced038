// The browser's connection to the server that it was loaded from.
import type { WindowEvent } from '../../src/protocol/desktop.ts';
import { parseAddress, type ReplayEvent } from '../../src/protocol/remote.ts';
import { RemoteClient } from '../../src/protocol/remote-client.ts';
import { collectionAtLoad } from './address.ts';

const TOKEN_KEY = 'andante-token';

export const replayListeners = new Set<(event: ReplayEvent) => void>();
let client: RemoteClient | null = null;
let listener: (event: WindowEvent) => void = () => {};

export function server(): RemoteClient {
  if (!client) throw new Error('The server is not connected.');
  return client;
}

/** The token is kept for this tab alone. A browser may forbid even that, and then a reload asks again. */
function remembered(token: string | null): string {
  try {
    if (token !== null) sessionStorage.setItem(TOKEN_KEY, token);
    return sessionStorage.getItem(TOKEN_KEY) ?? '';
  } catch {
    return token ?? '';
  }
}

export function signIn(token: string | null): void {
  const dir = client ? client.dir : collectionAtLoad;
  client?.close();
  client = new RemoteClient(parseAddress(location.href).base, remembered(token), {
    onEvent(event) {
      if (!('slot' in event)) listener(event);
      else for (const onEvent of replayListeners) onEvent(event);
    },
    onChange: (attachment) => listener({ type: 'attachment', attachment }),
  });
  client.dir = dir;
  listener({ type: 'attachment', attachment: client.attachment });
}

/** A fragment is sent to no server, and this one does not stay in the address bar or the tab's history either. */
export function connectToServer(onEvent: typeof listener): void {
  listener = onEvent;
  const readAddress = (): void => {
    const { token } = parseAddress(location.href);
    history.replaceState(history.state, '', location.pathname + location.search);
    if (token !== null || !client) signIn(token);
  };
  addEventListener('hashchange', readAddress);
  readAddress();
}
