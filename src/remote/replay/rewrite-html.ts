// The page is written anew from its tokens, and no `<` is left but those of the tags written here. So a browser that
// reads the markup differently from the scanner still meets no element that has not been through this file.
import { decodeHTMLAttribute } from 'entities/decode';
import { escapeUTF8 } from 'entities/escape';
import { scanCss } from '../../inspect/links/css.ts';
import { attributeUse, linkElementUse, looksLikeUrl, scanSrcset } from '../../inspect/links/html-attributes.ts';
import { type OnReference, parseRefresh, resolveUrl } from '../../inspect/links/url.ts';
import { nameSet } from '../../inspect/markup/ascii.ts';
import { type Syntax, Tokenizer } from '../../inspect/markup/tokenizer.ts';
import { type ReplayAddress, replayHref } from '../../protocol/remote.ts';
import { hasRoute } from '../../protocol/replay.ts';

type Attributes = Map<string, string>;

/** A file that `use`, `object` or `embed` names. `svg` is its text, if it is one. */
export interface Embedded {
  mime: string;
  svg: string;
}

const MAX_NESTING = 3;
const PLAIN_NAME = /^[a-z_][\w:.-]*$/;
/** `set` and `animate` could put an outside URL back into a link. */
const DROPPED = nameSet('script base noembed noframes param portal fencedframe set animate');
const UNSHOWN_CONTENT = nameSet('script noembed noframes iframe');
const RENAMED = new Map([
  ['xmp', 'pre'],
  ['plaintext', 'pre'],
  ['object', 'span'],
]);
const VOID = nameSet('area br col frame hr img input link meta source track wbr');
/** Attributes with URLs that a browser might fetch but the scanner ignores, and those that rewriting invalidates. */
const DROPPED_ATTRIBUTE =
  /^(on.*|href|xlink:href|xml:base|src|srcdoc|data|action|formaction|ping|target|download|integrity|manifest|attributionsrc|referrerpolicy|sandbox|csp)$/;
/** No script will be there to load these. */
const LAZY = { src: ['data-src', 'data-lazy-src', 'data-original'], srcset: ['data-srcset', 'data-lazy-srcset'] };

function attributesOf(tokens: Tokenizer): Attributes {
  const attributes: Attributes = new Map();
  for (let index = 0; index < tokens.attributeCount; index++) {
    const name = tokens.attributeName(index);
    if (PLAIN_NAME.test(name) && !attributes.has(name))
      attributes.set(name, decodeHTMLAttribute(tokens.attributeValue(index)));
  }
  return attributes;
}

function baseOf(html: string, syntax: Syntax): string {
  const tokens = new Tokenizer(/<base/i.test(html) ? html : '', syntax);
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    const href = token === 'start' && tokens.name === 'base' ? attributesOf(tokens).get('href') : undefined;
    if (href !== undefined) return href;
  }
  return '';
}

function rewriteValue(element: string, name: string, value: string, links: Links, nesting: number): string | null {
  switch (element === 'link' && name === 'href' ? 'requisite' : attributeUse(element, name, true)) {
    case 'page':
      return links.href(value);
    case 'requisite':
      return links.href(value, element.endsWith('frame') ? 'frame' : 'part');
    case 'srcset':
      return links.srcset(value);
    case 'css':
      return links.css(value);
    case 'document':
      return nesting < MAX_NESTING ? rewriteHtml(value, 'html', links.inFrame(), nesting + 1) : null;
    default:
      return DROPPED_ATTRIBUTE.test(name) ? null : value;
  }
}

/** A sandboxed page cannot refresh, so the reader gets a link. */
function refreshLink(attributes: Attributes, links: Links): string {
  const isRefresh = attributes.get('http-equiv')?.trim().toLowerCase() === 'refresh';
  const reference = isRefresh && parseRefresh(attributes.get('content') ?? '')?.reference;
  const href = reference && links.href(reference);
  return href ? `<p>This page leads on to <a href="${escapeUTF8(href)}">${escapeUTF8(reference)}</a>.</p>` : '';
}

