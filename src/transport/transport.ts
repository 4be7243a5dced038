// What the capture pipeline needs of a way to send requests.

import type { HttpHead } from '../archive/http-head.ts';
import type { Permit } from '../pacing/limiter.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { FileCookie } from '../settings/cookies-file.ts';
import type { FetchError } from './fetch-error.ts';

export interface BodySink {
  /** Returns a promise when it needs a moment; nothing more is read from the socket until then. */
  write(bytes: Buffer): Promise<void> | null;
}

export interface TransportRequest {
  url: string;
  method: string;
  /** These replace the transport's own of the same name, and the user's replace these. A Cookie is laid over the jar's. */
  headers: HeaderList;
  body?: Uint8Array;
  /** A retry gets a new connection, so that it cannot fail for one that the server has silently dropped. */
  isRetry: boolean;
  /** A limit for this response that may be lower than the setting's. */
  maxBodyBytes?: number;
  signal: AbortSignal;
  /** Asked once connected: a hold or a pause may have begun since the permit was granted. */
  maySend(): Promise<boolean>;
  /** Gets the response's head, and its bytes as they are to be archived. Returns where the body goes. */
  onHead(head: HttpHead, storedHead: Buffer): BodySink;
}

/** One request, and what came back. */
export interface Exchange {
  startedAtMs: number;
  /** As sent, but for the user's credentials. Empty if nothing was. */
  requestHead: Buffer;
  head: HttpHead | null;
  /** The value for WARC-Truncated, when the body is not whole. */
  truncated: 'length' | 'time' | 'disconnect' | null;
  /** Set when there is no response, or only part of one. */
  failure: FetchError | null;
  /** The headers whose values are left out of the stored request, and of the stored response. */
  redacted?: { request: string[]; response: string[] };
  /** The target whose credentials or session the request carried. Its URL and the bodies have yet to be redacted. */
  owner?: string | null;
  /** Null behind a proxy, which does not tell the site's. */
  address: string | null;
  /** The server answered, or at least took a new connection, so the way to it is open. */
  wasReached: boolean;
  /** Time to first byte. */
  latencyMs: number | null;
  /** Our own thread was busy for so much of that time that it says little about the site. */
  latencySpoiled: boolean;
  roundTripMs?: number;
  /** The values for WARC-Protocol, when it was not the HTTP/1.1 that the heads are written in. */
  protocols?: string[];
  /** The server turned down HTTP/1.1, and speaks HTTP/2. This is not the URL's answer: send the request again. */
  needsHttp2?: boolean;
}

export interface Transport {
  /** Sends by the permit's exit. Null when nothing was sent because the permit had lapsed. Never rejects. */
  send(permit: Permit, request: TransportRequest): Promise<Exchange | null>;
  /** Whether the cookie jar that `from` was fetched with has cookies for `to`. */
  hasCookies(permit: Permit, from: string, to: string): boolean;
  /** The cookies that are not HttpOnly, for a browser that is about to load this URL. */
  scriptCookies(target: string, url: string): FileCookie[];
  /** Takes up the headers and cookies files that a change of settings has named. */
  loadCredentials(): void;
  close(): void;
}
