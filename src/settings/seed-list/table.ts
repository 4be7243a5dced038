import { FILE_NAME, type Found, findInText, firstWord, isAddress, merge } from './free-text.ts';

export interface Row {
  line: number;
  text: string;
  /** A plain list has one cell a row. */
  cells: string[];
}

export interface Table {
  delimiter: string;
  urlColumns: number[];
  width: number;
}

const SAMPLE_ROWS = 500;
export const MAX_LINES_PER_CELL = 100;
const COMMENT = /^\s*(?:#(?!\d+[,;\t|])|\/\/(?:\s|\/|$|https?:)|<!--)/i;
export const URL_HEADING =
  /^(?:[\p{L}]+[ _-])?(?:ur[li]|link|lien|enlace|seed|site|web ?(?:site|seite|page)?|homepage|domain|host|add?ress?e?)(?:e?s)?$/iu;

/** Skips blanks and comments. */
export function* readRows(lines: string[], delimiter: string | undefined): Generator<Row> {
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
export function findTable(lines: string[], declaredDelimiter: string | undefined): Table | null {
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

export function findInRow({ cells }: Row, { delimiter, urlColumns, width }: Table, inTitle: boolean): Found {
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
