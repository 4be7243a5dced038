import { isSpace, nameSet } from '../markup/ascii.ts';
import type { OnReference } from './url.ts';

/** How an attribute's value is read. A `lazy` value is a requisite only if it looks like a URL. */
export type AttributeUse = 'page' | 'requisite' | 'srcset' | 'lazy' | 'lazy-srcset' | 'css' | 'document';

const LAZY_SOURCES = nameSet(`data-src data-lazy data-lazy-src data-lazyload data-original data-original-src data-echo
  data-bg data-background data-background-image data-bg-image data-poster data-src-retina data-hi-res-src
  data-fallback-src data-flickity-lazyload data-large-src data-full-src data-zoom-image`);
const LAZY_SETS = nameSet('data-srcset data-lazy-srcset data-original-set data-bgset');
const MAY_HOLD_CSS = nameSet('style fill stroke filter mask clip-path');
const HAS_SRC = nameSet(`img image script iframe frame embed audio video source track input bgsound
  amp-img amp-anim amp-video amp-audio amp-iframe`);
const HAS_BACKGROUND = nameSet('body table thead tbody tfoot tr td th');
const SVG_HAS_HREF = nameSet('image use script feimage pattern lineargradient radialgradient textpath mpath filter');

const REQUISITE_RELATION =
  /(?:^|\s)(?:stylesheet|[\w-]*icon[\w-]*|apple-touch-startup-image|image_src|preload|modulepreload|manifest)(?:\s|$)/;
/** These name a host, a vocabulary or an endpoint that takes only POST. */
const UNFETCHED_RELATIONS = nameSet('preconnect dns-prefetch pingback webmention profile');
const PREVIEW_IMAGES = nameSet('og:image og:image:url og:image:secure_url twitter:image msapplication-tileimage');
const MAX_RELATION_CHARS = 200;

/** Every name that `attributeUse` has a use for on some element. */
export const USED_ATTRIBUTES = [
  ...nameSet('href xlink:href src poster srcset imagesrcset data background srcdoc'),
  ...MAY_HOLD_CSS,
  ...LAZY_SOURCES,
  ...LAZY_SETS,
];

/** `link`, `base`, `meta` and `param` depend on their other attributes, so the scanner reads those itself. */
export function attributeUse(element: string, attribute: string, mayBeSvg: boolean): AttributeUse | null {
  switch (attribute) {
    case 'class':
    case 'id':
    case 'title':
      return null;
    case 'href':
    case 'xlink:href':
      if (element === 'a' || element === 'area') return 'page';
      return mayBeSvg && SVG_HAS_HREF.has(element) ? 'requisite' : null;
    case 'src':
    case 'poster':
      return HAS_SRC.has(element) ? 'requisite' : null;
    case 'srcset':
    case 'imagesrcset':
      return 'srcset';
    case 'data':
      return element === 'object' ? 'requisite' : null;
    case 'background':
      return HAS_BACKGROUND.has(element) ? 'requisite' : null;
    case 'srcdoc':
      return element === 'iframe' ? 'document' : null;
    default:
      if (MAY_HOLD_CSS.has(attribute)) return 'css';
      if (LAZY_SOURCES.has(attribute)) return 'lazy';
      return LAZY_SETS.has(attribute) ? 'lazy-srcset' : null;
  }
}

export function linkElementUse(rel: string, hasDestination: boolean): 'page' | 'requisite' | null {
  const relation = rel.slice(0, MAX_RELATION_CHARS).trim().toLowerCase();
  if (REQUISITE_RELATION.test(relation) || (relation === 'prefetch' && hasDestination)) return 'requisite';
  return relation.split(/\s+/).every((word) => UNFETCHED_RELATIONS.has(word)) ? null : 'page';
}

export function isPreviewImage(metaName: string): boolean {
  return PREVIEW_IMAGES.has(metaName.toLowerCase());
}

/** Scripts also use the lazy-loading names for flags, colours, JSON and templates. */
export function looksLikeUrl(value: string): boolean {
  return /\/|\.[a-z]\w{1,4}(?:$|[?#])/i.test(value) && !/[{}<>"]/.test(value);
}

const COMMA = 0x2c;

export function srcsetReferences(value: string): string[] {
  const references: string[] = [];
  scanSrcset(value, (reference) => references.push(reference));
  return references;
}

/** Finds the URLs of a `srcset`. Only white space ends a URL, so commas inside one survive. */
export function scanSrcset(value: string, found: OnReference): void {
  let at = 0;
  while (at < value.length) {
    if (isSpace(value.charCodeAt(at)) || value.charCodeAt(at) === COMMA) {
      at++;
      continue;
    }
    const start = at;
    while (at < value.length && !isSpace(value.charCodeAt(at))) at++;
    let end = at;
    while (value.charCodeAt(end - 1) === COMMA) end--;
    found(value.slice(start, end), start, end);
    if (end < at) continue;
    for (let inParentheses = false; at < value.length && (inParentheses || value[at] !== ','); at++) {
      if (value[at] === '(') inParentheses = true;
      else if (value[at] === ')') inParentheses = false;
    }
  }
}
