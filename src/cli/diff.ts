import { type Command, InvalidArgumentError, Option } from 'commander';
import { capturesOf, LATEST_MS } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import { lastTwoRuns } from '../collection/runs.ts';
import { onlySide, type Sides } from '../protocol/analysis.ts';
import { type Change, changeLines, countChanges, editTexts, valueText } from '../protocol/changes.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { printable, warn } from '../system/process.ts';
import { toJson, writeLines } from './output.ts';
import { goodCapture, indexedUrl, resolvePage, withCollection } from './reading.ts';
import { addSubjectFlags, type SubjectFlags, subjectFromFlags } from './subject-flags.ts';

interface DiffFlags extends SubjectFlags {
  content?: boolean;
  exitCode?: boolean;
  runs?: Sides;
  exits?: Sides;
  countries?: Sides;
  json?: boolean;
}

/** As diff(1) has them. */
const EXIT_CODES = { none: 0, changes: 1, trouble: 2 };
type Outcome = keyof typeof EXIT_CODES;

const isoTime = ({ timeMs }: CaptureRow): string => new Date(timeMs).toISOString();

const SIDE_FLAGS: Record<Sides['by'], { flag: string; help: string; hint: string }> = {
  run: {
    flag: 'runs',
    help: 'the runs to compare (default: the last two)',
    hint: 'run numbers, the earlier first, such as 1,3',
  },
  exit: { flag: 'exits', help: 'compare what two exits saw', hint: "exits' labels, such as berlin,boston" },
  country: { flag: 'countries', help: 'compare what was seen from two countries', hint: 'countries, such as de,us' },
};

function sidesOption(by: Sides['by']): Option {
  const { flag, help, hint } = SIDE_FLAGS[by];
  const pattern = by === 'run' ? /^(\d+)\s*,\s*(\d+)$/ : /^([^,]+?)\s*,\s*([^,]+)$/;
  return new Option(`--${flag} <a,b>`, help)
    .conflicts(Object.values(SIDE_FLAGS).flatMap((other) => (other.flag === flag ? [] : other.flag)))
    .argParser((text): Sides => {
      const [, before, after] = pattern.exec(text.trim()) ?? [];
      if (!before || !after) throw new InvalidArgumentError(`Give two ${hint}.`);
      return { by, before, after };
    });
}

function defaultSides({ db }: Collection): Sides {
  const [before, after] = lastTwoRuns(db);
  return { by: 'run', before: String(before), after: String(after) };
}

async function listChanges(collection: Collection, sides: Sides, json = false): Promise<Outcome> {
  const { pageChanges } = await import('../analysis/diff.ts');
  const { by, before, after } = sides;
  const counts = { new: 0, changed: 0, gone: 0 };
  async function* lines(): AsyncGenerator<string> {
    for await (const { change, url } of pageChanges(collection, sides)) {
      counts[change]++;
      const from = onlySide(sides, change);
      if (json) yield toJson(from === null ? { change, url } : { change: 'only', from, url });
      else yield `${from === null ? change : `only ${printable(from)}`}\t${printable(url)}`;
    }
  }
  await writeLines(lines());
  warn(
    by === 'run'
      ? `From run ${before} to run ${after}: ${counts.new} new, ${counts.changed} changed, ${counts.gone} gone.`
      : `Between ${before} and ${after}: ${counts.changed} changed, ${counts.gone} only from ${before}, ${counts.new} only from ${after}.`,
  );
  return counts.new + counts.changed + counts.gone > 0 ? 'changes' : 'none';
}

async function twoCaptures(collection: Collection, typed: string, sides?: Sides): Promise<[CaptureRow, CaptureRow]> {
  const named = indexedUrl(typed);
  const goodOf = (url: string): CaptureRow[] =>
    capturesOf(collection.db, url).filter(({ verdict, kind }) => verdict === 'ok' && kind !== 'probe');
  if (sides && sides.by !== 'run') {
    // Each side follows its own redirects, since a site may send each country to a page of its own.
    const seenFrom = (name: string): Promise<CaptureRow> =>
      goodCapture(collection, typed, LATEST_MS, { [sides.by]: name });
    return [await seenFrom(sides.before), await seenFrom(sides.after)];
  }
  const runs = sides && [Number(sides.before), Number(sides.after)];
  const chain = goodOf(named).length > 0 ? [] : await resolvePage(collection, named, LATEST_MS);
  const url = (chain === 'loop' ? undefined : chain.at(-1)?.url) ?? named;
  const good = goodOf(url);
  if (good.length === 0) throw new Error(`There is no good capture of ${url}. "andante ls" lists the saved pages.`);
  const [before, after] = runs?.map((run) => good.findLast((capture) => capture.run === run)) ?? good.slice(-2);
  if (before && after) return [before, after];
  if (!runs) throw new Error(`${url} has only one good capture. Crawl into the collection again, then compare.`);
  throw new Error(`Run ${runs[before ? 1 : 0]} has no good capture of ${url}. Name other runs, or leave out --runs.`);
}

