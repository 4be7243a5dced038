import { isSpace } from '../ascii.ts';

const COMMA = 0x2c;

/** The URLs of a `srcset`. Only white space ends a URL, so commas inside one survive. */
export function srcsetReferences(value: string): string[] {
  const references: string[] = [];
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
    references.push(value.slice(start, end));
    if (end < at) continue;
    for (let inParentheses = false; at < value.length && (inParentheses || value[at] !== ','); at++) {
      if (value[at] === '(') inParentheses = true;
      else if (value[at] === ')') inParentheses = false;
    }
  }
  return references;
}
