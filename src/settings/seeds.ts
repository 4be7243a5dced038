import { findInText } from './seed-list/free-text.ts';
import { describeProblem, explainNoAddress, isHeading, type SeedProblem } from './seed-list/problems.ts';
import { findInRow, findTable, readRows, URL_HEADING } from './seed-list/table.ts';
import { stripInvisible } from './seed-url.ts';

export interface SeedList {
  /** Normalised, in order, each once. */
  urls: string[];
  problems: SeedProblem[];
}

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
