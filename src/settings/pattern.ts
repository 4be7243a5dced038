import { domainToUnicode } from 'node:url';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { browserSpelling, pageUrlOf } from '../protocol/url.ts';
import { lazyRequire } from '../system/process.ts';
import { compileBacktracking } from './backtracking.ts';

const re2 = lazyRequire<typeof import('re2js')>('re2js');

/** A quotation, a class, an escape, the "?" of a query with the character before it, or a space. */
const TOKEN = /\\Q.*?(?:\\E|$)|\[(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\(?:x\w\w|u\w{4}|[pP]\w|\d+|.)|[\w/]\?(?=[\w.%-]+=)| /gs;
const NAMES_NON_ASCII = /[^\0-\x7f]|\\p|\\u(?!00[0-7])|\\x(?:\{\w{3}|\{?[89a-f])/i;
const NEGATES = /\(\?<?!|\[\^|\\P/;
const HAS_QUERY = /[^(]\?[^=?\s]+=/;

export interface UrlPattern {
  source: string;
  /** Takes a URL in stored form. Throws a `UsageError` if the pattern cannot be decided for it. */
  test(url: string): boolean;
}

/** A user's regular expression, in a form that cannot hang, and whose answer depends on the text alone. */
function compilePattern(source: string): { test(text: string): boolean | null } {
  try {
    return re2().RE2JS.compile(source);
  } catch {
    try {
      return { test: compileBacktracking(new RegExp(source).source) };
    } catch (error) {
      const cause = messageOf(error).split(': ').at(-1);
      throw new UsageError(
        `"${source}" is not a regular expression (${cause}). Write .* for "anything", and \\ before a literal . ? * ( or [.`,
      );
    }
  }
}

/** Decodes the percent escapes and Punycode of non-ASCII letters. */
function toUnicode(text: string): string {
  return text
    .replace(/(?:%[c-f][\da-f](?:%[89ab][\da-f])+)/gi, (escapes) => {
      const letter = Buffer.from(escapes.replaceAll('%', ''), 'hex').toString();
      return letter.includes('\ufffd') ? escapes : letter;
    })
    .replace(/\bxn--[a-z\d-]+/g, (label) => domainToUnicode(label) || label)
    .normalize();
}

/** Lets a space, `|` and `^` match their escapes, and a query's "?" itself. Done inside the pattern, so that negations hold. */
function widened(source: string): string {
  return source.replace(TOKEN, (token) => {
    if (/^[\w/]\?$/.test(token)) return `(?:${token[0]}\\??)?`;
    if (/^(?:\\[|^]|\[\|\])$/.test(token)) return `(?:${token}|${encodeURIComponent(token.charAt(1))})`;
    if (token.startsWith('\\Q')) return token.replaceAll(' ', '%20');
    return /^(?:\\? |\\s|\[(?!\^).*(?: |\\s).*)$/s.test(token) ? `(?:${token}|%20)` : token;
  });
}

function asExpression(source: string): (url: string) => boolean | null {
  // Mistakes are reported in the user's own text.
  compilePattern(source);
  const stored = compilePattern(widened(source));
  if (!NAMES_NON_ASCII.test(source)) return (url) => stored.test(url);
  const shown = compilePattern(widened(toUnicode(source)));
  // "Not zoë" is true of every stored URL, so a pattern that negates is tried on the decoded URL alone.
  if (NEGATES.test(source)) return (url) => shown.test(toUnicode(url));
  return (url) => shown.test(toUnicode(url)) || stored.test(url);
}

/** A pasted URL, or a part of one with its query, taken letter for letter. */
function asPasted(source: string): ((url: string) => boolean) | null {
  const [, start, text = '', end] = /^(\^)?(.*?)(\$)?$/s.exec(source) ?? [];
  const isWhole = /^https?:\/\//i.test(text) && URL.parse(text) !== null;
  if (text.includes('\\') || !(isWhole || HAS_QUERY.test(text))) return null;
  const wanted = toUnicode(isWhole ? browserSpelling(pageUrlOf(text)) : text.replaceAll(' ', '%20'));
  const literal = new RegExp(`${start ?? ''}${wanted.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')}${end ?? ''}`);
  return (url) => literal.test(toUnicode(browserSpelling(url)));
}

/** A pattern that matches URLs as they are stored, as the app shows them, and as a user pastes them. */
export function compileUrlPattern(source: string): UrlPattern {
  const pasted = asPasted(source);
  let expression: (url: string) => boolean | null = () => false;
  try {
    expression = asExpression(source);
  } catch (error) {
    // A query such as ?q=c++ is no regular expression.
    if (!pasted || !/^https?:\/\/[^(|[*]*\?/i.test(source)) throw error;
  }
  return {
    source,
    test(url) {
      const isMatch = pasted?.(url) || expression(url);
      if (isMatch !== null) return isMatch;
      throw new UsageError(
        `The pattern ${source} takes too many steps on ${url.slice(0, 200)}. Write it without nested repeats or back-references.`,
      );
    },
  };
}
