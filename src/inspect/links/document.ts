import { decodeAs, detectEncoding } from '../charset.ts';
import { type Content, isSitemapFormat } from '../content.ts';
import type { InspectJob } from '../job.ts';
import { MarkupSource } from '../markup/source.ts';
import { cssReferences } from './css.ts';
import { scanFeed, scanTextSitemap, scanXmlSitemap } from './feeds.ts';
import { type PageSummary, scanPage } from './html.ts';
import { scriptReferences } from './script.ts';
import { LinkSet } from './url.ts';

export interface ScannedDocument {
  links: LinkSet;
  title: string | null;
  /** Set for HTML and XHTML. */
  page: (Omit<PageSummary, 'title'> & { source: MarkupSource }) | null;
  /** Names the parse limit if it was hit. */
  problem: string | null;
}

/** The protocol allows 50,000 entries, each of which may bring images and translations. */
const MAX_SITEMAP_LINKS = 500_000;
const STYLE_SHEET_INSTRUCTION = /<\?xml-stylesheet\s[^>]{0,200}?href\s?=\s?["']([^"'>]{1,2000})["']/g;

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
