import { parse as parseHost } from 'tldts';
import { parseSeedUrl, stripInvisible } from './seed-url.ts';

export interface SeedProblem {
  /** Counted from 1. */
  line: number;
  /** With any password masked. */
  text: string;
  reason: string;
}

export interface SeedList {
  /** Normalised, in order, each once. */
  urls: string[];
  problems: SeedProblem[];
}

/** What one line or cell holds. Both lists are empty for ordinary text. */
interface Found {
  urls: string[];
  reasons: string[];
}

interface Row {
  line: number;
  text: string;
  /** A plain list has one cell a row. */
  cells: string[];
}

interface Table {
  delimiter: string;
  urlColumns: number[];
  width: number;
}

const SAMPLE_ROWS = 500;
const MAX_LINES_PER_CELL = 100;
const MAX_PROBLEM_CHARACTERS = 200;

const WEB_SCHEME = /^https?:/i;
const COMMENT = /^\s*(?:#(?!\d+[,;\t|])|\/\/(?:\s|\/|$|https?:)|<!--)/i;
const URL_HEADING =
  /^(?:[\p{L}]+[ _-])?(?:ur[li]|link|lien|enlace|seed|site|web ?(?:site|seite|page)?|homepage|domain|host|add?ress?e?)(?:e?s)?$/iu;
/** A heading further down a list, or a line of punctuation such as a rule or a code fence. */
const SECTION_HEADING = /^(?:[^/@]*:|\[[^/]*\]|[^\p{L}\d]*)$/u;
/** Names that are valid on private networks, though no registry lists them. */
const PRIVATE_SUFFIX = /(?:^|\.)localhost$|\.(?:test|example|invalid|local|internal|lan|home|corp|intranet)$/;
/** Top-level domains that more often end a file name. */
const FILE_NAME = /^(?!www\.)[^/]+\.(?:zip|mov|md|py|sh|rs|ps|so|cc|ai|java)$/i;
const CLOSERS: Readonly<Record<string, string>> = {
  '"': '"',
  "'": "'",
  '`': '`',
  '<': '>',
  '“': '”',
  '‘': '’',
  '«': '»',
};

/** Reads a list of addresses, pasted or saved as text, CSV or TSV. Never throws. */
export function readSeeds(text: string): SeedList {
  const lines = stripInvisible(text).split(/\r\n|[\r\n\u2028\u2029]/);
  const declared = /^"?sep=([^"])"?[,;\t]*$/i.exec(lines[0] ?? '')?.[1];
  if (declared) lines[0] = '';
  const table = findTable(lines, declared);

  const urls = new Set<string>();
  const problems: SeedProblem[] = [];
  // Text above the first address is a title or header, unless no address ever comes.
  const titles: SeedProblem[] = [];
  let inTitle = true;

  for (const row of readRows(lines, table?.delimiter)) {
    const isFirstRow = inTitle && titles.length === 0;
    const found = table ? findInRow(row, table, inTitle) : findInText(row.cells[0] ?? '', isFirstRow);
    for (const url of found.urls) urls.add(url);
    for (const reason of new Set(found.reasons)) problems.push(describeProblem(row, table, reason));
    if (found.urls.length > 0 || found.reasons.length > 0) inTitle = false;
    else if (inTitle || !isHeading(row, table)) {
      (inTitle ? titles : problems).push(describeProblem(row, table, explainNoAddress(row, table)));
    }
  }
  return { urls: [...urls], problems: inTitle ? titles.filter(({ text }) => !URL_HEADING.test(text)) : problems };
}

// Rows and columns

