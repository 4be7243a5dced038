/**
 * robots.txt, as RFC 9309 defines it.
 *
 * The robots-parser package (version 3) is not used because it disagrees with 12 of the 378 standard cases in
 * Google's robotstxt-spec-test suite, and on 6 of those the suite and the RFC agree with each other.
 */
import { trimBlanks } from '../archive/http-head.ts';

export interface RobotsRules {
  /** null when allowed, else the deciding line, like "Disallow: /no". */
  forbids(url: URL): string | null;
  crawlDelaySeconds: number | null;
  /** As written, so they may be relative or invalid. */
  sitemaps: string[];
}

interface Rule {
  allows: boolean;
  written: string;
  /** The literal text before the first `*`. */
  prefix: string;
  /** The literal text after each `*`. */
  pieces: string[];
  anchored: boolean;
  /** The higher rank decides: the longer pattern, then Allow. */
  rank: number;
}

/** Everything that the file says to one user agent, over all the groups that name it. */
interface Audience {
  named: boolean;
  rules: Rule[];
  crawlDelaySeconds: number | null;
}

/** Never throws: lines that make no sense are skipped. The caller caps the size of `body`. */
export function parseRobots(body: Uint8Array, productToken: string): RobotsRules {
  const ours: Audience = { named: false, rules: [], crawlDelaySeconds: null };
  const anyone: Audience = { named: false, rules: [], crawlDelaySeconds: null };
  const sitemaps = new Set<string>();
  const ourToken = productToken.toLowerCase();
  const group = new Set<Audience>();
  // Crawl-delay may not end a group, yet its author means only the agents named directly above it.
  const delayGroup = new Set<Audience>();
  let groupHasRules = false;
  let groupHasDelay = false;

  for (const [key, value] of records(body)) {
    if (key === 'user-agent') {
      if (groupHasRules) group.clear();
      if (groupHasRules || groupHasDelay) delayGroup.clear();
      groupHasRules = groupHasDelay = false;
      const token = /^(?:\*(?![^ \t])|[a-z_-]+)/.exec(value.toLowerCase())?.[0];
      const audience = token === '*' ? anyone : token === ourToken ? ours : null;
      if (!audience) continue;
      audience.named = true;
      group.add(audience);
      delayGroup.add(audience);
    } else if (key === 'allow' || key === 'disallow') {
      groupHasRules = true;
      if (value === '') continue;
      for (const audience of group) audience.rules.push(compileRule(key === 'allow', value));
    } else if (key === 'crawl-delay') {
      groupHasDelay = true;
      const seconds = parseDelaySeconds(value);
      if (seconds === null) continue;
      for (const audience of delayGroup) {
        audience.crawlDelaySeconds = Math.max(seconds, audience.crawlDelaySeconds ?? 0);
      }
    } else if (key === 'sitemap' && value !== '') {
      sitemaps.add(octetsToText(value));
    }
  }

  const { rules, crawlDelaySeconds } = ours.named ? ours : anyone;
  const decide = indexRules(rules);
  return {
    forbids(url: URL): string | null {
      if (rules.length === 0 || (url.pathname === '/robots.txt' && url.search === '')) return null;
      const rule = decide(normalise(pathAndQuery(url)));
      return rule && !rule.allows ? `Disallow: ${octetsToText(rule.written)}` : null;
    },
    crawlDelaySeconds,
    sitemaps: [...sitemaps],
  };
}

/** Misspellings whose meaning is beyond doubt. Reading them errs on the side of the site's wishes. */
const MISSPELT_KEYS: ReadonlyMap<string, string> = new Map([
  ['useragent', 'user-agent'],
  ['user agent', 'user-agent'],
  ['dissallow', 'disallow'],
  ['dissalow', 'disallow'],
  ['disalow', 'disallow'],
  ['crawldelay', 'crawl-delay'],
  ['crawl delay', 'crawl-delay'],
  ['site-map', 'sitemap'],
]);

