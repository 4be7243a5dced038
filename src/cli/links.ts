import { type Command, Option } from 'commander';
import type { Collection } from '../collection/collection.ts';
import { formatCount, plural } from '../protocol/format.ts';
import { describeResult, type Link, type LinkFilter } from '../protocol/links.ts';
import { printable, warn } from '../system/process.ts';
import { runNumber } from './flags.ts';
import { EXIT, toJson, writeLines } from './output.ts';
import { withCollection } from './reading.ts';

const REPORT_EVERY_MS = 3000;
const LISTS = ['broken', 'redirects', 'unknown'] as const;

type Flags = Omit<LinkFilter, 'list'> & Partial<Record<(typeof LISTS)[number] | 'json' | 'csv' | 'exitCode', boolean>>;

function textLine(link: Link): string {
  const cells = [link.from ?? '', link.url, link.text, String(link.status ?? link.state), describeResult(link)];
  return cells.map(printable).join('\t');
}

async function links(collection: Collection, { json, csv, exitCode, run, from, to, ...flags }: Flags): Promise<void> {
  const { linkCsvHead, linkCsvLine, listLinks, readGraph } = await import('../analysis/links/list-links.ts');
  const filter = { list: LISTS.find((name) => flags[name]), run, from, to };
  let [reportedAtMs, count] = [performance.now(), 0];
  const graph = await readGraph(collection, filter, {
    onProgress(done, total) {
      if (performance.now() - reportedAtMs < REPORT_EVERY_MS) return;
      reportedAtMs = performance.now();
      warn(`Reading the links: ${formatCount(done)} of ${plural(total, 'document')}`);
    },
  });
  // `writeLines` adds the line feed of each CSV line's CRLF.
  function* lines(): Generator<string> {
    if (csv) yield linkCsvHead().slice(0, -1);
    for (const link of listLinks(graph, filter)) {
      count++;
      yield json ? toJson(link) : csv ? linkCsvLine(link).slice(0, -1) : textLine(link);
    }
  }
  await writeLines(lines());

  const unknown = graph.lists.unknown.length;
  if (count === 0) warn(flags.broken ? 'No link is known to be broken.' : 'No links were found.');
  if (flags.broken && unknown > 0 && from === undefined && to === undefined)
    warn(
      `${plural(unknown, 'linked URL')} could not be judged, and --unknown says why. Links to other sites are checked if you crawl or resume with --check-links.`,
    );
  if (graph.unreadable > 0)
    warn(`${plural(graph.unreadable, 'document')} could not be read, so some links may be missing.`);
  if (exitCode && count > 0) process.exitCode = EXIT.failed;
}

export function addLinks(program: Command): void {
  program
    .command('links')
    .description('list links, each with its page, URL, text and status')
    .argument('<dir>', 'the collection')
    .addOption(
      new Option('--broken', 'only links that end in an error, a loop or no answer').conflicts([
        'redirects',
        'unknown',
      ]),
    )
    .addOption(new Option('--redirects', 'only links that redirect, with each hop').conflicts('unknown'))
    .option('--unknown', 'only links that were not fetched, or whose site would not tell a crawler')
    .option('--from <url>', 'only the links on this page')
    .option('--to <url>', 'only the links to this URL, also by way of a redirect')
    .option('--run <n>', "as this run saw them, and not by each URL's newest capture", runNumber)
    .option('--json', 'one JSON line for each link')
    .addOption(new Option('--csv', 'as CSV, with a head').conflicts('json'))
    .option('--exit-code', 'exit with 1 if any link is listed')
    .action((dir: string, flags: Flags) => withCollection(dir, (collection) => links(collection, flags)));
}
