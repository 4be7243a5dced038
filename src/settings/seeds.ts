import { setImmediate as nextTurn } from 'node:timers/promises';
import { lazyRequire } from '../system/process.ts';
import { MAX_LINES_PER_ROW, type Row, readRows } from './rows.ts';
import { type FoundAddresses, findInText } from './seed-list/free-text.ts';
import { findInRow, findTable, isComment, type Table, URL_HEADING } from './seed-list/table.ts';
import { isNormalised, parseSeedUrl, stripInvisible } from './seed-url.ts';

export const PIECE_CHARACTERS = 1_000_000;
const COMMENTED_ROW = 'The row starts with # and is passed over as a comment. Remove the # to crawl it.';

/** Reads a list of addresses, pasted or saved as text, CSV, TSV or a sitemap, with breaks for a crawl. Never throws. */
export async function readSeeds(text: string): Promise<SeedList> {
  const [reader, urls, problems] = [new SeedReader(), new Set<string>(), [] as SeedProblem[]];
  for (let start = 0; ; await nextTurn()) {
    const end = text.indexOf('\n', start + PIECE_CHARACTERS) + 1 || text.length;
    const piece = reader.read(text.slice(start, end), end === text.length);
    for (const url of piece.urls) urls.add(url);
    for (const problem of piece.problems) problems.push(problem);
    if (end === text.length) return { urls: [...urls], problems };
    start = end;
  }
}

/** Takes each as one address, as `readSeeds` would not where it holds a second one or ends in a bracket. */
export function checkSeeds(typed: string[]): SeedList {
  const [urls, problems] = [new Set<string>(), [] as SeedProblem[]];
  for (const [index, text] of typed.entries()) {
    const parsed = parseSeedUrl(text);
    if ('url' in parsed) urls.add(parsed.url);
    else problems.push({ line: index + 1, text: maskPassword(text), reason: parsed.problem });
  }
  return { urls: [...urls], problems };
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
    if (!table && lines.length > 0 && lines.every(isBareAddress)) {
      // No row of a plain list runs on into the next piece, and none of these needs a closer look.
      const bare = new Set(lines);
      bare.delete('');
      this.inTitle &&= bare.size === 0;
      if (!this.inTitle) {
        [this.unread, this.linesRead] = [[], this.linesRead + lines.length];
        return { urls: [...bare], problems };
      }
    }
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

/** A comma, a semicolon or a bracket may end an address. */
const isBareAddress = (line: string): boolean => line === '' || (isNormalised(line) && !/[,;)]/.test(line));

function isCommentedRow(row: Row, table: Table): boolean {
  const cells = row.cells.map((cell) => cell.replace(/^#+\s*/, ''));
  if (!row.cells[0]?.startsWith('#') || cells.filter(Boolean).length < 2 || cells.length < table.width) return false;
  return findInRow({ ...row, cells }, table, false).urls.length > 0;
}

interface SeedProblem {
  /** Counted from 1. */
  line: number;
  /** With any password masked. */
  text: string;
  reason: string;
}

export interface SeedList {
  /** Normalised, in order, each once. */
  urls: string[];
  /** Lines that were left out, and doubts about how one was read. */
  problems: SeedProblem[];
}

const MAX_PROBLEM_CHARACTERS = 200;
/** A heading further down a list, or a line of punctuation such as a rule or a code fence. */
const SECTION_HEADING = /^(?:[^/@]*:|\[[^/]*\]|[^\p{L}\d]*)$/u;

function isHeading({ cells }: Row, table: Table | null): boolean {
  const filled = cells.filter((cell) => cell !== '');
  if (filled.every((cell) => SECTION_HEADING.test(cell))) return true;
  if (!table) return URL_HEADING.test(cells[0] ?? '');
  const cell = cells[table.urlColumn] ?? '';
  const isLoneText = filled.length === 1 && !filled[0]?.includes('://');
  return URL_HEADING.test(cell) || (isLoneText && (cell === '' || cell.startsWith('#')));
}

function subjectOf({ cells }: Pick<Row, 'cells'>, table: Table | null): string | undefined {
  return cells[table?.urlColumn ?? 0] || undefined;
}

function explainNoAddress(row: Row, table: Table | null): string {
  const subject = subjectOf(row, table);
  if (subject === undefined) return 'This row has no web address.';
  if (/\s/.test(subject)) return 'There is no web address here. Start the line with # if it is a comment.';
  const result = parseSeedUrl(subject);
  if ('problem' in result) return result.problem;
  return 'This does not end like a host name (.com, .org, .de). If it is one, put https:// before it.';
}

function seedProblemOf(row: Omit<Row, 'untrimmedCells'>, table: Table | null, reason: string): SeedProblem {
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

const htmlparser2 = lazyRequire<typeof import('htmlparser2')>('htmlparser2');

function startsLikeSitemap(text: string): boolean {
  return /^\s*</.test(text) && /<(?:\w+:)?(?:urlset|sitemapindex)[\s>]/.test(text.slice(0, 10_000));
}

/** Reads the entries of a sitemap or a sitemap index piece by piece, without their images and translations. */
function sitemapReader(): (text: string, isLast: boolean) => SeedList {
  let list: SeedList;
  let line = 0;
  let location = '';
  const path: string[] = [];
  const inLocation = (): boolean => path.at(-1) === 'loc' && /^(?:url|sitemap)$/.test(path.at(-2) ?? '');
  const parser = new (htmlparser2().Parser)(
    {
      onopentagname: (name) => path.push(name.slice(name.indexOf(':') + 1)),
      ontext(text) {
        if (inLocation()) location += text;
      },
      onclosetag(_name, isImplied) {
        if (inLocation()) {
          const seed = isImplied ? { problem: 'This entry is empty or cut off.' } : parseSeedUrl(location);
          if ('url' in seed) list.urls.push(seed.url);
          else list.problems.push(seedProblemOf({ line, text: location, cells: [] }, null, seed.problem));
          location = '';
        }
        path.pop();
      },
    },
    { xmlMode: true },
  );
  return (text, isLast) => {
    list = { urls: [], problems: [] };
    for (const [part] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      line++;
      parser.write(part);
    }
    if (isLast && path.length > 0) {
      list.problems.push({ line, text: `<${path[0]}>`, reason: 'The sitemap is cut off here. Download it again.' });
    }
    if (isLast) parser.end();
    return { ...list, urls: [...new Set(list.urls)] };
  };
}
