import { MAX_LINES_PER_ROW, type Row, readRows } from './rows.ts';
import { type FoundAddresses, findInText } from './seed-list/free-text.ts';
import { explainNoAddress, isHeading, type SeedList, type SeedProblem, seedProblemOf } from './seed-list/problems.ts';
import { sitemapReader, startsLikeSitemap } from './seed-list/sitemap.ts';
import { findInRow, findTable, isComment, type Table, URL_HEADING } from './seed-list/table.ts';
import { stripInvisible } from './seed-url.ts';

const COMMENTED_ROW = 'The row starts with # and is passed over as a comment. Remove the # to crawl it.';

/** Reads a list of addresses, pasted or saved as text, CSV, TSV or a sitemap. Never throws. */
export function readSeeds(text: string): SeedList {
  return new SeedReader().read(text, true);
}

/** Reads a list piece by piece. A URL that several pieces have is given for each. */
export class SeedReader {
  /** Undefined until the first piece has shown what kind of list it is. */
  private table: Table | null | undefined;
  private readSitemap: ReturnType<typeof sitemapReader> | undefined;
  /** Text above the first address is a title or header, unless no address ever comes. */
  private readonly titles: SeedProblem[] = [];
  private inTitle = true;
  private unread: string[] = [];
  private linesRead = 0;

  /** Each piece but the last ends with a line break. */
  read(text: string, isLast: boolean): SeedList {
    if (this.table === undefined && startsLikeSitemap(text)) this.readSitemap ??= sitemapReader();
    if (this.readSitemap) return this.readSitemap(text, isLast);
    const lines = this.unread.concat(stripInvisible(text).split(/\r\n|[\r\n\u2028\u2029]/));
    if (!isLast) lines.pop();
    if (this.table === undefined) this.table = findTable(lines);
    const { table, titles } = this;
    const urls = new Set<string>();
    const problems: SeedProblem[] = [];
    // A quoted cell may run on into the next piece, so the last rows wait for that.
    const lastLine = isLast ? Infinity : lines.length - MAX_LINES_PER_ROW;
    let read = lines.length;
    for (const row of readRows(lines, table?.delimiter)) {
      if (row.line > lastLine) {
        read = row.line - 1;
        break;
      }
      row.line += this.linesRead;
      if (isComment(row, table?.delimiter)) {
        if (table && isCommentedRow(row, table)) problems.push(seedProblemOf(row, table, COMMENTED_ROW));
        continue;
      }
      const found = this.findIn(row);
      if (this.inTitle && table?.warning && found.urls.length + found.reasons.length > 0)
        found.reasons.push(table.warning);
      for (const url of found.urls) urls.add(url);
      for (const reason of new Set(found.reasons)) problems.push(seedProblemOf(row, table, reason));
      if (found.urls.length > 0 || found.reasons.length > 0) this.inTitle = false;
      else if (this.inTitle || !isHeading(row, table)) {
        (this.inTitle ? titles : problems).push(seedProblemOf(row, table, explainNoAddress(row, table)));
      }
    }
    this.unread = lines.slice(read);
    this.linesRead += read;
    if (!isLast || !this.inTitle) return { urls: [...urls], problems };
    return { urls: [], problems: titles.filter(({ text }) => !URL_HEADING.test(text)).concat(problems) };
  }

  private findIn(row: Row): FoundAddresses {
    if (this.table) return findInRow(row, this.table, this.inTitle);
    const [cell = ''] = row.cells;
    const isQuoted = cell.length < row.text.trim().length;
    return findInText(cell, this.inTitle && this.titles.length === 0, isQuoted);
  }
}

function isCommentedRow(row: Row, table: Table): boolean {
  const cells = row.cells.map((cell) => cell.replace(/^#+\s*/, ''));
  if (!row.cells[0]?.startsWith('#') || cells.filter(Boolean).length < 2 || cells.length < table.width) return false;
  return findInRow({ ...row, cells }, table, false).urls.length > 0;
}
