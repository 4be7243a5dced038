import { lazyRequire } from '../../system/process.ts';
import { parseSeedUrl } from '../seed-url.ts';
import { UNREADABLE } from '../text-file.ts';

const tldts = lazyRequire<typeof import('tldts')>('tldts');

/** What one line or cell holds. Both lists are empty for ordinary text. */
export interface FoundAddresses {
  urls: string[];
  reasons: string[];
}

const WEB_SCHEME = /^https?:/i;
/** Names that are valid on private networks, though no registry lists them. */
const PRIVATE_SUFFIX = /(?:^|\.)localhost$|\.(?:test|example|invalid|local|internal|lan|home|corp|intranet)$/;
/** Top-level domains that more often end a file name. */
export const FILE_NAME = /^(?!www\.)[^/]+\.(?:zip|mov|md|py|sh|rs|ps|so|cc|ai|java)$/i;
const CLOSERS: Readonly<Record<string, string>> = {
  '"': '"',
  "'": "'",
  '`': '`',
  '<': '>',
  '“': '”',
  '‘': '’',
  '«': '»',
};

const CUT_AT_SPACE =
  'The address is taken to end at the space. Write the space as %20 if it goes on, or put # before a note.';

/**
 * In a title, a site's name is only mentioned: "Pages to save from example.com".
 * A cell has its own bounds, so a space in its path does not end the address.
 */
