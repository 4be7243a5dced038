import { findInText } from './seed-list/free-text.ts';
import { describeProblem, explainNoAddress, isHeading, type SeedProblem } from './seed-list/problems.ts';
import { findInRow, findTable, MAX_LINES_PER_CELL, readRows, type Table, URL_HEADING } from './seed-list/table.ts';
import { stripInvisible } from './seed-url.ts';

interface SeedList {
  /** Normalised, in order, each once. */
  urls: string[];
  problems: SeedProblem[];
}

/** Reads a list of addresses, pasted or saved as text, CSV or TSV. Never throws. */
export function readSeeds(text: string): SeedList {
  return new SeedReader().read(text, true);
}

/** Reads a list piece by piece. A URL that several pieces have is given for each. */
export class SeedReader {
  /** Undefined until the first piece has shown what kind of list it is. */
  private table: Table | null | undefined;
  /** Text above the first address is a title or header, unless no address ever comes. */
  private readonly titles: SeedProblem[] = [];
  private inTitle = true;
  private unread: string[] = [];
  private linesRead = 0;

  /** Each piece but the last ends with a line break. */
  read(text: string, isLast: boolean): SeedList {
    const lines = this.unread.concat(stripInvisible(text).split(/\r\n|[\r\n\u2028\u2029]/));
    if (!isLast) lines.pop();
    if (this.table === undefined) this.table = tableOf(lines);
    const { table, titles } = this;
    const urls = new Set<string>();
    const problems: SeedProblem[] = [];
    // A quoted cell may run on into the next piece, so the last rows wait for that.
    const lastLine = isLast ? Infinity : lines.length - MAX_LINES_PER_CELL;
    let read = lines.length;
    for (const row of readRows(lines, table?.delimiter)) {
      if (row.line > lastLine) {
        read = row.line - 1;
        break;
      }
      row.line += this.linesRead;
      const found = table
        ? findInRow(row, table, this.inTitle)
        : findInText(row.cells[0] ?? '', this.inTitle && titles.length === 0);
      for (const url of found.urls) urls.add(url);
      for (const reason of new Set(found.reasons)) problems.push(describeProblem(row, table, reason));
      if (found.urls.length > 0 || found.reasons.length > 0) this.inTitle = false;
      else if (this.inTitle || !isHeading(row, table)) {
        (this.inTitle ? titles : problems).push(describeProblem(row, table, explainNoAddress(row, table)));
      }
    }
    this.unread = lines.slice(read);
    this.linesRead += read;
    const hasOnlyTitles = isLast && this.inTitle;
    return {
      urls: [...urls],
      problems: hasOnlyTitles ? titles.filter(({ text }) => !URL_HEADING.test(text)) : problems,
    };
  }
}

/** Blanks a first line that only declares the delimiter. */
function tableOf(lines: string[]): Table | null {
  const declared = /^"?sep=([^"])"?[,;\t]*$/i.exec(lines[0] ?? '')?.[1];
  if (declared) lines[0] = '';
  return findTable(lines, declared);
}
