import { existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { compressRecord, drainMember, type Member } from '../../archive/records.ts';
import { SeekableFile } from '../../archive/seekable-file.ts';
import type { WarcProblem } from '../../archive/verify.ts';
import { warcsIn } from '../../archive/wacz-reader.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { plural } from '../../protocol/format.ts';
import { renameFile, syncFolder } from '../../system/files.ts';
import { createYielder } from '../../system/threads.ts';
import { type Collection, isCollection } from '../collection.ts';
import { capturedUrl } from '../indexing/describe-record.ts';
import { WarcIndexer } from '../indexing/index-warc.ts';
import { detachRevisits } from '../indexing/reindex.ts';
import { retentionCutoffMs, retentionDays } from '../prune/retention.ts';
import { closedName, stagedPath, warcName, warcNames } from '../warc-files.ts';
import { ImportPlan } from './import-plan.ts';

interface Imported {
  captures: number;
  /** Revisits whose originals are in no file so far. */
  orphans: number;
  /** Captures that were left out because the collection has them. */
  duplicates: number;
  /** Files that were still open and end inside a record, which is no damage. */
  torn: number;
  problems: WarcProblem[];
}

type OnOffset = (offset: number) => Promise<void>;

/** The files that paths name. A folder, such as a worker's collection, stands for the WARC files in it. */
export function filesToImport(paths: string[]): string[] {
  return paths.flatMap((path) => {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) return [path];
    const names = warcNames(path);
    // A worker that has just joined has written nothing yet.
    if (names.length > 0 || isCollection(path)) return names.map((name) => join(path, name));
    throw new UsageError(
      `${path} is not a file, nor a folder with WARC files. Name WARC or WACZ files, or a worker's collection.`,
    );
  });
}

/** A writer may have closed its file, and so renamed it, since it was listed. */
function currentPath(path: string): string {
  return existsSync(path) ? path : closedName(path);
}

/** Says how many captures in these files the retention policy would hide at once and then delete, if any. */
export async function retentionWarning(collection: Collection, paths: string[], task: Task): Promise<string | null> {
  const [days, cutoffMs, yieldOrCancel] = [
    retentionDays(collection),
    retentionCutoffMs(collection),
    createYielder(task),
  ];
  if (days === null) return null;
  const isExpired = async (record: WarcRecord): Promise<boolean> =>
    capturedUrl(record) !== null && record.timeMs < cutoffMs;
  let expired = 0;
  for (const path of paths) {
    for await (const { source } of warcsIn(currentPath(path), tmpdir(), [], task.signal)) {
      for await (const scanned of scanWarc(source, 0, isExpired)) {
        await yieldOrCancel();
        if (!scanned.damage && scanned.value) expired++;
      }
    }
  }
  if (expired === 0) return null;
  return `This collection's retention policy of ${plural(days, 'day')} would delete ${plural(expired, 'capture')} of this import. To keep them, switch the policy off first, or import into another collection.`;
}

/** Copies each wanted record, byte for byte, into a gzip member of its own. */
async function copyRecords(
  { spoolDir }: Collection,
  source: SeekableFile,
  plan: ImportPlan,
  toPath: string,
  onOffset: OnOffset,
): Promise<void> {
  const compress = async (record: WarcRecord): Promise<Member | null> =>
    plan.isWanted(record) ? compressRecord(record.headBytes, record.blockBytes, record.block(), spoolDir) : null;
  const output = await open(toPath, 'w', 0o600);
  try {
    for await (const scanned of scanWarc(source, 0, compress)) {
      if (scanned.damage || !scanned.value) continue;
      for await (const chunk of drainMember(scanned.value)) await output.appendFile(chunk);
      await onOffset(scanned.offset);
    }
    await output.sync();
  } finally {
    await output.close();
  }
}

/** The copies leave the spool as the last step before the commit. After a kill between the two, a writer indexes them. */
async function importFile(collection: Collection, path: string, result: Imported, task: Task): Promise<void> {
  const { db, dir, spoolDir } = collection;
  const [indexer, yieldOrCancel, names] = [new WarcIndexer(db, task), createYielder(task), [] as string[]];
  const inPass =
    (pass: number, { size }: SeekableFile): OnOffset =>
    (offset) => {
      task.onProgress?.(pass + offset / size, 3);
      return yieldOrCancel();
    };
  let hasReplaced = false;
  for await (const named of warcsIn(path, spoolDir, result.problems, task.signal)) {
    const plan = new ImportPlan(collection);
    await plan.read(named, inPass(0, named.source));
    for (const problem of plan.problems) result.problems.push(problem);
    hasReplaced ||= plan.replaced > 0;
    result.duplicates += plan.duplicates;
    result.torn += Number(plan.isTorn);
    if (!plan.hasChanges) continue;
    const id = db.lastId('files') + 1;
    const name = warcName(`imported-${basename(named.name).replace(/(\.warc|\.gz|\.open)+$/i, '')}`, new Date(), id);
    await copyRecords(collection, named.source, plan, stagedPath(spoolDir, name), inPass(1, named.source));
    const copy = new SeekableFile(stagedPath(spoolDir, name));
    db.run('INSERT INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, copy.size);
    const onIndexed = (offset: number): void => task.onProgress?.(2 + offset / copy.size, 3);
    await indexer.add(copy, { id, name }, result.problems, onIndexed).finally(() => copy.close());
    names.push(name);
  }
  if (hasReplaced) await detachRevisits(collection);
  result.orphans = indexer.finish();
  result.captures += indexer.captures;
  try {
    for (const name of names) await renameFile(stagedPath(spoolDir, name), join(dir, name));
    syncFolder(dir);
  } catch (error) {
    for (const name of names) rmSync(join(dir, name), { force: true });
    throw error;
  }
}

/** Each file goes in whole or not at all. The originals are left as they are. */
export async function importFiles(collection: Collection, paths: string[], task: Task = {}): Promise<Imported> {
  const { db, spoolDir } = collection;
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const result: Imported = { captures: 0, orphans: 0, duplicates: 0, torn: 0, problems: [] };
  for (const [index, path] of paths.entries()) {
    const onProgress = (done: number, total: number): void => task.onProgress?.(index + done / total, paths.length);
    await db.atomically(() => importFile(collection, currentPath(path), result, { signal: task.signal, onProgress }));
  }
  return result;
}
