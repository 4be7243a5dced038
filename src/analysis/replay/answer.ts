// Finds the capture that answers a replayed request, for the desktop's replay, the browser monitor's and the check.
import { captureById, ORPHAN_REASON } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { readDecoded, withResponse } from '../../collection/read-capture.ts';
import { documentOf, readRendering, renderingOf } from '../../collection/renderings.ts';
import { hasRoute, type ReplayAnswer, type ReplayQuestion } from '../../protocol/replay.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { browserSpelling, decodeLeniently, withoutFragment } from '../../protocol/url.ts';
import { byPreference, type Moment, rankedCaptures, requireCapture, resolveCaptures } from '../choose-capture.ts';
import { type Match, matchBody } from './match-body.ts';
import { isCallback, nearUrls, queryFields } from './near-match.ts';

const MAX_REPLAY_BYTES = 512 * 1024 * 1024;
const MAX_NEAR_URLS = 20;
const HOME_ROUTE = /^[^#]*#!?\/?$/;
/** Scripts and comments are matched only to be passed over. */
const NOSCRIPT = /<!--.*?(?:-->|$)|<(script|style|noscript)[\s>].*?(?:<\/\1>|$)/gis;

type Content = Pick<ReplayAnswer, 'headers' | 'body' | 'isRendered'> & { status: number };

async function matchGet(collection: Collection, url: string, moment: Moment): Promise<Match | null> {
  const chain = await resolveCaptures(collection, url, moment);
  if (chain === 'loop') throw new Error('The archived redirects for this address only lead back to it.');
  if (chain[0]) return { capture: chain[0], isNear: false };
  const [capture] = nearUrls(collection.db, url, moment.timeMs, Date.now())
    .slice(0, MAX_NEAR_URLS)
    .flatMap((near) => rankedCaptures(collection, near, moment))
    .sort(byPreference(moment));
  return capture ? { capture, isNear: true } : null;
}

/** Scripts can draw any route from its document. Without them, only a route that was rendered can be shown. */
async function matchRoute(collection: Collection, url: string, moment: Moment, isDom: boolean): Promise<Match | null> {
  const document = await matchGet(collection, withoutFragment(url), moment);
  const pageAt = (address: string): CaptureRow | undefined =>
    rankedCaptures(collection, address, moment)[0] ?? (HOME_ROUTE.test(address) ? document?.capture : undefined);
  const capture = pageAt(url);
  if (capture) return capture === document?.capture ? document : { capture, isNear: false };
  // A route's query may only name one of its headings, as in docsify's `#/guide?id=install`.
  const [, address, id] = /^([^#]*#[^?]*)\?\w+=([^&]+)$/.exec(url) ?? [];
  const page = address && pageAt(address);
  const dom = page && (await readDom(collection, page));
  const headings = dom ? [...new TextDecoder().decode(dom.body).matchAll(/<h\d(?: [^<>]*)? id="([^"]*)"/g)] : [];
  if (page && headings.some(([, own]) => own === decodeLeniently(id ?? ''))) return { capture: page, isNear: false };
  return isDom && document?.capture.domDigest ? null : document;
}

export const withoutNoscript = (html: string): string =>
  html.replace(NOSCRIPT, (all, name) => (name?.toLowerCase() === 'noscript' ? '' : all));

async function readDom({ db, dir }: Collection, capture: CaptureRow): Promise<Content | null> {
  const rendering = renderingOf(db, capture.id);
  const html = rendering && (await readRendering(dir, rendering, 'dom'))?.toString();
  if (typeof html !== 'string') return null;
  // Its scripts have had their turn. The response's own policy is left out, since a DOM does not keep its nonces.
  const headers: Content['headers'] = [
    ['Content-Type', 'text/html; charset=utf-8'],
    ['Content-Security-Policy', "script-src 'none'"],
  ];
  return { status: capture.status, headers, body: new TextEncoder().encode(withoutNoscript(html)), isRendered: true };
}

async function readResponse({ dir }: Collection, capture: CaptureRow, url: string, isHead: boolean): Promise<Content> {
  if (capture.payloadId === 0) throw new Error(`${ORPHAN_REASON}.`);
  const { status, headers, bytes } = isHead
    ? await withResponse(dir, capture, async ({ head }) => ({ ...head, bytes: Buffer.alloc(0) }))
    : await readDecoded(dir, capture, MAX_REPLAY_BYTES);
  return { status, headers, body: new Uint8Array(withCallbackOf(url, capture, bytes)), isRendered: false };
}

/** A JSONP answer calls the function that the archived request named, and this page has made up another. */
function withCallbackOf(url: string, capture: CaptureRow, bytes: Buffer): Buffer {
  const [asked, archived] = [url, capture.url].map((address) => queryFields(address).find(isCallback)?.[1]);
  if (!asked || !archived || asked === archived) return bytes;
  return Buffer.from(bytes.toString('latin1').split(archived).join(asked), 'latin1');
}

export async function matchRequest(collection: Collection, question: ReplayQuestion): Promise<Match | null> {
  const { timeMs, captureId, pageId, as = 'page', method = 'GET', body = new Uint8Array() } = question;
  const named = captureId === null ? null : requireCapture(collection, captureId);
  if (named && named.verdict !== 'redirect') return { capture: named, isNear: false };
  const url = browserSpelling(withoutFragment(question.url));
  const page = pageId === undefined ? undefined : captureById(collection.db, pageId);
  const moment = { timeMs, page, isPart: as === 'part' };
  if (method !== 'GET' && method !== 'HEAD') return matchBody(collection, { method, url, body }, moment);
  if (hasRoute(question.url) && as !== 'part')
    return matchRoute(collection, url + URL.parse(question.url)?.hash, moment, as === 'rendered');
  const match = await matchGet(collection, url, moment);
  return match ?? (method === 'HEAD' ? matchBody(collection, { method, url, body }, moment) : null);
}

export async function answerFromArchive(
  collection: Collection,
  question: ReplayQuestion,
): Promise<ReplayAnswer | null> {
  const match = await matchRequest(collection, question);
  if (!match) return null;
  const { capture, isNear } = match;
  // A route has no response of its own, and one whose document has been deleted has only its DOM.
  const document = documentOf(collection.db, capture);
  const dom = question.as === 'rendered' || !document ? await readDom(collection, capture) : null;
  const { status, ...content } =
    dom ?? (await readResponse(collection, document ?? capture, question.url, question.method === 'HEAD'));
  return { capture: { ...capture, status }, isNear, ...content };
}
