import { once } from 'node:events';
import { fstatSync, writeFileSync } from 'node:fs';
import { codeOf, messageOf } from '../protocol/errors.ts';
import type { Finding } from '../protocol/findings.ts';
import type { EndReason } from '../protocol/views.ts';
import { printable, quoted, runnable, warn } from '../system/process.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, interrupted: 130 };

/** The last is Windows's Ctrl-Break. */
export const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK'] as const;

export function findingLines(findings: Finding[], dir: string, maxExamples = Infinity): string[] {
  return findings.flatMap(({ title, explanation, examples, fix }, index) => [
    '',
    `${index + 1}. ${title}`,
    `   ${explanation}`,
    ...examples.slice(0, maxExamples).map((url) => `     ${url}`),
    `   Fix: ${fix.replace(/(?<=andante \w+ (URL )?(--out )?)DIR\b/g, () => quoted(dir))}`,
  ]);
}

export function exitOnFailedWrite(error: unknown): never {
  // A reader such as `head` may close the pipe once it has had enough.
  if (codeOf(error) === 'EPIPE') process.exit(EXIT.done);
  warn(
    `error: The output is incomplete: it could not be written (${messageOf(error)}). Make room, or send it elsewhere.`,
  );
  process.exit(EXIT.failed);
}

export async function writeOut(data: string | Uint8Array): Promise<void> {
  try {
    // To a file, process.stdout takes a write that a full disk cut short for a whole one.
    if (fstatSync(process.stdout.fd).isFile()) writeFileSync(process.stdout.fd, data);
    else if (!process.stdout.write(data)) await once(process.stdout, 'drain');
  } catch (error) {
    exitOnFailedWrite(error);
  }
}

export async function writeLines(lines: Iterable<string> | AsyncIterable<string>): Promise<void> {
  let batch = '';
  for await (const line of lines) {
    batch += `${line}\n`;
    if (batch.length < 65_536) continue;
    await writeOut(batch);
    batch = '';
  }
  await writeOut(batch);
}

/** Prints Andante's own words, as `warn` does on stderr: safe for a terminal, and with commands that can be run. */
export const say = (text: string | string[]): Promise<void> =>
  writeLines([text].flat().map((line) => printable(runnable(line))));

/** JSON leaves the C1 controls as they are, and some terminals obey those too. */
export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(/[\x7f-\x9f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

/** npm and other wrappers pass on the terminal's Ctrl-C, so one key press can arrive twice. */
const REPEAT_SIGNAL_MS = 1000;

/** Calls `stop` at the first signal, and quits at once at a later one. Returns the function that stops listening. */
export function onInterrupt(stop: () => void): () => void {
  let firstAtMs: number | undefined;
  const listener = (): void => {
    if (firstAtMs === undefined) stop();
    firstAtMs ??= Date.now();
    if (Date.now() - firstAtMs > REPEAT_SIGNAL_MS) process.exit(EXIT.interrupted);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, listener);
  return () => {
    for (const signal of STOP_SIGNALS) process.off(signal, listener);
  };
}

const RESUME_FLAGS: Partial<Record<EndReason, string>> = {
  'max-pages': ' --max-pages N',
  duration: ' --duration SECONDS',
  'max-spend': ' --max-spend SUM',
};

/** With the limit that has to be raised, where one ended the run. */
export const resumeCommand = (dir: string, endReason: EndReason | null): string =>
  `andante resume ${quoted(dir)}${(endReason && RESUME_FLAGS[endReason]) ?? ''}`;
