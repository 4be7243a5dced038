// undici's proxy agents are not used: the archive needs the socket itself, to record the true bytes of each head.
import type { Socket } from 'node:net';
import { type HttpHead, headEnd, parseResponseHead } from '../archive/http-head.ts';
import { codeOf, messageOf } from '../protocol/errors.ts';
import { headerValue } from '../protocol/headers.ts';
import { bareHost, portOf } from '../protocol/url.ts';
import type { ProxyAddress } from '../settings/server-urls.ts';
import { lazyRequire } from '../system/process.ts';
import { type Dialled, type DialOptions, dial, startTls } from './dial.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import type { Resolver } from './resolver.ts';

const socks = lazyRequire<typeof import('socks')>('socks');

const MAX_HEAD_BYTES = 65_536;
/** Longer than any time allowed for connecting, which our own signal keeps. */
const SOCKS_TIMEOUT_MS = 2 ** 31 - 1;

/** Version 5, with or without a password. */
const SOCKS_GREETING = Buffer.from([5, 2, 0, 2]);

/** Opens a connection to the proxy itself, whose name is the only one that is looked up here. */
export async function dialProxy(proxy: ProxyAddress, resolver: Resolver, options: DialOptions): Promise<Dialled> {
  const url = new URL(`${proxy.scheme === 'https' ? 'https' : 'http'}://${proxy.host}:${proxy.port}`);
  try {
    const addresses = await resolver.resolveWithin(proxy.host, options.signal);
    return await dial(addresses, { ...options, url, insecureTls: false, protocol: 'http/1.1' });
  } catch (error) {
    const { kind, message } = toFetchError(error);
    const cause = message.replace(/, or insecureTls.*|\. Set insecureTls.*/, '');
    throw new FetchError(kind === 'ours' ? kind : 'exit', `The proxy cannot be reached. ${cause}`);
  }
}

/** Sends a request that any proxy answers by itself, since a frozen proxy still accepts connections. */
export function pingProxy(socket: Socket, { scheme }: ProxyAddress, signal: AbortSignal): Promise<FetchError | null> {
  return new Promise((resolve) => {
    signal.addEventListener('abort', () => resolve(new FetchError('exit', 'The proxy has stopped answering')));
    socket.once('data', () => resolve(null));
    // A working proxy might hang up on such a request too, so this does not prove it down.
    socket.once('close', () => resolve(new FetchError('tunnel', 'The proxy closed the connection')));
    socket.resume().write(scheme === 'socks5' ? SOCKS_GREETING : 'OPTIONS * HTTP/1.1\r\n\r\n');
  });
}

function authorization({ user, password }: ProxyAddress): string {
  if (!user && !password) return '';
  return `Proxy-Authorization: Basic ${Buffer.from(`${user}:${password}`).toString('base64')}\r\n`;
}

/** Turns a request head into what a forward proxy takes. The head that is archived stays as the site gets it. */
function forwardedHead(head: Buffer, proxy: ProxyAddress, origin: string): Buffer {
  const absolute = (_line: string, method: string, rest: string): string =>
    `${method} ${origin}${rest}${authorization(proxy)}`;
  return Buffer.from(head.toString('latin1').replace(/^(\w+) (.*\r\n)/, absolute), 'latin1');
}

function readHead(socket: Socket): Promise<HttpHead | null> {
  return new Promise((resolve, reject) => {
    let gathered = Buffer.alloc(0);
    const onData = (bytes: Buffer): void => {
      gathered = Buffer.concat([gathered, bytes]);
      const end = headEnd(gathered);
      if (end < 0 && gathered.length < MAX_HEAD_BYTES) return;
      socket.off('data', onData).pause();
      resolve(end < 0 ? null : parseResponseHead(gathered.subarray(0, end)));
    };
    socket.on('data', onData).once('close', () => reject(new FetchError('tunnel', 'The proxy closed the connection')));
  });
}

