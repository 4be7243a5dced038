import { StringDecoder } from 'node:string_decoder';
import { type Command, Option } from 'commander';
import { rankedCaptures, resolveCaptures } from '../analysis/choose-capture.ts';
import { wholeHeadBytes } from '../archive/stored-response.ts';
import { capturesOf, LATEST_MS } from '../collection/capture-index.ts';
import {
  checkExitFilter,
  describeExitFilter,
  eachFirstGoodPage,
  eachStoredCapture,
  matchesExitFilter,
} from '../collection/capture-queries.ts';
import { Collection } from '../collection/collection.ts';
import { withResponse } from '../collection/read-capture.ts';
import { documentOf, readRendering, renderingOf } from '../collection/renderings.ts';
import { currentName } from '../collection/warc-files.ts';
import { prepareToRead } from '../engine/reader.ts';
import { decodeStream } from '../inspect/decode.ts';
import type { ExitFilter } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { isRouteUrl, withoutFragment } from '../protocol/url.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { printable, warn } from '../system/process.ts';
import { parseBound } from './flags.ts';
import { toJson, writeLines, writeOut } from './output.ts';

/** A URL as the user typed it, in the form that captures are indexed under. */
export function indexedUrl(typed: string): string {
  const parsed = parseSeedUrl(typed);
  return 'url' in parsed ? parsed.url : withoutFragment(typed);
}

const routeOf = (url: string): string => url.slice(withoutFragment(url).length);

/** As `resolveCaptures`, with a route carried over redirects as a browser does. One that was not saved gives its document. */
export async function resolvePage(
  collection: Collection,
  url: string,
  timeMs: number,
  exitFilter: ExitFilter = {},
): Promise<CaptureRow[] | 'loop'> {
  const resolve = (start: string): Promise<CaptureRow[] | 'loop'> =>
    resolveCaptures(collection, start, timeMs, exitFilter);
  if (!isRouteUrl(url) || capturesOf(collection.db, url).length > 0) return resolve(url);
  const chain = await resolve(withoutFragment(url));
  const route = chain !== 'loop' && chain.length > 0 && `${chain.at(-1)?.url}${routeOf(url)}`;
  return route && capturesOf(collection.db, route).length > 0 ? resolve(route) : chain;
}

/** Adds a command that reads a collection, with the flags that narrow it to an `ExitFilter`. */
export function readingCommand(program: Command, name: string): Command {
  return program
    .command(name)
    .argument('<dir>', 'the collection')
    .option('--exit <label>', 'only captures made through this exit')
    .option('--country <code>', 'only captures made through an exit in this country');
}

/** Opens a collection to read it, and warns of whatever keeps captures from being read. */
export async function withCollection<Result>(
  dir: string,
  use: (collection: Collection) => Promise<Result>,
): Promise<Result> {
  using collection = Collection.openForReading(dir);
  const { notes, gaps } = await prepareToRead(collection);
  for (const text of [...notes, ...gaps]) warn(text);
  return await use(collection);
}

function* pageUrls({ db }: Collection, exitFilter: ExitFilter): Generator<string> {
  for (const { url } of eachFirstGoodPage(db, exitFilter)) yield printable(url);
}

function* captureLines({ db, dir }: Collection, exitFilter: ExitFilter): Generator<string> {
  const names = new Map<string, string>();
  for (const capture of eachStoredCapture(db, exitFilter)) {
    const { url, timeMs, status, verdict, mime, offset, length, kind, run, reason, truncated, exit, country } = capture;
    const file = names.get(capture.file) ?? currentName(dir, capture.file);
    names.set(capture.file, file);
    const time = new Date(timeMs).toISOString();
    yield toJson({
      url,
      time,
      status,
      verdict,
      mime,
      file,
      offset,
      length,
      kind,
      run,
      reason,
      truncated,
      exit,
      country,
      method: capture.method,
      rendered: capture.domDigest !== null,
    });
  }
}

export function addLs(program: Command): void {
  readingCommand(program, 'ls')
    .description("list the saved pages' URLs")
    .option('--json', 'one JSON line for each capture of any kind')
    .action((dir: string, { json, ...exitFilter }: ExitFilter & { json?: boolean }) =>
      withCollection(dir, (collection) => {
        checkExitFilter(collection.db, exitFilter);
        return writeLines((json ? captureLines : pageUrls)(collection, exitFilter));
      }),
    );
}

/** What became of a URL in the last run, or null where that cannot be told, as in a collection that was imported. */
async function whyMissing(dir: string, url: string): Promise<string | null> {
  const { askWhy } = await import('./status.ts');
  return askWhy(dir, url).then(
    ({ answer }) => answer,
    () => null,
  );
}

