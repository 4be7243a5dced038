import { existsSync, statSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { syncFolder } from '../durable-files.ts';
import { renameFile } from '../held-files.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Collection } from '../store/collection.ts';
import { currentName } from '../store/warc-files.ts';
import { ByteSource } from './byte-source.ts';
import { isIndexed, SELECT_CAPTURES } from './capture-index.ts';
import { markOrphans } from './revisit.ts';
import type { RecordAddress } from './stored-response.ts';
import { scanWarc } from './warc-reader.ts';
import type { Location } from './warc-writer.ts';

export interface FileRow {
  id: number;
  name: string;
  runId: number | null;
  indexedBytes: number;
}

export interface Repair {
  file: FileRow;
  /** The size of the file now. */
  bytes: number;
  message: string | null;
  /** Responses that were written but never committed, in order. */
  unindexed: (Location & RecordAddress)[];
  /** Captures that the index named, but that the file no longer holds. */
  lost: CaptureRow[];
}

export function listFiles(collection: Collection): FileRow[] {
  return collection.db.all('SELECT id, name, run_id AS runId, indexed_bytes AS indexedBytes FROM files ORDER BY id');
}

/** Files that were left open, or whose size is not what the index says. This reads none of them. */
export function filesToRepair(collection: Collection): FileRow[] {
  return listFiles(collection).filter(({ name, indexedBytes, runId }) => {
    // Only a crawl leaves a file half written.
    if (runId === null) return false;
    const onDisk = currentName(collection.dir, name);
    const size = statSync(join(collection.dir, onDisk), { throwIfNoEntry: false })?.size;
    // A file that is gone may only have been moved away for a while, so its captures stay indexed.
    return size === undefined ? indexedBytes === 0 : onDisk !== name || size !== indexedBytes;
  });
}

/** A record boundary known to be inside the file. */
function safeOffset({ db }: Collection, file: FileRow, size: number): number {
  if (size >= file.indexedBytes) return file.indexedBytes;
  const sql = 'SELECT max(offset + length) AS end FROM captures WHERE file_id = ? AND offset + length <= ?';
  return db.get<{ end: number | null }>(sql, file.id, size)?.end ?? 0;
}

/** Cuts a file back to its last whole capture and closes it. The caller brings the index up to date. */
export async function repairFile(collection: Collection, file: FileRow): Promise<Repair> {
  const { db, dir } = collection;
  const path = join(dir, currentName(dir, file.name));
  const repair: Repair = { file, bytes: 0, message: null, unindexed: [], lost: [] };
  if (!existsSync(path)) return repair;

  const source = new ByteSource(path);
  repair.bytes = safeOffset(collection, file, source.size);
  try {
    for await (const scanned of scanWarc(source, repair.bytes, async (record) => record.type)) {
      if (scanned.damage || scanned.length === null) break;
      const location = { fileId: file.id, file: file.name, offset: scanned.offset, length: scanned.length };
      if ((scanned.value === 'response' || scanned.value === 'revisit') && !isIndexed(db, location))
        repair.unindexed.push(location);
      // A request is whole only with the response that follows it.
      if (scanned.value !== 'request') repair.bytes = scanned.offset + scanned.length;
    }
  } finally {
    source.close();
  }
  repair.lost = db.all(`${SELECT_CAPTURES} WHERE file_id = ? AND offset >= ?`, file.id, repair.bytes);
  if (repair.bytes < source.size) {
    repair.message = `${file.name} had a torn record at offset ${repair.bytes}; its last ${source.size - repair.bytes} bytes were cut off.`;
  } else if (source.size < file.indexedBytes) {
    repair.message = `${file.name} ends at offset ${source.size}, short of the ${file.indexedBytes} bytes that were written.`;
  }

  const handle = await open(path, 'r+');
  await handle.truncate(repair.bytes);
  await handle.sync();
  await handle.close();
  if (repair.bytes === 0) await rm(path);
  else if (path !== join(dir, file.name)) await renameFile(path, join(dir, file.name));
  syncFolder(dir);
  return repair;
}

/** Call once the repair's captures are indexed. Until then, a new crash only leads to the same repair again. */
export function finishRepair({ db }: Collection, { file, bytes }: Repair): void {
  if (db.run('DELETE FROM captures WHERE file_id = ? AND offset >= ?', file.id, bytes).changes > 0) markOrphans(db);
  if (bytes === 0) db.run('DELETE FROM files WHERE id = ?', file.id);
  else db.run('UPDATE files SET indexed_bytes = ? WHERE id = ?', bytes, file.id);
}

/** Where the last whole capture of a file ends, looking past any damage before it. */
export async function lastBoundary(path: string): Promise<number> {
  const source = new ByteSource(path);
  let endOffset = 0;
  try {
    for await (const scanned of scanWarc(source, 0, async (record) => record.type)) {
      if (!scanned.damage && scanned.value !== 'request')
        endOffset = scanned.length === null ? source.size : scanned.offset + scanned.length;
    }
  } finally {
    source.close();
  }
  return endOffset;
}
