import type { ServerResponse } from 'node:http';
import { escapeUTF8 } from 'entities/escape';
import type { Engine } from '../../engine/engine.ts';
import { decodeAs, decodeText, detectEncoding } from '../../inspect/charset.ts';
import { asBuffer } from '../../inspect/markup/ascii.ts';
import { mediaType } from '../../inspect/mime.ts';
import { messageOf } from '../../protocol/errors.ts';
import { headerValue } from '../../protocol/headers.ts';
import { type ReplayAddress, replayHref } from '../../protocol/remote.ts';
import type { Output } from '../../protocol/requests.ts';
import { escapeHeaderBytes } from '../../protocol/url.ts';
import type { ClientConnection } from '../client-connection.ts';
import { NOT_ARCHIVED, noticePage } from '../static-pages.ts';
import { Links, rewriteHtml } from './rewrite-html.ts';

/** The sandbox is in the policy too, for a page that is opened in a tab of its own. */
const POLICY =
  "sandbox; default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; media-src 'self' data:; frame-src 'self'; base-uri 'none'; form-action 'none'";
/** Limited, because rewriting blocks the thread that the crawl runs on. */
const MAX_REWRITTEN_BYTES = 16 * 1024 * 1024;
const HTML = 'text/html; charset=utf-8';
const PLAYERS: Record<string, string> = { image: 'img', audio: 'audio controls', video: 'video controls' };

type Archived = NonNullable<Output<'replay'>>;
type Content = [type: string, body: string | Uint8Array];

function addressOf(query: URLSearchParams): ReplayAddress {
  const [as, capture] = [query.get('as'), query.get('capture')];
  return {
    key: query.get('key') ?? '',
    slot: query.get('slot') === 'second' ? 'second' : 'main',
    as: as === 'frame' || as === 'part' ? as : 'page',
    timeMs: Number(query.get('time')),
    captureId: capture === null ? null : Number(capture),
    url: query.get('url') ?? '',
  };
}

/** Only markup that was written here is ever a document. Anything else is shown as text, or inside such a page. */
function contentOf(archived: Archived, address: ReplayAddress): Content {
  const contentType = headerValue(archived.headers, 'content-type');
  const mime = mediaType(contentType) || mediaType(archived.capture.mime);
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
    return [HTML, rewriteHtml(text, syntax, links)];
  }
  const family = mime.split('/')[0] ?? '';
  const source = escapeUTF8(replayHref({ ...address, as: 'part' }));
  if (Object.hasOwn(PLAYERS, family))
    return [HTML, `<!doctype html><${PLAYERS[family]} src="${source}" style="max-width:100%">`];
  if (/^text\/|json$|xml$|script$/.test(mime))
    return ['text/plain; charset=utf-8', decodeText(bytes.subarray(0, MAX_REWRITTEN_BYTES), contentType)];
  const explanation = `A browser's replay does not show ${mime || 'such'} files. "andante cat" writes this one out.`;
  return [HTML, noticePage('This capture is not a page', address.url, explanation)];
}

/** The simple replay. None of the archived headers is passed on. */
export async function answerReplay(
  engine: Engine,
  viewer: ClientConnection,
  query: URLSearchParams,
  response: ServerResponse,
): Promise<void> {
  const address = addressOf(query);
  const { slot, as, url, timeMs } = address;
  const send = (status: number, [type, body]: Content, captureId: number | null = null): void => {
    if (as === 'page') viewer.sendEvent({ type: 'replay-visit', slot, url, captureId });
    if (status === 404) viewer.sendEvent({ type: 'replay-miss', slot, url });
    // A sandboxed page has no origin, so its fonts are cross-origin. An SVG opened by itself is saved and not shown.
    const forParts = as === 'part' && { 'Access-Control-Allow-Origin': 'null', 'Content-Disposition': 'attachment' };
    response.writeHead(status, { 'Content-Type': type, 'Content-Security-Policy': POLICY, ...forParts }).end(body);
  };
  try {
    const archived = await engine.request('replay', { url, timeMs, captureId: address.captureId });
    if (!archived) return send(404, [HTML, noticePage(NOT_ARCHIVED.title, url, NOT_ARCHIVED.explanation)]);
    const { id, status } = archived.capture;
    const location = status >= 300 && status < 400 && headerValue(archived.headers, 'location');
    const next = location && new Links(address, 'utf-8').href(escapeHeaderBytes(location));
    if (next) response.writeHead(302, { Location: next, 'Access-Control-Allow-Origin': 'null' }).end();
    else send(200, contentOf(archived, address), id);
  } catch (error) {
    send(502, [HTML, noticePage('This capture cannot be shown', url, messageOf(error))]);
  }
}