/** Skips blanks and comments. */
function* readRows(lines: string[], delimiter: string | undefined): Generator<Row> {
  for (let index = 0; index < lines.length; index++) {
    const text = lines[index] as string;
    if (COMMENT.test(text) || (delimiter !== ';' && /^\s*;+(?:\s|$)/.test(text))) continue;
    const line = index + 1;
    let cells: string[];
    if (delimiter && text.includes('"')) [cells, index] = splitQuoted(lines, index, delimiter);
    else cells = delimiter ? text.split(delimiter) : [unquote(text.trim())];
    cells = cells.map((cell) => cell.trim());
    const first = cells.find((cell) => cell !== '');
    if (first !== undefined && !/^#(?!\d+$|N\/A)/.test(first)) yield { line, text, cells };
  }
}

function unquote(text: string): string {
  const inner = text.length > 1 && text.startsWith('"') && text.endsWith('"') ? text.slice(1, -1) : null;
  return inner !== null && !inner.replaceAll('""', '').includes('"') ? inner.replaceAll('""', '"') : text;
}

/**
 * Splits one CSV record, and returns the index of its last line too. Unlike in a CSV parser, a quote that is not
 * closed properly is plain text: one stray quote in a typed list must not swallow the addresses below it.
 */
function splitQuoted(lines: string[], firstIndex: number, delimiter: string): [cells: string[], lastIndex: number] {
  const cells: string[] = [];
  let index = firstIndex;
  let rest: string | null = lines[index] ?? '';
  while (rest !== null) {
    const quoted = readQuotedCell(rest, lines, index, delimiter);
    if (quoted) ({ rest, index } = quoted);
    const end: number = rest.indexOf(delimiter);
    cells.push(quoted?.cell ?? (end < 0 ? rest : rest.slice(0, end)));
    rest = end < 0 ? null : rest.slice(end + 1);
  }
  return [cells, index];
}

function readQuotedCell(
  start: string,
  lines: string[],
  firstIndex: number,
  delimiter: string,
): { cell: string; rest: string; index: number } | null {
  const opening = /^ *"/.exec(start);
  if (!opening) return null;
  let cell = '';
  let text: string | undefined = start.slice(opening[0].length);
  for (let index = firstIndex; text !== undefined && index < firstIndex + MAX_LINES_PER_CELL; text = lines[++index]) {
    let quote = text.indexOf('"');
    while (quote >= 0 && text[quote + 1] === '"') quote = text.indexOf('"', quote + 2);
    if (quote < 0) {
      cell += `${text}\n`;
      continue;
    }
    const rest = text.slice(quote + 1).replace(/^ +/, '');
    if (rest !== '' && !rest.startsWith(delimiter)) return null;
    return { cell: (cell + text.slice(0, quote)).replaceAll('""', '"'), rest, index };
  }
  return null;
}

/** Returns null for a plain list, in which commas and semicolons may be parts of addresses. */
function findTable(lines: string[], declaredDelimiter: string | undefined): Table | null {
  for (const delimiter of declaredDelimiter ? [declaredDelimiter] : ['\t', ';', ',', '|']) {
    const sample: string[][] = [];
    for (const { cells } of readRows(lines, delimiter)) if (sample.push(cells) === SAMPLE_ROWS) break;
    const hasAddress = (cells: string[]): boolean => cells.some((cell) => isAddress(firstWord(cell)));
    const data = sample.filter(hasAddress);
    const split = data.filter((cells) => cells.length > 1);
    const width = commonest(split.map((cells) => cells.length));
    const above = sample.slice(0, sample.findIndex(hasAddress));
    const header = above.findLast((cells) => cells.length > 1 && cells.some((cell) => URL_HEADING.test(cell)));
    if (split.length === 0 || data.every((cells) => cells.every((cell) => cell === '' || isAddress(cell)))) {
      // Nothing but addresses: several on a line, as the plain reader expects, unless a header picks among them.
      if (!header || split.length === 0) continue;
    }
    const isTable =
      declaredDelimiter ||
      header ||
      (split.length > data.length * 0.6 &&
        (delimiter === '\t' || above.at(-1)?.length === width || !couldBeWholeAddresses(split)));
    if (isTable) return { delimiter, urlColumns: findUrlColumns(data, header), width: header?.length ?? width };
  }
  return null;
}

/** True when the rows read as well as addresses that hold the delimiter, like example.com/map/@51.5,-0.1,12z. */
function couldBeWholeAddresses(rows: string[][]): boolean {
  const isTail = (cell: string): boolean => !/^$|\s|^\p{Lu}\p{Ll}+$|^\d{4}-\d\d-\d\d$/u.test(cell);
  const fits = rows.filter(([first = '', ...tail]) => /^\S*[^/\s]\/\S*[^/\s]$/.test(first) && tail.every(isTail));
  if (fits.length < rows.length * 0.75) return false;
  // Addresses do not all end in the same number of plain words and numbers, except in queries and coordinates.
  const isRecord = ([first = '', ...tail]: string[]): boolean =>
    !/[?@]/.test(first) && tail.every((cell) => !/[/?=%]|\.[a-z]/i.test(cell));
  const isEven = rows.length >= 3 && rows.every((cells) => cells.length === rows[0]?.length);
  return !isEven || rows.filter(isRecord).length < rows.length * 0.6;
}

/** A column of full URLs outranks one of bare names, which may be brands (Booking.com) or files (notes.md). */
function findUrlColumns(data: string[][], header: string[] | undefined): number[] {
  const width = Math.max(...data.map((cells) => cells.length));
  const ranks = Array.from({ length: width }, (_, column): number => {
    const filled = data.map((cells) => cells[column] ?? '').filter((cell) => cell !== '');
    const addresses = filled.map(firstWord).filter(isAddress);
    if (addresses.length === 0) return 0;
    const isNamed = URL_HEADING.test(header?.[column] ?? '');
    if (!isNamed && addresses.length * 2 <= filled.length) return 1;
    if (addresses.some((cell) => cell.includes('/'))) return isNamed ? 6 : 5;
    if (isNamed) return 4;
    return addresses.every((cell) => FILE_NAME.test(cell)) ? 2 : 3;
  });
  const best = ranks.reduce((a, b) => Math.max(a, b), 0);
  return ranks.flatMap((rank, column) => (rank === best ? [column] : []));
}

function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
}

