import { mkdirSync } from 'node:fs';
import { extname, join } from 'node:path';
import { type CdxjEntry, cdxjLine, indexEntriesOf } from '../archive/cdxj.ts';
import { indexKeys, requestQueryOf } from '../archive/request-query.ts';
import { RESTATED_NAME } from '../archive/revisit.ts';
import type { SeekableFile } from '../archive/seekable-file.ts';
import { compressedIndex, type WaczEntry, waczStream } from '../archive/wacz-writer.ts';
import { captureById, capturesNotByGet, LATEST_MS } from '../collection/capture-index.ts';
import { eachReplayablePage, eachUrlWithBadCapture, isHidden, replayStatusAt } from '../collection/capture-queries.ts';
import { Collection } from '../collection/collection.ts';
import { type Database, LineSorter } from '../collection/database.ts';
import { copyPruned } from '../collection/prune/prune.ts';
import { pageText } from '../collection/read-capture.ts';
import { readRequest } from '../collection/read-request.ts';
import { documentOf, hasRenderings } from '../collection/renderings.ts';
import { compareFiles, type FileRow, listFiles } from '../collection/repair.ts';
import { openWarc } from '../collection/warc-files.ts';
import type { Task } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { browserSpelling } from '../protocol/url.ts';
import { newPartPath, removedAfterUse, writeAtomically } from '../system/files.ts';
import { createYielder } from '../system/threads.ts';
import { quality, rankedCaptures, resolveCaptures } from './choose-capture.ts';
import { restateRevisits } from './restated-revisits.ts';

/** ReplayWeb.page stores all of pages.jsonl before it shows a page, which for 50,000 took over a minute. */
const MAIN_LIST_PAGES = 1000;
const MAX_PAGE_TEXT_CHARS = 50_000;
const CHUNK_CHARS = 65_536;

/**
 * The ids of captures that replay passes over for a better one of their URL, such as a 429 before its good retry. Other
 * replay tools know no verdicts and take whatever is nearest in time, so a WACZ's index leaves these out.
 */
async function outrankedCaptures(
  collection: Collection,
  files: FileRow[],
  yieldOrCancel: () => Promise<void>,
): Promise<Set<number>> {
  const committedBytes = new Map(files.map(({ name, indexedBytes }) => [name, indexedBytes]));
  const outranked = new Set<number>();
  for (const { url } of eachUrlWithBadCapture(collection.db)) {
    await yieldOrCancel();
    const ranked = rankedCaptures(collection, url, LATEST_MS).filter(
      ({ file, offset }) => offset < (committedBytes.get(file) ?? 0),
    );
    const good = ranked.find(({ verdict }) => verdict === 'ok');
    const kept = [];
    for (const capture of ranked) {
      // A redirect may lead back, or to nothing good. One that cannot be read is reported by the scan of its file.
      const isUselessRedirect =
        good &&
        capture.verdict === 'redirect' &&
        (await resolveCaptures(collection, url, capture.timeMs).then(
          (chain) => chain === 'loop' || chain[0]?.id !== capture.id,
          () => true,
        ));
      if (isUselessRedirect || quality(capture) < quality(kept[0] ?? capture)) outranked.add(capture.id);
      else kept.push(capture);
    }
    const bestByRequest = new Map<string, number>();
    for (const capture of capturesNotByGet(collection.db, url).sort((a, b) => quality(b) - quality(a))) {
      const request = `${capture.method} ${capture.requestDigest ?? capture.id}`;
      if (quality(capture) < (bestByRequest.get(request) ?? 0)) outranked.add(capture.id);
      else bestByRequest.set(request, quality(capture));
    }
  }
  return outranked;
}

/**
 * An entry's lines: one for each key that a tool seeks it by. The spelling as stored stays beside the
 * browser's, because a revisit names its original by it.
 */
function linesByKey(entry: CdxjEntry): string[] {
  return [...new Set([entry.facts.url, browserSpelling(entry.facts.url)])].flatMap((url) =>
    [...new Set(indexKeys(url, entry.facts))].map((key) => cdxjLine({ ...entry, facts: { ...entry.facts, url } }, key)),
  );
}

function replayLines(db: Database, fileId: number, entry: CdxjEntry, outranked: Set<number>): string[] {
  const capture = replayStatusAt(db, fileId, entry.offset);
  return capture && (!capture.isReplayable || outranked.has(capture.id)) ? [] : linesByKey(entry);
}

