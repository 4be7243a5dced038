// What a trap is, and the simplest kind: a path that repeats itself.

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
export const REPEATS = 4;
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
