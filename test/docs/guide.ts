// Reads a guide into the steps that its reader takes. Words after a code block's language say how it is run:
//   sh background   goes on in its own terminal    sh interrupt   gets Ctrl-C once it has printed what is shown
//   sh poll         is asked until it prints that  sh exit=N      exits with N, where others exit with 0
//   yaml file=NAME  is saved as that file          csv file=NAME  shows lines of that file
// A text block shows lines that the sh block before it prints.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/bundles.ts';

export interface Step {
  language: string;
  options: Record<string, string | undefined>;
  text: string;
  shown: string[];
}

const FOLDER = join(ROOT, 'docs', 'guides');
export const GUIDES = readdirSync(FOLDER);

export const linesOf = (text: string): string[] => text.split(/\r?\n/).filter((line) => line.trim() !== '');

export function stepsOf(guide: string): Step[] {
  const steps: Step[] = [];
  const page = readFileSync(join(FOLDER, guide), 'utf8').replaceAll('\r\n', '\n');
  for (const [, info = '', text = ''] of page.matchAll(/^```(.*)\n([\s\S]*?)^```$/gm)) {
    const [language = '', ...words] = info.split(' ');
    const options = Object.fromEntries(words.map((word) => [...word.split('='), '']));
    const last = steps.at(-1);
    if (language !== 'text') steps.push({ language, options, text, shown: [] });
    else if (last?.language === 'sh') last.shown.push(...linesOf(text));
    else throw new Error(`${guide} shows output that follows no command: ${text}`);
  }
  return steps;
}

/** Throws at anything that sh and PowerShell would read differently. */
export function wordsOf(command: string): string[] {
  const words = command.match(/(?:"[^"]*"|\S)+/g) ?? [];
  const unsafe = words.find((word) => word === '--' || !/^(?:\w[\w./:=-]*|[-/][\w./-]+|"[^"$`\\!]+")$/.test(word));
  if (unsafe) throw new Error(`${unsafe} would not paste into every shell: ${command}`);
  return words.map((word) => word.replaceAll('"', ''));
}

/** The shown lines that the output lacks. `…` stands for any text. */
export function missingFrom(output: string, shown: string[]): string[] {
  const lines = linesOf(output.replaceAll('\ufeff', ''));
  return shown.filter((line) => {
    const parts = line.split('…').map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'));
    const pattern = new RegExp(`^${parts.join('.*')}$`);
    return !lines.some((printed) => pattern.test(printed));
  });
}
