/** Without it, Excel reads UTF-8 as the system's legacy encoding. */
const BYTE_ORDER_MARK = '\ufeff';
/** Spreadsheets skip leading space, and East Asian ones take the full-width signs too. */
const FORMULA_START = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-(?:\d+(?:[.,]\d+)*|\.\d+)(?:e[+-]?\d+)?%?$/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what is being replaced
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;

function csvCell(cell: string | number | null): string {
  if (typeof cell !== 'string') return cell === null ? '' : String(cell);
  const text = cell.replace(CONTROLS, '\ufffd');
  const inert = FORMULA_START.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  // Import dialogs also split at semicolons and tabs.
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

/** One row, in which no cell can become a formula. */
export function csvLine(cells: (string | number | null)[]): string {
  // Readers drop a blank line, which a row of one empty cell would be.
  return `${cells.map(csvCell).join(',') || '""'}\r\n`;
}

/** The start of a file. */
export function csvHead(names: string[]): string {
  return BYTE_ORDER_MARK + csvLine(names);
}
