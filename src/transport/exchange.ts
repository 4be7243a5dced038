import { type HttpHead, isChunked, withoutFramingClaims } from '../archive/http-head.ts';
import { headerValue } from '../protocol/headers.ts';
import type { Settings } from '../protocol/settings.ts';
import type { HttpConnection } from './connections.ts';
import { FetchError, toFetchError } from './fetch-error.ts';
import { proxyErrorIn, proxyKeepsAlive } from './proxy-answers.ts';
import type { BodySink, Exchange, TransportRequest } from './transport.ts';

const LIVE_STREAM_TYPE = /^(audio\/|video\/|text\/event-stream|multipart\/x-mixed-replace|application\/ogg)/i;

type WireRequest = Pick<TransportRequest, 'method' | 'body' | 'signal' | 'onHead'> & {
  url: URL;
  /** Name and value in turn. */
  headers: string[];
  settings: Settings;
};

/** One request and its response on an open connection. Never rejects. */
export function sendOn(
  connection: HttpConnection,
  request: WireRequest,
): Promise<Pick<Exchange, 'requestHead' | 'head' | 'truncated' | 'failure'>> {
  const { wire, client } = connection;
  const { settings, signal, url, method, headers, body } = request;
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
      { method, path: url.href.slice(url.origin.length), headers, body },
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
