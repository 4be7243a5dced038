// How an API names its next page: in a Link header, or by a URL in its body.
import { type HeaderList, headerValues } from '../../protocol/headers.ts';
import { isRecord } from '../../protocol/patch.ts';
import { escapeHeaderBytes } from '../../protocol/url.ts';
import type { Content } from '../content.ts';
import type { Inspection, InspectJob } from '../job.ts';
import { resolveUrl } from './url.ts';

const LINK_VALUE = /<([^<>]*)>((?:[^,"<]|"[^"]*")*)/g;
const REL_PARAMETER = /;\s*rel\s*=\s*(?:"([^"]*)"|([^;\s]*))/i;
/** As Django, HAL, JSON:API, OData, Hydra, Laravel, JSON Feed and Salesforce spell it, among others. */
const NEXT_KEY = /^(?:@?\w+[.:]|[_@])?next(?:[_-]?(?:page|records|results))?(?:[_-]?(?:ur[li]|link|href|path))?$/i;
/** A cursor or a page's number is no address, and only the API's manual says where it goes. */
const ADDRESS = /^(?:https?:\/\/|\.{0,2}\/|\?\w|[\w./-]+\?[\w%[\]$.-]+=|[\w./-]+\.json$|(?:[a-z-]+\/)+\d+\/?$)/i;
/** A Base64 cursor may start with a slash. */
const BASE64 = /^\/[A-Za-z\d+/]{15,}={1,2}$|^\/[A-Za-z\d/]*\+[A-Za-z\d+/]*$/;
const MAX_DEPTH = 4;
const MAX_EMPTY_PAGE_CHARS = 2000;

const namesNext = (relation: unknown): boolean => /(?:^|[\s,])next(?:$|[\s,])/i.test(String(relation));

function nextInHeaders(headers: HeaderList): string[] {
  return headerValues(headers, 'link').flatMap((value) =>
    Array.from(escapeHeaderBytes(value).matchAll(LINK_VALUE)).flatMap(([, reference = '', parameters = '']) => {
      const [, quoted, bare] = REL_PARAMETER.exec(parameters) ?? [];
      return namesNext(quoted ?? bare) ? [reference.trim()] : [];
    }),
  );
}

function addressesIn(link: unknown): string[] {
  const address = isRecord(link) ? (link.href ?? link.url ?? link.uri ?? link.link ?? link['@id']) : link;
  return typeof address === 'string' && ADDRESS.test(address) && !BASE64.test(address) ? [address] : [];
}

/** Lists are looked into only for links, since an item's own "next" is not the list's next page. */
function nextIn(value: unknown, depth: number): string[] {
  if (Array.isArray(value)) {
    return value.flatMap((link) => (isRecord(link) && namesNext(link.rel ?? link.relation) ? addressesIn(link) : []));
  }
  if (!isRecord(value) || depth > MAX_DEPTH) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    NEXT_KEY.test(key) ? [inner].flat().flatMap(addressesIn) : nextIn(inner, depth + 1),
  );
}

function nextInJson(text: string): string[] {
  try {
    return /next/i.test(text) ? nextIn(JSON.parse(text), 0) : [];
  } catch {
    return [];
  }
}

function isEmptyList(json: string): boolean {
  if (json.length > MAX_EMPTY_PAGE_CHARS) return false;
  const lists = json
    .replace(/"_?(?:links?|errors|warnings|messages|included)"\s*:\s*\[/g, '')
    .match(/(?:^|:)\s*\[\s*\]?/g);
  return lists?.every((list) => list.endsWith(']')) ?? false;
}

export interface Paging {
  nextUrls: string[];
  isJson: boolean;
  /** Why a next page is, or may be, left out. */
  problem: string | null;
}

export function findNextPages({ url, headers, limits }: InspectJob, { bytes, isCut }: Content): Paging {
  // By the body, since APIs are often labelled as HTML or plain text.
  const isJson = bytes !== null && /^\ufeff?\s*[[{]/.test(bytes.toString('utf8', 0, 64));
  const isWhole = isJson && !isCut && bytes.length <= limits.maxParseBytes;
  const json = isWhole ? bytes.toString().trim() : '';
  const nextUrls = [...nextInHeaders(headers), ...nextInJson(json)].flatMap((next) => resolveUrl(next, url) ?? []);
  // An empty page with a cursor may be followed by full ones. One that only counts on would do so for ever.
  const countsOn = (next: string): boolean => next.replace(/\b\d+\b/g, '') === url.replace(/\b\d+\b/g, '');
  if (nextUrls.length > 0 && nextUrls.every(countsOn) && isEmptyList(json)) {
    return { nextUrls: [], isJson, problem: 'Its list is empty, so the next page that it names was not followed.' };
  }
  const isUnread = isJson && !isWhole && nextUrls.length === 0;
  const problem = `The JSON is cut short or over ${limits.maxParseBytes} bytes (maxParseBytes), so no next page was sought in it.`;
  return { nextUrls, isJson, problem: isUnread ? problem : null };
}

/** A list's last page may be unchanged and yet have gained a next one, which only the head of its 304 tells. */
export function withNextPages(stored: Inspection, url: string, headers: HeaderList): Inspection {
  const nextUrls = nextInHeaders(headers).flatMap((next) => resolveUrl(next, url) ?? []);
  // One with a problem may be an empty page, at which paging ends.
  if (nextUrls.length === 0 || stored.verdict !== 'ok' || stored.problem !== null) return stored;
  return { ...stored, links: { ...stored.links, pages: [...new Set([...stored.links.pages, ...nextUrls])] } };
}
