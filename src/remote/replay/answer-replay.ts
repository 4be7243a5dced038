import type { ServerResponse } from 'node:http';
import { escapeUTF8 } from 'entities/escape';
import { decodeAs, decodeText, detectEncoding } from '../../inspect/charset.ts';
import { asBuffer } from '../../inspect/markup/ascii.ts';
import { mediaType } from '../../inspect/mime.ts';
import { messageOf } from '../../protocol/errors.ts';
import { headerValue } from '../../protocol/headers.ts';
import { type ReplayAddress, replayHref } from '../../protocol/remote.ts';
import type { ReplayAnswer } from '../../protocol/replay.ts';
import { escapeHeaderBytes } from '../../protocol/url.ts';
import type { ClientConnection } from '../client-connection.ts';
import { NOT_ARCHIVED, noticePage } from '../static-pages.ts';
import { allowingPicker, withPicker } from './picker.ts';
import { type Embedded, Links, rewriteHtml } from './rewrite-html.ts';

/** The sandbox is in the policy too, for a page that is opened in a tab of its own. */
const POLICY =
  "sandbox; default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; media-src 'self' data:; frame-src 'self'; base-uri 'none'; form-action 'none'";
/** Limited, because rewriting blocks the thread that the crawl runs on. */
const MAX_REWRITTEN_BYTES = 16 * 1024 * 1024;
const MAX_EMBEDDED_FILES = 100;
const MAX_HOPS = 5;
const HTML = 'text/html; charset=utf-8';
const PLAYERS: Record<string, string> = { image: 'img', audio: 'audio controls', video: 'video controls' };

/** What the page on show gets for a URL. */
type Ask = (url: string) => Promise<ReplayAnswer | null>;
type Content = [type: string, body: string | Uint8Array];

function addressOf(query: URLSearchParams): ReplayAddress {
  const [as, capture, from] = [query.get('as'), query.get('capture'), query.get('from')];
  return {
    key: query.get('key') ?? '',
    slot: query.get('slot') === 'second' ? 'second' : 'main',
    as: as === 'frame' || as === 'part' ? as : 'page',
    timeMs: Number(query.get('time')),
    captureId: capture === null ? null : Number(capture),
    pageId: from === null ? undefined : Number(from),
    url: query.get('url') ?? '',
  };
}

function mimeOf({ headers, capture }: ReplayAnswer): string {
  return mediaType(headerValue(headers, 'content-type')) || mediaType(capture.mime);
}

function locationOf({ headers, capture: { status } }: ReplayAnswer): string | null {
  const location = status >= 300 && status < 400 && headerValue(headers, 'location');
  return location ? escapeHeaderBytes(location) : null;
}

async function readEmbedded(url: string, ask: Ask, hops = 0): Promise<Embedded | null> {
  const archived = await ask(url).catch(() => null);
  const next = archived && URL.parse(locationOf(archived) ?? 'about:', url);
  if (next?.host) return hops < MAX_HOPS ? readEmbedded(next.href, ask, hops + 1) : null;
  if (archived?.capture.status !== 200) return null;
  const mime = mimeOf(archived);
  return { mime, svg: mime === 'image/svg+xml' ? decodeText(asBuffer(archived.body), mime) : '' };
}

/** How to write a sprite or an object depends on the file, so a page that has any is written a second time. */
async function rewritePage(write: () => string, { embedded }: Links, ask: Ask): Promise<string> {
  const draft = write();
  let bytesLeft = MAX_REWRITTEN_BYTES;
  for (const url of [...embedded.keys()].slice(0, MAX_EMBEDDED_FILES)) {
    const file = await readEmbedded(url, ask);
    bytesLeft -= file?.svg.length ?? 0;
    embedded.set(url, file && bytesLeft < 0 ? { ...file, svg: '' } : file);
  }
  return embedded.size > 0 ? write() : draft;
}

