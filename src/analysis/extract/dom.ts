// Reading a parsed page: an element's text, and a table's cells by their headings.
import type { CheerioAPI } from 'cheerio';
import { BLOCK_ELEMENTS, collapseSpace } from '../../inspect/text.ts';

export type DomNode = ReturnType<CheerioAPI['root']>[number]['children'][number];
export type DomElement = Extract<DomNode, { attribs: unknown }>;

export const CODE_ELEMENTS = new Set(['script', 'style', 'template', 'noscript']);
const STRUCK = 'del, s, strike';
const CENTS = 'sup, [class*=cents i], [class*=fraction i], [class*=decimal i]';
/** The most that browsers honour. */
const MAX_COLUMNS = 1000;

export const isElement = (node: object | null): node is DomElement => node !== null && 'attribs' in node;

/** Unlike `textContent`, it keeps the words of neighbouring blocks apart and leaves out code. */
export function textOf({ children }: DomElement): string {
  let text = '';
  // A stack, because broken pages nest deeper than calls can.
  const pending: (DomNode | ' ')[] = children.toReversed();
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    if (node === ' ') text += node;
    else if (node.nodeType === 3) text += node.data;
    else if (isElement(node) && !CODE_ELEMENTS.has(node.name)) {
      const isBlock = BLOCK_ELEMENTS.has(node.name);
      if (isBlock) pending.push(' ');
      for (const child of node.children.toReversed()) pending.push(child);
      if (isBlock) pending.push(' ');
    }
  }
  return text;
}

/** An element's text as an amount: without a former price that is struck out, and with raised cents as decimals. */
export function amountText($: CheerioAPI, element: DomElement): string {
  if ($(element).find(`${STRUCK}, ${CENTS}`).length === 0) return textOf(element);
  const copy = $(element).clone();
  copy.find(STRUCK).remove();
  for (const raised of copy.find(CENTS)) {
    const text = textOf(raised).trim();
    // A NUL, which parsed HTML never holds, marks the cents. A footnote or a power must not join the digits before it.
    if (/^\d\d$/.test(text)) $(raised).text(`\0${text}`);
    else if (raised.name === 'sup' && /^\d+$/.test(text)) $(raised).text(` (${text}) `);
  }
  const text = textOf(copy[0] as DomElement)
    .replace(
      /(?<![\d.,])(\d+(?:([.,])\d{3})*)\s*(?:[.,]\s*)?\0/g,
      (_, whole, mark) => whole + (mark === '.' ? ',' : '.'),
    )
    .replaceAll('\0', ' ');
  return /\p{Nd}/u.test(text) ? text : textOf(element);
}

export const childElements = ({ children }: DomElement, ...names: string[]): DomElement[] =>
  children.filter(isElement).filter(({ name }) => names.length === 0 || names.includes(name));

/** The element, then its ancestors. */
export function* lineage(element: DomElement): Generator<DomElement> {
  for (let node: object | null = element; isElement(node); node = node.parent) yield node;
}

/** A table as it is seen: a cell that spans rows or columns stands in each of its places. */
export class TableGrid {
  /** One for each column, from all the rows of the head. Empty where a column has none. */
  readonly headings: string[];
  /** From the head's last row alone, in lower case. */
  private readonly subheadings: string[];
  /** All that are below the head. */
  readonly rows: (DomElement | undefined)[][] = [];
  /** Without the head, and without rows that only head a section. */
  readonly body = new Map<DomElement, (DomElement | undefined)[]>();

  constructor(table: DomElement) {
    const head: DomElement[][] = [];
    for (const section of childElements(table, 'thead', 'tbody', 'tfoot')) {
      const spans: { cell: DomElement; lastRow: number }[] = [];
      for (const [index, row] of childElements(section, 'tr').entries()) {
        const own = childElements(row, 'td', 'th');
        let column = 0;
        for (const cell of own) {
          while ((spans[column]?.lastRow ?? -1) >= index) column++;
          const { colspan, rowspan } = cell.attribs;
          const span = { cell, lastRow: rowspan === '0' ? Infinity : index + Math.max(1, Number(rowspan) || 1) - 1 };
          const end = Math.min(MAX_COLUMNS, column + Math.max(1, Number(colspan) || 1));
          while (column < end) spans[column++] = span;
        }
        const cells = spans.filter(({ lastRow }) => lastRow >= index).map(({ cell }) => cell);
        const placed = spans.map(({ cell, lastRow }) => (lastRow >= index ? cell : undefined));
        // The corner of a head is often an empty td.
        const isBlankInHead = (cell: DomElement): boolean => this.body.size === 0 && textOf(cell).trim() === '';
        const isHeading =
          section.name === 'thead' ||
          (own.some(({ name }) => name === 'th') && own.every((cell) => cell.name === 'th' || isBlankInHead(cell)));
        const isCaption = own.length === 1 && cells.length > 1;
        if (isHeading && this.body.size === 0 && !isCaption) head.push(cells);
        else if (own.length > 0) this.rows.push(placed);
        if (!isHeading && own.length > 0) this.body.set(row, placed);
      }
    }
    this.subheadings = (head.at(-1) ?? []).map((cell) => collapseSpace(textOf(cell)).toLowerCase());
    const width = [...head, ...this.rows].reduce((most, { length }) => Math.max(most, length), 0);
    this.headings = Array.from({ length: width }, (_, column) =>
      collapseSpace([...new Set(head.flatMap((cells) => cells[column] ?? []))].map(textOf).join(' ')),
    );
  }

  /** The cell under a heading, in any letter case, or else in the column of that number. */
  cell(row: DomElement, column: string): DomElement | undefined {
    const name = column.toLowerCase();
    let index = this.headings.findIndex((heading) => heading.toLowerCase() === name);
    if (index < 0 && this.subheadings.indexOf(name) === this.subheadings.lastIndexOf(name))
      index = this.subheadings.indexOf(name);
    return this.body.get(row)?.[index >= 0 ? index : Number(column) - 1];
  }
}