export function findInText(text: string, mayBeTitle: boolean, isCell: boolean): FoundAddresses {
  const isLoneAddress = /^(?:https?:\/\/[^\s,;|"<>)]+|[\w.-]+(?:\/[^\s,;|"<>)]*)?)$/.test(text) && isAddress(text);
  if (isLoneAddress) return parseAll([text]);

  const comment = text.search(/\s(?:#|\/\/\s)/);
  const content = withoutMarkup(comment < 0 ? text : text.slice(0, comment).trimEnd());
  const words = content.split(/\s+/).flatMap(splitWord);
  const isProse = words.length > 1;
  const tokens = words.map((word) => stripWrapping(word, isProse)).filter((token) => /[\p{L}\d]/u.test(token));
  const [first = ''] = tokens;
  const addresses = tokens.filter(isAddress);

  // One space after a path, then more text: the rest of the address, or a note on it.
  const mayGoOn = content.length < 2000 && /^[^\s"'<([]*[^/\s]\/\S*[^/\s] [^\s|][^\t\n]*$/.test(content);
  if (mayGoOn && addresses[0] === first && !addresses.slice(1).some((token) => /\/|^www\./i.test(token))) {
    const isAlone = addresses.length === 1;
    const isFileName = isAlone && /\/[^/.?\s]+ [^"<>()|,;]*\.[a-z]\w{1,4}$/i.test(content);
    const looksLikeNote = /^\S+(?: [([–—-]|\.(?:html?|php|pdf) )/i.test(content);
    if (isFileName || (isCell && !looksLikeNote)) return parseAll([content]);
    const found = parseAll([first]);
    if (isAlone || isCell) return found.urls.length > 0 ? { ...found, reasons: [CUT_AT_SPACE] } : found;
  }
  const isCutCell = isCell && addresses.length === 1 && /^https?:\/\/[^/\s]+\/\S*\s+\S/i.test(text);
  if (isCutCell && addresses[0] === first) {
    const found = parseAll(addresses);
    return found.urls.length > 0 ? { ...found, reasons: [CUT_AT_SPACE] } : found;
  }
  if (addresses.length === tokens.length) return parseAll(addresses);
  const full = addresses.filter((token) => /\/|^www\.|@/i.test(token));
  if (full.length > 0) return parseAll(full);
  if (mayBeTitle && tokens.length > 2 && addresses[0] !== first) return parseAll([]);
  return parseAll(addresses.filter((token) => !FILE_NAME.test(token)));
}

/** In HTML or XML, a namespace or a DTD is no address to crawl, and &amp; stands for &. */
function withoutMarkup(text: string): string {
  if (!/<[a-z!][\w:]*[\s>]/i.test(text)) return text;
  return text.replace(/<!DOCTYPE[^<>]*>?|\b(?:xmlns(?::\w+)?|xsi:\w+)="[^"]*"/gi, '').replaceAll('&amp;', '&');
}

function parseAll(addresses: string[]): FoundAddresses {
  const found: FoundAddresses = { urls: [], reasons: [] };
  for (const address of addresses) {
    const result = parseSeedUrl(address);
    if ('url' in result) found.urls.push(result.url);
    else found.reasons.push(result.problem);
  }
  return found;
}

/** Splits at a delimiter only where it cannot be inside an address: before another one, or before any path. */
function splitWord(word: string): string[] {
  return word.split(/[,;|](?=["'<]?(?:https?:\/\/|www\.))/i).flatMap((piece) => {
    const head = /^(?:[^/]*:\/\/)?[^/?#]*/.exec(piece)?.[0] ?? '';
    const isCredentials = /:(?!\/\/)/.test(head) && head.includes('@');
    if (isCredentials) return [piece];
    const parts = head.split(/[,;|，、]/);
    // A mistyped scheme (http;//) stays whole, to be reported.
    if (parts.length === 2 && parts[1] === '' && piece.startsWith('//', head.length)) return [piece];
    return [...parts.slice(0, -1), `${parts.at(-1)}${piece.slice(head.length)}`].filter((part) => part !== '');
  });
}

/** Takes an address out of quotes, brackets, Markdown, HTML or a spreadsheet formula. */
function stripWrapping(word: string, isProse: boolean): string {
  const lead = /^(?:.{0,2000}?\]\(|[^/]{0,200}?[^a-z/](?=https?:\/\/)|["'`<“‘«([•*]+)/i.exec(word)?.[0] ?? '';
  const token = word.slice(lead.length);
  const closer = lead.endsWith('>') ? '<' : CLOSERS[lead.at(-1) ?? ''];
  const closedAt = closer === "'" ? token.lastIndexOf(closer) : closer ? token.indexOf(closer) : -1;
  if (closedAt >= 0) return token.slice(0, closedAt);

  let end = token.length;
  const strayClosers = [')(', '][', '><'].filter(
    ([close = '', open = '']) => token.split(close).length > token.split(open).length,
  );
  const trailing = `,;|${isProse || lead ? '.:!"”。' : ''}`;
  for (; end > 0; end--) {
    const last = token.charAt(end - 1);
    const stray = strayClosers.findIndex((pair) => pair.startsWith(last));
    if (stray >= 0) strayClosers.splice(stray, 1);
    else if (!trailing.includes(last)) break;
  }
  return token.slice(0, end);
}

export function firstWord(cell: string): string {
  return stripWrapping(/^\S*/.exec(cell)?.[0] ?? '', false);
}

/** Whether the word is meant as an address, valid or not. Without a scheme, it needs a host name that can exist. */
export function isAddress(word: string): boolean {
  if (/\s/.test(word)) return false;
  if (/^(?:[a-z][a-z0-9+-]*:\/|https?[;.]?\/\/)/i.test(word) && !/^[a-z]:/i.test(word)) return true;
  if (WEB_SCHEME.test(word)) return true;
  if (/^(?!mailto:)[^:/@]+:[^/]*@[\w[]/i.test(word)) return true;
  if (!/[.:。]|^localhost/i.test(word)) return false;
  if (word.includes(UNREADABLE)) return /\.[a-z]/i.test(word);
  // Most names are plain ASCII, and need no second trip through the URL parser.
  const plainHost = /^(?:[a-z0-9-]+\.)+[a-z]+(?=\/|$)/.exec(word)?.[0];
  if (plainHost && tldts().parse(plainHost, { extractHostname: false }).isIcann) return true;
  const result = parseSeedUrl(word);
  if ('problem' in result) return false;
  const { hostname, isIp, isIcann } = tldts().parse(result.url);
  const hasPortAndPath = /^[a-z][\w.-]*:\d{2,5}\//i.test(word);
  return isIp || (isIcann && hostname?.includes('.')) || PRIVATE_SUFFIX.test(hostname ?? '') || hasPortAndPath;
}

export function merge(parts: FoundAddresses[]): FoundAddresses {
  return { urls: parts.flatMap(({ urls }) => urls), reasons: parts.flatMap(({ reasons }) => reasons) };
}
