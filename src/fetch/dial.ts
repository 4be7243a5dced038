import { isIP, type LookupFunction, type Socket, connect as tcpConnect } from 'node:net';
import { performance } from 'node:perf_hooks';
import { type SecureContext, connect as tlsConnect } from 'node:tls';

export interface DialOptions {
  url: URL;
  addresses: string[];
  secureContext: SecureContext | undefined;
  insecureTls: boolean;
  signal: AbortSignal;
}

export interface Dialled {
  socket: Socket;
  roundTripMs: number;
}

/** Opens a TCP or TLS connection to addresses that have already been resolved and checked. */
export function dial({ url, addresses, secureContext, insecureTls, signal }: DialOptions): Promise<Dialled> {
  signal.throwIfAborted();
  const isSecure = url.protocol === 'https:';
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const answers = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_host, _options, callback) => setImmediate(callback, null, answers);
  const options = {
    host,
    port: Number(url.port) || (isSecure ? 443 : 80),
    lookup,
    autoSelectFamily: true,
    // Node's 250 ms gives up on a distant server's first address before it can answer.
    autoSelectFamilyAttemptTimeout: 2000,
  };
  const socket = isSecure
    ? tlsConnect({
        ...options,
        servername: isIP(host) ? undefined : host.replace(/\.$/, ''),
        ALPNProtocols: ['http/1.1'],
        secureContext,
        rejectUnauthorized: !insecureTls,
      })
    : tcpConnect(options);
  return new Promise((resolve, reject) => {
    const abort = (): void => void socket.destroy(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    // Only the time spent waiting counts, or our own work meanwhile would pass for the network's.
    const before = performance.eventLoopUtilization();
    let roundTripMs = 0;
    socket.on('error', reject);
    socket.once('connect', () => {
      roundTripMs = performance.eventLoopUtilization(before).idle;
    });
    socket.once(isSecure ? 'secureConnect' : 'connect', () => {
      signal.removeEventListener('abort', abort);
      resolve({ socket: socket.setNoDelay(true), roundTripMs });
    });
  });
}