/** The good pages that are in the index, so no replay tool offers a challenge as the page. */
function* listedPages(db: Database, files: FileRow[], outranked: Set<number>): Generator<CaptureRow> {
  const committedBytes = new Map(files.map(({ name, indexedBytes }) => [name, indexedBytes]));
  for (const capture of eachReplayablePage(db)) {
    const { id, file, offset } = capture;
    if (offset < (committedBytes.get(file) ?? 0) && !outranked.has(id) && documentOf(db, capture)) yield capture;
  }
}

/** A rendered page comes with its text, which ReplayWeb.page searches. */
async function pageLine({ db, dir }: Collection, capture: CaptureRow): Promise<string> {
  const url = browserSpelling(capture.url);
  // Replay tools take the first capture at or after this time, which for a route must be its own document.
  const ts = new Date((documentOf(db, capture) ?? capture).timeMs).toISOString();
  // A DOM that cannot be read is reported by the scan of its file.
  const text = capture.domDigest === null ? null : await pageText(dir, capture).catch(() => null);
  const line = { id: String(capture.id), url, ts, title: capture.title || url };
  return JSON.stringify({ ...line, text: text?.slice(0, MAX_PAGE_TEXT_CHARS) });
}

/** The lines joined into chunks that are worth a write. */
async function* lineChunks(lines: Iterable<string> | AsyncIterable<string>): AsyncGenerator<Buffer> {
  let text = '';
  for await (const line of lines) {
    text += `${line}\n`;
    if (text.length < CHUNK_CHARS) continue;
    yield Buffer.from(text);
    text = '';
  }
  yield Buffer.from(text);
}

/** A WACZ's pages.jsonl, and extraPages.jsonl if there are more pages than fit in it. */
function pagesLists(collection: Collection, files: FileRow[], outranked: Set<number>): WaczEntry[] {
  const pages = listedPages(collection.db, files, outranked);
  const first: CaptureRow[] = [];
  let next = pages.next();
  for (; !next.done && first.length < MAIN_LIST_PAGES; next = pages.next()) first.push(next.value);
  const hasText = hasRenderings(collection.db) || undefined;
  async function* lines(id: string, title: string, lists: Iterable<CaptureRow>[]): AsyncGenerator<string> {
    yield JSON.stringify({ format: 'json-pages-1.0', id, title, hasText });
    for (const captures of lists) for (const capture of captures) yield pageLine(collection, capture);
  }
  const list = (name: string, id: string, title: string, ...lists: Iterable<CaptureRow>[]): WaczEntry => ({
    path: `pages/${name}.jsonl`,
    chunks: () => lineChunks(lines(id, title, lists)),
  });
  const main = list('pages', 'pages', 'Pages', first);
  return next.done ? [main] : [main, list('extraPages', 'extra-pages', 'More Pages', [next.value], pages)];
}

const MAX_LISTED_PROBLEMS = 100;

interface ExportResult {
  captures: number;
  /** Damaged records, which the index leaves out. */
  problems: string[];
}

/** The part of a WARC file that was synced and indexed when the export began. */
function openCommitted(dir: string, { name, indexedBytes: bytes }: FileRow): SeekableFile {
  const source = openWarc(dir, name, undefined, bytes);
  if (source.from(bytes - 1, 1).length === 1) return source;
  source.close();
  throw new Error(`${name} ends short of the ${bytes} bytes written. Run "andante verify" on the collection.`);
}

/** Adds the method and the body to the entry of an answer to anything but a GET. */
async function withRequest(collection: Collection, fileId: number, entry: CdxjEntry): Promise<CdxjEntry> {
  const { id = 0, method = 'GET' } = replayStatusAt(collection.db, fileId, entry.offset) ?? {};
  if (method === 'GET') return entry;
  const request = await readRequest(collection, captureById(collection.db, id) as CaptureRow);
  return { ...entry, facts: { ...entry.facts, ...(request ? requestQueryOf(request) : { method }) } };
}