/** Only markup that was written here is ever a document. Anything else is shown as text, or inside such a page. */
async function contentOf(archived: ReplayAnswer, address: ReplayAddress, ask: Ask): Promise<Content> {
  const contentType = headerValue(archived.headers, 'content-type');
  const mime = mimeOf(archived);
  const bytes = asBuffer(archived.body);
  const read = (format: 'html' | 'xml' | 'css'): [text: string, links: Links] => {
    const encoding = detectEncoding(bytes, contentType, format);
    return [decodeAs(bytes.subarray(0, MAX_REWRITTEN_BYTES), encoding), new Links(address, encoding)];
  };
  if (address.as === 'part') {
    if (mime !== 'text/css')
      return [/^(image|font|audio|video)\//.test(mime) ? mime : 'application/octet-stream', bytes];
    const [text, links] = read('css');
    return ['text/css; charset=utf-8', links.css(text)];
  }
  if (mime === 'text/html' || mime === 'application/xhtml+xml') {
    const syntax = mime === 'text/html' ? 'html' : 'xml';
    const [text, links] = read(syntax);
    return [HTML, await rewritePage(() => rewriteHtml(text, syntax, links), links, ask)];
  }
  const family = mime.split('/')[0] ?? '';
  const source = escapeUTF8(replayHref({ ...address, as: 'part', captureId: archived.capture.id }));
  if (Object.hasOwn(PLAYERS, family))
    return [HTML, `<!doctype html><${PLAYERS[family]} src="${source}" style="max-width:100%">`];
  if (/^text\/|json$|xml$|script$/.test(mime))
    return ['text/plain; charset=utf-8', decodeText(bytes.subarray(0, MAX_REWRITTEN_BYTES), contentType)];
  const explanation = `A browser's replay does not show ${mime || 'such'} files. "andante cat" writes this one out.`;
  return [HTML, noticePage('This capture is not a page', address.url, explanation)];
}

/** The simple replay. None of the archived headers is passed on. */
export async function answerReplay(
  viewer: ClientConnection,
  query: URLSearchParams,
  response: ServerResponse,
): Promise<void> {
  const address = addressOf(query);
  const { slot, as, url } = address;
  const tell = (asked: string, archived: ReplayAnswer | null): void => {
    if (!archived) viewer.sendEvent({ type: 'replay-miss', slot, url: asked });
    else if (archived.isNear)
      viewer.sendEvent({ type: 'replay-near', slot, url: asked, archivedUrl: archived.capture.url });
  };
  const announce = (archived: ReplayAnswer | null): void => {
    const shown = { captureId: archived?.capture.id ?? null, isRendered: archived?.isRendered ?? false };
    if (as === 'page') viewer.sendEvent({ type: 'replay-visit', slot, url, pageId: address.pageId, ...shown });
  };
  const send = (status: number, [type, body]: Content): void => {
    // A sandboxed page has no origin, so its fonts are cross-origin. An SVG opened by itself is saved and not shown.
    const forParts = as === 'part' && { 'Access-Control-Allow-Origin': 'null', 'Content-Disposition': 'attachment' };
    const picks = as === 'page' && query.has('pick') && status === 200 && type === HTML;
    const policy = picks ? allowingPicker(POLICY) : POLICY;
    response
      .writeHead(status, { 'Content-Type': type, 'Content-Security-Policy': policy, ...forParts })
      .end(picks ? withPicker(String(body)) : body);
  };
  try {
    const { timeMs, captureId, pageId } = address;
    const role = as === 'part' ? as : 'rendered';
    const archived = await viewer.context.session.request('replay', { url, timeMs, captureId, pageId, as: role });
    const location = archived && locationOf(archived);
    // As in a browser, a route outlives a redirect.
    const route = location?.includes('#') ? '' : url.replace(/^[^#]*/, '');
    const next = location && new Links(address, 'utf-8').href(location + route);
    if (next) return void response.writeHead(302, { Location: next, 'Access-Control-Allow-Origin': 'null' }).end();
    announce(archived);
    tell(url, archived);
    if (!archived) return send(404, [HTML, noticePage(NOT_ARCHIVED.title, url, NOT_ARCHIVED.explanation)]);
    // All that a page loads, also by way of its frames and style sheets, is taken from the page's run and time.
    const own = as === 'page' ? { timeMs: archived.capture.timeMs, pageId: archived.capture.id } : { timeMs, pageId };
    const ask: Ask = async (part) => {
      const found = await viewer.context.session.request('replay', { url: part, captureId: null, as: 'part', ...own });
      tell(part, found);
      return found;
    };
    send(200, await contentOf(archived, { ...address, ...own }, ask));
  } catch (error) {
    announce(null);
    send(502, [HTML, noticePage('This capture cannot be shown', url, messageOf(error))]);
  }
}
