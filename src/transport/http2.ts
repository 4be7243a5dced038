import { STATUS_CODES } from 'node:http';
import type { ClientHttp2Session, ClientHttp2Stream, OutgoingHttpHeaders } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import { lazyRequire } from '../system/process.ts';
import { Connection, IDLE_MS, type Meter, type ResponseListener, type WireRequest } from './connections.ts';
import type { Dialled } from './dial.ts';
import { FetchError } from './fetch-error.ts';
import { headTooLarge } from './wire.ts';

const http2 = lazyRequire<typeof import('node:http2')>('node:http2');

/** The protocol's default of 64 KiB would allow a distant server only that much for each round trip. */
const WINDOW_BYTES = 2 * 1024 * 1024;
const HTTP1_ONLY = /^(host|connection|keep-alive|proxy-connection|transfer-encoding|upgrade|te|http2-settings)$/;

const pairsOf = (flat: string[]): HeaderList =>
  flat.flatMap((name, at): HeaderList => (at % 2 === 0 ? [[name, flat[at + 1] ?? '']] : []));

/** Heads are stored as HTTP/1.1 would write them, which is all that replay tools read. */
const storedHead = (firstLine: string, headers: HeaderList): Buffer =>
  Buffer.from([firstLine, ...headers.map((header) => header.join(': ')), '', ''].join('\r\n'), 'latin1');

/** An HTTP/2 session. It carries one request at a time, so every limit on connections means what it does in HTTP/1.1. */
export class Http2Connection extends Connection {
  override readonly protocols: string[];
  requestHead: Buffer = Buffer.alloc(0);
  private readonly session: ClientHttp2Session;
  private stream: ClientHttp2Stream | null = null;
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(origin: string, key: string, dialled: Dialled, meter: Meter, maxHeaderBytes: number) {
    super(key, dialled, meter);
    const socket = dialled.socket as TLSSocket;
    this.protocols = ['h2', `tls/${socket.getProtocol()?.replace('TLSv', '')}`];
    // Well over our own limit, so that it is ours that is met and named.
    const maxHeaderListSize = Math.min(maxHeaderBytes * 8, 2 ** 24 - 1);
    this.session = http2().connect(origin, {
      createConnection: () => socket,
      maxHeaderListPairs: Math.ceil(maxHeaderListSize / 32),
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES, maxHeaderListSize },
    });
    this.session.on('error', () => {});
    this.session.once('connect', () => this.reusable && this.session.setLocalWindowSize(WINDOW_BYTES));
  }

  get reusable(): boolean {
    return !this.session.closed && !this.session.destroyed && !this.socket.destroyed;
  }

  override rest(): void {
    this.idleTimer = setTimeout(() => this.close(), IDLE_MS).unref();
  }

  start({ url, method, headers, body, settings }: WireRequest, listener: ResponseListener): void {
    clearTimeout(this.idleTimer);
    const path = url.href.slice(url.origin.length);
    const given = pairsOf(headers).map(([name, value]): [string, string] => [name.toLowerCase(), value]);
    const host = headerValue(given, 'host') ?? url.host;
    const fields = given.filter(([name]) => !HTTP1_ONLY.test(name));
    if (body && !headerValue(fields, 'content-length')) fields.push(['content-length', String(body.length)]);
    const sent: OutgoingHttpHeaders = { ':method': method, ':authority': host, ':path': path };
    let stream: ClientHttp2Stream;
    try {
      stream = this.session.request({ ...sent, ...Object.fromEntries(fields) }, { endStream: !body });
    } catch {
      const unwritable = new FetchError('permanent', 'The request cannot be written as HTTP/2');
      listener.onEnd(this.reusable ? unwritable : new FetchError('network', 'The server closed the connection'));
      return;
    }
    this.stream = stream;
    this.requestHead = storedHead(`${method} ${path} HTTP/1.1`, [['host', host], ...fields]);
    /** Null until the head has come. */
    let missingBytes: number | null = null;
    // The raw list keeps order and repeats.
    stream.on('response', (parsed, _flags, raw: string[] = []) => {
      const status = Number(parsed[':status']);
      const received = pairsOf(raw).filter(([name]) => !name.startsWith(':'));
      const head = { version: '1.1', status, statusText: STATUS_CODES[status] ?? '', headers: received };
      const bytes = storedHead(`HTTP/1.1 ${status} ${head.statusText}`, received);
      const isEmpty = method === 'HEAD' || status === 204 || status === 304;
      missingBytes = isEmpty ? 0 : Number(parsed['content-length']) || 0;
      listener.onBytes();
      if (bytes.length > settings.maxHeaderBytes) listener.onEnd(headTooLarge(settings.maxHeaderBytes));
      else listener.onHead(head, bytes);
    });
    stream.on('data', (bytes: Buffer) => {
      if (missingBytes) missingBytes = Math.max(0, missingBytes - bytes.length);
      listener.onBytes();
      listener.onData(bytes);
    });
    // Node ends a stream that was cut off just as it does a whole one. Only its closing tells them apart.
    stream.on('error', () => {});
    stream.on('close', () => {
      const isWhole = missingBytes === 0 && stream.readableEnded && !stream.rstCode;
      listener.onEnd(isWhole ? null : this.failureOf(stream.rstCode));
    });
    if (body) stream.end(body);
  }

  setPaused(isPaused: boolean): void {
    if (isPaused) this.stream?.pause();
    else this.stream?.resume();
  }

  protected destroy(): void {
    clearTimeout(this.idleTimer);
    this.session.destroy();
    this.socket.destroy();
  }

  private failureOf(code: number): FetchError {
    if (code === http2().constants.NGHTTP2_HTTP_1_1_REQUIRED) {
      return new FetchError('permanent', 'The server wants HTTP/1.1 for this URL, but HTTP/2 for others');
    }
    const what = this.reusable ? `broke off the answer (HTTP/2 error ${code})` : 'closed the connection';
    return new FetchError('network', `The server ${what}`);
  }
}
