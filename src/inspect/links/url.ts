import { browserSpelling } from '../../protocol/url.ts';
import { lazyRequire } from '../../system/process.ts';
import type { FoundLinks } from '../job.ts';
import { isAsciiText } from '../markup/ascii.ts';
import { isHarm, type LinkSign } from './signs.ts';

const whatwg = lazyRequire<typeof import('@exodus/bytes/whatwg.js')>('@exodus/bytes/whatwg.js');

/** Far above what servers accept. It bounds the cost of host-name conversion, which is not linear. */
const MAX_REFERENCE_CHARS = 32 * 1024;
const NON_ASCII_RUN = /[\u0080-\uffff]+/g;

/** Told of each reference in a text, with the offsets of its spelling there. */
export type OnReference = (reference: string, start: number, end: number) => void;

/** The http(s) URL that a reference names, without fragment or credentials. `encoding` is the document's. */
export function resolveUrl(reference: string, base: string, encoding = 'utf-8'): string | null {
  if (reference.length > MAX_REFERENCE_CHARS) return null;
  const url = URL.parse(encodeQuery(reference, encoding), base);
  if (url === null) return null;
  let { href } = url;
  if (!href.startsWith('http://') && !href.startsWith('https://')) return null;
  if (href.includes('@')) {
    url.username = '';
    url.password = '';
    href = url.href;
  }
  const fragmentAt = href.indexOf('#');
  return browserSpelling(fragmentAt < 0 ? href : href.slice(0, fragmentAt));
}

/** Lower-case labels that need no conversion. A last one that starts with a digit could make it an IP address. */
const PLAIN_ORIGIN = String.raw`https?://(?:(?!xn--)[a-z\d-]{1,63}\.){1,8}(?!xn--)[a-z]{2,24}`;
/** It cannot be `.` or `..` in any spelling, and nothing in it gets escaped. */
const PLAIN_SEGMENT = String.raw`[\w~-][\w.~%+,;=:@()-]{0,255}(?:/|(?=\?|$))`;
/** An origin, a slash or any `../` steps, then plain segments, then perhaps a plain query. */
const PLAIN_REFERENCE = new RegExp(
  String.raw`^(?:${PLAIN_ORIGIN}/|/|(?=[^:/?]+(?:[/?]|$))(?:\.\./){0,16})(?:${PLAIN_SEGMENT}){0,32}(?:\?[\w.~%+,;=:@()&/-]{0,255})?$`,
);

/** `resolveUrl` for many references and one base. It joins the plain ones itself, at a fifth of the cost of parsing. */
export function resolverFor(base: string): (reference: string, encoding: string) => string | null {
  const folder = resolveUrl('x', base)?.slice(0, -1);
  const rootEnd = folder?.indexOf('/', 'https://'.length) ?? 0;
  return (reference, encoding) => {
    if (folder === undefined || !PLAIN_REFERENCE.test(reference)) return resolveUrl(reference, base, encoding);
    if (reference.startsWith('/')) return folder.slice(0, rootEnd) + reference;
    if (reference.startsWith('https://') || reference.startsWith('http://')) return reference;
    let end = folder.length - 1;
    let at = 0;
    for (; reference.startsWith('../', at); at += 3) if (end > rootEnd) end = folder.lastIndexOf('/', end - 1);
    return folder.slice(0, end + 1) + reference.slice(at);
  };
}

/** `URL` always writes UTF-8, but a browser writes the query in the document's encoding. */
function encodeQuery(reference: string, encoding: string): string {
  if (encoding.startsWith('utf-') || isAsciiText(reference)) return reference;
  const queryAt = reference.indexOf('?');
  if (queryAt < 0) return reference;
  const encode = (run: string): string => whatwg().percentEncodeAfterEncoding(encoding, run, ' "#');
  return reference.slice(0, queryAt) + reference.slice(queryAt).replace(NON_ASCII_RUN, encode);
}

/** A Refresh header or meta element, by HTML's "shared declarative refresh steps". An empty reference is a reload. */
export function parseRefresh(value: string): { delaySeconds: number; reference: string } | null {
  const text = value.trim();
  const delay = /^[\d.]+/.exec(text)?.[0];
  if (delay === undefined || !/^(?:$|[\s;,])/.test(text.slice(delay.length))) return null;
  let reference = text
    .slice(delay.length)
    .replace(/^\s*[;,]?\s*/, '')
    .replace(/^url\s*=\s*/i, '');
  const quote = reference[0];
  if (quote === '"' || quote === "'") reference = reference.slice(1).split(quote, 1)[0] ?? '';
  return { delaySeconds: Number.parseInt(delay, 10) || 0, reference };
}

export type LinkRole = keyof FoundLinks;

/** Bounds the work when a huge base URL meets a huge number of references. */
const MAX_RESOLVED_CHARS = 128 * 1024 * 1024;
const NOT_A_LINK = /^\s*(?:$|#|data:|javascript:)/;

/** Resolves one document's references and keeps each URL once in each role. */
export class LinkSet {
  /** Links were left out because a limit was reached. */
  overflowed = false;
  /** The encoding that queries are written in. */
  encoding = 'utf-8';
  readonly signs = new Map<string, LinkSign>();
  private readonly urls: Record<LinkRole, Set<string>> = {
    pages: new Set(),
    requisites: new Set(),
    sitemaps: new Set(),
  };
  private resolver: { base: string; resolve: ReturnType<typeof resolverFor> } | null = null;
  private count = 0;
  private resolvedChars = 0;

  constructor(public maxLinks: number) {}

  add(role: LinkRole, reference: string, base: string, sign?: LinkSign): void {
    if (this.overflowed || NOT_A_LINK.test(reference)) return;
    this.resolvedChars += base.length + reference.length;
    this.overflowed = this.resolvedChars > MAX_RESOLVED_CHARS;
    if (this.resolver?.base !== base) this.resolver = { base, resolve: resolverFor(base) };
    const url = this.resolver.resolve(reference, this.encoding);
    if (url !== null && sign && !isHarm(this.signs.get(url))) this.signs.set(url, sign);
    if (url === null || this.urls[role].has(url)) return;
    if (this.count >= this.maxLinks) {
      this.overflowed = true;
      return;
    }
    this.urls[role].add(url);
    this.count++;
  }

  toFoundLinks(): FoundLinks {
    const { pages, requisites, sitemaps } = this.urls;
    return { pages: [...pages], requisites: [...requisites], sitemaps: [...sitemaps] };
  }
}
