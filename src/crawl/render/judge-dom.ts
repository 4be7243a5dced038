// What a rendered page is, what it links to, and what the browser has added to it.

import { decodeHTML } from 'entities/decode';
import type { LoadedPage } from '../../browser/page-load.ts';
import { type PageTraffic, repeatKey } from '../../browser/page-traffic.ts';
import type { Inspection } from '../../inspect/job.ts';
import { isHarm, signOfAnchor } from '../../inspect/links/signs.ts';
import { resolveUrl } from '../../inspect/links/url.ts';
import { visibleText } from '../../inspect/text.ts';
import type { HeaderList } from '../../protocol/headers.ts';
import { withRoute } from '../../protocol/url.ts';
import type { Gain } from './sampling.ts';

/** A page with less text than this that tries to go elsewhere is only a way there. */
const FORWARDER_CHARS = 400;

type Inspect = (response: {
  url: string;
  status: number;
  headers: HeaderList;
  body: Uint8Array;
}) => Promise<Inspection>;

export async function judgeDom(
  url: string,
  page: LoadedPage,
  traffic: PageTraffic,
  plain: Inspection | null,
  inspect: Inspect,
): Promise<Inspection> {
  const documentUrl = resolveUrl(url, url) as string;
  const destination = traffic.navigatedTo && resolveUrl(traffic.navigatedTo, url);
  const isForwarder = destination !== null && page.textChars < FORWARDER_CHARS;
  if (isForwarder && destination !== documentUrl) {
    const forward = await inspect({
      url: documentUrl,
      status: 302,
      headers: [['Location', destination]],
      body: new Uint8Array(),
    });
    if (forward.verdict !== 'redirect') return forward;
  }
  const headers: HeaderList = [['Content-Type', 'text/html; charset=utf-8']];
  // A router that has moved on to its login page leaves a wall at the address that was asked for.
  const dom = await inspect({ url: documentUrl, status: 200, headers, body: Buffer.from(page.html) });
  if (isForwarder && destination === documentUrl && dom.verdict === 'ok' && dom.links.pages.length < 3)
    return { ...dom, verdict: 'challenge', reason: 'It shows next to nothing, and its script loads it again.' };
  if (dom.verdict !== 'ok' || !dom.signs) return dom;

  // Relative addresses mean something else once a script has changed the page's own.
  const hasMoved = resolveUrl('.', page.url) !== resolveUrl('.', documentUrl);
  const pages = new Set([...(hasMoved ? [] : dom.links.pages), ...(plain?.links.pages ?? [])]);
  const signs = new Map([...(plain?.signs?.links ?? []), ...dom.signs.links]);
  for (const { href, tag, inner } of page.anchors) {
    const base = resolveUrl(href, url);
    const link = base && withRoute(base, href);
    if (!link || pages.has(link)) continue;
    pages.add(link);
    const sign = signOfAnchor(`${tag}${inner}</a>`, 0, tag.length, decodeHTML);
    if (sign && !isHarm(signs.get(link))) signs.set(link, sign);
  }
  if (destination) pages.add(destination);
  const asked = [...traffic.files].flatMap((file) => resolveUrl(file, url) ?? []);
  const requisites = new Set([...(hasMoved ? [] : dom.links.requisites), ...(plain?.links.requisites ?? []), ...asked]);
  return {
    ...dom,
    links: { ...dom.links, pages: [...pages], requisites: [...requisites] },
    signs: { ...dom.signs, links: signs, nofollow: dom.signs.nofollow || Boolean(plain?.signs?.nofollow) },
    redirectTo: isForwarder && destination !== documentUrl ? destination : null,
  };
}

/** `isOwn` tells the site's addresses from those of its advertisers and counters. */
export function gainOf(
  plain: { url: string; html: string; inspection: Inspection },
  dom: { html: string; inspection: Inspection },
  traffic: PageTraffic,
  isOwn: (url: string) => boolean,
): Gain {
  const plainText = visibleText(plain.html);
  const [knownLines, knownWords] = [new Set(plainText.split('\n')), new Set(wordsOf(plainText))];
  const isAdded = (line: string): boolean =>
    !knownLines.has(line) && wordsOf(line).some((word) => !knownWords.has(word));
  const { pages, requisites } = plain.inspection.links;
  // A button that a script adds often links to "#", which is the page itself.
  const known = new Set([plain.url, ...pages, ...requisites]);
  const isPicture = (url: string): boolean => /\.(jpe?g|webp|avif|png)($|\?)/i.test(url);
  const found = [
    ...dom.inspection.links.pages.filter(isOwn),
    ...[...traffic.scriptedFiles].filter((url) => isOwn(url) || isPicture(url)),
    ...dom.inspection.links.requisites.filter((url) => !traffic.requested.has(url) && isOwn(url)),
  ];
  const lines = visibleText(dom.html).split('\n').filter(isAdded);
  const urls = found.filter((url) => !known.has(url)).map((url) => repeatKey({ method: 'GET', url }));
  // A price or a stock level is little text, and may be the same as another page's, but it was asked for.
  const queries = lines.length > 0 ? [...traffic.queries].filter((key) => isOwn(key.split(' ')[1] as string)) : [];
  return { lines, urls: [...urls, ...queries] };
}

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];
