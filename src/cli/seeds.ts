import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { UsageError } from '../protocol/errors.ts';
import { readUserFile } from '../settings/config-file.ts';
import { readSeeds } from '../settings/seeds.ts';
import { decodeTextFile } from '../settings/text-file.ts';
import { warn, writeLines } from './output.ts';

/** Reports each unusable line on stderr. A list with no URL at all is a mistake. */
export async function readSeedFile(path: string): Promise<string[]> {
  const text = path === '-' ? decodeTextFile(await buffer(process.stdin)) : await readUserFile(path);
  const { urls, problems } = readSeeds(text);
  for (const { line, text, reason } of problems) warn(`${path}, line ${line}: ${reason} (${text.slice(0, 120)})`);
  if (urls.length === 0)
    throw new UsageError(`${path} holds no URL. Give one on each line, or in a column of a CSV file.`);
  return urls;
}

export function addSeeds(program: Command): void {
  program
    .command('seeds')
    .description('print the URLs read from a seed list, one a line')
    .argument('<file>', 'a text, CSV or TSV file; - for standard input')
    .action(async (file: string) => writeLines(await readSeedFile(file)));
}
