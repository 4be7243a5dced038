// What a replayed page asks the archive, and how the archive's answer is put to a browser.
import * as z from 'zod';
import { boolean, number, string } from 'zod';
import { captureRowSchema } from './rows.ts';
import { escapeHeaderBytes } from './url.ts';

export const replayQuestionSchema = z.strictObject({
  url: string(),
  timeMs: number(),
  /** The capture to show. Null: the best one near `timeMs`. */
  captureId: number().int().nullable(),
  /** The capture of the page that asks, or whose link is followed. Its own run is preferred. */
  pageId: number().int().optional(),
  /** A `page` is navigated to, and a `part` is loaded by one. A `rendered` page is its DOM, where that was stored. */
  as: z.enum(['page', 'rendered', 'part']).optional(),
  /** HEAD finds what GET would, and reads no body. */
  method: string().optional(),
  body: z.instanceof(Uint8Array).optional(),
});
export type ReplayQuestion = z.infer<typeof replayQuestionSchema>;

export const replayAnswerSchema = z.object({
  capture: captureRowSchema,
  headers: z.array(z.tuple([string(), string()])),
  body: z.instanceof(Uint8Array),
  /** The archived request differs from this one, but only in what changes each time, such as a cache buster. */
  isNear: boolean(),
  /** The body is the DOM as the page's scripts left it. */
  isRendered: boolean(),
});
export type ReplayAnswer = z.infer<typeof replayAnswerSchema>;

/** A `#/` or `#!` fragment is a page of its own, where any other is a place in one. */
export const hasRoute = (url: string): boolean => /^[^#]*#[/!]/.test(url);

/** These described the original transfer, or would have the browser act outside the page. */
const DROPPED_HEADERS =
  /^(content-(encoding|length|disposition|range)|transfer-encoding|connection|keep-alive|alt-svc|strict-transport-security|set-cookie|link|nel|report-to|reporting-endpoints|cache-control|expires|etag|clear-site-data|www-authenticate|proxy-authenticate|x-dns-prefetch-control)$/i;
const EMPTY_STATUSES = [204, 205, 304];

export interface BrowserResponse {
  status: number;
  headers: Headers;
  body: Uint8Array<ArrayBuffer> | null;
}

function requestedRange(header: string | null, size: number): [start: number, end: number] | null {
  const [, from, to] = /^bytes=(\d*)-(\d*)$/.exec(header ?? '') ?? [];
  if (!from && !to) return null;
  const start = from ? Number(from) : Math.max(0, size - Number(to));
  return start < size ? [start, from && to ? Math.min(Number(to), size - 1) : size - 1] : null;
}

/**
 * A server grants a read to the origin that asks, so a file that was archived by a plain fetch, or for another page,
 * lacks the grant that this page got live. Nothing that is read can leave a replay.
 */
function allowReading(headers: Headers, asked: Headers): void {
  const origin = asked.get('origin');
  if (origin === null) return;
  headers.set('Access-Control-Allow-Origin', origin);
  headers.set('Access-Control-Allow-Credentials', 'true');
}

/** Null unless the request is a preflight. Those are granted, since the archive decides on the request that follows. */
export function preflightResponse(method: string, asked: Headers): BrowserResponse | null {
  const wanted = asked.get('access-control-request-method');
  if (method !== 'OPTIONS' || wanted === null) return null;
  const headers = new Headers({
    'Access-Control-Allow-Methods': wanted,
    'Access-Control-Allow-Headers': asked.get('access-control-request-headers') ?? '',
  });
  allowReading(headers, asked);
  return { status: 204, headers, body: null };
}

export function browserResponse({ capture, headers: stored, body }: ReplayAnswer, asked: Headers): BrowserResponse {
  const headers = new Headers({ 'Cache-Control': 'no-store', 'X-DNS-Prefetch-Control': 'off' });
  for (const [name, value] of stored) {
    if (DROPPED_HEADERS.test(name) || !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[\0\r\n]/.test(value)) continue;
    headers.append(name, name.toLowerCase() === 'location' ? escapeHeaderBytes(value) : value);
  }
  if (!headers.has('content-type')) headers.set('Content-Type', capture.mime);
  allowReading(headers, asked);
  // A 206 that stands for its URL holds the whole file.
  const status = capture.status === 206 ? 200 : capture.status > 599 ? 500 : capture.status;
  const range = status === 200 ? requestedRange(asked.get('range'), body.length) : null;
  if (!range) return { status, headers, body: EMPTY_STATUSES.includes(status) ? null : body };
  headers.set('Content-Range', `bytes ${range[0]}-${range[1]}/${body.length}`);
  headers.set('Content-Length', String(range[1] - range[0] + 1));
  return { status: 206, headers, body: body.subarray(range[0], range[1] + 1) };
}
