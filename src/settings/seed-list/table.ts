// Whether a seed list is a table, and which of its columns holds the seeds.
import { DELIMITERS, type Row, readRows, takeDeclaredDelimiter } from '../rows.ts';
import { FILE_NAME, type FoundAddresses, findInText, firstWord, isAddress, merge } from './free-text.ts';

export interface Table {
  delimiter: string;
  urlColumn: number;
  /** Whether other columns hold addresses too, which are never seeds. */
  hasOtherAddresses: boolean;
  width: number;
  /** Set when another column might as well be meant. */
  warning: string | undefined;
}

const SAMPLE_ROWS = 500;
const COMMENT = /^\s*(?:#|\/\/(?:\s|\/|$|https?:)|<!--)/i;
export const URL_HEADING =
  /^(?:[\p{L}]+[ _-])?(?:ur[li]|link|lien|enlace|seed|site|web ?(?:site|seite|page)?|homepage|domain|host|add?ress?e?)(?:e?s)?$/iu;
const MAIN_HEADING = /^(?:(?:page|seed|start)[ _-]?)?(?:ur[li]|link|seed|web ?site|add?ress?e?)(?:e?s)?$/i;
/** Columns about a page, which do not name the page. */
const SIDE_HEADING = /image|img|logo|icon|thumb|photo|picture|refer+[ei]|redirect|canonical|parent|found.?on/i;

/** In a table, # also starts cells such as #1 or #news, so there it needs a space or an address after it. */
export function isComment({ text, cells }: Row, delimiter: string | undefined): boolean {
  const [first = ''] = cells;
  if (first.startsWith('#') && cells.length > 1) {
    return isAddress(firstWord(first.replace(/^#+\s*/, ''))) || /^\s*#+\s+[^,;|\s]/.test(text);
  }
  return COMMENT.test(cells.find(Boolean) ?? '') || (delimiter !== ';' && /^\s*;+(?:\s|$)/.test(text));
}

/** Returns null for a plain list, in which commas and semicolons may be parts of addresses. */
export function findTable(lines: string[]): Table | null {
  const declared = takeDeclaredDelimiter(lines);
  // A cell may hold another delimiter, so the one that finds a heading, and then the most rows, wins.
  let best: Table | null = null;
  let bestScore = 0;
  for (const delimiter of declared ? [declared] : DELIMITERS) {
    const above: string[][] = [];
    const data: string[][] = [];
    let count = 0;
    let isBelowProse = false;
    for (const row of readRows(lines, delimiter)) {
      const hasAddress = row.cells.some((cell) => isAddress(firstWord(cell)));
      if (!hasAddress && data.length === 0) {
        above.push(row.cells);
        isBelowProse = /, |^# |^\/\//.test(row.text);
      }
      if (isComment(row, delimiter)) continue;
      if (hasAddress) data.push(row.cells);
      if (++count === SAMPLE_ROWS) break;
    }
    const split = data.filter((cells) => cells.length > 1);
    if (split.length === 0) continue;
    const width = commonest(split.map((cells) => cells.length));
    const isEven = split.length > data.length * 0.6;
    const mayBeHeader = ([first = '', ...rest]: string[]): boolean =>
      rest.length > 0 && (!COMMENT.test(first) || (isEven && rest.length + 1 === width));
    const header =
      above.findLast((cells) => mayBeHeader(cells) && cells.some((cell) => URL_HEADING.test(cell))) ??
      above.slice(-1).find((cells) => isEven && cells.length === width && !isBelowProse);
    // Nothing but addresses: several on a line, as the plain reader expects, unless they stand in columns.
    const isGrid =
      data.length > 1 && data.every((cells) => cells.filter((cell) => cell.includes('/')).length === width);
    if (!header && !isGrid && data.every((cells) => cells.every((cell) => cell === '' || isAddress(cell)))) continue;
    const isTable =
      declared ||
      header ||
      (isGrid && data.flat().every(isAddress)) ||
      (isEven && (delimiter === '\t' || !couldBeWholeAddresses(split)));
    const score = split.length + (header?.some((cell) => URL_HEADING.test(cell)) ? SAMPLE_ROWS : 0);
    if (!isTable || score <= bestScore) continue;
    best = { delimiter, width: header?.length ?? width, ...chooseColumn(data, header ?? []) };
    bestScore = score;
  }
  return best;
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

/** Full URLs outrank bare names, which may be brands (Booking.com) or files (notes.md), unless a heading is clear. */
function chooseColumn(data: string[][], header: string[]): Omit<Table, 'delimiter' | 'width'> {
  const width = Math.max(...data.map((cells) => cells.length));
  const columns = Array.from({ length: width }, (_, index) => {
    const heading = header[index] ?? '';
    const filled = data.map((cells) => cells[index] ?? '').filter(Boolean);
    const addresses = filled.map(firstWord).filter(isAddress);
    const isNamed = URL_HEADING.test(heading);
    const isFull = addresses.some((cell) => cell.includes('/'));
    const rank = (): number => {
      if (addresses.length === 0) return 0;
      if (!isNamed && addresses.length * 2 <= filled.length) return 1;
      if (SIDE_HEADING.test(heading)) return 2;
      if (MAIN_HEADING.test(heading)) return isFull ? 9 : 8;
      if (isFull) return isNamed ? 7 : 6;
      if (isNamed) return 5;
      return addresses.every((cell) => FILE_NAME.test(cell)) ? 3 : 4;
    };
    return { index, isFull, rank: rank(), name: `column ${index + 1}${heading && ` ("${heading.slice(0, 40)}")`}` };
  });
  const best = columns.reduce((a, b) => (b.rank > a.rank ? b : a));
  const others = columns.filter((column) => column !== best && column.rank > 1);
  const isClear = best.isFull && best.rank >= 8;
  const rivals = others.filter(({ rank }) => rank === best.rank || (!isClear && rank >= 6));
  const passed = rivals.slice(0, 5).map(({ name }) => name);
  const warning = `The seeds are taken from ${best.name} only, not from ${passed.join(' or ')}. To choose, head one column "URL" and no other.`;
  return {
    urlColumn: best.index,
    hasOtherAddresses: others.length > 0,
    warning: rivals.length > 0 ? warning : undefined,
  };
}

function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0] ?? 0;
}

export function findInRow({ cells }: Row, table: Table, inTitle: boolean): FoundAddresses {
  const { delimiter, urlColumn, width } = table;
  const mayBeTitle = inTitle && cells.filter(Boolean).length === 1;
  let cell = cells[urlColumn] ?? '';
  // Surplus cells after the last column are the rest of an address that nobody quoted.
  if (urlColumn === width - 1 && cells.length > width && delimiter !== '\t' && /[^/]\/[^/]/.test(cell)) {
    cell = cells.slice(urlColumn, cells.findLastIndex(Boolean) + 1).join(delimiter);
  }
  const found = findInText(cell, mayBeTitle, true);
  if (found.urls.length > 0 || found.reasons.length > 0) return found;
  if (table.hasOtherAddresses && cells.length > 1) return found;
  // A row out of line with the others.
  const strays = cells.filter((cell) => cells.length === 1 || /^(?:https?:\/\/|www\.)\S+$/i.test(cell));
  return merge(strays.map((cell) => findInText(cell, mayBeTitle, false)));
}
