import type { Socket } from 'node:net';
import Client from 'undici/lib/dispatcher/client.js';
import { type HttpHead, isChunked, withoutFramingClaims } from '../archive/http-head.ts';
import { headerValue } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { Dialled } from './dial.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { proxyErrorIn, proxyKeepsAlive } from './proxy.ts';
import type { BodySink, Exchange, TransportRequest } from './transport.ts';
import { Wire } from './wire.ts';

export const IDLE_MS = 4000;
const MAX_IDLE_CONNECTIONS = 512;

/** The socket whose bytes are paid for, which under a tunnel is the one to the proxy. */
export interface Meter {
  socket: Socket;
  count(bytes: number): void;
}

export interface ResponseListener {
  onBytes(): void;
  onHead(head: HttpHead, storedHead: Buffer): void;
  onData(bytes: Buffer): void;
  onEnd(failure: FetchError | null): void;
}

/** An open socket that carries one request at a time. */
export abstract class Connection {
  readonly socket: Socket;
  readonly address: string | null;
  readonly roundTripMs: number;
  readonly forward: Dialled['forward'];
  /** For WARC-Protocol, when the stored head does not say it. */
  readonly protocols?: string[];
  abstract readonly reusable: boolean;
  abstract readonly requestHead: Buffer;
  requests = 0;
  idleSinceMs = 0;
  private countedBytes = 0;

  constructor(
    /** The exit, session and origin that it may be used for. */
    readonly key: string,
    { socket, roundTripMs, forward }: Dialled,
    private readonly meter: Meter,
  ) {
    this.socket = socket;
    this.roundTripMs = roundTripMs;
    this.forward = forward;
    this.address = socket.remoteAddress ?? null;
  }

  abstract start(request: WireRequest, listener: ResponseListener): void;
  abstract setPaused(isPaused: boolean): void;
  protected abstract destroy(): void;

  /** Called when it falls idle. */
  rest(): void {}

  countBytes(): void {
    const { socket, count } = this.meter;
    const newBytes = socket.bytesRead + socket.bytesWritten - this.countedBytes;
    if (!(newBytes > 0)) return;
    this.countedBytes += newBytes;
    count(newBytes);
  }

  close(): void {
    this.countBytes();
    this.destroy();
  }
}

/** HTTP/1.1. Each socket has its own undici client, so that each response is known to belong to one wire. */
export class HttpConnection extends Connection {
  readonly wire: Wire;
  private readonly client: Client;

  constructor(origin: string, key: string, dialled: Dialled, meter: Meter) {
    super(key, dialled, meter);
    this.wire = new Wire(dialled.socket, dialled.forward?.rewrite);
    this.wire.on('error', () => {});
    let handedOver = false;
    this.client = new Client(origin, {
      // The fetcher keeps the time, because these clocks are coarse and would count our own pauses.
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: 30_000,
      keepAliveTimeoutThreshold: 500,
      allowH2: false,
      connect: (_options, callback) => {
        // A second connection would be a request that no permit covers. With undici's own code for a closed socket,
        // it would ask again without end.
        const error = handedOver ? Object.assign(new Error('closed'), { code: 'EPIPE' }) : null;
        handedOver = true;
        queueMicrotask(() => (error ? callback(error, null) : callback(null, this.wire as unknown as Socket)));
      },
    });
  }

  get reusable(): boolean {
    return this.wire.reusable;
  }

  get requestHead(): Buffer {
    return this.wire.requestHead;
  }

  start({ url, method, headers, body, settings }: WireRequest, listener: ResponseListener): void {
    const { wire, forward } = this;
    wire.expectResponse({
      maxHeaderBytes: settings.maxHeaderBytes,
      onBytes: listener.onBytes,
      onData: listener.onData,
      onHead(head, bytes) {
        const proxyError = forward && proxyErrorIn(head);
        if (proxyError) return listener.onEnd(proxyError);
        if (forward && !proxyKeepsAlive(head)) wire.reusable = false;
        listener.onHead(head, isChunked(head.headers) ? withoutFramingClaims(bytes) : bytes);
      },
    });
    this.client.dispatch(
      // `href` keeps a lone "?", which `search` drops and which some servers tell apart.
      { method, path: url.href.slice(url.origin.length), headers, body },
      {
        onRequestStart() {},
        onResponseStart() {},
        onResponseEnd: () => listener.onEnd(wire.failure ? toFetchError(wire.failure) : null),
        onResponseError: (_controller, error) => listener.onEnd(toFetchError(wire.failure ?? error)),
      },
    );
  }

  setPaused(isPaused: boolean): void {
    if (isPaused) this.socket.pause();
    else this.socket.resume();
  }

  protected destroy(): void {
    this.client.destroy().catch(() => {});
    this.wire.destroy();
  }
}

/** Kept-alive connections that are not in use. They close by themselves after a few seconds. */
export class IdleConnections {
  private readonly byKey = new Map<string, Set<Connection>>();
  private readonly oldestFirst = new Set<Connection>();

  take(key: string): Connection | null {
    for (const connection of this.byKey.get(key) ?? []) {
      this.forget(connection);
      // After a long spell of other work, this thread has not yet seen what the server has closed meanwhile.
      if (connection.reusable && Date.now() - connection.idleSinceMs < IDLE_MS) return connection;
      connection.close();
    }
    return null;
  }

