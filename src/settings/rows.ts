// The rows of a list or table, for seeds and proxies.
import type { ParseResult } from 'papaparse';
import { lazyRequire } from '../system/process.ts';

const papa = lazyRequire<typeof import('papaparse')>('papaparse');

export interface Row {
  /** Where the row starts, counted from 1. */
  line: number;
  text: string;
  /** Trimmed. A plain list has one cell a row. */
  cells: string[];
  untrimmedCells: string[];
}

export const DELIMITERS = ['\t', ';', ',', '|'];
export const MAX_LINES_PER_ROW = 100;

/** Skips empty rows. Each row is parsed by itself, so that a stray quote cannot swallow the rows below it. */
export function* readRows(lines: string[], delimiter = '\0'): Generator<Row> {
  // `Papa.parse` sets itself up anew for each call, which takes 9 µs a row where parsing takes 2.
  const parser = new (papa().Parser)({ delimiter, newline: '\n', preview: 1 });
  const parse = (text: string): ParseResult<string[]> => parser.parse(text, 0, false);
  const cellsAt = (index: number, text: string): string[] => {
    if (!text.includes('"')) return text.split(delimiter);
    let { data, errors } = parse(text);
    // Typed tables have a space before the opening quote, which CSV does not allow.
    const typed = data[0]?.some((cell) => /^ +"/.test(cell)) ? text.replace(/(?<=^|[\t;,|]) +"/g, '"') : text;
    if (typed !== text) ({ data, errors } = parse(typed));
    if (errors[0]?.code === 'MissingQuotes' && DELIMITERS.includes(delimiter)) {
      ({ data, errors } = parse([typed, ...lines.slice(index + 1, index + MAX_LINES_PER_ROW)].join('\n')));
    }
    return (errors.length === 0 && data[0]) || text.split(delimiter);
  };
  for (let index = 0; index < lines.length; index++) {
    const [text, line] = [lines[index] as string, index + 1];
    const untrimmedCells = cellsAt(index, text);
    for (const cell of untrimmedCells) if (cell.includes('\n')) index += cell.split('\n').length - 1;
    const cells = untrimmedCells.map((cell) => cell.trim());
    if (cells.some(Boolean)) yield { line, text, cells, untrimmedCells };
  }
}

/** Excel's first line `sep=;`, which is blanked. */
export function takeDeclaredDelimiter(lines: string[]): string | undefined {
  const declared = /^"?sep=([^"])"?[,;\t]*$/i.exec(lines[0] ?? '')?.[1];
  if (declared) lines[0] = '';
  return declared;
}
