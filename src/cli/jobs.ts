import { createInterface } from 'node:readline/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { UNFINISHED_DELETION, verifyPath } from '../analysis/verify-path.ts';
import { describeWarcProblem } from '../archive/verify.ts';
import { Collection, hasLiveWriter, isCollection } from '../collection/collection.ts';
import { previewPruning, setRetentionDays } from '../collection/prune/retention.ts';
import { OPEN_SUFFIX } from '../collection/warc-files.ts';
import { needsRepair } from '../engine/reader.ts';
import type { Job, Pruning, ReportChoice } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatBytes, plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { runNumber } from './flags.ts';
import { EXIT, STOP_SIGNALS, say, toJson, writeLines } from './output.ts';

async function confirmed(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

/** Runs a job and prints its result. Problems go to stderr and make the exit code 1. */
async function runJobCommand(dir: string, job: Job): Promise<void> {
  const { runJob } = await import('../engine/jobs.ts');
  const interrupt = new AbortController();
  // Caught, so that the job can remove what it has half written.
  for (const signal of STOP_SIGNALS) process.once(signal, () => interrupt.abort());
  const showsProgress = process.stderr.isTTY;
  let shownPercent = -1;
  const onProgress = (done: number, total: number): void => {
    const percent = Math.floor((done / total) * 100);
    if (showsProgress && percent !== shownPercent) process.stderr.write(`\r${percent}%\x1b[K\r`);
    shownPercent = percent;
  };
  try {
    const { message, problems, notes = [] } = await runJob(dir, job, { signal: interrupt.signal, onProgress });
    for (const text of [...notes, ...problems]) warn(text);
    await say(message);
    if (problems.length > 0) process.exitCode = EXIT.failed;
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    warn('Interrupted. Nothing is left half written.');
  }
  if (interrupt.signal.aborted) process.exitCode = EXIT.interrupted;
}

export function addJobs(program: Command): void {
  program
    .command('import')
    .description(
      "add WARC, ARC or WACZ files, or workers' collections, to a collection; of a damaged file, what is readable",
    )
    .argument('<dir>', 'the collection, made if need be')
    .argument('<path...>', 'files, or folders of WARC files')
    .option('-y, --yes', 'do not ask about captures that the retention policy would delete')
    .action(async (dir: string, paths: string[], { yes }: { yes?: boolean }) => {
      const { runJob } = await import('../engine/jobs.ts');
      const [warning] = isCollection(dir) ? (await runJob(dir, { type: 'previewImport', paths })).problems : [];
      if (warning) warn(warning);
      // A script goes ahead, since the originals are left as they are.
      if (warning && !yes && process.stdin.isTTY && !(await confirmed('Import all the same?'))) return;
      await runJobCommand(dir, { type: 'import', paths });
    });

  program
    .command('export')
    .description('write the collection as one WACZ file, its index as CDXJ, or its pages as Markdown')
    .argument('<dir>', 'the collection')
    .argument(
      '<file>',
      'a name that ends in .wacz or .cdxj; with --markdown a folder, or a name that ends in .jsonl or .zip',
    )
    .option('--markdown', "each page's main content, with its URL, time and title")
    .option('--match <regex>', 'with --markdown, only URLs that match')
    .option('--run <number>', 'with --markdown, the site as of this run', runNumber)
    .option('--current', 'with --markdown, without pages that have since gone or moved')
    .action(
      (
        dir: string,
        path: string,
        { markdown, ...scope }: { markdown?: true; match?: string; run?: number; current?: true },
      ) => {
        if (markdown) return runJobCommand(dir, { type: 'exportMarkdown', scope, path });
        const [flag] = Object.keys(scope);
        if (flag) throw new UsageError(`--${flag} needs --markdown. A WACZ or CDXJ file holds the whole collection.`);
        return runJobCommand(dir, { type: 'export', path });
      },
    );

  program
    .command('report')
    .description("write a run's charts, figures, settings and conduct as one HTML file")
    .argument('<dir>', 'the collection')
    .argument('<file>', 'the HTML file to write')
    .option('--run <n>', 'this run, and not the last', runNumber)
    .option('--target <host>', "one site's part alone, for its owner: nothing of other sites, proxies, costs or files")
    .action((dir: string, path: string, choice: ReportChoice) =>
      runJobCommand(dir, { ...choice, type: 'report', path }),
    );

  program
    .command('reindex')
    .description('rebuild the captures and their verdicts from the WARC files alone')
    .argument('<dir>', 'the collection; its database may be missing or damaged')
    .action((dir: string) => runJobCommand(dir, { type: 'reindex' }));

  program
    .command('prune')
    .description('delete captures by age or URL; it shows what would go, and asks first')
    .argument('<dir>', 'the collection')
    .option('--older-than <days>', 'captures older than this', days)
    .option('--match <re>', 'captures whose URL matches')
    .option(
      '--policy <days>',
      'from now on delete what is older than this, before each write and daily; or "off"',
      (text) => (text === 'off' ? text : days(text)),
    )
    .option('-y, --yes', 'do not ask')
    .action(pruneCommand);
}

const SHOWN_EXAMPLES = 20;

interface PruneFlags {
  olderThan?: number;
  match?: string;
  policy?: number | 'off';
  yes?: boolean;
}

function days(text: string): number {
  if (!/^\d+(\.\d+)?d?$/.test(text)) throw new InvalidArgumentError('Give a number of days, such as 90.');
  return Number.parseFloat(text);
}

async function setPolicy(dir: string, retentionDays: number | null): Promise<void> {
  const collection = Collection.openForWriting(dir, { create: false });
  await setRetentionDays(collection, retentionDays).finally(() => collection.close());
  return writeLines([
    `Captures are kept ${retentionDays === null ? 'for good' : `for ${plural(retentionDays, 'day')}`} from now on.`,
  ]);
}

/** With the files that the database lacks, since the deletion will reach those too. It deletes nothing. */
async function preview(dir: string, pruning: Pruning): Promise<ReturnType<typeof previewPruning>> {
  const { repairCollection } = await import('../engine/jobs.ts');
  if (needsRepair(dir) && !hasLiveWriter(dir)) for (const note of await repairCollection(dir)) warn(note);
  using collection = Collection.openForReading(dir);
  return previewPruning(collection.db, pruning);
}

async function pruneCommand(dir: string, { olderThan, match, policy, yes }: PruneFlags): Promise<void> {
  if (policy !== undefined && (olderThan !== undefined || match !== undefined || policy === 0)) {
    throw new UsageError('--policy takes a number of days above 0, or "off", and stands alone.');
  }
  if (policy === 'off') return setPolicy(dir, null);
  if ((policy ?? olderThan ?? match) === undefined)
    throw new UsageError('Say what to delete: --older-than DAYS, --match RE or both.');
  const pruning = { olderThanDays: policy ?? olderThan ?? null, match: match ?? null };
  const { captures, bytes, examples } = await preview(dir, pruning);
  const more = captures > SHOWN_EXAMPLES ? [`and ${plural(captures - SHOWN_EXAMPLES, 'more capture')}`] : [];
  await writeLines([
    ...examples.slice(0, SHOWN_EXAMPLES).map(printable),
    ...more,
    `${plural(captures, 'capture')} would go, about ${formatBytes(bytes)}.`,
  ]);
  // With --yes it goes on even so: an earlier deletion may be unfinished, and other pages may name these as referrers.
  if (captures === 0 && policy === undefined && !yes) return;
  if (!yes && !(await confirmed('Go ahead? This cannot be undone.')))
    return warn('Nothing was changed. Add --yes to go ahead.');
  if (policy !== undefined) await setPolicy(dir, policy);
  if (captures > 0 || policy === undefined) await runJobCommand(dir, { type: 'prune', pruning });
}

export function addVerify(program: Command): void {
  program
    .command('verify')
    .description('check every record; exit 1 names the file and offset of any damage')
    .argument('<path>', 'a collection, or a WARC, ARC or WACZ file')
    .option('--json', 'print the findings as JSON')
    .action(async (path: string, { json }: { json?: boolean }) => {
      const result = await verifyPath(path);
      const { files, records, problems } = result;
      const lines = problems.map(describeWarcProblem);
      const checked = `${plural(records, 'record')} in ${plural(files, 'file')}`;
      const isDamaged = problems.some(({ message }) => !message.startsWith(UNFINISHED_DELETION));
      const verdict = isDamaged
        ? `Damaged: ${plural(problems.length, 'problem')}; ${checked} could be read.`
        : `${problems.length === 0 ? 'OK' : 'Unfinished, but not damaged'}: ${checked}.`;
      await (json ? writeLines([toJson(result)]) : say([...lines, verdict]));
      if (problems.length === 0) return;
      warn(isDamaged ? `Verification failed. The first problem: ${lines[0]}` : `Work is left: ${lines[0]}`);
      if (problems.some(({ file }) => file.endsWith(OPEN_SUFFIX))) {
        warn(
          'A crawl that was killed leaves its last file open. "andante resume" or "reindex" on its folder repairs it.',
        );
      }
      process.exitCode = EXIT.failed;
    });
}