function findInRow({ cells }: Row, { delimiter, urlColumns, width }: Table, inTitle: boolean): Found {
  const mayBeTitle = inTitle && cells.filter((cell) => cell !== '').length === 1;
  const parts = urlColumns.map((column) => {
    let cell = cells[column] ?? '';
    // Surplus cells after the last column are the rest of an address that nobody quoted.
    if (column === width - 1 && cells.length > width && delimiter !== '\t' && /[^/]\/[^/]/.test(cell)) {
      cell = cells.slice(column).join(delimiter);
    }
    return findInText(cell, mayBeTitle);
  });
  const found = merge(parts);
  if (found.urls.length > 0 || found.reasons.length > 0) return found;
  // A row out of line with the others.
  const strays = cells.filter((cell) => cells.length === 1 || /^(?:https?:\/\/|www\.)\S+$/i.test(cell));
  return merge(strays.map((cell) => findInText(cell, mayBeTitle)));
}

function merge(parts: Found[]): Found {
  if (parts.length === 1) return parts[0] as Found;
  return { urls: parts.flatMap(({ urls }) => urls), reasons: parts.flatMap(({ reasons }) => reasons) };
}

// Addresses in free text

/** In a title, a site's name is only mentioned: "Pages to save from example.com". */
function findInText(text: string, mayBeTitle: boolean): Found {
  const isLoneAddress = /^(?:https?:\/\/[^\s,;|"<>)]+|[\w.-]+(?:\/[^\s,;|"<>)]*)?)$/.test(text) && isAddress(text);
  if (isLoneAddress) return parseAll([text]);

  const comment = text.search(/\s(?:#|\/\/\s)/);
  const content = comment < 0 ? text : text.slice(0, comment).trimEnd();
  const words = content.split(/\s+/).flatMap(splitWord);
  const isProse = words.length > 1;
  const tokens = words.map((word) => unwrap(word, isProse)).filter((token) => /[\p{L}\d]/u.test(token));
  const [first = ''] = tokens;
  const addresses = tokens.filter(isAddress);

  const isSpacedFileName = /^\S*[^/\s]\/(?:\S*\/)?[^/.?\s]+ [^"<>()|,;]*\.[a-z]\w{1,4}$/i;
  if (addresses.length === 1 && addresses[0] === first && content.length < 2000 && isSpacedFileName.test(content)) {
    return parseAll([content]);
  }
  if (addresses.length === tokens.length) return parseAll(addresses);
  const full = addresses.filter((token) => /\/|^www\.|@/i.test(token));
  if (full.length > 0) return parseAll(full);
  if (mayBeTitle && tokens.length > 2 && addresses[0] !== first) return parseAll([]);
  return parseAll(addresses.filter((token) => !FILE_NAME.test(token)));
}

function parseAll(addresses: string[]): Found {
  const found: Found = { urls: [], reasons: [] };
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
function unwrap(word: string, isProse: boolean): string {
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

function firstWord(cell: string): string {
  return unwrap(/^\S*/.exec(cell)?.[0] ?? '', false);
}

/** Whether the word is meant as an address, valid or not. Without a scheme, it needs a host name that can exist. */
function isAddress(word: string): boolean {
  if (/\s/.test(word)) return false;
  if (/^(?:[a-z][a-z0-9+-]*:\/|https?[;.]?\/\/)/i.test(word) && !/^[a-z]:/i.test(word)) return true;
  if (WEB_SCHEME.test(word)) return true;
  if (/^(?!mailto:)[^:/@]+:[^/]*@[\w[]/i.test(word)) return true;
  if (!/[.:。]|^localhost/i.test(word)) return false;
  // Most names are plain ASCII, and need no second trip through the URL parser.
  const plainHost = /^(?:[a-z0-9-]+\.)+[a-z]+(?=\/|$)/.exec(word)?.[0];
  if (plainHost && parseHost(plainHost, { extractHostname: false }).isIcann) return true;
  const result = parseSeedUrl(word);
  if ('problem' in result) return false;
  const { hostname, isIp, isIcann } = parseHost(result.url);
  const hasPortAndPath = /^[a-z][\w.-]*:\d{2,5}\//i.test(word);
  return isIp || (isIcann && hostname?.includes('.')) || PRIVATE_SUFFIX.test(hostname ?? '') || hasPortAndPath;
}

// Problems

function isHeading({ cells }: Row, table: Table | null): boolean {
  const filled = cells.filter((cell) => cell !== '');
  if (filled.every((cell) => SECTION_HEADING.test(cell))) return true;
  if (!table) return URL_HEADING.test(cells[0] ?? '');
  const urlCells = table.urlColumns.map((column) => cells[column] ?? '');
  return urlCells.some((cell) => URL_HEADING.test(cell)) || (filled.length === 1 && urlCells.join('') === '');
}

function subjectOf({ cells }: Row, table: Table | null): string | undefined {
  return (table?.urlColumns ?? [0]).map((column) => cells[column]).find(Boolean);
}

function explainNoAddress(row: Row, table: Table | null): string {
  const subject = subjectOf(row, table);
  if (subject === undefined) return 'This row has no web address.';
  if (/\s/.test(subject)) return 'There is no web address here. Start the line with # if it is a comment.';
  const result = parseSeedUrl(subject);
  if ('problem' in result) return result.problem;
  return 'This does not end like a host name (.com, .org, .de). If it is one, put https:// before it.';
}

function describeProblem(row: Row, table: Table | null, reason: string): SeedProblem {
  const line = row.text.trim();
  // Other columns may be private, so a table shows one cell, unless its delimiter cut a password in two.
  const cell = subjectOf(row, table) ?? row.cells.find(Boolean) ?? '';
  const isCutPassword = /:(?!\/\/)/.test(cell) && !cell.includes('@') && line.includes('@');
  const text = maskPassword(table && !isCutPassword ? cell : line);
  const shown = text.length > MAX_PROBLEM_CHARACTERS ? `${text.slice(0, MAX_PROBLEM_CHARACTERS)}…` : text;
  return { line: row.line, text: shown, reason };
}

/** Masks up to the last @, because a password may hold any character, and a user name may be a token. */
function maskPassword(text: string): string {
  const at = text.lastIndexOf('@');
  const colon = text.indexOf(':');
  if (colon < 0 || colon > at || /^mailto:/i.test(text)) return text;
  return `${text.slice(0, colon + (text.startsWith('://', colon) ? 3 : 1))}***${text.slice(at)}`;
}
