import { mkdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { type CdxjEntry, cdxjLine, indexEntriesOf } from '../../archive/cdxj.ts';
import type { SeekableFile } from '../../archive/seekable-file.ts';
import { compressedIndex, waczStream } from '../../archive/wacz-writer.ts';
import { isHidden } from '../../collection/capture-queries.ts';
import { Collection } from '../../collection/collection.ts';
import { LineSorter } from '../../collection/line-sorter.ts';
import { copyPruned } from '../../collection/prune/pruned-copy.ts';
import { compareFiles, type FileRow, listFiles } from '../../collection/repair.ts';
import { openWarc } from '../../collection/warc-files.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { newPartPath, writeAtomically } from '../../system/files.ts';
import { createYielder } from '../../system/threads.ts';
import { lineChunks, outrankedCaptures, pagesLists, replayLines } from './replay-index.ts';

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

async function indexFiles(
  collection: Collection,
  files: FileRow[],
  onBytes: (doneBytes: number) => Promise<void>,
  onEntry: (entry: CdxjEntry, file: FileRow) => void,
): Promise<ExportResult> {
  const problems: string[] = [];
  let [captures, doneBytes] = [0, 0];
  for (const file of files) {
    const source = openCommitted(collection.dir, file);
    try {
      const entries = indexEntriesOf(source, file.name, {
        onRecord: (offset) => onBytes(doneBytes + offset),
        onDamage: (message) => problems.length < MAX_LISTED_PROBLEMS && problems.push(message),
      });
      for await (const entry of entries) {
        if (isHidden(collection, file.id, entry.offset)) continue;
        onEntry(entry, file);
        captures++;
      }
    } finally {
      source.close();
    }
    doneBytes += file.indexedBytes;
  }
  return { captures, problems };
}

function* fileChunks(dir: string, file: FileRow): Generator<Buffer> {
  const source = openCommitted(dir, file);
  try {
    yield* source.chunks(0);
  } finally {
    source.close();
  }
}

function waczOf(
  { db, dir, name }: Collection,
  files: FileRow[],
  sorter: LineSorter,
  outranked: Set<number>,
): AsyncIterable<Buffer> {
  return waczStream(name, [
    ...files.map((file) => ({
      path: `archive/${file.name}`,
      bytes: file.indexedBytes,
      chunks: () => fileChunks(dir, file),
    })),
    ...compressedIndex(sorter.sorted()),
    ...pagesLists(db, files, outranked),
  ]);
}

/** Writes a `.wacz` or a `.cdxj` of what is committed now. Rejects with the signal's reason when it is cancelled. */
export async function exportCollection(collection: Collection, path: string, task: Task = {}): Promise<ExportResult> {
  const extension = extname(path).toLowerCase();
  if (extension !== '.wacz' && extension !== '.cdxj') {
    throw new UsageError(
      `Cannot tell what to write to ${path}. End the name in .wacz (everything) or .cdxj (an index).`,
    );
  }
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
  const sorter = new LineSorter();
  try {
    return await writeAtomically(path, async (file) => {
      const outranked = isWacz ? await outrankedCaptures(collection, files, () => onBytes(0)) : new Set<number>();
      const result = await indexFiles(collection, files, onBytes, (entry, { id }) => {
        for (const line of isWacz ? replayLines(collection.db, id, entry, outranked) : [cdxjLine(entry)])
          sorter.add(line);
      });
      let doneBytes = warcBytes;
      for await (const chunk of isWacz ? waczOf(collection, files, sorter, outranked) : lineChunks(sorter.sorted())) {
        await file.writeFile(chunk);
        doneBytes += chunk.length;
        await onBytes(doneBytes);
      }
      task.signal?.throwIfAborted();
      task.onProgress?.(totalBytes, totalBytes);
      return result;
    });
  } finally {
    sorter.close();
  }
}

/**
 * Exports what a reader shows. A WACZ holds whole WARC files, so where captures are hidden it is made from a copy of
 * the collection, beside the output, from which they have been deleted.
 */
export async function exportShown(
  collection: Collection,
  path: string,
  task: Task,
): ReturnType<typeof exportCollection> {
  if (collection.visibleSql === '1' || extname(path).toLowerCase() !== '.wacz')
    return exportCollection(collection, path, task);
  const scratch = newPartPath(path);
  try {
    const dir = join(scratch, collection.name);
    mkdirSync(scratch, { mode: 0o700 });
    mkdirSync(dir);
    await copyPruned(collection, dir, task);
    const copy = Collection.openForReading(dir);
    return await exportCollection(copy, path, task).finally(() => copy.close());
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
