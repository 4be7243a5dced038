import { isSpace } from '../markup/ascii.ts';
import type { OnReference } from './url.ts';

const ESCAPE = /\\(?:([0-9a-f]{1,6})(?:\r\n|[ \t\n\r\f])?|\r\n|[\n\r\f]|([\s\S]))/gi;
const HEX_ESCAPE = /[0-9a-f]{1,6}(?:\r\n|[ \t\n\r\f])?/iy;
/** Functions in which a bare string is a URL. */
const TAKES_URL_STRINGS = /^(?:url|src|image|(?:-webkit-)?image-set)$/;
const MAY_HOLD_REFERENCE = /[("']/;
const BACKSLASH = 0x5c;

export function cssReferences(css: string): string[] {
  const references: string[] = [];
  scanCss(css, (reference) => references.push(reference));
  return references;
}

/** Finds the references of a style sheet or `style` attribute, by the token rules of CSS Syntax Level 3. */
export function scanCss(css: string, found: OnReference): void {
  if (!MAY_HOLD_REFERENCE.test(css)) return;
  /** For each open parenthesis, whether strings directly inside it are URLs. */
  const functions: boolean[] = [];
  let atRule = '';
  let followsImport = false;
  // These two rules hold URLs that name things and are never fetched.
  const add = (start: number, end: number): void => {
    if (end > start && atRule !== 'namespace' && !atRule.endsWith('document'))
      found(unescapeCss(css.slice(start, end)), start, end);
  };

  for (let at = 0; at < css.length; ) {
    const code = css.charCodeAt(at);
    const character = css[at];
    if (isSpace(code)) {
      at++;
      continue;
    }
    if (character === '/' && css[at + 1] === '*') {
      const end = css.indexOf('*/', at + 2);
      at = end < 0 ? css.length : end + 2;
      continue;
    }
    const isImported = followsImport;
    followsImport = false;
    if (character === '"' || character === "'") {
      const end = cssStringEnd(css, at + 1, code);
      if (css[end] === character && (isImported || functions.at(-1))) add(at + 1, end);
      at = end + 1;
    } else if (character === '@') {
      const end = nameEnd(css, at + 1);
      atRule = unescapeCss(css.slice(at + 1, end)).toLowerCase();
      followsImport = atRule === 'import';
      at = end;
    } else if (isNameCode(code) || character === '#') {
      const end = nameEnd(css, character === '#' ? at + 1 : at);
      const name = css[end] === '(' ? unescapeCss(css.slice(at, end)).toLowerCase() : null;
      at = name === null ? end : spaceEnd(css, end + 1);
      if (name === 'url' && css[at] !== '"' && css[at] !== "'") at = readBareUrl(css, at, add);
      else if (name !== null) functions.push(TAKES_URL_STRINGS.test(name));
    } else {
      if (character === '(') functions.push(false);
      else if (character === ')') functions.pop();
      else if (character === ';' || character === '{' || character === '}') {
        atRule = '';
        if (functions.length > 0) functions.length = 0;
      }
      at++;
    }
  }
}

function isNameCode(code: number): boolean {
  const lower = code | 0x20;
  if (lower >= 0x61 && lower <= 0x7a) return true;
  return (code >= 0x30 && code <= 0x39) || code === 0x2d || code === 0x5f || code === BACKSLASH || code >= 0x80;
}

function spaceEnd(css: string, from: number): number {
  let at = from;
  while (at < css.length && isSpace(css.charCodeAt(at))) at++;
  return at;
}

function escapeEnd(css: string, backslashAt: number): number {
  HEX_ESCAPE.lastIndex = backslashAt + 1;
  if (HEX_ESCAPE.test(css)) return HEX_ESCAPE.lastIndex;
  return backslashAt + (css.startsWith('\r\n', backslashAt + 1) ? 3 : 2);
}

function nameEnd(css: string, from: number): number {
  let at = from;
  while (at < css.length && isNameCode(css.charCodeAt(at))) {
    at = css.charCodeAt(at) === BACKSLASH ? escapeEnd(css, at) : at + 1;
  }
  return at;
}

/** The offset of the closing quote, or of the line end that spoils the string. */
function cssStringEnd(css: string, from: number, quote: number): number {
  let at = from;
  while (at < css.length) {
    const code = css.charCodeAt(at);
    if (code === quote || code === 0x0a || code === 0x0d || code === 0x0c) break;
    at = code === BACKSLASH ? escapeEnd(css, at) : at + 1;
  }
  return at;
}

/** Returns the offset after the token. A URL that the input cuts off is dropped, as it may be incomplete. */
function readBareUrl(css: string, start: number, add: (start: number, end: number) => void): number {
  let at = start;
  while (at < css.length) {
    const code = css.charCodeAt(at);
    if (code <= 0x20 || code === 0x22 || (code >= 0x27 && code <= 0x29) || code === 0x7f) break;
    at = code === BACKSLASH ? escapeEnd(css, at) : at + 1;
  }
  let close = spaceEnd(css, at);
  if (css[close] === ')') add(start, at);
  while (close < css.length && css[close] !== ')') close += css[close] === '\\' ? 2 : 1;
  return close + 1;
}

function unescapeCss(raw: string): string {
  if (!raw.includes('\\')) return raw;
  return raw.replace(ESCAPE, (_escape, hex?: string, literal?: string) => {
    if (hex === undefined) return literal ?? '';
    const codePoint = Number.parseInt(hex, 16);
    return codePoint === 0 || codePoint > 0x10ffff ? '\ufffd' : String.fromCodePoint(codePoint);
  });
}
