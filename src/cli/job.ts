import { createInterface } from 'node:readline/promises';
import type { Job } from '../protocol/analysis.ts';
import { printable, warn } from '../system/terminal.ts';
import { EXIT, STOP_SIGNALS, writeLines } from './output.ts';

export async function confirmed(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

/** Runs a job and prints its result. Problems go to stderr and make the exit code 1. */
export async function attendJob(dir: string, job: Job): Promise<void> {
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
