import { MarkupSource } from '../markup/source.ts';
import type { Tokenizer } from '../markup/tokenizer.ts';
import { collapseSpace, MAX_TITLE_CHARS } from '../text.ts';
import { cssReferences } from './css.ts';
import {
  type AttributeUse,
  attributeUse,
  isPreviewImage,
  linkElementUse,
  looksLikeUrl,
  srcsetReferences,
  USED_ATTRIBUTES,
} from './html-attributes.ts';
import { importMapReferences, scriptReferences } from './script.ts';
import { isHarm, type LinkSign, signOfAnchor } from './signs.ts';
import { type LinkSet, parseRefresh, resolveUrl } from './url.ts';

/** What a page's markup says of the page itself. */
export interface PageMarks {
  /** The content of its robots meta tags. */
  robots: string;
  canonical: string | null;
  hasIcon: boolean;
  hasPasswordField: boolean;
  hasTextArea: boolean;
  /** A line for each script that would run: its address without the query, or nothing if it is inline. */
  scripts: string;
}

export interface PageSummary {
  marks: PageMarks;
  title: string | null;
  /** It has too much text to be an interstitial or a thin page, so it needs no second look. */
  hasMuchText: boolean;
}

type TextRole = 'shown' | 'unread' | 'title' | 'style' | 'script' | 'import-map' | 'document';

const LESS = 0x3c;
const MUCH_TEXT_LETTERS = 3000;
/** Documents within documents (`srcdoc`, `noframes`) are scanned again, so their depth is bounded. */
const MAX_NESTING = 3;
const MAX_SCRIPTS_CHARS = 4000;
const SCRIPT_TYPE = /^$|^module$|(?:java|ecma)script/;
const SPACE = '[ \\t\\n\\r]';
/** One that names no link and no password field. `class` comes first only because it is the commonest. */
const INERT_ATTRIBUTE =
  `${SPACE}+(?:class="[^"]*"|style="[^"(&]*"|type="[^"pP][^"]*"|` +
  `(?!class="|(?:type|${USED_ATTRIBUTES.join('|')})[^a-z0-9_-])[a-z][a-z0-9_-]*(?:="[^"]*"|='[^']*'|))`;
const INERT_ATTRIBUTES = `(?:${INERT_ATTRIBUTE}){0,12}`;
const READ_ELEMENTS = 'script|style|title|textarea|iframe|noembed|noframes|xmp|plaintext|svg|math|base|link|meta|param';
/** These need no rule of their own, but are most of a page's tags. */
const USUAL_TAG = '/span>|/div>|span class="[^"]*">|div class="[^"]*">';
const INERT_TAG = `${USUAL_TAG}|/[a-z][a-z0-9-]*>|(?!a${SPACE}|${READ_ELEMENTS})[a-z][a-z0-9-]*(?:>| class="[^"]*">|${INERT_ATTRIBUTES}${SPACE}*/?>)`;
const PLAIN_ADDRESS = "[!$%'-~]+";

/**
 * A run of text and simple tags that cannot hold a link, and then a simple anchor, if one follows. Most of a page is
 * that, and a compiled pattern crosses it several times as fast as the tokenizer. The counts bound its stack.
 */
const SIMPLE_RUN = new RegExp(
  `[^<]*(?:<(?:${INERT_TAG}|a${INERT_ATTRIBUTES}(?:${SPACE}+href="#[^"]*"${INERT_ATTRIBUTES})?>)[^<]*){0,500}` +
    `(?:(<a${INERT_ATTRIBUTES}${SPACE}+href="(?:(${PLAIN_ADDRESS})(?:"|(#)[!#-~][^"]*")|([^"]*)")${INERT_ATTRIBUTES}>))?`,
  'y',
);

/** Tags of such a run, with the white space after them. */
const SIMPLE_TAGS = /(?:<[^<>"']*(?:(?:"[^"]*"|'[^']*')[^<>"']*){0,25}>[ \t\n\r]*){1,20}/y;

/** Adds the links of an HTML, XHTML or SVG document in one pass. */
export function scanPage(source: MarkupSource, url: string, links: LinkSet, nesting = 0): PageSummary {
  const scan = new PageScan(source);
  scan.run();
  // The first base element counts for the whole document, wherever it stands.
  const base = (scan.base === undefined ? null : resolveUrl(scan.base, url, links.encoding)) ?? url;
  for (const reference of scan.pages) links.add('pages', reference, base, scan.signOf(reference));
  for (const reference of scan.requisites) links.add('requisites', reference, base);
  if (nesting < MAX_NESTING) {
    for (const html of scan.documents) scanPage(MarkupSource.fromText(html), base, links, nesting + 1);
  }
  const { marks } = scan;
  marks.canonical &&= resolveUrl(marks.canonical, base, links.encoding);
  return { marks, title: scan.title || null, hasMuchText: scan.letterCount >= MUCH_TEXT_LETTERS };
}