export async function goodCapture(
  collection: Collection,
  typed: string,
  timeMs: number,
  exitFilter: ExitFilter,
): Promise<CaptureRow> {
  checkExitFilter(collection.db, exitFilter);
  const from = describeExitFilter(exitFilter);
  const url = indexedUrl(typed);
  const chain = await resolvePage(collection, url, timeMs, exitFilter);
  if (chain === 'loop') throw new Error(`The archived redirects for ${url} only lead back to it.`);
  const capture = chain.at(-1);
  if (!capture) {
    const why = from === '' ? await whyMissing(collection.dir, typed) : null;
    throw new Error(`${url}${from} is not in this collection. ${why ?? '"andante ls" lists what is.'}`);
  }
  if (capture.verdict !== 'ok') {
    const why =
      capture.verdict === 'redirect'
        ? 'redirects to a URL that was not saved'
        : `is ${capture.verdict}: ${capture.reason}`;
    const fate = from === '' ? await whyMissing(collection.dir, typed) : null;
    throw new Error(`There is no good capture of ${url}${from}. The best one ${why}.${fate ? ` ${fate}` : ''}`);
  }
  if (withoutFragment(capture.url) !== withoutFragment(url)) warn(`Redirected to ${capture.url}`);
  if (capture.truncated) warn(`This capture is truncated (${capture.truncated}).`);
  return capture;
}

async function writeBody(body: AsyncIterable<Uint8Array> | Uint8Array[]): Promise<void> {
  // A pipe or file gets the exact bytes. A terminal would obey a page's escape sequences.
  const decoder = process.stdout.isTTY ? new StringDecoder('utf8') : null;
  for await (const chunk of body) {
    await writeOut(decoder ? decoder.write(chunk).replaceAll('\r', '').split('\t').map(printable).join('\t') : chunk);
  }
}

interface CatFlags extends ExitFilter {
  at?: number;
  raw?: boolean;
  headers?: boolean;
  rendered?: boolean;
  screenshot?: boolean;
  markdown?: boolean;
}

/** Takes the nearest capture that was rendered, since a run may render only some of its pages. */
async function catRendering(collection: Collection, typed: string, best: CaptureRow, flags: CatFlags): Promise<void> {
  const url = indexedUrl(typed);
  if (isRouteUrl(url) && !isRouteUrl(best.url))
    throw new Error(`The route ${url} was not saved, only its document. "andante ls" lists the routes that were.`);
  const capture = rankedCaptures(collection, best.url, flags.at ?? LATEST_MS).find(
    (other) => other.verdict === 'ok' && other.domDigest !== null && matchesExitFilter(other, flags),
  );
  const rendering = capture && renderingOf(collection.db, capture.id);
  if (!rendering)
    throw new Error(`${best.url} was not rendered, so it has only its response. Crawl it with --render always.`);
  if (capture.id !== best.id)
    warn(`This is from ${new Date(capture.timeMs).toISOString()}, the nearest capture that was rendered.`);
  const bytes = await readRendering(collection.dir, rendering, flags.screenshot ? 'screenshot' : 'dom');
  if (!bytes) throw new Error(`No screenshot could be taken of ${best.url}. --rendered prints its DOM.`);
  await writeBody([bytes]);
}

async function cat(collection: Collection, typed: string, flags: CatFlags): Promise<void> {
  if (flags.screenshot && process.stdout.isTTY)
    throw new UsageError('A screenshot is a JPEG. Send it to a file, by adding "> page.jpg".');
  const page = await goodCapture(collection, typed, flags.at ?? LATEST_MS, flags);
  if (flags.markdown) {
    const markdown = await (await import('../analysis/content/export-markdown.ts')).pageMarkdown(collection.dir, page);
    if (markdown === '') warn('This page has no text. If its scripts build it, crawl it with --render always.');
    return writeBody([Buffer.from(markdown && `${markdown}\n`)]);
  }
  if (flags.rendered || flags.screenshot) return catRendering(collection, typed, page, flags);
  const capture = documentOf(collection.db, page);
  if (!capture) throw new Error(`The document of ${page.url} is not in this collection. --rendered prints its DOM.`);
  await withResponse(collection.dir, capture, async (response) => {
    const { head, body } = response;
    if (flags.headers) await writeBody([wholeHeadBytes(response)]);
    await writeBody(flags.raw ? body : decodeStream(body, head.headers, { partial: capture.truncated !== null }));
  });
}

export function addCat(program: Command): void {
  readingCommand(program, 'cat')
    .description('print the decoded body of the newest good capture of a URL')
    .argument('<url>')
    .option('--at <time>', 'the good capture nearest this time', (text) => parseBound(text, 'firstMs'))
    .option('--raw', 'the body as it was received, still compressed')
    .option('--headers', "put the response's head before the body")
    .addOption(new Option('--rendered', 'the DOM that a browser made of the page').conflicts(['raw', 'headers']))
    .addOption(new Option('--screenshot', "the page's screenshot, as JPEG").conflicts(['raw', 'headers', 'rendered']))
    .addOption(
      new Option('--markdown', 'the main content, as Markdown').conflicts(['raw', 'headers', 'rendered', 'screenshot']),
    )
    .action((dir: string, url: string, flags: CatFlags) =>
      withCollection(dir, (collection) => cat(collection, url, flags)),
    );
}
