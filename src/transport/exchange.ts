import { type HttpHead, isChunked, withoutFramingClaims } from '../archive/http-head.ts';
import { headerValue } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { HttpConnection } from './connections.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { proxyErrorIn, proxyKeepsAlive } from './proxy-answers.ts';

const LIVE_STREAM_TYPE = /^(audio\/|video\/|text\/event-stream|multipart\/x-mixed-replace|application\/ogg)/i;

interface BodySink {
  /** Returns a promise when it needs a moment; nothing more is read from the socket until then. */
  write(bytes: Buffer): Promise<void> | null;
}

export interface ExchangeRequest {
  url: URL;
  headers: string[];
  settings: Settings;
  signal: AbortSignal;
  /** Gets the head as it will be stored, and says where the body goes. */
  onHead(head: HttpHead, storedHead: Buffer): BodySink;
}

export interface Exchange {
  requestHead: Buffer;
  head: HttpHead | null;
  /** The value for WARC-Truncated, when the body is not whole. */
  truncated: 'length' | 'time' | 'disconnect' | null;
  /** Set when there is no response, or only part of one. */
  failure: FetchError | null;
}

/** One request and its response on an open connection. Never rejects. */
export function exchange(connection: HttpConnection, request: ExchangeRequest): Promise<Exchange> {
  const { wire, client } = connection;
  const { settings, signal, url } = request;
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
      else wire.socket.resume();
      resolve({ requestHead: wire.requestHead, head, truncated: failure && head ? truncated : null, failure });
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

    wire.expectResponse({
      maxHeaderBytes: settings.maxHeaderBytes,
      onBytes() {
        sawBytes = true;
        if (!head) return;
        silenceTimer.refresh();
        connection.countBytes();
      },
      onHead(parsed, bytes) {
        const proxyError = connection.forward && proxyErrorIn(parsed);
        if (proxyError) return settle(proxyError);
        if (connection.forward && !proxyKeepsAlive(parsed)) wire.reusable = false;
        head = parsed;
        clearTimeout(silenceTimer);
        silenceTimer = after(
          stallTimeoutSeconds,
          'timeout',
          `Timed out: the body stalled for ${stallTimeoutSeconds} s`,
        );
        const isEndless =
          LIVE_STREAM_TYPE.test(headerValue(parsed.headers, 'content-type') ?? '') &&
          headerValue(parsed.headers, 'content-length') === undefined;
        if (isEndless && settings.streamTimeoutSeconds < settings.totalTimeoutSeconds) {
          clearTimeout(totalTimer);
          totalTimer = timeLimit('streamTimeoutSeconds');
        }
        sink = request.onHead(parsed, isChunked(parsed.headers) ? withoutFramingClaims(bytes) : bytes);
      },
    });

    client.dispatch(
      // `href` keeps a lone "?", which `search` drops and which some servers tell apart.
      { method: 'GET', path: url.href.slice(url.origin.length), headers: request.headers },
      {
        onRequestStart() {},
        onResponseStart() {},
        onResponseData(_controller, bytes) {
          if (settled) return;
          const kept = bytes.subarray(0, Math.min(bytes.length, maxBodyBytes - bodyBytes));
          bodyBytes += kept.length;
          const busy = sink?.write(kept);
          if (kept.length < bytes.length) {
            settle(
              new FetchError('permanent', `Cut off at the limit of ${maxBodyBytes} bytes (maxBodyBytes)`),
              'length',
            );
          } else if (busy) {
            // The socket is paused, never undici's parser, which fails an assertion if the peer then closes.
            waitingForSink++;
            wire.socket.pause();
            busy.then(() => --waitingForSink === 0 && wire.socket.resume());
          }
        },
        onResponseEnd: () => settle(wire.failure ? toFetchError(wire.failure) : null),
        onResponseError(_controller, error) {
          const failure = toFetchError(wire.failure ?? error);
          const wasStale = wasReused && !sawBytes && failure.kind === 'network';
          settle(wasStale ? new FetchError('stale', failure.message) : failure);
        },
      },
    );
  });
}
