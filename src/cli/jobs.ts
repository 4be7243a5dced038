import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { isCollection } from '../collection/collection.ts';
import type { Job } from '../protocol/analysis.ts';
import { printable, warn } from '../system/process.ts';
import { EXIT, STOP_SIGNALS, writeLines } from './output.ts';

export async function confirmed(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

/** Runs a job and prints its result. Problems go to stderr and make the exit code 1. */
export async function runJobCommand(dir: string, job: Job): Promise<void> {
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
    await writeLines([printable(message)]);
    if (problems.length > 0) process.exitCode = EXIT.failed;
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    warn('Interrupted. Nothing is left half written.');
  }
  if (interrupt.signal.aborted) process.exitCode = EXIT.interrupted;
}

export function addImport(program: Command): void {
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
}

export function addExport(program: Command): void {
  program
    .command('export')
    .description('write the collection as one WACZ file, or its index as CDXJ')
    .argument('<dir>', 'the collection')
    .argument('<file>', 'a name that ends in .wacz or .cdxj')
    .action(async (dir: string, path: string) => {
      await runJobCommand(dir, { type: 'export', path });
    });
}

export function addReport(program: Command): void {
  program
    .command('report')
    .description("write the last run's charts, figures, settings and conduct as one HTML file")
    .argument('<dir>', 'the collection')
    .argument('<file>', 'the HTML file to write')
    .action(async (dir: string, path: string) => {
      await runJobCommand(dir, { type: 'report', path });
    });
}

export function addReindex(program: Command): void {
  program
    .command('reindex')
    .description('rebuild the captures and their verdicts from the WARC files alone')
    .argument('<dir>', 'the collection; its database may be missing or damaged')
    .action(async (dir: string) => {
      await runJobCommand(dir, { type: 'reindex' });
    });
}
