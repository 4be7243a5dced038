import { decodeLeniently } from '../protocol/url.ts';
import { resemblesInterstitial } from './interstitials/generic.ts';
import type { ThinPage } from './job.ts';
import { resolveUrl } from './links/url.ts';
import type { Outline } from './outline.ts';

const MAX_THIN_CHARS = 600;
const MAX_THIN_LINKS = 12;
const MAX_PICTURES = 24;
const MAX_PIECE_CHARS = 600;

const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}';
const CHANGES_EACH_TIME = new RegExp(
  [
    '\\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\\b',
    '\\b\\d{1,3}(?:\\.\\d{1,3}){3}\\b',
    // A date counts only with a time of day: alone, it is what tells one diary page from the next.
    `(?:\\b\\d{1,4}[-/.]\\d\\d?[-/.]\\d{1,4}[t ,]{1,2}|\\b(?:[a-z]{3}, )?\\d\\d? ${MONTH} \\d{4},? |\\b)\\d\\d?:\\d\\d(?::\\d\\d(?:[.,]\\d{1,9})?)?(?![:\\d]{2})(?:z\\b| ?(?:[ap]m|utc|gmt)\\b|[+-]\\d\\d:?\\d\\d)?`,
    '\\b[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,7}',
  ].join('|'),
  'gi',
);
const MAY_HOLD_ID = /\d[\w.:-]|[\w:-]\d/;
/** A word with a short number, such as `page12`, is a name and not an id. */
const NUMBERED_WORD = /^(?![a-f]+\d)(?=[a-z]*[aeiouy])[A-Za-z][a-z]{3,}\d{1,4}$/;

/** What to compare with other pages of the site, or null if this page has substance of its own. */
export function describeThinPage(page: Outline, url: string, pageLinks: string[]): ThinPage | null {
  if (page.text.length >= MAX_THIN_CHARS || pageLinks.length > MAX_THIN_LINKS) return null;
  const ownAddresses = echoesOf(url);
  const origin = url.slice(0, url.indexOf('/', 'https://'.length));
  const shorten = (link: string): string => (link.startsWith(`${origin}/`) ? link.slice(origin.length) : link);
  const clean = (text: string): string => withoutIds(withoutAny(text.slice(0, MAX_PIECE_CHARS), ownAddresses));
  const interstitialLike = resemblesInterstitial(page);
  const pictures = page.pictures.slice(0, MAX_PICTURES).map((picture) => {
    const address = shorten(resolveUrl(picture, url) ?? picture).slice(0, MAX_PIECE_CHARS);
    // The id in a photo's name is all that tells gallery pages apart; an interstitial's picture gets a new id each time.
    return interstitialLike ? clean(address) : address.replace(/\?.*/, (query) => withoutIds(query, 10));
  });
  const words =
    clean(page.text)
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return {
    shape: [
      clean(page.title).replace(/\s+/g, ' ').trim(),
      ...new Set([...pageLinks.map(shorten).map(clean), ...pictures]),
    ].join('\n'),
    words: [...new Set(words)],
    interstitialLike,
  };
}

/** The ways in which a page may echo its own address, longest first. */
function echoesOf(url: string): string[] {
  const { pathname, search } = new URL(url);
  const paths = [pathname + search, pathname].filter((path) => path !== '/');
  const spellings = paths.flatMap((path) => [path, encodeURIComponent(path), decodeLeniently(path)]);
  return [...new Set([encodeURIComponent(url), ...spellings])].sort((a, b) => b.length - a.length);
}

/** `/p/1` is not taken out of `/p/12`. */
function withoutAny(text: string, addresses: string[]): string {
  return addresses.reduce(
    (rest, address) =>
      rest.replaceAll(address, (match, at: number) => (/[\w/%-]/.test(rest[at + match.length] ?? '') ? match : '')),
    text,
  );
}

function withoutIds(text: string, minIdChars = 6): string {
  if (!MAY_HOLD_ID.test(text)) return text;
  return text
    .replace(CHANGES_EACH_TIME, '')
    .replace(/[\w-]{20,}/g, (run) => (/\d/.test(run) && /[a-z][A-Z]/.test(run) ? '' : run))
    .replace(/[a-z\d]+/gi, (run) =>
      run.length >= minIdChars && /\d/.test(run) && !NUMBERED_WORD.test(run) ? '' : run,
    );
}
