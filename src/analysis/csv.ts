import { lazyRequire } from '../system/process.ts';

const papa = lazyRequire<typeof import('papaparse')>('papaparse');

/** Without it, Excel reads UTF-8 as the system's legacy encoding. */
const BYTE_ORDER_MARK = '\ufeff';
/** Spreadsheets skip leading space, and East Asian ones take the full-width signs too. */
const FORMULA_START = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?%?$/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what is being replaced
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

/** Papa Parse's own `escapeFormulae` would also put each such cell in quotes, and knows nothing of control characters. */
function inertCell(cell: string | number | null): string | number | null {
  if (typeof cell !== 'string') return cell;
  const text = cell.replace(CONTROLS, '\ufffd');
  return FORMULA_START.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
}

/** One row, in which no cell can become a formula. */
export function csvLine(cells: (string | number | null)[]): string {
  // Import dialogs also split at semicolons and tabs.
  const line = papa().unparse([cells.map(inertCell)], { quotes: (cell) => /[;\t]/.test(cell) });
  // Readers drop a blank line, which a row of one empty cell would be.
  return `${line || '""'}\r\n`;
}

/** The start of a file. */
export function csvHead(names: string[]): string {
  return BYTE_ORDER_MARK + csvLine(names);
}
