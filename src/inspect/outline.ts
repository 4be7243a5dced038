import { parseRefresh, resolveUrl } from './links/url.ts';
import { nameSet } from './markup/ascii.ts';
import type { MarkupSource } from './markup/source.ts';
import type { Tokenizer } from './markup/tokenizer.ts';
import { BLOCK_ELEMENTS, collapseSpace, UNSEEN_ELEMENTS } from './text.ts';

/** A closer look at a page with little text. Text is kept apart from code, so quoting a marker is harmless. */
export interface Outline {
  title: string;
  /** All visible text, a line for each block. */
  text: string;
  headings: string[];
  /** The `h1` headings, or without any, the first heading. */
  mainHeadings: string[];
  /** The lines of `text` that are not headings, without quotations and code. */
  statements: string[];
  /** The fallback text of its frames. */
  frameText: string;
  /** Ids, classes, field names and the addresses it loads, as `element.attribute=value` lines. */
  markup: string;
  /** The code of its inline scripts. */
  code: string;
  scriptSources: string[];
  /** Unresolved sources of images, media and frames. */
  pictures: string[];
  anchorCount: number;
  formCount: number;
  /** Fields that a person fills in, other than a CAPTCHA's answer. */
  fieldCount: number;
  hasPasswordField: boolean;
  hasArticle: boolean;
  elementCount: number;
  /** A `div` with an id and nothing in it, such as scripts fill. */
  hasEmptyContainer: boolean;
  /** The text of `main`. Null without one, or if it holds a picture, link or field. */
  bareMainText: string | null;
  /** Where an immediate meta refresh leads, unresolved. */
  refreshesTo: string | null;
  /** A meta refresh loads the same URL again. */
  reloadsItself: boolean;
}

const HEADINGS = nameSet('h1 h2 h3 h4 h5 h6');
const QUOTING = nameSet('q blockquote code pre samp kbd cite');
const PICTURES = nameSet('img video audio source iframe frame embed object');
const MARKUP_ATTRIBUTES = nameSet('id class name src action');
const END_OF_DIV = /\s{0,200}<\/div/iy;
const NOT_TYPED = /^(?:hidden|submit|button|image|checkbox|reset)$/i;
const ANSWER_FIELD = /captcha|answer|challenge|turnstile|verif|^(?:code|solution|field-keywords)$/i;
/** Enough to show that a page is not scant; it bounds the work of every later pattern. */
const MAX_TEXT_CHARS = 8000;