async function connectTunnel(socket: Socket, proxy: ProxyAddress, url: URL): Promise<void> {
  const authority = `${url.hostname}:${portOf(url)}`;
  socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${authorization(proxy)}\r\n`);
  const head = await readHead(socket);
  if (!head) throw new FetchError('exit', 'The proxy does not speak HTTP. Check its scheme and port');
  if (head.status === 407 || head.status === 401) throw new FetchError('exit', BAD_CREDENTIALS);
  if (head.status === 402) throw new FetchError('exit', PAYMENT_DUE);
  if (head.status >= 300) throw new FetchError('tunnel', `The proxy could not open a tunnel (${head.status})`);
}

async function socksTunnel(socket: Socket, { host, port, user, password }: ProxyAddress, url: URL): Promise<void> {
  try {
    await socks().SocksClient.createConnection({
      proxy: { host: bareHost(host), port, type: 5, userId: user, password },
      command: 'connect',
      destination: { host: bareHost(url.hostname), port: portOf(url) },
      existing_socket: socket,
      timeout: SOCKS_TIMEOUT_MS,
    });
  } catch (error) {
    const message = messageOf(error);
    if (/authentication/i.test(message)) throw new FetchError('exit', BAD_CREDENTIALS);
    if (/invalid socks5/i.test(message) || socket.bytesRead === 0) {
      throw new FetchError('exit', 'The proxy does not answer in SOCKS5. Check its scheme and port');
    }
    const reply = /rejected connection - (\w+)/.exec(message)?.[1] ?? codeOf(error) ?? 'closed';
    throw new FetchError('tunnel', `The proxy could not open a tunnel (${reply})`);
  }
}

/** Goes on from the proxy to the site, which the proxy looks up. The caller closes the socket if this fails. */
export async function dialThrough(toProxy: Dialled, proxy: ProxyAddress, options: DialOptions): Promise<Dialled> {
  const { url, signal } = options;
  const { socket } = toProxy;
  const hasCredentials = authorization(proxy) !== '';
  // Many proxies refuse CONNECT to port 80.
  if (url.protocol === 'http:' && proxy.scheme !== 'socks5') {
    return { ...toProxy, forward: { rewrite: (head) => forwardedHead(head, proxy, url.origin), hasCredentials } };
  }
  const abort = (): void => void socket.destroy();
  signal.addEventListener('abort', abort);
  try {
    signal.throwIfAborted();
    await (proxy.scheme === 'socks5' ? socksTunnel : connectTunnel)(socket, proxy, url);
    return url.protocol === 'https:'
      ? { ...toProxy, socket: await startTls(socket, options) }
      : { ...toProxy, socket: socket.resume() };
  } catch (error) {
    const failure = toFetchError(signal.aborted ? signal.reason : error);
    const isSettled = failure.kind === 'exit' || failure.kind === 'permanent';
    throw isSettled ? failure : new FetchError('tunnel', failure.message);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}

const BAD_CREDENTIALS = 'The proxy refused the user name or password';
const PAYMENT_DUE = 'The proxy asks for payment (402)';

/** The proxy is up, but refuses the credentials or wants payment. */
export const isDenial = ({ message }: FetchError): boolean => message === BAD_CREDENTIALS || message === PAYMENT_DUE;

const PROXY_SERVER = /^(tinyproxy|privoxy|mitmproxy|3proxy|polipo|ccproxy)/i;
const ERROR_HEADER = /^(x-squid-error|x-(luminati|brd|crawlera|smartproxy|webshare|proxy)-err.*|zyte-error.*)$/i;

/**
 * Outside a tunnel, a proxy's own error page arrives just as the site's answer would. Null for the site's.
 * A request to slow down is always taken as the site's, because waiting does no harm if that is wrong.
 */
export function proxyErrorIn({ status, headers }: HttpHead): FetchError | null {
  const isWait = status === 429 || headerValue(headers, 'retry-after') !== undefined;
  if (status < 400 || (isWait && status !== 407)) return null;
  const isPassedOn = headerValue(headers, 'via') !== undefined;
  const server = headerValue(headers, 'server');
  const isSigned =
    PROXY_SERVER.test(server ?? '') ||
    headers.some(([name]) => ERROR_HEADER.test(name)) ||
    /;\s*error=(dns_|destination_|connection_|proxy_)/.test(headerValue(headers, 'proxy-status') ?? '');
  const isOwn = isSigned || !isPassedOn || headerValue(headers, 'proxy-authenticate') !== undefined;
  if ((status === 407 && isOwn) || (status === 401 && isSigned)) return new FetchError('exit', BAD_CREDENTIALS);
  const isBareGatewayError = (status === 502 || status === 504) && !server && !isPassedOn;
  return isSigned || isBareGatewayError ? new FetchError('tunnel', `The proxy could not fetch it (${status})`) : null;
}

/** Some forward proxies close after every answer without saying so. */
export function proxyKeepsAlive({ headers }: HttpHead): boolean {
  return ['connection', 'proxy-connection'].some((name) => /keep-alive/i.test(headerValue(headers, name) ?? ''));
}
