import { type Command, InvalidArgumentError } from 'commander';
import { checkExitFilter } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { ANY_CAPTURE, type ExitFilter, type SearchHit } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatCount, plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { toJson, writeLines } from './output.ts';
import { readingCommand, withCollection } from './reading.ts';

const PAGE_HITS = 1000;
const REPORT_EVERY_MS = 3000;

interface SearchFlags extends ExitFilter {
  json?: boolean;
  limit?: number;
}

function parseLimit(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number of pages, such as 20.');
  return Number(text);
}

function hitLine({ capture: { url, timeMs, title }, snippet: pieces }: SearchHit, json: boolean): string {
  const snippet = pieces.map(({ text }) => text).join('');
  if (json) return toJson({ url, time: new Date(timeMs).toISOString(), title, snippet });
  return `${printable(url)}\t${printable(snippet)}`;
}

async function search(collection: Collection, text: string, flags: SearchFlags): Promise<void> {
  const { json = false, limit = Infinity, ...exitFilter } = flags;
  checkExitFilter(collection.db, exitFilter);
  const filter = { ...ANY_CAPTURE, ...exitFilter };
  const { searchCaptures } = await import('../analysis/search.ts');
  const { updateSearchIndex } = await import('../collection/search/search-index.ts');
  let reportedAtMs = performance.now();
  const { done, unreadable } = await updateSearchIndex(collection, {
    onProgress(indexed, total) {
      if (performance.now() - reportedAtMs < REPORT_EVERY_MS) return;
      reportedAtMs = performance.now();
      warn(`Indexing the text: ${formatCount(indexed)} of ${plural(total, 'page')}`);
    },
  });
  if (unreadable > 0) warn(`${plural(unreadable, 'page')} could not be read, so only the others were searched.`);
  let total = 1;
  for (let offset = 0; offset < Math.min(total, limit); offset += PAGE_HITS) {
    const found = await searchCaptures(collection, text, filter, offset, Math.min(PAGE_HITS, limit - offset));
    await writeLines(found.hits.map((hit) => hitLine(hit, json)));
    total = found.total;
  }
  if (total === 0) warn(`No matches in ${plural(done, 'page')}.`);
  else if (total > limit) warn(`These are the first ${formatCount(limit)} of ${plural(total, 'page')}.`);
}

export function addSearch(program: Command): void {
  readingCommand(program, 'search')
    .description('list the saved pages that hold all of some words, best match first')
    .argument('<text...>', 'words; double quotes inside the text make a phrase')
    .option('--limit <pages>', 'list no more than this', parseLimit)
    .option('--json', 'one JSON line for each page')
    .action((dir: string, words: string[], flags: SearchFlags) => {
      const text = words.join(' ');
      if (text.trim() === '') throw new UsageError('The text to search for is empty. Give one or more words.');
      return withCollection(dir, (collection) => search(collection, text, flags));
    });
}
