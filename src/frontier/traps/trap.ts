// What a trap is, and the kinds that need no memory: a path that repeats itself, and a query that grows.

export interface Trap {
  /** A plain sentence. */
  reason: string;
  /** An RE2 expression over the whole URL, to offer as an exclusion. The same for all URLs of one trap. */
  pattern: string;
}

export function quote(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

export function hostPattern(url: URL): string {
  return `^https?://${quote(url.host)}`;
}

/** Three is common in honest paths, such as /project/project/src/project. */
const REPEATS = 4;
/** Numbers and short names repeat in tiles and hashed folders, such as /0/0/0/0/1.png. */
const SHORT_SEGMENT_REPEATS = 10;
const MAX_SEGMENTS = 40;
const TOKEN_SEGMENT = String.raw`(?:[0-9A-Fa-f]{24,}|\([A-Z]\([^/?]+\)\))`;
const IS_TOKEN_SEGMENT = new RegExp(`^${TOKEN_SEGMENT}$`);

export function findRepeatingPath(url: URL): Trap | null {
  const segments = url.pathname.split('/').slice(1);
  if (segments.length < REPEATS) return null;
  const repeated = (segment: string, times: number): string =>
    `${hostPattern(url)}(?:(?:/[^/?]*)*/${segment}){${times}}(?:[/?]|$)`;

  const counts = new Map<string, number>();
  for (const segment of segments) {
    const count = (counts.get(segment) ?? 0) + 1;
    counts.set(segment, count);
    if (count >= REPEATS && count === (/^(?:.{0,2}|\d+)$/.test(segment) ? SHORT_SEGMENT_REPEATS : REPEATS)) {
      return {
        reason: `The path keeps repeating "/${segment}", as it does when a relative link is broken.`,
        pattern: repeated(quote(segment), count),
      };
    }
  }
  if (segments.filter((segment) => IS_TOKEN_SEGMENT.test(segment)).length >= REPEATS) {
    return { reason: 'Session ids are piling up in the path.', pattern: repeated(TOKEN_SEGMENT, REPEATS) };
  }
  if (segments.length >= MAX_SEGMENTS) {
    return {
      reason: `The path has grown to ${MAX_SEGMENTS} levels or more.`,
      pattern: `${hostPattern(url)}(?:/[^/?]*){${MAX_SEGMENTS}}`,
    };
  }
  return null;
}

export const SESSION_NAME = /^(?:[a-z_.]*sess(?:ion)?_?(?:id)?|sid|cfid|cftoken|oscsid|zenid)$/i;
const ESCAPED_AGAIN = '%252525|(?:amp(?:;|%3[Bb])){3}';
const IS_ESCAPED_AGAIN = new RegExp(ESCAPED_AGAIN);
const MAX_GROWN_VALUE_CHARACTERS = 300;

export function findGrowingParameter(url: URL, referrer: string | null): Trap | null {
  const target = url.pathname + url.search;
  if (IS_ESCAPED_AGAIN.test(target)) {
    return {
      reason: 'The address is escaped again at every step, as when a page links to itself with a return address.',
      pattern: `${hostPattern(url)}/.*(?:${ESCAPED_AGAIN})`,
    };
  }
  if (!target.includes('=')) return null;

  const before = referrer?.startsWith(url.origin) ? valuesByName(referrer.slice(url.origin.length)) : null;
  for (const [name, values] of valuesByName(target)) {
    const earlier = before?.get(name) ?? [];
    // A long list (id=1&id=2&…) is honest when it appears all at once.
    const grewByLink = earlier.length >= 2 && earlier.length < values.length;
    const isOneValue = new Set(values).size === 1 && !/\[|%5B/i.test(name);
    if (values.length >= REPEATS && (grewByLink || isOneValue || SESSION_NAME.test(name))) {
      return {
        reason: `The parameter "${name}" is added again at every step.`,
        pattern: `${hostPattern(url)}(?:.*[/?&;]${quote(name)}=){${REPEATS}}`,
      };
    }
    const growth = describeGrowth(earlier[0] ?? '', values[0] ?? '');
    if (growth) {
      return {
        reason: `The value of "${name}" grows at every step.`,
        pattern: `${hostPattern(url)}.*[/?&;]${quote(name)}=${growth}`,
      };
    }
  }
  return null;
}

/** Includes path parameters (;jsessionid=…) and those of addresses nested without escaping. */
function valuesByName(target: string): Map<string, string[]> {
  const byName = new Map<string, string[]>();
  for (const [, name = '', value = ''] of target.matchAll(/[/?&;]([^/?&;=]+)=(?=([^?&;]*))/g)) {
    const values = byName.get(name);
    if (values) values.push(value);
    else byName.set(name, [value]);
  }
  return byName;
}

/** Returns a pattern for the value if it is the earlier one with yet more of the same. */
function describeGrowth(earlier: string, value: string): string | null {
  if (earlier === '' || value.length <= earlier.length || !value.startsWith(earlier)) return null;
  const added = value.slice(earlier.length);
  if (added.length > 1 && /\D/.test(added) && value.endsWith(added.repeat(REPEATS))) {
    return `[^&]*(?:${quote(added)}){${REPEATS}}`;
  }
  return earlier.length >= MAX_GROWN_VALUE_CHARACTERS ? `[^&]{${MAX_GROWN_VALUE_CHARACTERS}}` : null;
}