function startTag(element: string, attributes: Attributes, links: Links, nesting: number): string | null {
  if (element === 'meta' && !/^(viewport|color-scheme)$/i.test(attributes.get('name') ?? '')) return null;
  if (element === 'meta') attributes.delete('http-equiv');
  if (element === 'link') {
    // No policy stops a preconnect or a DNS prefetch, so only style sheets stay.
    const words = (attributes.get('rel') ?? '').toLowerCase().split(/\s+/);
    const isPreloadedSheet = attributes.get('as') === 'style' && linkElementUse(words.join(' '), true) === 'requisite';
    if (!words.includes('stylesheet') && !isPreloadedSheet) return null;
    attributes.set('rel', words.includes('alternate') ? 'alternate stylesheet' : 'stylesheet');
  }
  for (const [name, lazyNames] of element === 'img' || element === 'source' ? Object.entries(LAZY) : []) {
    const lazy = lazyNames.map((lazyName) => attributes.get(lazyName) ?? '').find(looksLikeUrl);
    if (lazy) attributes.set(name, lazy);
  }
  let tag = `<${element}`;
  for (const [name, given] of attributes) {
    const value = rewriteValue(element, name, given, links, nesting);
    if (value !== null) tag += ` ${name}="${escapeUTF8(value)}"`;
  }
  return tag;
}

/** An `object` or `embed` as the image or frame that shows its file. Null leaves it to its fallback content. */
function embeddedTag(name: string, attributes: Attributes, links: Links, nesting: number): string | null {
  const reference = attributes.get(name === 'object' ? 'data' : 'src') ?? '';
  const mime = /^\s*data:(image\/)/i.exec(reference)?.[1] ?? links.embed(reference)?.mime ?? '';
  const element = /^image\//i.test(mime) ? 'img' : /^(audio|video)\/|html/.test(mime) ? 'iframe' : null;
  if (!element) return null;
  const tag = startTag(element, new Map([...attributes, ['src', reference]]), links, nesting);
  return element === 'img' ? `${tag}>` : `${tag}></iframe>`;
}

