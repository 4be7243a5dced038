import { StringDecoder } from 'node:string_decoder';
import type { Command } from 'commander';
import { resolveCaptures } from '../analysis/choose-capture.ts';
import { wholeHeadBytes } from '../archive/stored-response.ts';
import { checkExitFilter, describeExitFilter } from '../collection/capture-filter.ts';
import { LATEST_MS } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import { withResponse } from '../collection/read-capture.ts';
import { decodeStream } from '../inspect/decode.ts';
import type { ExitFilter } from '../protocol/analysis.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { printable, warn } from '../system/process.ts';
import { addExitFilterFlags, parseBound } from './flags.ts';
import { writeOut } from './output.ts';
import { indexedUrl, withCollection } from './reading.ts';

export async function goodCapture(
  collection: Collection,
  typed: string,
  timeMs: number,
  exitFilter: ExitFilter,
): Promise<CaptureRow> {
  checkExitFilter(collection.db, exitFilter);
  const from = describeExitFilter(exitFilter);
  const url = indexedUrl(typed);
  const chain = await resolveCaptures(collection, url, timeMs, exitFilter);
  if (chain === 'loop') throw new Error(`The archived redirects for ${url} only lead back to it.`);
  const capture = chain.at(-1);
  if (!capture) throw new Error(`${url}${from} is not in this collection. "andante ls" lists what is.`);
  if (capture.verdict !== 'ok') {
    const why =
      capture.verdict === 'redirect'
        ? 'redirects to a URL that was not saved'
        : `is ${capture.verdict}: ${capture.reason}`;
    throw new Error(`There is no good capture of ${url}${from}. The best one ${why}.`);
  }
  if (capture.url !== url) warn(`Redirected to ${capture.url}`);
  if (capture.truncated) warn(`This capture is truncated (${capture.truncated}).`);
  return capture;
}

async function writeBody(body: AsyncIterable<Uint8Array>): Promise<void> {
  // A pipe or file gets the exact bytes. A terminal would obey a page's escape sequences.
  const decoder = process.stdout.isTTY ? new StringDecoder('utf8') : null;
  for await (const chunk of body) {
    await writeOut(decoder ? decoder.write(chunk).replaceAll('\r', '').split('\t').map(printable).join('\t') : chunk);
  }
}

export function addCat(program: Command): void {
  addExitFilterFlags(program.command('cat'))
    .description('print the decoded body of the newest good capture of a URL')
    .argument('<dir>', 'the collection')
    .argument('<url>')
    .option('--at <time>', 'the good capture nearest this time', (text) => parseBound(text, 'firstMs'))
    .option('--raw', 'the body as it was received, still compressed')
    .option('--headers', "put the response's head before the body")
    .action((dir: string, url: string, flags: ExitFilter & { at?: number; raw?: boolean; headers?: boolean }) =>
      withCollection(dir, async (collection) => {
        const capture = await goodCapture(collection, url, flags.at ?? LATEST_MS, flags);
        await withResponse(collection.dir, capture, (response) =>
          writeBody(
            (async function* () {
              const { head, body } = response;
              if (flags.headers) yield wholeHeadBytes(response);
              yield* flags.raw ? body : decodeStream(body, head.headers, { partial: capture.truncated !== null });
            })(),
          ),
        );
      }),
    );
}
