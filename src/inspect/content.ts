import { type HeaderList, headerValues } from '../protocol/headers.ts';
import { decodeAs } from './charset.ts';
import { DecodeError, hasGzipMagic } from './compression.ts';
import { decodeBody, decodeStart } from './decode.ts';
import type { InspectJob } from './job.ts';
import { localName } from './links/feeds.ts';
import { Tokenizer } from './markup/tokenizer.ts';
import { mayBeAppManifest, mayBePlaylist, mediaType, SNIFF_BYTES, sniffMediaType, startsLikeHtml } from './mime.ts';

type ContentFormat =
  | 'html'
  | 'xhtml'
  | 'svg'
  | 'css'
  | 'script'
  | 'json'
  | 'feed'
  | 'xml-sitemap'
  | 'text-sitemap'
  | 'hls'
  | 'dash'
  | 'app-manifest'
  | 'other';

/** A response's decoded body, and what it turned out to be. */
export interface Content {
  contentType: string | undefined;
  mime: string;
  format: ContentFormat;
  /** Null when there was no need to decode the body, or no way to. */
  bytes: Buffer | null;
  /** `bytes` is only the start of the content. */
  isCut: boolean;
  problem: string | null;
}

/** RFC 9309 asks for at least 500 KiB. */
const ROBOTS_DECODED_BYTES = 512 * 1024;
const ROOT_SEARCH_BYTES = 4096;
const GZIP: HeaderList = [['content-encoding', 'gzip']];
const MAY_HOLD_LINKS = /^$|^text\/|[/+]xml$|script$/;
const MAY_BE_SITEMAP_FILE = /gzip|octet-stream|download|compressed/;
const SCRIPT_TYPE = /(?:java|ecma|j)script$/;
const SITEMAP_NAME = /site[-_]?map|url[-_]?list|\burls\b/i;
const FORMAT_BY_ROOT = new Map<string, ContentFormat>([
  ['urlset', 'xml-sitemap'],
  ['sitemapindex', 'xml-sitemap'],
  ['rss', 'feed'],
  ['feed', 'feed'],
  ['rdf', 'feed'],
  ['mpd', 'dash'],
]);

export async function readContent(job: InspectJob): Promise<Content> {
  const contentType = headerValues(job.headers, 'content-type').findLast((value) => mediaType(value) !== '');
  const mime = mediaType(contentType);
  const content: Content = { contentType, mime, format: 'other', bytes: null, isCut: job.partial, problem: null };
  try {
    if (isWorthDecoding(job, mime)) await decodeInto(content, job);
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    content.bytes = null;
    content.format = 'other';
    content.problem = error.message;
  }
  content.mime ||= 'application/octet-stream';
  return content;
}

function isWorthDecoding(job: InspectJob, mime: string): boolean {
  if (job.kind === 'robots' || job.kind === 'sitemap' || MAY_HOLD_LINKS.test(mime)) return true;
  if (job.variants || mayBePlaylist(job.url, mime) || mayBeAppManifest(job.url, mime)) return true;
  return mime.endsWith('json')
    ? job.status >= 400 || job.kind === 'page'
    : job.kind === 'page' && MAY_BE_SITEMAP_FILE.test(mime);
}

async function decodeInto(content: Content, job: InspectJob): Promise<void> {
  const { kind, limits } = job;
  const maxBytes = kind === 'sitemap' ? limits.maxSitemapBytes : limits.maxDecodedBytes;
  let bytes =
    kind === 'robots'
      ? await decodeStart(job.body, job.headers, { countBytes: ROBOTS_DECODED_BYTES, maxBytes, partial: job.partial })
      : await decodeEvenIfCut(content, job.body, job.headers, maxBytes, kind === 'sitemap');
  content.mime ||= sniffMediaType(bytes.toString('latin1', 0, SNIFF_BYTES));
  // Where neither its type nor its URL names a PDF, search would pass it over.
  const isUnnamedDownload = /octet-stream|download/.test(content.mime) && !/\.pdf/i.test(job.url);
  if (isUnnamedDownload && bytes.toString('latin1', 0, 5) === '%PDF-') content.mime = 'application/pdf';
  if (mayBeSitemap(job) && hasGzipMagic(bytes) && (kind === 'sitemap' || (await holdsSitemap(job, bytes)))) {
    bytes = await decodeEvenIfCut(content, bytes, GZIP, limits.maxSitemapBytes, true);
    content.format = contentFormatOf(job, 'text/plain', bytes);
  } else {
    content.format = contentFormatOf(job, content.mime, bytes);
  }
  if (isSitemapFormat(content.format) && bytes.length > limits.maxSitemapBytes)
    throw sitemapTooLarge(limits.maxSitemapBytes);
  content.bytes = bytes;
}

