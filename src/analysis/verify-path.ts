import { existsSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SeekableFile } from '../archive/seekable-file.ts';
import { type Verification, verifyWarc } from '../archive/verify.ts';
import { isZip, manifestProblems, warcsIn } from '../archive/wacz-reader.ts';
import { captureLengths } from '../collection/capture-queries.ts';
import {
  Collection,
  DATABASE_NAME,
  hasDatabase,
  hasLiveWriter,
  isCollection,
  reindexCommand,
} from '../collection/collection.ts';
import { DamagedDatabaseError } from '../collection/database.ts';
import { compareFiles, filesToIndex, hasUnfinishedDeletion, listFiles } from '../collection/repair.ts';
import { checkDatabase } from '../collection/schema.ts';
import { currentName, OPEN_SUFFIX, warcNames } from '../collection/warc-files.ts';
import type { Task } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { createYielder } from '../system/threads.ts';

/** How the problem begins that is no damage: work that was cut short, and is still owed. */
export const UNFINISHED_DELETION = 'a deletion is unfinished';

/** Also checks that each indexed capture is where the index says. Returns the names that it has covered. */
async function verifyIndexed(collection: Collection, result: Verification, task: Task): Promise<Set<string>> {
  const [files, yieldOrCancel] = [listFiles(collection), createYielder(task)];
  const covered = new Set<string>();
  const isBeingWritten = hasLiveWriter(collection.dir);
  const repairs = `${reindexCommand(collection.dir)} repairs that`;
  const { unlisted, missing } = compareFiles(collection);
  const changed = new Set((await filesToIndex(collection)).map(({ id }) => id));
  if (hasUnfinishedDeletion(collection))
    result.problems.push({ file: DATABASE_NAME, offset: 0, message: `${UNFINISHED_DELETION}; ${repairs}` });
  for (const file of unlisted)
    result.problems.push({ file, offset: 0, message: `the index lacks this file; ${repairs}` });
  for (const { name: file } of missing) {
    const message = `the file is missing; put it back, or run ${reindexCommand(collection.dir)} to go on without it`;
    result.problems.push({ file, offset: 0, message });
  }
  for (const [index, { id, name, indexedBytes }] of files.entries()) {
    const onDisk = currentName(collection.dir, name);
    covered.add(name).add(onDisk);
    if (isBeingWritten) covered.add(name + OPEN_SUFFIX);
    // The tail of a file that is being written is not damage.
    const size = isBeingWritten && onDisk !== name ? indexedBytes : undefined;
    if (size === 0 || !existsSync(join(collection.dir, onDisk))) continue;
    const unseen = captureLengths(collection.db, id, size);
    const problemsBefore = result.problems.length;
    using source = new SeekableFile(join(collection.dir, onDisk), undefined, { size });
    await verifyWarc(source, onDisk, result, (offset, length) => {
      if (unseen.get(offset) === length) unseen.delete(offset);
      task.onProgress?.(index + Math.min(1, offset / indexedBytes), files.length);
      return yieldOrCancel();
    });
    if (result.problems.length > problemsBefore) continue;
    const bytes = statSync(join(collection.dir, onDisk), { throwIfNoEntry: false })?.size ?? Infinity;
    const report = (offset: number, message: string): number =>
      result.problems.push({ file: onDisk, offset, message: `${message}; ${repairs}` });
    for (const offset of unseen.keys()) report(offset, 'the index names a capture that is not there');
    if (unseen.size > 0) continue;
    if (bytes < indexedBytes) report(bytes, `the file ends short of the ${indexedBytes} bytes written`);
    else if (changed.has(id)) report(indexedBytes, 'the index ends here, before the file does');
  }
  return covered;
}

async function verifyCollection(dir: string, result: Verification, task: Task): Promise<Set<string>> {
  const report = (state: string): Set<string> => {
    const message = `the database is ${state}; ${reindexCommand(dir)} rebuilds it from the WARC files`;
    result.problems.push({ file: DATABASE_NAME, offset: 0, message });
    return new Set();
  };
  if (!hasDatabase(dir)) return report('missing');
  try {
    using collection = Collection.openForReading(dir);
    checkDatabase(collection.db);
    return await verifyIndexed(collection, result, task);
  } catch (error) {
    if (!(error instanceof DamagedDatabaseError)) throw error;
    return report('damaged');
  }
}

/** Checks every record of a collection, a folder of WARC files or one WARC or WACZ file. It repairs nothing. */
export async function verifyPath(path: string, task: Task = {}): Promise<Verification> {
  const result: Verification = { files: 0, records: 0, problems: [] };
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new UsageError(`There is nothing at ${path}. Name a collection or a WARC file.`);
  if (!stats.isDirectory()) {
    for await (const { name, source } of warcsIn(path, tmpdir(), result.problems, task.signal))
      await verifyWarc(source, name, result);
    if (isZip(path)) result.problems.push(...(await manifestProblems(path)));
    return result;
  }
  const names = warcNames(path);
  let covered = new Set<string>();
  if (isCollection(path)) covered = await verifyCollection(path, result, task);
  else if (names.length === 0) throw new UsageError(`${path} holds no collection and no WARC files.`);
  for (const name of names.filter((other) => !covered.has(other))) {
    using source = new SeekableFile(join(path, name));
    await verifyWarc(source, name, result);
  }
  return result;
}
