import { isSpace, nameSet } from '../markup/ascii.ts';

/** Anything else is a bare specifier, which only an import map or a bundler can place. */
const URL_SPECIFIER = /^(?:\.{0,2}\/|https?:\/\/)/i;
/**
 * Most scripts import nothing by a URL, and need not be read. A slash may begin a comment, behind which anything can
 * be.
 */
const MAY_IMPORT = /\b(?:import|from)\s{0,64}(?:\(\s{0,64})?(?:["'`](?:\.{0,2}\\?\/|[hH][tT])|\/[/*])|import\.meta/;
const ARGUMENT_END = /\s{0,64}[),]/y;
const MODULE_BASE = /\s{0,64},\s{0,64}import\.meta\.url/y;
const LINE_END = /[\n\r]/g;
/** After these words a slash starts a regular expression; after any other it divides. */
const BEFORE_EXPRESSION = nameSet('return typeof case in of do else void delete throw new instanceof yield await');
const VALUE = 'value';

/**
 * The modules that a script imports by a literal URL, and files it names with `new URL(…, import.meta.url)`.
 * It reads just enough of the grammar to know what is code and what is a string, comment or regular expression.
 */
export function scriptReferences(code: string): string[] {
  if (!MAY_IMPORT.test(code)) return [];
  const references: string[] = [];
  /** For each open brace, whether it is a template's `${`. */
  const braces: boolean[] = [];
  let last = ';';
  let beforeLast = ';';

  for (let at = 0; at < code.length; ) {
    const character = code[at] as string;
    const start = at++;
    let token = character;
    if (isSpace(code.charCodeAt(start))) continue;
    if (isWordCode(code.charCodeAt(start))) {
      while (at < code.length && isWordCode(code.charCodeAt(at))) at++;
      token = last === '.' ? VALUE : code.slice(start, at);
    } else if (character === '/' && (code[at] === '/' || code[at] === '*')) {
      at = commentEnd(code, at);
      continue;
    } else if (character === '/' && expectsExpression(last)) {
      at = regexEnd(code, at);
      token = VALUE;
    } else if (character === '"' || character === "'" || character === '`' || (character === '}' && braces.pop())) {
      const quote = character === '}' ? '`' : character;
      const end = scriptStringEnd(code, at, quote);
      const opensExpression = code[end] === '$';
      at = end + (opensExpression ? 2 : 1);
      token = opensExpression ? '{' : VALUE;
      if (opensExpression) braces.push(true);
      if (code[end] === character) {
        const isArgumentOf = (callee: string, next: RegExp): boolean => {
          next.lastIndex = at;
          return last === '(' && beforeLast === callee && next.test(code);
        };
        const isImport = last === 'from' || last === 'import' || isArgumentOf('import', ARGUMENT_END);
        if (isImport || isArgumentOf('URL', MODULE_BASE)) {
          const literal = code.slice(start + 1, end).replaceAll('\\/', '/');
          const isUsable = isImport ? URL_SPECIFIER.test(literal) : /[^./]$/.test(literal);
          if (isUsable && !literal.includes('\\')) references.push(literal);
        }
      }
    } else if (character === '{') {
      braces.push(false);
    } else if (character === '.' && code.startsWith('..', at)) {
      at += 2;
      token = ',';
    } else if ((character === '+' || character === '-') && code[at] === character) {
      at++;
      token = VALUE;
    }
    beforeLast = last;
    last = token;
  }
  return references;
}

/** The files that an import map points to. Entries that map a whole folder name no file. */
export function importMapReferences(json: string): string[] {
  const valuesOf = (value: unknown): unknown[] => (typeof value === 'object' && value ? Object.values(value) : []);
  try {
    const { imports, scopes } = JSON.parse(json) as { imports?: unknown; scopes?: unknown };
    return [imports, ...valuesOf(scopes)]
      .flatMap(valuesOf)
      .filter((url): url is string => typeof url === 'string' && URL_SPECIFIER.test(url) && !url.endsWith('/'));
  } catch {
    return [];
  }
}

function isWordCode(code: number): boolean {
  const lower = code | 0x20;
  return (
    (lower >= 0x61 && lower <= 0x7a) || (code >= 0x30 && code <= 0x39) || code === 0x24 || code === 0x5f || code > 0xa0
  );
}

function expectsExpression(last: string): boolean {
  return isWordCode(last.charCodeAt(0)) ? BEFORE_EXPRESSION.has(last) : last !== ')' && last !== ']';
}

function commentEnd(code: string, secondAt: number): number {
  if (code[secondAt] === '*') {
    const end = code.indexOf('*/', secondAt + 1);
    return end < 0 ? code.length : end + 2;
  }
  LINE_END.lastIndex = secondAt;
  return LINE_END.test(code) ? LINE_END.lastIndex : code.length;
}

/** The offset of the closing quote, a template's next `${`, or the line end that spoils a string. */
function scriptStringEnd(code: string, from: number, quote: string): number {
  for (let at = from; at < code.length; at++) {
    const character = code[at];
    if (character === '\\') at += code.startsWith('\r\n', at + 1) ? 2 : 1;
    else if (character === quote) return at;
    else if (quote === '`' ? character === '$' && code[at + 1] === '{' : character === '\n') return at;
  }
  return code.length;
}

function regexEnd(code: string, from: number): number {
  let inClass = false;
  for (let at = from; at < code.length; at++) {
    const character = code[at];
    if (character === '\\') at++;
    else if (character === '[' || character === ']') inClass = character === '[';
    else if (character === '\n' || (character === '/' && !inClass)) return at + 1;
  }
  return code.length;
}