async function showText(collection: Collection, typed: string, sides?: Sides, json = false): Promise<Outcome> {
  const { diffCaptures, unifiedLines } = await import('../analysis/diff.ts');
  const [before, after] = await twoCaptures(collection, typed, sides);
  if ((before.domDigest === null) !== (after.domDigest === null))
    warn('Only one of the two captures was rendered, so their responses are compared.');
  const changes = await diffCaptures(collection, before.id, after.id);
  const hunks = unifiedLines(changes);
  const lines = [`--- ${before.url}\t${isoTime(before)}`, `+++ ${after.url}\t${isoTime(after)}`, ...hunks];
  if (json) await writeLines([toJson({ url: after.url, before: isoTime(before), after: isoTime(after), changes })]);
  else if (hunks.length === 0) warn(`The visible text is the same at ${isoTime(before)} and ${isoTime(after)}.`);
  else await writeLines(lines.map((line) => line.split('\t').map(printable).join('\t')));
  return hunks.length > 0 ? 'changes' : 'none';
}

async function showRealChanges(collection: Collection, typed: string | undefined, flags: DiffFlags): Promise<Outcome> {
  const { compareRuns, reportChange } = await import('../analysis/changes/compare.ts');
  const subject = await subjectFromFlags(flags);
  const { before, after } = flags.runs ?? defaultSides(collection);
  const url = typed === undefined ? null : indexedUrl(typed);
  if (url !== null && capturesOf(collection.db, url).length === 0)
    throw new Error(`There is no capture of ${url}. "andante ls" lists the saved pages.`);
  const { changes: all, trouble, notes } = await compareRuns(collection, [Number(before), Number(after)], subject);
  const changes = all.filter((change) => url === null || change.url === url);
  const pageLines = ({ change, url, edits }: Change): string[] => [
    `${change}\t${printable(url)}`,
    ...edits.map((edit) => printable(`  ${valueText(edit.field)}: ${editTexts(edit).join(' → ')}`)),
  ];
  const linesOf = (change: Change): string[] =>
    flags.json
      ? [toJson(reportChange(collection, change))]
      : subject.recipe
        ? changeLines(change).map(printable)
        : pageLines(change);
  await writeLines(changes.flatMap(linesOf));
  warn([`From run ${before} to run ${after}: ${countChanges(changes).toLowerCase()}.`, ...notes].join('\n'));
  if (trouble?.isInconclusive) throw new Error(trouble.text);
  if (trouble) warn(`warning: ${trouble.text}`);
  return trouble ? 'trouble' : changes.length > 0 ? 'changes' : 'none';
}

function compare(dir: string, url: string | undefined, flags: DiffFlags): Promise<Outcome> {
  const { content, recipe, select, ignore, json } = flags;
  const sides = flags.runs ?? flags.exits ?? flags.countries;
  const isReal = Boolean(content ?? recipe ?? select ?? ignore);
  if (isReal && sides && sides.by !== 'run')
    throw new UsageError('Content and rows are compared between runs. Leave out --exits and --countries.');
  return withCollection(dir, (collection) => {
    if (isReal) return showRealChanges(collection, url, flags);
    return url === undefined
      ? listChanges(collection, sides ?? defaultSides(collection), json)
      : showText(collection, url, sides, json);
  });
}

export function addDiff(program: Command): void {
  const command = program
    .command('diff')
    .description(
      "list the pages that are new, changed or gone between two runs, exits or countries, or show how one page's text changed",
    )
    .argument('<dir>', 'the collection')
    .argument('[url]', 'compare the text of its last two good captures')
    .addOption(sidesOption('run'))
    .addOption(sidesOption('exit'))
    .addOption(sidesOption('country'))
    .option('--content', 'compare main text and structured data, without clocks, tokens and page furniture');
  addSubjectFlags(command)
    .option('--exit-code', 'exit with 1 if anything has changed, and with 2 if that cannot be told')
    .option('--json', 'print JSON lines')
    .action(async (dir: string, url: string | undefined, flags: DiffFlags) => {
      const outcome = await compare(dir, url, flags).catch((error: unknown) => {
        throw flags.exitCode ? new UsageError(messageOf(error)) : error;
      });
      if (flags.exitCode) process.exitCode = EXIT_CODES[outcome];
    });
}