export function outlinePage(source: MarkupSource, url: string, title: string | null): Outline {
  const outline: Outline = {
    title: title ?? '',
    text: '',
    headings: [],
    mainHeadings: [],
    statements: [],
    frameText: '',
    markup: '',
    code: '',
    scriptSources: [],
    pictures: [],
    anchorCount: 0,
    formCount: 0,
    fieldCount: 0,
    hasPasswordField: false,
    hasArticle: false,
    elementCount: 0,
    hasEmptyContainer: false,
    bareMainText: null,
    refreshesTo: null,
    reloadsItself: false,
  };
  const tokens = source.tokenize();
  const attribute = (key: string): string => source.decodeAttribute(tokens.attribute(key) ?? '');
  let inside = '';
  let heading = '';
  let quoteDepth = 0;
  let line = '';
  let statement = '';
  let beforeMain: { chars: number; parts: number } | null = null;

  const endLine = (): void => {
    const text = line === '' ? '' : collapseSpace(line).slice(0, MAX_TEXT_CHARS);
    // Some interstitials park kilobytes of punctuation-only code in hidden elements.
    if (text !== '' && outline.text.length < MAX_TEXT_CHARS && /[\p{L}\p{N}]/u.test(text)) {
      outline.text += outline.text === '' ? text : `\n${text}`;
      (heading ? outline.headings : outline.statements).push(collapseSpace(statement).slice(0, MAX_TEXT_CHARS));
      if (heading === 'h1') outline.mainHeadings.push(outline.headings.at(-1) as string);
    }
    line = '';
    statement = '';
  };

  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (inside === 'code') outline.code += `${tokens.text()}\n`;
      else if (inside === 'iframe') outline.frameText += tokens.text();
      else if (inside === '' && outline.text.length < MAX_TEXT_CHARS) {
        const text = source.decodeToken(token, tokens.text());
        line += text;
        statement += quoteDepth > 0 ? '"' : text;
      }
      continue;
    }
    const { name } = tokens;
    if (BLOCK_ELEMENTS.has(name)) endLine();
    if (name === 'main') {
      const parts = outline.pictures.length + outline.anchorCount + outline.fieldCount;
      if (token === 'start') beforeMain ??= { chars: outline.text.length, parts };
      else outline.bareMainText = beforeMain?.parts === parts ? outline.text.slice(beforeMain.chars) : null;
    }
    if (HEADINGS.has(name)) heading = token === 'start' ? name : '';
    else if (QUOTING.has(name)) quoteDepth = Math.max(0, quoteDepth + (token === 'start' ? 1 : -1));
    inside = token === 'start' && !tokens.selfClosed && UNSEEN_ELEMENTS.has(name) ? name : '';
    if (inside === 'script' && !/json|template|html/i.test(tokens.attribute('type') ?? '')) inside = 'code';
    if (token === 'start') noteElement(outline, tokens, attribute, url);
  }
  endLine();
  if (outline.mainHeadings.length === 0) outline.mainHeadings = outline.headings.slice(0, 1);
  return outline;
}

function noteElement(outline: Outline, tokens: Tokenizer, attribute: (key: string) => string, url: string): void {
  const { name } = tokens;
  outline.elementCount++;
  // The id of a heading or an anchor repeats what the text says.
  if (!HEADINGS.has(name) && name !== 'a' && name.length <= 32) {
    for (let index = 0; index < tokens.attributeCount; index++) {
      const key = tokens.attributeName(index);
      if (MARKUP_ATTRIBUTES.has(key))
        outline.markup += `${name}.${key}=${tokens.attributeValue(index).slice(0, 300)}\n`;
    }
  }
  if (PICTURES.has(name)) {
    const picture = attribute('data-src') || attribute('src') || attribute('srcset') || attribute('data');
    if (picture !== '') outline.pictures.push(picture);
  }
  switch (name) {
    case 'a':
      if (tokens.attribute('href') !== undefined) outline.anchorCount++;
      break;
    case 'article':
      outline.hasArticle = true;
      break;
    case 'div':
      if (tokens.attribute('id') !== undefined) outline.hasEmptyContainer ||= tokens.isFollowedBy(END_OF_DIV);
      break;
    case 'form':
      outline.formCount++;
      break;
    case 'input':
    case 'textarea':
    case 'select':
      outline.hasPasswordField ||= /^password$/i.test(attribute('type'));
      if (!NOT_TYPED.test(attribute('type')) && !ANSWER_FIELD.test(attribute('name') || attribute('id'))) {
        outline.fieldCount++;
      }
      break;
    case 'script':
      if (attribute('src') !== '') outline.scriptSources.push(attribute('src'));
      break;
    case 'link':
      if (/stylesheet/i.test(attribute('rel'))) outline.markup += `link.href=${attribute('href').slice(0, 300)}\n`;
      break;
    case 'meta': {
      const refresh = /^refresh$/i.test(attribute('http-equiv')) ? parseRefresh(attribute('content')) : null;
      if (!refresh) break;
      outline.markup += `meta.refresh=${refresh.reference.slice(0, 300)}\n`;
      if (refresh.delaySeconds === 0) outline.refreshesTo ??= refresh.reference;
      outline.reloadsItself ||= resolveUrl(refresh.reference, url) === url;
    }
  }
}
