import { nameSet } from './markup/ascii.ts';
import type { MarkupSource } from './markup/source.ts';
import { BLOCK_ELEMENTS, collapseSpace } from './text.ts';

/** A page's content as hashes, by which a crawl tells what is new. The order of lines does not count. */
export interface Fingerprint {
  /** One for each line of text, link text, picture and block of data, beside its length as prose. */
  lines: number[];
  lineChars: number[];
  whole: number;
  /** The same without the page's own number and its pager, so that it is equal for all pages past a list's end. */
  withoutPager: number;
}

const MAX_LINES = 5000;
const HASH_RANGE = 2 ** 52;
/** Shorter scripts hold settings and tokens that change with each view. Longer ones may hold the content. */
const DATA_SCRIPT_CHARS = 4000;
/** What a picture is worth in text. One with a query may be a counter or a CAPTCHA, and is worth nothing. */
const PICTURE_CHARS = 1000;
const MEDIA = nameSet('img video audio source iframe embed');
const UNREAD = nameSet('style textarea iframe noembed noframes');
const HEADINGS = nameSet('title h1 h2 h3 h4 h5 h6');
const CHANGES_EACH_VIEW =
  /\b\d\d?:\d\d:\d\d(?:\.\d+)?|\b\d+\.\d+ ?(?:ms|s|secs?|seconds)\b|\b(?:visitors?|visits|hits|views|online|queries):? \d[\d,.]*|\b\d[\d,.]{0,12} (?:visitors?|visits|hits|views|users online|queries)\b/gi;
const PAGE_WORD = '(?:page|seite|pagina|p\\S{1,2}gina|strona|sayfa|sida|side|sivu|oldal|strana|halaman|p\\.)';
const PAGE_NUMBER = new RegExp(`\\b${PAGE_WORD} ?#?\\d+(?: ?(?:of|von|de|sur|di|/) ?\\d+)?`, 'gi');
const PAGER_LINE = new RegExp(
  `^\\W*(?:(?:you are on |current |go to |next |previous )?${PAGE_WORD}|showing|displaying|results|items)\\W*(?:(?:\\d+(?!\\d)|to|of|page|results|items|entries)\\W*){1,8}$`,
  'i',
);

/** 52 bits, from two multiplicative hashes. It runs for each line, where a call into `crypto` costs ten times as much. */
export function hashOf(text: string): number {
  let [low, high] = [0x811c9dc5, 0x2545f491];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    low = Math.imul(low ^ code, 0x01000193);
    high = Math.imul(high + code, 0x5bd1e995) ^ (high >>> 15);
  }
  return ((high ^ (high >>> 13)) & 0xfffff) * 2 ** 32 + ((low ^ (low >>> 16)) >>> 0);
}

export function fingerprintPage(source: MarkupSource, url: string): Fingerprint {
  const print: Fingerprint = { lines: [], lineChars: [], whole: 0, withoutPager: 0 };
  const ownNumbers: string[] = url.slice(url.indexOf('/', 'https://'.length)).match(/\d+/g) ?? [];

  // The same words count anew in another role: a product's heading is not its link in a list.
  const add = (role: string, text: string): void => {
    const hash = hashOf(role + text);
    print.whole = (print.whole + hash) % HASH_RANGE;
    const kept = /\d/.test(text) ? withoutPaging(role, text, ownNumbers) : text;
    if (kept !== '') print.withoutPager = (print.withoutPager + (kept === text ? hash : hashOf(kept))) % HASH_RANGE;
    if (print.lines.length === MAX_LINES) return;
    print.lines.push(hash);
    const isPicture = role === 'src' && !text.includes('?');
    print.lineChars.push(isPicture ? PICTURE_CHARS : role === '' || role === 'a' ? text.length : 0);
  };

  const tokens = source.tokenize();
  let [line, role, isData] = ['', '', false];
  const endLine = (): void => {
    const text = line === '' ? '' : collapseSpace(line).replace(CHANGES_EACH_VIEW, '');
    if (text !== '') add(role, text);
    line = '';
  };
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (role === 'script') {
        if (isData || tokens.textEnd - tokens.textStart > DATA_SCRIPT_CHARS) add(role, tokens.text());
      } else if (role !== 'unread') line += tokens.text();
      continue;
    }
    const { name } = tokens;
    const ownRole = UNREAD.has(name) ? 'unread' : name === 'a' || name === 'script' || HEADINGS.has(name) ? name : '';
    if (ownRole !== '' || BLOCK_ELEMENTS.has(name)) endLine();
    if (ownRole !== '') role = token === 'start' && !tokens.selfClosed ? ownRole : '';
    if (token === 'end') continue;
    if (name === 'script') isData = /json/i.test(tokens.attribute('type') ?? '');
    const picture = MEDIA.has(name) && (tokens.attribute('data-src') ?? tokens.attribute('src'));
    if (picture) add('src', picture);
  }
  endLine();
  // With lines left out, the whole stands in for them.
  if (print.lines.length === MAX_LINES) print.lines[MAX_LINES - 1] = print.whole;
  return print;
}

function withoutPaging(role: string, text: string, ownNumbers: string[]): string {
  if (/^\W*\d+\W*$/.test(text)) return role === 'a' || ownNumbers.includes(text.replace(/\D/g, '')) ? '' : text;
  if (text.length < 80 && PAGER_LINE.test(text)) return '';
  return HEADINGS.has(role) ? text.replace(PAGE_NUMBER, '') : text;
}
