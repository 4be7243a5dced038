import type { MarkupSource } from '../markup/source.ts';
import type { LinkSet } from './link-set.ts';

const URL_LINE = /^https?:\/\/\S+$/i;

/** Adds the entries of a `urlset` or a `sitemapindex`, with their images and translations. */
export function scanXmlSitemap(source: MarkupSource, url: string, links: LinkSet): void {
  const tokens = source.tokenize();
  let entry: 'pages' | 'sitemaps' = 'pages';
  let inImage = false;
  let location: string | null = null;
  for (let token = tokens.next(); token !== 'eof' && !links.overflowed; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (location !== null) location += source.decodeToken(token, tokens.text());
      continue;
    }
    const name = localName(tokens.name);
    if (name === 'image') inImage = token === 'start' && !tokens.selfClosed;
    if (token === 'end') {
      if (location !== null) links.add(inImage ? 'requisites' : entry, location.trim(), url);
    } else if (name === 'url' || name === 'sitemap') {
      entry = name === 'url' ? 'pages' : 'sitemaps';
      inImage = false;
    } else if (name === 'link') {
      links.add('pages', source.decodeAttribute(tokens.attribute('href') ?? ''), url);
    }
    location = token === 'start' && name === 'loc' ? '' : null;
  }
}

/** Adds one URL a line. With `onlyIfPure`, any other line shows that this is no sitemap, and nothing is added. */
export function scanTextSitemap(text: string, url: string, links: LinkSet, onlyIfPure: boolean): void {
  if (onlyIfPure) {
    for (const line of nonBlankLines(text)) if (!URL_LINE.test(line)) return;
  }
  for (const line of nonBlankLines(text)) {
    if (links.overflowed) return;
    if (/^https?:\/\//i.test(line)) links.add('pages', line, url);
  }
}

export function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1);
}

function* nonBlankLines(text: string): Generator<string> {
  for (const [line] of text.matchAll(/\S[^\r\n]*/g)) yield line.trimEnd();
}
