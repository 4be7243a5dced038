import { createReadStream } from 'node:fs';
import type { Command } from 'commander';
import { UsageError } from '../protocol/errors.ts';
import { formatCount } from '../protocol/format.ts';
import { PIECE_CHARACTERS, SeedReader } from '../settings/seeds.ts';
import { decodeTextPieces, unreadable } from '../settings/text-file.ts';
import { warn } from '../system/process.ts';
import { writeLines } from './output.ts';

const REPORT_EVERY_URLS = 500_000;

async function* piecesOf(path: string): ReturnType<typeof decodeTextPieces> {
  try {
    yield* decodeTextPieces(path === '-' ? process.stdin : createReadStream(path), PIECE_CHARACTERS);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/**
 * A list's URLs in batches, none empty, so that one of any length fits in memory. Each unusable line is reported on
 * stderr. A list with no URL at all is a mistake.
 */
export async function* readSeedFile(path: string): AsyncGenerator<string[], undefined> {
  const reader = new SeedReader();
  let count = 0;
  for await (const { text: piece, isLast } of piecesOf(path)) {
    const { urls, problems } = reader.read(piece, isLast);
    for (const { line, text, reason } of problems) warn(`${path}, line ${line}: ${reason} (${text.slice(0, 120)})`);
    if (urls.length > 0) yield urls;
    count += urls.length;
    if (count % REPORT_EVERY_URLS < urls.length && count >= REPORT_EVERY_URLS)
      warn(`${path}: ${formatCount(count)} URLs so far`);
  }
  if (count === 0) throw new UsageError(`${path} holds no URL. Give one on each line, or in a column of a CSV file.`);
}

async function* eachOnce(batches: AsyncIterable<string[]>): AsyncGenerator<string> {
  const seen = new Set<string>();
  for await (const urls of batches) yield* urls.filter((url) => !seen.has(url) && seen.add(url));
}

export function addSeeds(program: Command): void {
  program
    .command('seeds')
    .description('print the URLs read from a seed list, one a line')
    .argument('<file>', 'a text, CSV or TSV file or a sitemap; - for standard input')
    .action((file: string) => writeLines(eachOnce(readSeedFile(file))));
}