/** Like a browser, uses what arrived of a compressed stream that ends early. */
async function decodeEvenIfCut(
  content: Content,
  body: Uint8Array,
  headers: HeaderList,
  maxBytes: number,
  isSitemapBody: boolean,
): Promise<Buffer> {
  try {
    return await decodeBody(body, headers, { maxBytes, partial: content.isCut });
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    if (error.fault === 'too-large' && isSitemapBody) throw sitemapTooLarge(maxBytes);
    if (error.fault !== 'truncated' || content.isCut) throw error;
    content.isCut = true;
    content.problem = error.message;
    return decodeEvenIfCut(content, body, headers, maxBytes, isSitemapBody);
  }
}

function sitemapTooLarge(maxBytes: number): DecodeError {
  return new DecodeError('too-large', `The sitemap is larger than the limit of ${maxBytes} bytes.`);
}

export function isSitemapFormat(format: ContentFormat): boolean {
  return format === 'xml-sitemap' || format === 'text-sitemap';
}

/** A sitemap may be a seed, and then it is fetched as a page. */
function mayBeSitemap(job: InspectJob): boolean {
  return job.kind === 'sitemap' || job.kind === 'page';
}

/** Looks only at the start, so that an ordinary download is not unpacked. */
async function holdsSitemap(job: InspectJob, gzipped: Buffer): Promise<boolean> {
  try {
    const options = { countBytes: ROOT_SEARCH_BYTES, maxBytes: job.limits.maxSitemapBytes, partial: true };
    return isSitemapFormat(contentFormatOf(job, 'text/plain', await decodeStart(gzipped, GZIP, options)));
  } catch {
    return false;
  }
}

function contentFormatOf(job: InspectJob, mime: string, bytes: Buffer): ContentFormat {
  const start = bytes.subarray(0, ROOT_SEARCH_BYTES);
  const mayHaveBom = (start[0] ?? 0) >= 0xef;
  const head = mayHaveBom ? decodeAs(start, 'windows-1252') : start.toString('latin1');
  if (job.kind === 'robots') {
    // A robots.txt is often labelled as HTML, and a challenge sent in its place may not be.
    return /^\s*</.test(head) ? 'html' : 'other';
  }
  if (mime === 'text/css') return 'css';
  if (SCRIPT_TYPE.test(mime)) return 'script';
  if (job.status < 400 && mayBeAppManifest(job.url, mime) && /^\s*\{/.test(head)) return 'app-manifest';
  if (mime.endsWith('json')) return 'json';
  if (/^\s*#EXTM3U/.test(head) && head.includes('#EXT-X-')) return 'hls';

  // Scripts that write sitemaps and feeds often leave the type at text/html, so the root element decides.
  const root = rootElement(head);
  const byRoot = FORMAT_BY_ROOT.get(root);
  if (byRoot) return !isSitemapFormat(byRoot) || mayBeSitemap(job) ? byRoot : 'other';
  if (job.kind === 'sitemap' && root === '') return 'text-sitemap';
  if (mime === 'text/html') return 'html';
  if (mime === 'application/xhtml+xml' || (mime.endsWith('xml') && root === 'html')) return 'xhtml';
  if (mime === 'image/svg+xml' || (mime.endsWith('xml') && root === 'svg')) return 'svg';
  if ((job.kind === 'sitemap' || job.status >= 400) && startsLikeHtml(head)) return 'html';

  const path = URL.parse(job.url)?.pathname ?? '';
  if (job.kind === 'page' && SITEMAP_NAME.test(path) && /^\s*https?:\/\//i.test(head)) return 'text-sitemap';
  // Browsers apply a style sheet that came without a type.
  return job.kind === 'requisite' && mime === 'text/plain' && path.endsWith('.css') ? 'css' : 'other';
}

/** Empty unless the text starts with markup. */
function rootElement(head: string): string {
  if (!/^\s*</.test(head)) return '';
  const tokens = new Tokenizer(head, 'xml');
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'start') return localName(tokens.name);
  }
  return 'unknown';
}
