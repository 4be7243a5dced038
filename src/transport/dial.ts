import { isIP, type LookupFunction, type Socket, connect as tcpConnect } from 'node:net';
import { performance } from 'node:perf_hooks';
import { type ConnectionOptions, type SecureContext, connect as tlsConnect } from 'node:tls';
import { bareHost, portOf } from '../protocol/url.ts';

export interface DialOptions {
  url: URL;
  secureContext: SecureContext | undefined;
  insecureTls: boolean;
  signal: AbortSignal;
}

export interface Dialled {
  socket: Socket;
  roundTripMs: number;
  /** Set when the socket ends at a proxy that is to be asked for whole URLs. */
  forward?: { rewrite(head: Buffer): Buffer; hasCredentials: boolean };
}

function tlsOptions({ url, secureContext, insecureTls }: DialOptions): ConnectionOptions {
  const host = bareHost(url.hostname);
  const servername = isIP(host) ? undefined : host.replace(/\.$/, '');
  return { host, servername, ALPNProtocols: ['http/1.1'], secureContext, rejectUnauthorized: !insecureTls };
}

/** Speaks TLS with the site over a tunnel. */
export function startTls(tunnel: Socket, options: DialOptions): Promise<Socket> {
  const socket = tlsConnect({ ...tlsOptions(options), socket: tunnel });
  return new Promise((resolve, reject) => {
    socket.on('error', reject).once('secureConnect', () => resolve(socket));
    socket.once('close', () => reject(new Error('The tunnel closed')));
  });
}

/** Opens a TCP or TLS connection to addresses that have already been resolved and checked. */
export function dial(addresses: string[], given: DialOptions): Promise<Dialled> {
  const { url, signal } = given;
  signal.throwIfAborted();
  const isSecure = url.protocol === 'https:';
  const answers = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_host, _options, callback) => setImmediate(callback, null, answers);
  const options = {
    host: bareHost(url.hostname),
    port: portOf(url),
    lookup,
    autoSelectFamily: true,
    // Node's 250 ms gives up on a distant server's first address before it can answer.
    autoSelectFamilyAttemptTimeout: 2000,
  };
  const socket = isSecure ? tlsConnect({ ...options, ...tlsOptions(given) }) : tcpConnect(options);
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
