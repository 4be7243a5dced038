import type { Output } from '../../src/protocol/requests.ts';
import { escapeHeaderBytes } from '../../src/protocol/url.ts';
import { noticePage } from '../../src/remote/static-pages.ts';

/** These described the original transfer, or would have the browser act outside the page. */
const DROPPED_HEADERS =
  /^(content-(encoding|length|disposition|range)|transfer-encoding|connection|keep-alive|alt-svc|strict-transport-security|set-cookie|link|nel|report-to|reporting-endpoints|cache-control|expires|etag|clear-site-data|www-authenticate|proxy-authenticate|x-dns-prefetch-control)$/i;
const EMPTY_STATUSES = [204, 205, 304];

type Archived = NonNullable<Output<'replay'>>;

function requestedRange(header: string | null, size: number): [start: number, end: number] | null {
  const [, from, to] = /^bytes=(\d*)-(\d*)$/.exec(header ?? '') ?? [];
  if (!from && !to) return null;
  const start = from ? Number(from) : Math.max(0, size - Number(to));
  return start < size ? [start, from && to ? Math.min(Number(to), size - 1) : size - 1] : null;
}

export function archivedResponse(
  { capture, headers: stored, body }: Archived,
  request: Request,
  allowScripts: boolean,
): Response {
  const headers = new Headers({ 'Cache-Control': 'no-store', 'X-DNS-Prefetch-Control': 'off' });
  for (const [name, value] of stored) {
    if (DROPPED_HEADERS.test(name) || !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[\0\r\n]/.test(value)) continue;
    headers.append(name, name.toLowerCase() === 'location' ? escapeHeaderBytes(value) : value);
  }
  if (!headers.has('content-type')) headers.set('Content-Type', capture.mime);
  if (!allowScripts) headers.append('Content-Security-Policy', "script-src 'none'");
  // A 206 that stands for its URL holds the whole file.
  const status = capture.status === 206 ? 200 : capture.status > 599 ? 500 : capture.status;
  const range = status === 200 ? requestedRange(request.headers.get('range'), body.length) : null;
  if (range) {
    headers.set('Content-Range', `bytes ${range[0]}-${range[1]}/${body.length}`);
    headers.set('Content-Length', String(range[1] - range[0] + 1));
    return new Response(body.subarray(range[0], range[1] + 1), { status: 206, headers });
  }
  return new Response(EMPTY_STATUSES.includes(status) ? null : body, { status, headers });
}

export function noticeResponse(status: number, title: string, url: string, explanation: string): Response {
  return new Response(noticePage(title, url, explanation), {
    status,
    headers: { 'Content-Type': 'text/html; charset=utf-8', 'Cache-Control': 'no-store' },
  });
}