/** Gives a sprite's ids and classes a prefix, so that they and the page's own leave each other alone. */
function prefixNames(attributes: Attributes, prefix: string): void {
  for (const [name, value] of attributes) {
    if (name === 'id') attributes.set(name, prefix + value);
    else if (name === 'class') attributes.set(name, value.replace(/\S+/g, `${prefix}$&`));
    else attributes.set(name, value.replace(name.endsWith('href') ? /^#/ : /url\(["']?#/g, `$&${prefix}`));
  }
}

/** Only rules for classes and ids stay, since any other would take effect all over the page. */
function prefixRules(css: string, prefix: string): string {
  const rules = css.split('}').map((rule) => rule.split('{'));
  return rules
    .filter(
      ([selectors = '', ...rest]) => rest.length === 1 && selectors.split(',').every((one) => /^\s*[.#]/.test(one)),
    )
    .map(([selectors = '', body = '']) => {
      return `${selectors.replace(/[.#]/g, `$&${prefix}`)}{${body.replace(/url\(["']?#/g, `$&${prefix}`)}}`;
    })
    .join('');
}

/** A page with no origin may not `use` another file, so each sprite is written into it. */
class Sprites {
  private readonly prefixes = new Map<Embedded, string>();
  markup = '';

  constructor(private readonly links: Links) {}

  /** Points a `use` at the copy. */
  adopt(attributes: Attributes): void {
    const reference = (attributes.get('href') ?? attributes.get('xlink:href') ?? '').trim();
    const sprite = this.links.embed(reference);
    if (!sprite?.svg) return;
    const prefix = this.prefixes.get(sprite) ?? `sprite-${this.prefixes.size}-`;
    if (!this.prefixes.has(sprite)) {
      this.prefixes.set(sprite, prefix);
      const copy = rewriteMarkup(sprite.svg, 'xml', this.links.withBase(reference), MAX_NESTING, prefix);
      this.markup += `<svg aria-hidden="true" width="0" height="0" style="position:absolute"><defs><g id="${prefix}">${copy}</g></defs></svg>`;
    }
    attributes.delete('xlink:href');
    attributes.set('href', `#${prefix}${reference.split('#')[1] ?? ''}`);
  }
}

/** An HTML or XHTML page as HTML with no scripts, whose every URL leads into the replay. */
export function rewriteHtml(html: string, syntax: Syntax, documentLinks: Links, nesting = 0): string {
  // The doctype decides between the layout modes.
  const doctype = /<!doctype[^<>]*>/i.exec(html.slice(0, 4096))?.[0] ?? (syntax === 'xml' ? '<!doctype html>' : '');
  return doctype + rewriteMarkup(html, syntax, documentLinks.withBase(baseOf(html, syntax)), nesting, '');
}

/** With a `prefix`, the markup is a sprite's. */
function rewriteMarkup(html: string, syntax: Syntax, links: Links, nesting: number, prefix: string): string {
  const tokens = new Tokenizer(html, syntax);
  // An id is found only from its own tree, so a shadow root has copies of its own.
  const trees = [new Sprites(links)];
  let result = '';
  /** How many objects are open, counted from one that has been replaced. Their content is only a fallback. */
  let replacedDepth = 0;
  let within = '';
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (replacedDepth > 0) {
      if (tokens.name === 'object' && token === 'end') replacedDepth--;
      if (tokens.name === 'object' && token === 'start' && !tokens.selfClosed) replacedDepth++;
      continue;
    }
    if (token === 'text' || token === 'literal') {
      const text = prefix && within === 'style' ? prefixRules(tokens.text(), prefix) : tokens.text();
      if (within === 'style') result += links.css(text.replace(/<!--|-->/g, ' ')).replaceAll('<', '\\3c ');
      else if (!UNSHOWN_CONTENT.has(within))
        result += token === 'text' ? text.replaceAll('<', '&lt;') : escapeUTF8(text);
      continue;
    }
    within = token === 'start' && !tokens.selfClosed ? tokens.name : '';
    const element = RENAMED.get(tokens.name) ?? tokens.name;
    if (DROPPED.has(element) || !PLAIN_NAME.test(element)) continue;
    if (token === 'end') {
      if (element === 'template' && trees.length > 1) result += trees.pop()?.markup;
      if (tokens.name === 'embed') continue;
      if (syntax === 'html' || !VOID.has(element)) result += `</${element}>`;
      continue;
    }
    const attributes = attributesOf(tokens);
    if (tokens.name === 'object' || tokens.name === 'embed') {
      const replacement = embeddedTag(tokens.name, attributes, links, nesting);
      result += replacement ?? '';
      if (replacement && within === 'object') replacedDepth = 1;
      if (replacement || tokens.name === 'embed') continue;
    }
    if (element === 'template' && !tokens.selfClosed) trees.push(new Sprites(links));
    if (prefix) prefixNames(attributes, prefix);
    else if (element === 'use') trees.at(-1)?.adopt(attributes);
    const tag = startTag(element, attributes, links, nesting);
    if (tag === null) result += refreshLink(attributes, links);
    else result += tokens.selfClosed && !VOID.has(element) ? `${tag}></${element}>` : `${tag}>`;
  }
  return result + trees[0]?.markup;
}

const NOWHERE = 'about:invalid';

/** Turns one document's references into addresses of the replay. */
export class Links {
  constructor(
    private readonly document: ReplayAddress,
    private readonly encoding: string,
    private readonly base = document.url,
    /** The files that `embed` was asked about. They are null until the caller has read them. */
    readonly embedded = new Map<string, Embedded | null>(),
  ) {}

  withBase(reference: string): Links {
    const base = resolveUrl(reference, this.base, this.encoding) ?? this.base;
    return new Links(this.document, this.encoding, base, this.embedded);
  }

  /** For a document that is written inside this one. */
  inFrame(): Links {
    return new Links({ ...this.document, as: 'frame' }, this.encoding, this.base, this.embedded);
  }

  embed(reference: string): Embedded | null {
    const url = /^\s*(#|$)/.test(reference) ? null : resolveUrl(reference.trim(), this.base, this.encoding);
    if (url === null) return null;
    if (!this.embedded.has(url)) this.embedded.set(url, null);
    return this.embedded.get(url) ?? null;
  }

  /** Null for what is not on the web. By default it takes this document's place. */
  href(reference: string, as = this.document.as): string | null {
    const text = reference.trim();
    const isRoute = as !== 'part' && hasRoute(text);
    if ((text.startsWith('#') && !isRoute) || (as === 'part' && /^data:/i.test(text))) return text;
    const url = text === '' && as !== 'page' ? null : resolveUrl(text, this.base, this.encoding);
    if (url === null) return null;
    const hash = URL.parse(text, this.base)?.hash ?? '';
    // A browser keeps a fragment to itself, and the server has to know the route.
    if (isRoute) return replayHref({ ...this.document, as, url: url + hash, captureId: null });
    const fragment = hash.replace(/['(),\\]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
    return replayHref({ ...this.document, as, url, captureId: null }) + fragment;
  }

  css(text: string): string {
    return this.replacing(text, scanCss);
  }

  srcset(text: string): string {
    return this.replacing(text, scanSrcset);
  }

  private replacing(text: string, scan: (text: string, found: OnReference) => void): string {
    let result = '';
    let copiedTo = 0;
    scan(text, (reference, start, end) => {
      if (/^\s*(#|data:)/i.test(reference)) return;
      result += text.slice(copiedTo, start) + (this.href(reference, 'part') ?? NOWHERE);
      copiedTo = end;
    });
    return result + text.slice(copiedTo);
  }
}