async function indexFiles(
  collection: Collection,
  files: FileRow[],
  onBytes: (doneBytes: number) => Promise<void>,
  onEntry: (entry: CdxjEntry, file: FileRow) => void,
): Promise<ExportResult> {
  const problems: string[] = [];
  const onDamage = (message: string): unknown => problems.length < MAX_LISTED_PROBLEMS && problems.push(message);
  let [captures, doneBytes] = [0, 0];
  for (const file of files) {
    using source = openCommitted(collection.dir, file);
    for await (const entry of indexEntriesOf(source, file.name, (offset) => onBytes(doneBytes + offset), onDamage)) {
      if (isHidden(collection, file.id, entry.offset)) continue;
      onEntry(await withRequest(collection, file.id, entry), file);
      if (/^urn:(view|thumbnail):/.test(entry.facts.url)) continue;
      captures++;
    }
    doneBytes += file.indexedBytes;
  }
  return { captures, problems };
}

function* fileChunks(dir: string, file: FileRow): Generator<Buffer> {
  using source = openCommitted(dir, file);
  yield* source.chunks(0);
}

/** Writes a `.wacz` or a `.cdxj` of what is committed now. Rejects with the signal's reason when it is cancelled. */
export async function exportCollection(collection: Collection, path: string, task: Task = {}): Promise<ExportResult> {
  const extension = extname(path).toLowerCase();
  if (extension !== '.wacz' && extension !== '.cdxj') {
    throw new UsageError(
      `Cannot tell what to write to ${path}. End the name in .wacz (everything) or .cdxj (an index).`,
    );
  }
  const { db, dir, name } = collection;
  const isWacz = extension === '.wacz';
  // The rest is still worth exporting without a missing file, which the reader's warnings name.
  const missing = new Set(compareFiles(collection).missing.map(({ id }) => id));
  const files = listFiles(collection).filter(({ id, indexedBytes }) => indexedBytes > 0 && !missing.has(id));
  const warcBytes = files.reduce((sum, { indexedBytes }) => sum + indexedBytes, 0);
  const totalBytes = warcBytes * (isWacz ? 2 : 1);
  const yieldOrCancel = createYielder(task);
  const onBytes = (doneBytes: number): Promise<void> => {
    task.onProgress?.(Math.min(doneBytes, totalBytes), totalBytes);
    return yieldOrCancel();
  };
  using sorter = new LineSorter();
  return await writeAtomically(path, async (file) => {
    const outranked = isWacz ? await outrankedCaptures(collection, files, () => onBytes(0)) : new Set<number>();
    const result = await indexFiles(collection, files, onBytes, (entry, { id }) => {
      for (const line of isWacz ? replayLines(db, id, entry, outranked) : [cdxjLine(entry)]) sorter.add(line);
    });
    const warcs: WaczEntry[] = files.map((warc) => ({
      path: `archive/${warc.name}`,
      bytes: warc.indexedBytes,
      chunks: () => fileChunks(dir, warc),
    }));
    const addRestated = (entry: CdxjEntry): Promise<void> => {
      for (const line of linesByKey(entry)) sorter.add(line);
      return yieldOrCancel();
    };
    const restated = isWacz ? await restateRevisits(collection, addRestated) : [];
    if (restated.length > 0) warcs.push({ path: `archive/${RESTATED_NAME}`, chunks: () => restated });
    const chunks = isWacz
      ? waczStream(name, [...warcs, ...compressedIndex(sorter.sorted()), ...pagesLists(collection, files, outranked)])
      : lineChunks(sorter.sorted());
    let doneBytes = warcBytes;
    for await (const chunk of chunks) {
      await file.writeFile(chunk);
      doneBytes += chunk.length;
      await onBytes(doneBytes);
    }
    task.signal?.throwIfAborted();
    task.onProgress?.(totalBytes, totalBytes);
    return result;
  });
}

/**
 * Exports what a reader shows. A WACZ holds whole WARC files, so where captures are hidden it is made from a copy of
 * the collection, beside the output, from which they have been deleted.
 */
export async function exportShown(collection: Collection, path: string, task: Task): Promise<ExportResult> {
  if (collection.visibleSql === '1' || extname(path).toLowerCase() !== '.wacz')
    return exportCollection(collection, path, task);
  const scratch = newPartPath(path);
  await using _scratch = removedAfterUse(scratch);
  const dir = join(scratch, collection.name);
  mkdirSync(scratch, { mode: 0o700 });
  mkdirSync(dir);
  await copyPruned(collection, dir, task);
  using copy = Collection.openForReading(dir);
  return await exportCollection(copy, path, task);
}
