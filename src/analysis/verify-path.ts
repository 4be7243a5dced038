import { existsSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { ByteSource } from '../archive/byte-source.ts';
import { listFiles } from '../archive/repair.ts';
import { type Verification, verifyWarc } from '../archive/verify.ts';
import { isZip, manifestProblems, warcsIn } from '../archive/wacz-reader.ts';
import type { Task } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { Collection, isCollection } from '../store/collection.ts';
import { OPEN_SUFFIX, warcNames } from '../store/warc-files.ts';
import { hasLiveWriter } from '../store/writer-lock.ts';
import { pacer } from './pacer.ts';

async function verifyFile(
  path: string,
  result: Verification,
  options: { size?: number; onRecord?: (offset: number, length: number | null) => unknown } = {},
): Promise<void> {
  const source = new ByteSource(path, undefined, options.size === undefined ? null : { start: 0, size: options.size });
  try {
    await verifyWarc(source, basename(path), result, options.onRecord);
  } finally {
    source.close();
  }
}

/** Also checks that each indexed capture is where the index says. Returns the names that it has covered. */
async function verifyIndexed(collection: Collection, result: Verification, task: Task): Promise<Set<string>> {
  const [files, pace] = [listFiles(collection), pacer(task)];
  const covered = new Set<string>();
  const isBeingWritten = hasLiveWriter(collection.dir);
  for (const [index, { id, name, indexedBytes }] of files.entries()) {
    covered.add(name).add(name + OPEN_SUFFIX);
    const onDisk = [name + OPEN_SUFFIX, name].find((candidate) => existsSync(join(collection.dir, candidate)));
    // The tail of a file that is being written is not damage.
    const size = isBeingWritten && onDisk !== name ? indexedBytes : undefined;
    if (indexedBytes === 0 && (!onDisk || size === 0)) continue;
    if (!onDisk) {
      result.problems.push({ file: name, offset: 0, message: 'the file is missing' });
      continue;
    }
    const sql = 'SELECT offset, length FROM captures WHERE file_id = ? AND offset < ?';
    const rows = collection.db.all<{ offset: number; length: number }>(sql, id, size ?? Number.MAX_SAFE_INTEGER);
    const unseen = new Map(rows.map(({ offset, length }) => [offset, length]));
    const problemsBefore = result.problems.length;
    await verifyFile(join(collection.dir, onDisk), result, {
      size,
      onRecord(offset, length) {
        if (unseen.get(offset) === length) unseen.delete(offset);
        task.onProgress?.(index + Math.min(1, offset / indexedBytes), files.length);
        return pace();
      },
    });
    if (result.problems.length > problemsBefore) continue;
    for (const offset of unseen.keys()) {
      result.problems.push({ file: onDisk, offset, message: 'the index names a capture that is not there' });
    }
    const bytes = statSync(join(collection.dir, onDisk), { throwIfNoEntry: false })?.size ?? Infinity;
    if (unseen.size === 0 && bytes < indexedBytes) {
      result.problems.push({
        file: onDisk,
        offset: bytes,
        message: `the file ends short of the ${indexedBytes} bytes written`,
      });
    }
  }
  return covered;
}

/** Checks every record of a collection, a folder of WARC files or one WARC or WACZ file. It repairs nothing. */
export async function verifyPath(path: string, task: Task = {}): Promise<Verification> {
  const result: Verification = { files: 0, records: 0, problems: [] };
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new UsageError(`There is nothing at ${path}. Name a collection or a WARC file.`);
  if (!stats.isDirectory()) {
    for await (const { name, source } of warcsIn(path, tmpdir(), result.problems))
      await verifyWarc(source, name, result);
    if (isZip(path)) result.problems.push(...(await manifestProblems(path)));
    return result;
  }
  const names = warcNames(path);
  let covered = new Set<string>();
  if (isCollection(path)) {
    const collection = Collection.openForReading(path);
    covered = await verifyIndexed(collection, result, task).finally(() => collection.close());
  } else if (names.length === 0) throw new UsageError(`${path} holds no collection and no WARC files.`);
  for (const name of names) if (!covered.has(name)) await verifyFile(join(path, name), result);
  return result;
}