class PageScan {
  readonly pages = new Set<string>();
  private readonly signs = new Map<string, LinkSign>();
  private readonly plainlyLinked = new Set<string>();
  readonly marks: PageMarks = {
    robots: '',
    canonical: null,
    hasIcon: false,
    hasPasswordField: false,
    hasTextArea: false,
    scripts: '',
  };
  readonly requisites = new Set<string>();
  readonly documents: string[] = [];
  base: string | undefined;
  title: string | undefined;
  letterCount = 0;
  private readonly tokens: Tokenizer;
  /** The attributes already read on this tag; a repeated one is ignored. */
  private readonly usedAttributes: string[] = [];

  constructor(private readonly source: MarkupSource) {
    this.tokens = source.tokenizeInPieces();
  }

  run(): void {
    const { tokens } = this;
    let content: TextRole = 'shown';
    for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
      if (token === 'start') {
        if (tokens.attributeCount > 0) this.readAttributes();
        content = this.readElement();
      } else if (token === 'end') {
        content = 'shown';
      } else if (content === 'shown') {
        if (this.letterCount < MUCH_TEXT_LETTERS) this.countLetters(tokens.textStart, tokens.textEnd, false);
      } else if (content !== 'unread') {
        this.readContent(content, this.source.decodeToken(token, tokens.text()));
      }
      if (token !== 'text' && content === 'shown') this.skipSimpleRuns();
    }
  }

  /** "Buy now" or "Like" may lead to the same page as a product's or a post's name does. */
  signOf(reference: string): LinkSign | undefined {
    const sign = this.signs.get(reference);
    return (sign === 'cart' || sign === 'vote') && this.plainlyLinked.has(reference) ? undefined : sign;
  }

  private skipSimpleRuns(): void {
    for (let last = ''; ; ) {
      const run = this.tokens.skip(SIMPLE_RUN);
      if (!run) return;
      const end = this.tokens.position;
      if (this.letterCount < MUCH_TEXT_LETTERS) this.countLetters(run.index, end, true);
      const anchor = run[1];
      if (anchor === undefined) return;
      const reference = run[2];
      if (reference === undefined) {
        this.readPageLink(run[4] as string, end - anchor.length);
        continue;
      }
      // Neighbours often point into one page, and comparing is cheaper than hashing.
      if (reference !== last) this.pages.add(reference);
      last = reference;
      // A link to a place in a page is no action, and an index holds thousands of those.
      if (run[3] === undefined) this.readSign(reference, end - anchor.length, end);
    }
  }

  /** `tagStart` is where the anchor that was just read began, and null for a `link` element. */
  private readPageLink(raw: string, tagStart: number | null): void {
    if (raw.startsWith('#')) return;
    const value = this.source.decodeAttribute(raw);
    const reference = cutAtFragment(value);
    this.pages.add(reference);
    if (tagStart !== null && !/#./.test(value)) this.readSign(reference, tagStart, this.tokens.position);
  }

  private readSign(reference: string, tagStart: number, tagEnd: number): void {
    const sign = signOfAnchor(this.tokens, tagStart, tagEnd, this.decodeText);
    if (!sign) this.plainlyLinked.add(reference);
    else if (!isHarm(this.signs.get(reference))) this.signs.set(reference, sign);
  }

  private readonly decodeText = (raw: string): string => this.source.decodeToken('text', raw);

  private readAttributes(): void {
    const { tokens, usedAttributes } = this;
    let usedCount = 0;
    for (let index = 0; index < tokens.attributeCount; index++) {
      const name = tokens.attributeName(index);
      const use = attributeUse(tokens.name, name, tokens.isForeign || this.source.syntax === 'xml');
      if (use === null || (usedCount > 0 && usedAttributes.lastIndexOf(name, usedCount - 1) >= 0)) continue;
      usedAttributes[usedCount++] = name;
      this.readValue(use, tokens.attributeValue(index));
    }
  }

  private readValue(use: AttributeUse, raw: string): void {
    if (use === 'page') {
      this.readPageLink(raw, this.tokens.name === 'link' ? null : this.tokens.tagStart);
      return;
    }
    const value = this.source.decodeAttribute(raw);
    switch (use) {
      case 'requisite':
        this.requisites.add(cutAtFragment(value));
        break;
      case 'srcset':
        this.addRequisites(srcsetReferences(value));
        break;
      case 'lazy':
        this.addRequisites(/url\(/i.test(value) ? cssReferences(value) : [value].filter(looksLikeUrl));
        break;
      case 'lazy-srcset':
        this.addRequisites(srcsetReferences(value).filter(looksLikeUrl));
        break;
      case 'css':
        if (value.includes('(')) this.addRequisites(cssReferences(value));
        break;
      case 'document':
        this.documents.push(value);
    }
  }

  /** Returns what the text after this start tag is. */
  private readElement(): TextRole {
    const { tokens } = this;
    switch (tokens.name) {
      case 'base':
        this.base ??= this.attribute('href');
        return 'shown';
      case 'link':
        this.readLink(this.attribute('rel') ?? '');
        return 'shown';
      case 'input':
        this.marks.hasPasswordField ||= /^password$/i.test(tokens.attribute('type') ?? '');
        return 'shown';
      case 'textarea':
        this.marks.hasTextArea = true;
        return 'shown';
      case 'meta':
        this.readMeta();
        return 'shown';
      case 'param':
        if (/^(?:movie|src|url|filename)$/i.test(this.attribute('name') ?? '')) this.readNamed('value', 'lazy');
        return 'shown';
      case 'title':
        return tokens.selfClosed ? 'shown' : tokens.isForeign ? 'unread' : 'title';
      case 'style':
        return tokens.selfClosed ? 'shown' : 'style';
      case 'script': {
        if (tokens.selfClosed) return 'shown';
        const type = (this.attribute('type') ?? '').trim().toLowerCase();
        if (SCRIPT_TYPE.test(type) && this.marks.scripts.length < MAX_SCRIPTS_CHARS)
          this.marks.scripts += `${tokens.attribute('src')?.replace(/^[./]+|\?.*/g, '') ?? ''}\n`;
        return type === 'importmap' ? 'import-map' : SCRIPT_TYPE.test(type) ? 'script' : 'unread';
      }
      case 'noframes':
      case 'noembed':
        return 'document';
      case 'iframe':
        return 'unread';
      default:
        return 'shown';
    }
  }

  private readLink(rel: string): void {
    this.readNamed('href', linkElementUse(rel, this.tokens.attribute('as') !== undefined));
    if (/^\s*(?:alternate|shortlink)\s*$/i.test(rel) && this.attribute('hreflang') === undefined)
      this.signs.set(this.attribute('href') ?? '', 'aside');
    if (/^\s*canonical\s*$/i.test(rel)) this.marks.canonical ??= this.attribute('href') || null;
    this.marks.hasIcon ||= /(?:^|\s)icon(?:\s|$)/i.test(rel);
  }

  private readMeta(): void {
    if (/^(?:robots|andante)$/i.test(this.attribute('name') ?? ''))
      this.marks.robots += `,${this.attribute('content')}`;
    if (this.attribute('http-equiv')?.trim().toLowerCase() === 'refresh') {
      const refresh = parseRefresh(this.attribute('content') ?? '');
      if (refresh) this.pages.add(refresh.reference);
    } else if (isPreviewImage(this.attribute('property') ?? this.attribute('name') ?? '')) {
      this.readNamed('content', 'lazy');
    }
  }

  private readContent(content: TextRole, text: string): void {
    if (content === 'title') this.title ??= collapseSpace(text).slice(0, MAX_TITLE_CHARS);
    else if (content === 'style') this.addRequisites(cssReferences(text));
    else if (content === 'script') this.addRequisites(scriptReferences(text));
    else if (content === 'import-map') this.addRequisites(importMapReferences(text));
    else this.documents.push(text);
  }

  /** Counts letters, digits and, in UTF-8, the lead byte of each other character. */
  private countLetters(start: number, end: number, hasSimpleTags: boolean): void {
    const { input } = this.tokens;
    let count = this.letterCount;
    for (let at = start; at < end && count < MUCH_TEXT_LETTERS; at++) {
      const code = input.charCodeAt(at);
      if (code === LESS && hasSimpleTags) {
        SIMPLE_TAGS.lastIndex = at;
        if (SIMPLE_TAGS.test(input)) at = SIMPLE_TAGS.lastIndex - 1;
      }
      const lower = code | 0x20;
      if ((lower >= 0x61 && lower <= 0x7a) || (code >= 0x30 && code <= 0x39) || code >= 0xc0) count++;
    }
    this.letterCount = count;
  }

  private readNamed(name: string, use: AttributeUse | null): void {
    const raw = this.tokens.attribute(name);
    if (use !== null && raw !== undefined) this.readValue(use, raw);
  }

  private attribute(name: string): string | undefined {
    const raw = this.tokens.attribute(name);
    return raw === undefined ? undefined : this.source.decodeAttribute(raw);
  }

  private addRequisites(references: string[]): void {
    for (const reference of references) this.requisites.add(reference);
  }
}

/** Makes repeats equal before the costly URL parse. The `#` stays after a space, which would otherwise be trimmed. */
function cutAtFragment(reference: string): string {
  const at = reference.indexOf('#');
  if (at <= 0) return reference;
  return reference.slice(0, reference.charCodeAt(at - 1) <= 0x20 ? at + 1 : at);
}
