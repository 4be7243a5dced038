import { decodeAs, detectEncoding } from '../charset.ts';
import { type Content, isSitemapFormat } from '../content.ts';
import type { InspectJob, Stream } from '../job.ts';
import { MarkupSource } from '../markup/source.ts';
import { cssReferences } from './css.ts';
import { scanDash } from './dash.ts';
import { scanFeed, scanTextSitemap, scanXmlSitemap } from './feeds.ts';
import { scanHls } from './hls.ts';
import { type PageSummary, scanPage } from './html.ts';
import { scriptReferences } from './script.ts';
import { LinkSet } from './url.ts';

export interface ScannedDocument {
  links: LinkSet;
  title: string | null;
  /** Set for HTML and XHTML. */
  page: (Omit<PageSummary, 'title'> & { source: MarkupSource }) | null;
  /** Names the parse limit if it was hit, or says what is left out of a stream. */
  problem: string | null;
  playlists?: Stream['playlists'];
}

/** The protocol allows 50,000 entries, each of which may bring images and translations. */
const MAX_SITEMAP_LINKS = 500_000;
const STYLE_SHEET_INSTRUCTION = /<\?xml-stylesheet\s[^>]{0,200}?href\s?=\s?["']([^"'>]{1,2000})["']/g;

/** The icons of a web app and of its shortcuts. A browser ignores a manifest that it cannot read. */
function iconsIn(json: string): string[] {
  try {
    const manifest = JSON.parse(json);
    const icons = [manifest, manifest.shortcuts].flat().flatMap((holder) => holder?.icons ?? []);
    return icons.map((icon) => icon?.src).filter((source) => typeof source === 'string');
  } catch {
    return [];
  }
}

/** Hands a decoded body to the reader for its format. */
export function scanDocument(job: InspectJob, content: Content): ScannedDocument {
  const { url, limits } = job;
  const { format, contentType } = content;
  const links = new LinkSet(limits.maxLinksPerPage);
  const result: ScannedDocument = { links, title: null, page: null, problem: null };
  if (content.bytes === null || format === 'other' || format === 'json') return result;

  let { bytes } = content;
  if (isSitemapFormat(format)) {
    links.maxLinks = Math.max(links.maxLinks, MAX_SITEMAP_LINKS);
  } else if (bytes.length > limits.maxParseBytes) {
    bytes = bytes.subarray(0, limits.maxParseBytes);
    result.problem = `Only the first ${limits.maxParseBytes} bytes were read for links, which is the parse limit.`;
  }

  if (format === 'hls' || format === 'dash') {
    const text = decodeAs(bytes, 'utf-8');
    const { playlists, note } =
      format === 'hls' ? scanHls(text, job, links) : scanDash(MarkupSource.fromText(text, 'xml'), job, links);
    return { ...result, playlists, problem: result.problem ?? note };
  }
  if (format === 'app-manifest') {
    for (const reference of iconsIn(decodeAs(bytes, 'utf-8'))) links.add('requisites', reference, url);
    return result;
  }

  if (format === 'css' || format === 'script' || format === 'text-sitemap') {
    const encoding = detectEncoding(bytes, contentType, format === 'css' ? 'css' : 'plain');
    const text = decodeAs(bytes, encoding);
    if (format === 'text-sitemap') {
      const wholeLines = content.isCut ? text.slice(0, text.lastIndexOf('\n') + 1) : text;
      scanTextSitemap(wholeLines, url, links, job.kind !== 'sitemap');
      return result;
    }
    if (format === 'css') links.encoding = encoding;
    for (const reference of format === 'css' ? cssReferences(text) : scriptReferences(text)) {
      links.add('requisites', reference, url);
    }
    return result;
  }

  const syntax = format === 'html' ? 'html' : 'xml';
  const encoding = detectEncoding(bytes, contentType, syntax);
  const source = MarkupSource.fromBytes(bytes, encoding, syntax);
  if (syntax === 'xml') {
    for (const [, reference = ''] of source.input.slice(0, 4096).matchAll(STYLE_SHEET_INSTRUCTION)) {
      links.add('requisites', source.decodeAttribute(reference), url);
    }
  }
  if (format === 'xml-sitemap') {
    scanXmlSitemap(source, url, links);
  } else if (format === 'feed') {
    result.title = scanFeed(source, url, links);
  } else {
    links.encoding = encoding;
    const { title, ...summary } = scanPage(source, url, links);
    result.title = title;
    if (format !== 'svg') result.page = { source, ...summary };
  }
  return result;
}