/** Yields lower-case keys and their values. Values hold one character per octet, as the RFC compares octets. */
function* records(body: Uint8Array): Generator<[key: string, value: string]> {
  let bytes = Buffer.from(body.buffer, body.byteOffset, body.byteLength);
  // Windows Notepad calls this encoding "Unicode".
  if (bytes[0] === 0xff && bytes[1] === 0xfe) bytes = Buffer.from(bytes.toString('utf16le', 2));
  const text = bytes.toString('latin1').replace(/^\xEF(?:\xBB\xBF?)?/, '');
  for (const line of text.split(/[\r\n]+/)) {
    const hash = line.indexOf('#');
    const record = trimBlanks(hash < 0 ? line : line.slice(0, hash));
    const match = /^([a-z-]+(?: agent| delay)?)(?:[ \t]*:|[ \t](?=[ \t]*[^ \t]+$))/i.exec(record);
    if (!match?.[1]) continue;
    const key = match[1].toLowerCase();
    yield [MISSPELT_KEYS.get(key) ?? key, trimBlanks(record.slice(match[0].length))];
  }
}

function octetsToText(octets: string): string {
  return Buffer.from(octets, 'latin1').toString('utf8');
}

function parseDelaySeconds(value: string): number | null {
  const number = /^(\d+(?:[.,]\d*)?|\.\d+)[ \t]*(?:s|secs?|seconds?)?$/i.exec(value)?.[1];
  const seconds = Number(number?.replace(',', '.'));
  return Number.isFinite(seconds) && seconds > 0 ? seconds : null;
}

function pathAndQuery(url: URL): string {
  // `search` is empty for a bare "?", which a rule such as /*? must still see.
  const hasBareQuery = url.search === '' && url.href.split('#', 1)[0]?.endsWith('?');
  return url.pathname + (hasBareQuery ? '?' : url.search);
}

/**
 * Gives patterns and URLs one spelling. Literal `*` and `$` become escapes, which is how a pattern names them.
 * So does `'`, because the URL parser escapes it in queries.
 */
function normalise(octets: string): string {
  return octets.replace(/%[0-9a-f]{2}|[^\w.~:/?[\]@!&()+,;=%-]/gi, (found) => {
    const code = found.length === 3 ? Number.parseInt(found.slice(1), 16) : found.charCodeAt(0);
    const character = String.fromCharCode(code);
    return /[\w.~-]/.test(character) ? character : `%${code.toString(16).toUpperCase().padStart(2, '0')}`;
  });
}

function compileRule(allows: boolean, written: string): Rule {
  const anchored = written.endsWith('$');
  const literals = (anchored ? written.slice(0, -1) : written).split('*').map(normalise);
  const octetCount = literals.join('*').length + Number(anchored);
  const [prefix = '', ...pieces] = literals;
  return {
    allows,
    written,
    prefix,
    pieces: pieces.filter((piece, index) => piece !== '' || index === pieces.length - 1),
    anchored,
    rank: octetCount * 2 + Number(allows),
  };
}

/** `path` is known to start with the rule's prefix. The leftmost place for a piece is always best: no backtracking. */
function matchesAfterPrefix({ prefix, pieces, anchored }: Rule, path: string): boolean {
  let position = prefix.length;
  for (let index = 0; index < pieces.length; index++) {
    const piece = pieces[index] as string;
    if (anchored && index === pieces.length - 1) return path.length - piece.length >= position && path.endsWith(piece);
    const found = path.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return !anchored || position === path.length;
}

/** Files rules by literal prefix, so that a URL is tried only against those that can match it. */
function indexRules(rules: Rule[]): (path: string) => Rule | null {
  const byPrefix = new Map<string, Rule[]>();
  for (const rule of rules.toSorted((a, b) => b.rank - a.rank)) {
    const bucket = byPrefix.get(rule.prefix);
    if (bucket) bucket.push(rule);
    else byPrefix.set(rule.prefix, [rule]);
  }
  const prefixLengths = [...new Set(rules.map((rule) => rule.prefix.length))].sort((a, b) => b - a);

  return (path) => {
    let best: Rule | null = null;
    for (const length of prefixLengths) {
      const bucket = length <= path.length ? byPrefix.get(path.slice(0, length)) : undefined;
      if (!bucket) continue;
      for (const rule of bucket) {
        if (best && best.rank >= rule.rank) break;
        if (matchesAfterPrefix(rule, path)) best = rule;
      }
    }
    return best;
  };
}
