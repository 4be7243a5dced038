import { isSpace } from '../markup/ascii.ts';
import type { OnReference } from './url.ts';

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
