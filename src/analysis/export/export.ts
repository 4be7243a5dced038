import { extname } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import type { Collection } from '../../collection/collection.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { writeAtomically } from '../../system/files.ts';
import { cdxjLine, type IndexEntry, indexEntriesOf } from './cdxj.ts';
import { type CommittedFile, committedFiles, openCommitted } from './committed-files.ts';
import { LineSorter } from './line-sorter.ts';
import { pagesList } from './pages-list.ts';
import { blockedIndex, outrankedCaptures, replayLines } from './replay-index.ts';
import { waczStream } from './wacz.ts';

const MAX_LISTED_PROBLEMS = 100;
const REPORT_EVERY_MS = 50;

interface Export {
  captures: number;
  /** Damaged records, which the index leaves out. */
  problems: string[];
}

/** Reports progress in bytes, and lets a cancellation be heard. */
class Meter {
  private reportedAtMs = -Infinity;

  constructor(
    private readonly task: Task,
    private readonly totalBytes: number,
  ) {}

  async reach(bytes: number): Promise<void> {
    if (performance.now() - this.reportedAtMs < REPORT_EVERY_MS) return;
    this.task.onProgress?.(Math.min(bytes, this.totalBytes), this.totalBytes);
    await breathe();
    this.task.signal?.throwIfAborted();
    this.reportedAtMs = performance.now();
  }
}

async function indexFiles(
  { db, dir, shownSql }: Collection,
  files: CommittedFile[],
  meter: Meter,
  onEntry: (entry: IndexEntry, file: CommittedFile) => void,
): Promise<Export> {
  const problems: string[] = [];
  let [captures, doneBytes] = [0, 0];
  const isHidden = `SELECT 1 FROM main.captures c WHERE file_id = ? AND offset = ? AND NOT (${shownSql})`;
  for (const file of files) {
    const source = openCommitted(dir, file);
    try {
      const entries = indexEntriesOf(source, file.packedName, {
        onRecord: (offset) => meter.reach(doneBytes + offset),
        onDamage: (message) => problems.length < MAX_LISTED_PROBLEMS && problems.push(message),
      });
      for await (const entry of entries) {
        if (shownSql !== '1' && db.get(isHidden, file.id, entry.offset)) continue;
        onEntry(entry, file);
        captures++;
      }
    } finally {
      source.close();
    }
    doneBytes += file.bytes;
  }
  return { captures, problems };
}

function* fileChunks(dir: string, file: CommittedFile): Generator<Buffer> {
  const source = openCommitted(dir, file);
  try {
    yield* source.chunks(0);
  } finally {
    source.close();
  }
}

function waczOf(
  { db, dir, name }: Collection,
  files: CommittedFile[],
  sorter: LineSorter,
  outranked: Set<number>,
): AsyncIterable<Buffer> {
  return waczStream(name, [
    ...files.map((file) => ({
      path: `archive/${file.packedName}`,
      bytes: file.bytes,
      chunks: () => fileChunks(dir, file),
    })),
    ...blockedIndex(sorter),
    { path: 'pages/pages.jsonl', chunks: () => pagesList(db, files, outranked) },
  ]);
}

/** Writes a `.wacz` or a `.cdxj` of what is committed now. Rejects with the signal's reason when it is cancelled. */
export async function exportCollection(collection: Collection, path: string, task: Task = {}): Promise<Export> {
  const extension = extname(path).toLowerCase();
  if (extension !== '.wacz' && extension !== '.cdxj') {
    throw new UsageError(
      `Cannot tell what to write to ${path}. End the name in .wacz (everything) or .cdxj (an index).`,
    );
  }
  const isWacz = extension === '.wacz';
  // An index by itself names the files where they are.
  const files = committedFiles(collection).map((file) => (isWacz ? file : { ...file, packedName: file.name }));
  const warcBytes = files.reduce((sum, { bytes }) => sum + bytes, 0);
  const totalBytes = warcBytes * (isWacz ? 2 : 1);
  const meter = new Meter(task, totalBytes);
  const sorter = new LineSorter();
  try {
    return await writeAtomically(path, async (file) => {
      const outranked = isWacz ? await outrankedCaptures(collection, files, () => meter.reach(0)) : new Set<number>();
      const result = await indexFiles(collection, files, meter, (entry, { id }) => {
        for (const line of isWacz ? replayLines(collection.db, id, entry, outranked) : [cdxjLine(entry)])
          sorter.add(line);
      });
      let doneBytes = warcBytes;
      for await (const chunk of isWacz ? waczOf(collection, files, sorter, outranked) : sorter.chunks()) {
        await file.writeFile(chunk);
        doneBytes += chunk.length;
        await meter.reach(doneBytes);
      }
      task.signal?.throwIfAborted();
      task.onProgress?.(totalBytes, totalBytes);
      return result;
    });
  } finally {
    sorter.close();
  }
}