  watch(connection: Connection): Connection {
    connection.socket.once('close', () => this.forget(connection));
    return connection;
  }

  put(connection: Connection): void {
    if (!connection.reusable || connection.requests === 0) {
      connection.close();
      return;
    }
    const siblings = this.byKey.get(connection.key) ?? new Set();
    this.byKey.set(connection.key, siblings.add(connection));
    this.oldestFirst.add(connection);
    connection.idleSinceMs = Date.now();
    connection.rest();
    if (this.oldestFirst.size > MAX_IDLE_CONNECTIONS) this.drop(this.oldestFirst.values().next().value as Connection);
  }

  closeAll(): void {
    for (const connection of this.oldestFirst) this.drop(connection);
  }

  private drop(connection: Connection): void {
    this.forget(connection);
    connection.close();
  }

  private forget(connection: Connection): void {
    this.oldestFirst.delete(connection);
    const siblings = this.byKey.get(connection.key);
    if (siblings?.delete(connection) && siblings.size === 0) this.byKey.delete(connection.key);
  }
}

const LIVE_STREAM_TYPE = /^(audio\/|video\/|text\/event-stream|multipart\/x-mixed-replace|application\/ogg)/i;

export type WireRequest = Pick<TransportRequest, 'method' | 'body' | 'signal' | 'onHead'> & {
  url: URL;
  /** Name and value in turn. */
  headers: string[];
  settings: Settings;
};

/** One request and its response on an open connection. Never rejects. */
export function sendOn(
  connection: Connection,
  request: WireRequest,
): Promise<Pick<Exchange, 'requestHead' | 'head' | 'truncated' | 'failure'>> {
  const { settings, signal } = request;
  const wasReused = connection.requests++ > 0;
  let head: HttpHead | null = null;
  let sink: BodySink | null = null;
  let sawBytes = false;
  let bodyBytes = 0;
  let waitingForSink = 0;

  return new Promise((resolve) => {
    let settled = false;
    const settle = (failure: FetchError | null, truncated: Exchange['truncated'] = 'disconnect'): void => {
      if (settled) return;
      settled = true;
      clearTimeout(silenceTimer);
      clearTimeout(totalTimer);
      signal.removeEventListener('abort', onAbort);
      connection.countBytes();
      if (failure) connection.close();
      else connection.setPaused(false);
      resolve({ requestHead: connection.requestHead, head, truncated: failure && head ? truncated : null, failure });
    };
    const after = (seconds: number, kind: FetchError['kind'], text: string): NodeJS.Timeout => {
      const timer = setTimeout(() => {
        if (kind === 'timeout' && waitingForSink > 0) timer.refresh();
        else settle(new FetchError(kind, text), 'time');
      }, seconds * 1000);
      return timer;
    };
    const timeLimit = (key: 'totalTimeoutSeconds' | 'streamTimeoutSeconds'): NodeJS.Timeout =>
      after(settings[key], 'permanent', `Cut off after ${settings[key]} s (${key})`);
    const onAbort = (): void => settle(new FetchError('ours', 'Stopped'));
    const { headerTimeoutSeconds, stallTimeoutSeconds, maxBodyBytes } = settings;
    let silenceTimer = after(headerTimeoutSeconds, 'timeout', `Timed out: no answer within ${headerTimeoutSeconds} s`);
    let totalTimer = timeLimit('totalTimeoutSeconds');
    signal.addEventListener('abort', onAbort);

    connection.start(request, {
      onBytes() {
        sawBytes = true;
        if (!head || settled) return;
        silenceTimer.refresh();
        connection.countBytes();
      },
      onHead(parsed, bytes) {
        if (settled) return;
        head = parsed;
        clearTimeout(silenceTimer);
        const stalled = `Timed out: the body stalled for ${stallTimeoutSeconds} s`;
        silenceTimer = after(stallTimeoutSeconds, 'timeout', stalled);
        const isEndless =
          LIVE_STREAM_TYPE.test(headerValue(parsed.headers, 'content-type') ?? '') &&
          headerValue(parsed.headers, 'content-length') === undefined;
        if (isEndless && settings.streamTimeoutSeconds < settings.totalTimeoutSeconds) {
          clearTimeout(totalTimer);
          totalTimer = timeLimit('streamTimeoutSeconds');
        }
        sink = request.onHead(parsed, bytes);
      },
      onData(bytes) {
        if (settled) return;
        const kept = bytes.subarray(0, Math.min(bytes.length, maxBodyBytes - bodyBytes));
        bodyBytes += kept.length;
        const busy = sink?.write(kept);
        if (kept.length < bytes.length) {
          const message = `Cut off at the limit of ${maxBodyBytes} bytes (maxBodyBytes)`;
          settle(new FetchError('permanent', message), 'length');
        } else if (busy) {
          waitingForSink++;
          connection.setPaused(true);
          busy.then(() => --waitingForSink === 0 && !settled && connection.setPaused(false));
        }
      },
      onEnd(failure) {
        const wasStale = wasReused && !sawBytes && failure?.kind === 'network';
        settle(wasStale ? new FetchError('stale', failure.message) : failure);
      },
    });
  });
}
