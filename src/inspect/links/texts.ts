import { withRoute } from '../../protocol/url.ts';
import type { MarkupSource } from '../markup/source.ts';
import { BLOCK_ELEMENTS, collapseSpace, UNSEEN_ELEMENTS } from '../text.ts';
import { resolveUrl } from './url.ts';

const MAX_TEXT_CHARS = 300;

interface Labelled {
  reference: string;
  words: string;
  /** For an anchor without words. */
  label: string;
}

/**
 * The distinct texts of each URL's anchors and images. The crawl's own scan skips all text for speed, so this is a pass
 * of its own. `keepsRoutes` is for a rendered page, where `#/a` names another page.
 */
export function linkTexts(
  source: MarkupSource,
  { url, encoding, keepsRoutes }: { url: string; encoding: string; keepsRoutes: boolean },
): Record<'pages' | 'requisites', Map<string, Set<string>>> {
  const tokens = source.tokenize();
  const attribute = (name: string): string => source.decodeAttribute(tokens.attribute(name) ?? '');
  const found: Record<'pages' | 'requisites', Labelled[]> = { pages: [], requisites: [] };
  let [anchor, isUnseen, baseReference] = [null as Labelled | null, false, ''];
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (anchor && !isUnseen && anchor.words.length < 2 * MAX_TEXT_CHARS)
        anchor.words += source.decodeToken(token, tokens.text()).replace(/\s+/g, ' ');
      continue;
    }
    const { name } = tokens;
    // An icon's <title> is its name.
    isUnseen = token === 'start' && !tokens.selfClosed && UNSEEN_ELEMENTS.has(name) && name !== 'title';
    if (name === 'a') anchor = null;
    else if (anchor && BLOCK_ELEMENTS.has(name) && !anchor.words.endsWith(' ')) anchor.words += ' ';
    if (token === 'end') continue;
    if (name === 'base') baseReference ||= attribute('href');
    else if (name === 'a' || name === 'area') {
      const label = attribute('alt') || attribute('aria-label') || attribute('title');
      const link = { reference: attribute('href'), words: '', label };
      found.pages.push(link);
      if (name === 'a' && !tokens.selfClosed) anchor = link;
    } else if (name === 'img') {
      found.requisites.push({ reference: attribute('src'), words: attribute('alt'), label: '' });
      if (anchor) anchor.label = attribute('alt') || anchor.label;
    }
  }
  const base = resolveUrl(baseReference, url, encoding) ?? url;
  const byUrl = (links: Labelled[]): Map<string, Set<string>> => {
    const texts = new Map<string, Set<string>>();
    for (const { reference, words, label } of links) {
      const isPlace = /^\s*(?:$|#)/.test(reference) && !(keepsRoutes && /^#[/!]/.test(reference));
      const resolved = isPlace ? null : resolveUrl(reference, base, encoding);
      if (resolved === null) continue;
      const href = keepsRoutes ? withRoute(resolved, reference) : resolved;
      const text = (collapseSpace(words) || collapseSpace(label))
        .slice(0, MAX_TEXT_CHARS)
        .replace(/[\ud800-\udbff]$/, '');
      texts.set(href, (texts.get(href) ?? new Set<string>()).add(text));
    }
    return texts;
  };
  return { pages: byUrl(found.pages), requisites: byUrl(found.requisites) };
}
