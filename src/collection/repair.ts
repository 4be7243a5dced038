// Compares a collection's WARC files with its index, and closes the files that a crash left open.
import { existsSync, statSync } from 'node:fs';
import { rm, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { partOf } from '../archive/rendering-records.ts';
import { SeekableFile } from '../archive/seekable-file.ts';
import { scanWarc } from '../archive/warc-reader.ts';
import { codeOf } from '../protocol/errors.ts';
import { plural } from '../protocol/format.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { renameFile, syncFile, syncFolder, writeAtomically } from '../system/files.ts';
import { isIndexed } from './capture-index.ts';
import { type Collection, hasLiveWriter, reindexCommand } from './collection.ts';
import { readMeta } from './meta.ts';
import { type RecordAddress, withRecord } from './read-capture.ts';
import { closedName, currentName, OPEN_SUFFIX, openWarc, warcNames } from './warc-files.ts';
import type { Location } from './warc-writer.ts';

export const TORN_SUFFIX = '.torn';

export interface FileRow {
  id: number;
  name: string;
  runId: number | null;
  indexedBytes: number;
}

interface FileComparison {
  /** Names on disk that the index does not have. */
  unlisted: string[];
  /** A file that is gone may only have been moved away for a while, so its captures stay indexed. */
  missing: FileRow[];
  /** Listed, but never made or deleted on purpose. */
  removed: FileRow[];
  /** Those whose size is not what the index says. */
  changed: FileRow[];
  open: FileRow[];
}

/** What a file holds past the part that is indexed. */
export interface Tail {
  /** Where its whole records end. */
  endOffset: number;
  /** Responses that were written but never committed, in order. */
  unindexed: (Location & RecordAddress)[];
  /** There are records of rendered pages in it, which may not be indexed. */
  hasRenderings: boolean;
}

export function listFiles(collection: Collection): FileRow[] {
  return collection.db.all('SELECT id, name, run_id AS runId, indexed_bytes AS indexedBytes FROM files ORDER BY id');
}

/** Reads no WARC file, and so is cheap enough for every opening. */
export function compareFiles(collection: Collection): FileComparison {
  const { db, dir } = collection;
  // The folder first: a live writer adds a file's row before the file.
  const names = new Set(warcNames(dir));
  const comparison: FileComparison = { unlisted: [], missing: [], removed: [], changed: [], open: [] };
  const replaced = readMeta(db, 'replacedFile');
  for (const file of listFiles(collection)) {
    const onDisk = currentName(dir, file.name);
    if (!names.delete(file.name)) names.delete(file.name + OPEN_SUFFIX);
    const size = statSync(join(dir, onDisk), { throwIfNoEntry: false })?.size;
    if (size === undefined) {
      // A deletion that emptied it was cut short between the file and its rows.
      if (file.name === replaced) comparison.removed.push(file);
      else if (file.indexedBytes > 0 || db.get('SELECT 1 FROM main.captures WHERE file_id = ? LIMIT 1', file.id))
        comparison.missing.push(file);
      else comparison.removed.push(file);
      continue;
    }
    if (onDisk !== file.name) comparison.open.push(file);
    if (size !== file.indexedBytes || file.name === replaced) comparison.changed.push(file);
  }
  return { ...comparison, unlisted: [...names] };
}

/** Where the last whole capture ends, looking past any damage before it. */
async function scanFrom(
  source: SeekableFile,
  fromOffset: number,
  onRecord?: (type: string, offset: number, length: number) => void,
): Promise<number> {
  let endOffset = fromOffset;
  for await (const scanned of scanWarc(source, fromOffset, async (record) =>
    partOf(record) ? 'rendering' : record.type,
  )) {
    // What follows is the torn record's own body, even where that is a downloaded WARC file with whole records.
    if (scanned.damage?.isTorn) break;
    // A request is whole only with the response that follows it.
    if (scanned.damage || scanned.value === 'request') continue;
    if (scanned.length === null) return source.size;
    endOffset = scanned.offset + scanned.length;
    onRecord?.(scanned.value, scanned.offset, scanned.length);
  }
  return endOffset;
}

/** How much of a file is to be indexed: all of a closed one, and the whole records of an open one. */
export async function wholeBytes(dir: string, nameOnDisk: string): Promise<number> {
  using source = new SeekableFile(join(dir, nameOnDisk));
  return nameOnDisk.endsWith(OPEN_SUFFIX) ? await scanFrom(source, 0) : source.size;
}

/** Null when the file is not the one that was indexed: it is shorter, or its last capture has moved. */
export async function readTail(collection: Collection, file: FileRow): Promise<Tail | null> {
  const { db, dir } = collection;
  const last = db.get<Pick<CaptureRow, 'url' | 'timeMs' | 'offset' | 'length'>>(
    `SELECT url, time_ms AS timeMs, offset, length FROM main.captures WHERE file_id = ? ORDER BY offset DESC LIMIT 1`,
    file.id,
  );
  using source = openWarc(dir, file.name);
  if (source.size < Math.max(file.indexedBytes, last ? last.offset + last.length : 0)) return null;
  if (readMeta(db, 'replacedFile') === file.name) return null;
  const isInPlace =
    !last ||
    (await withRecord(dir, { ...last, file: file.name }, async (record) => record.timeMs === last.timeMs).catch(
      (error: unknown) => {
        if (codeOf(error)) throw error;
      },
    ));
  if (!isInPlace) return null;
  const unindexed: Tail['unindexed'] = [];
  let hasRenderings = false;
  const wholeOffset = await scanFrom(source, file.indexedBytes, (type, offset, length) => {
    hasRenderings ||= type === 'rendering';
    const location = { fileId: file.id, file: file.name, offset, length };
    if (/^(response|revisit|resource)$/.test(type) && !isIndexed(db, location)) unindexed.push(location);
  });
  const isOpen = currentName(dir, file.name) !== file.name;
  // A capture in the index that the scan did not reach has been damaged, or was never in this file.
  if (last && wholeOffset < last.offset + last.length) return null;
  return { endOffset: isOpen ? wholeOffset : source.size, unindexed, hasRenderings };
}

/** The changed files, but for those whose only news is a torn tail. A live writer's file is always ahead. */
export async function filesToIndex(collection: Collection): Promise<FileRow[]> {
  const { changed } = compareFiles(collection);
  if (changed.length === 0 || (!collection.isWritable && hasLiveWriter(collection.dir))) return [];
  const files: FileRow[] = [];
  for (const file of changed) if ((await readTail(collection, file))?.endOffset !== file.indexedBytes) files.push(file);
  return files;
}

function shortList(names: string[]): string {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');
}

export function hasUnfinishedDeletion({ db, dir }: Collection): boolean {
  return readMeta(db, 'pruning') !== null && !hasLiveWriter(dir);
}

/** What a reader has to know of files and an index that disagree. */
export async function indexWarnings(collection: Collection): Promise<string[]> {
  const { unlisted, missing } = compareFiles(collection);
  const changed = (await filesToIndex(collection)).map(({ name }) => name);
  const reindex = reindexCommand(collection.dir);
  if (readMeta(collection.db, 'swap'))
    return [`An import or a deletion was cut short, so some pages cannot be read. ${reindex} finishes it.`];
  const count = ({ length }: unknown[]): string => plural(length, 'WARC file');
  return [
    unlisted.length > 0 &&
      `The index lacks ${count(unlisted)} in the folder, so pages are left out: ${shortList(unlisted)}. ${reindex} adds them.`,
    changed.length > 0 &&
      `The index is out of date for ${count(changed)}, so pages may be left out: ${shortList(changed)}. ${reindex} repairs it.`,
    missing.length > 0 &&
      `The folder lacks ${count(missing)}: ${shortList(missing.map(({ name }) => name))}. Put back what is missing, or run ${reindex} to go on without it.`,
  ].filter((text) => text !== false);
}

function isPrefixOf(path: string, otherPath: string): boolean {
  using source = new SeekableFile(path);
  using other = new SeekableFile(otherPath);
  let offset = 0;
  for (const chunk of source.chunks(0)) {
    if (!other.from(offset, chunk.length).subarray(0, chunk.length).equals(chunk)) return false;
    offset += chunk.length;
  }
  return true;
}

/**
 * Copying a collection during a crawl and again after it leaves a file under both of its names. The open one goes if
 * the closed one begins with all of its bytes, and otherwise gets a name of its own.
 */
export async function separateOpenCopies(dir: string): Promise<void> {
  for (const name of warcNames(dir)) {
    const [path, closedPath] = [join(dir, name), join(dir, closedName(name))];
    if (path === closedPath || !existsSync(closedPath)) continue;
    if (isPrefixOf(path, closedPath)) await rm(path);
    else await renameFile(path, join(dir, name.replace(/(\.warc(\.gz)?\.open)$/i, `-copy-${Date.now()}$1`)));
  }
}

/** Closes an open file whose whole records are all indexed. Returns what it has to report. */
export async function closeOpenFile({ db, dir }: Collection, file: FileRow): Promise<string | null> {
  const { id, name, indexedBytes } = file;
  const path = join(dir, name + OPEN_SUFFIX);
  const source = new SeekableFile(path);
  const tornBytes = source.size - indexedBytes;
  const tornName = `${name.replace(/\.warc(\.gz)?$/i, '')}-${indexedBytes}${TORN_SUFFIX}`;
  try {
    if (tornBytes > 0)
      await writeAtomically(join(dir, tornName), async (aside) => {
        for (const chunk of source.chunks(indexedBytes)) await aside.appendFile(chunk);
      });
  } finally {
    source.close();
  }
  if (indexedBytes === 0) {
    await rm(path);
    db.run('DELETE FROM files WHERE id = ?', id);
  } else {
    if (tornBytes > 0) await truncate(path, indexedBytes);
    await syncFile(path);
    await renameFile(path, join(dir, name));
  }
  syncFolder(dir);
  if (tornBytes <= 0) return null;
  return `Repaired: ${name} had a torn record at offset ${indexedBytes}. Its last ${plural(tornBytes, 'byte')} were moved to ${tornName}.`;
}
