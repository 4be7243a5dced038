import { hostPattern, quote, REPEATS, type Trap } from './trap.ts';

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
