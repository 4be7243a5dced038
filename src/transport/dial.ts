import { X509Certificate } from 'node:crypto';
import { isIP, type LookupFunction, type Socket, connect as tcpConnect } from 'node:net';
import { performance } from 'node:perf_hooks';
import { type ConnectionOptions, type SecureContext, type TLSSocket, connect as tlsConnect } from 'node:tls';
import { bareHost, portOf } from '../protocol/url.ts';
import { FetchError, toFetchError } from './fetch-error.ts';

export interface DialOptions {
  url: URL;
  /** Asked only for TLS, since the first takes a while to build. */
  secureContext(): SecureContext;
  protocol: 'http/1.1' | 'h2';
  insecureTls: boolean;
  signal: AbortSignal;
}

export interface Dialled {
  socket: Socket;
  roundTripMs: number;
  /** Set when the socket ends at a proxy that is to be asked for whole URLs. */
  forward?: { rewrite(head: Buffer): Buffer; hasCredentials: boolean };
}

const MAX_SENT_CERTIFICATES = 10;

/** A certificate that failed verification, with the chain that the server sent, leaf first. */
export class CertificateError extends FetchError {
  readonly sent: X509Certificate[] = [];

  constructor(socket: TLSSocket) {
    const code = String(socket.authorizationError);
    const { message } = toFetchError(Object.assign(new Error(`TLS: the certificate is not valid (${code})`), { code }));
    super('permanent', message, code);
    let link = socket.getPeerCertificate(true);
    while (link?.raw && this.sent.length < MAX_SENT_CERTIFICATES && !this.sent.at(-1)?.raw.equals(link.raw)) {
      this.sent.push(new X509Certificate(link.raw));
      link = link.issuerCertificate;
    }
  }
}

function tlsOptions({ url, secureContext, protocol }: DialOptions): ConnectionOptions {
  const host = bareHost(url.hostname);
  const servername = isIP(host) ? undefined : host.replace(/\.$/, '');
  // Node still verifies. It is `verified` that rejects, since Node would discard the certificates as it did so.
  return { host, servername, ALPNProtocols: [protocol], secureContext: secureContext(), rejectUnauthorized: false };
}

/** Every TLS socket passes here before anything is written to it. */
function verified(socket: TLSSocket, { insecureTls }: DialOptions): TLSSocket {
  if (socket.authorized || insecureTls) return socket;
  try {
    throw new CertificateError(socket);
  } finally {
    socket.destroy();
  }
}

/** Speaks TLS with the site over a tunnel. */
export async function startTls(tunnel: Socket, options: DialOptions): Promise<Socket> {
  const socket = tlsConnect({ ...tlsOptions(options), socket: tunnel });
  await new Promise((resolve, reject) => {
    socket.on('error', reject).once('secureConnect', resolve);
    socket.once('close', () => reject(new Error('The tunnel closed')));
  });
  return verified(socket, options);
}

/** Opens a TCP or TLS connection to addresses that have already been resolved and checked. */
export async function dial(addresses: string[], given: DialOptions): Promise<Dialled> {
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
  let roundTripMs = 0;
  await new Promise<void>((resolve, reject) => {
    const abort = (): void => void socket.destroy(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    // Only the time spent waiting counts, or our own work meanwhile would pass for the network's.
    const before = performance.eventLoopUtilization();
    socket.on('error', reject);
    socket.once('connect', () => {
      roundTripMs = performance.eventLoopUtilization(before).idle;
    });
    socket.once(isSecure ? 'secureConnect' : 'connect', () => {
      signal.removeEventListener('abort', abort);
      resolve();
    });
  });
  socket.setNoDelay(true);
  return { socket: isSecure ? verified(socket as TLSSocket, given) : socket, roundTripMs };
}
