import { type Command, InvalidArgumentError } from 'commander';
import { LATEST_MS, resolveCaptures } from '../analysis/choose-capture.ts';
import { capturesOf } from '../archive/capture-index.ts';
import type { CaptureRow } from '../protocol/views.ts';
import type { Collection } from '../store/collection.ts';
import { printable, toJson, warn, writeLines } from './output.ts';
import { indexedUrl, withCollection } from './reading.ts';

type Runs = [before: number, after: number];

interface DiffFlags {
  runs?: Runs;
  json?: boolean;
}

const timeOf = ({ timeMs }: CaptureRow): string => new Date(timeMs).toISOString();

function parseRuns(text: string): Runs {
  const [, before, after] = /^\s*(\d+)\s*,\s*(\d+)\s*$/.exec(text) ?? [];
  if (!after) throw new InvalidArgumentError('Give two run numbers, the earlier first, such as 1,3.');
  return [Number(before), Number(after)];
}

function lastTwoRuns({ db }: Collection): Runs {
  const [after, before] = db.all<{ id: number }>('SELECT id FROM runs ORDER BY id DESC LIMIT 2');
  if (before && after) return [before.id, after.id];
  throw new Error(`This collection has ${after ? 'only one run' : 'no runs'}. Crawl into it again, then compare.`);
}

async function listChanges(collection: Collection, { runs, json }: DiffFlags): Promise<void> {
  const { pageChanges } = await import('../analysis/diff/index.ts');
  const [before, after] = runs ?? lastTwoRuns(collection);
  const counts = { new: 0, changed: 0, gone: 0 };
  await writeLines(
    (async function* () {
      for await (const { change, url } of pageChanges(collection, before, after)) {
        counts[change]++;
        yield json ? toJson({ change, url }) : `${change}\t${printable(url)}`;
      }
    })(),
  );
  warn(
    `From run ${before} to run ${after}: ${Object.entries(counts)
      .map(([change, count]) => `${count} ${change}`)
      .join(', ')}.`,
  );
}

async function twoCaptures(collection: Collection, typed: string, runs?: Runs): Promise<[CaptureRow, CaptureRow]> {
  const named = indexedUrl(typed);
  const goodOf = (url: string): CaptureRow[] =>
    capturesOf(collection.db, url).filter(({ verdict, kind }) => verdict === 'ok' && kind !== 'probe');
  const chain = goodOf(named).length > 0 ? [] : await resolveCaptures(collection, named, LATEST_MS);
  const url = (chain === 'loop' ? undefined : chain.at(-1)?.url) ?? named;
  const good = goodOf(url);
  if (good.length === 0) throw new Error(`There is no good capture of ${url}. "andante ls" lists the saved pages.`);
  const [before, after] = runs?.map((run) => good.findLast((capture) => capture.run === run)) ?? good.slice(-2);
  if (before && after) return [before, after];
  if (!runs) throw new Error(`${url} has only one good capture. Crawl into the collection again, then compare.`);
  throw new Error(`Run ${runs[before ? 1 : 0]} has no good capture of ${url}. Name other runs, or leave out --runs.`);
}

async function showText(collection: Collection, typed: string, { runs, json }: DiffFlags): Promise<void> {
  const { diffCaptures, unifiedLines } = await import('../analysis/diff/index.ts');
  const [before, after] = await twoCaptures(collection, typed, runs);
  const changes = await diffCaptures(collection, before.id, after.id);
  if (json) return writeLines([toJson({ url: after.url, before: timeOf(before), after: timeOf(after), changes })]);
  const hunks = unifiedLines(changes);
  if (hunks.length === 0) return warn(`The visible text is the same at ${timeOf(before)} and ${timeOf(after)}.`);
  const lines = [`--- ${before.url}\t${timeOf(before)}`, `+++ ${after.url}\t${timeOf(after)}`, ...hunks];
  await writeLines(lines.map((line) => line.split('\t').map(printable).join('\t')));
}

export function addDiff(program: Command): void {
  program
    .command('diff')
    .description("list the pages that are new, changed or gone between two runs, or show how one page's text changed")
    .argument('<dir>', 'the collection')
    .argument('[url]', 'compare the text of its last two good captures')
    .option('--runs <a,b>', 'the runs to compare (default: the last two)', parseRuns)
    .option('--json', 'print JSON lines')
    .action((dir: string, url: string | undefined, flags: DiffFlags) =>
      withCollection(dir, (collection) =>
        url === undefined ? listChanges(collection, flags) : showText(collection, url, flags),
      ),
    );
}
