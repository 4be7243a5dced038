import { MarkupSource } from '../markup/source.ts';
import { collapseSpace, MAX_TITLE_CHARS } from '../text.ts';
import { scanPage } from './html.ts';
import type { LinkRole, LinkSet } from './link-set.ts';
import { resolveUrl } from './url.ts';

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
