import { MarkupSource } from '../markup/source.ts';
import { collapseSpace, MAX_TITLE_CHARS } from '../text.ts';
import { scanPage } from './html.ts';
import { type LinkRole, type LinkSet, resolveUrl } from './url.ts';

/** Elements whose text is read: a URL, a title, or escaped HTML. */
const TEXT_USES = new Map<string, LinkRole | 'permalink' | 'title' | 'html'>([
  ['link', 'pages'],
  ['comments', 'pages'],
  ['guid', 'permalink'],
  ['url', 'requisites'],
  ['icon', 'requisites'],
  ['logo', 'requisites'],
  ['title', 'title'],
  ['description', 'html'],
  ['summary', 'html'],
  ['content', 'html'],
  ['content:encoded', 'html'],
]);
const ATTRIBUTE_USES = new Map<string, [attribute: string, role: LinkRole]>([
  ['link', ['href', 'pages']],
  ['a', ['href', 'pages']],
  ['content', ['src', 'pages']],
  ['img', ['src', 'requisites']],
  ['enclosure', ['url', 'requisites']],
  ['media:content', ['url', 'requisites']],
  ['media:thumbnail', ['url', 'requisites']],
  ['itunes:image', ['href', 'requisites']],
]);
const MAX_BASE_DEPTH = 8;

/** Adds the links of an RSS or Atom feed, and returns its title. */
export function scanFeed(source: MarkupSource, url: string, links: LinkSet): string | null {
  const tokens = source.tokenize();
  const attribute = (name: string): string => source.decodeAttribute(tokens.attribute(name) ?? '');
  /** The open elements that have an `xml:base`. */
  const bases: { depth: number; url: string }[] = [];
  let depth = 0;
  let title: string | null = null;
  let use: ReturnType<typeof TEXT_USES.get>;
  let text = '';

  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (use) text += source.decodeToken(token, tokens.text());
      continue;
    }
    let base = bases.at(-1)?.url ?? url;
    if (token === 'end') {
      if (use === 'title') title ??= collapseSpace(text).slice(0, MAX_TITLE_CHARS) || null;
      else if (use === 'html') scanPage(MarkupSource.fromText(text), base, links);
      else if (use === 'permalink') links.add('pages', /^\s*https?:/i.test(text) ? text.trim() : '', base);
      else if (use) links.add(use, text.trim(), base);
    } else {
      depth++;
      const ownBase = attribute('xml:base');
      if (ownBase !== '' && bases.length < MAX_BASE_DEPTH) {
        base = (ownBase.length + base.length < 4096 && resolveUrl(ownBase, base)) || base;
        bases.push({ depth, url: base });
      }
      const name = tokens.name.replace(/^atom(?:10)?:/, '');
      const [holder, role] = ATTRIBUTE_USES.get(name) ?? [];
      if (holder && role) links.add(attribute('rel') === 'enclosure' ? 'requisites' : role, attribute(holder), base);
      use = attribute('ispermalink') === 'false' ? undefined : TEXT_USES.get(name);
      text = '';
    }
    if (token === 'end' || tokens.selfClosed) {
      if (bases.at(-1)?.depth === depth) bases.pop();
      depth--;
      use = undefined;
    }
  }
  return title;
}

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
