import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { drainMember, type Member } from '../../archive/records.ts';
import type { SeekableFile } from '../../archive/seekable-file.ts';
import { isGzippedWarc, scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { removedAfterUse, retryWhileLocked, syncFolder } from '../../system/files.ts';
import type { Collection } from '../collection.ts';
import type { Database } from '../database.ts';
import { writeMeta } from '../meta.ts';
import type { FileRow } from '../repair.ts';
import { openWarc, stagedPath } from '../warc-files.ts';

/** `updateIndex` runs in the transaction that moves the index over to the new file. */
export type RecordEdit = 'keep' | 'drop' | { member: Member; updateIndex?(): void };

interface ByteRange {
  offset: number;
  length: number;
}

interface Rewrite {
  edit(record: WarcRecord, offset: number): Promise<RecordEdit>;
  /** Records to drop by their place in the index, in order. This reaches those too damaged to be read. */
  drop?: ByteRange[];
  /** Answers an offset with a later one, if what lies between need not be read. */
  skip(offset: number): number;
  yieldOrCancel(): Promise<void>;
}

const WRITE_BYTES = 1024 * 1024;

/** The new file. It is begun at the first change, so that a file which needs none costs no room. */
class EditedCopy {
  readonly changes: (ByteRange & { newLength: number; updateIndex?(): void })[] = [];
  bytes = 0;
  private copiedOffset = 0;
  private output: FileHandle | null = null;
  private unwritten: Buffer[] = [];
  private writtenBytes = 0;
  private readonly isGzipped: boolean;

  /** `source` is its own, since it reads behind the scan, and one window for both would be filled again for each change. */
  constructor(
    private readonly source: SeekableFile,
    private readonly path: string,
  ) {
    this.isGzipped = isGzippedWarc(source);
  }

  async replace({ offset, length }: ByteRange, edit: Exclude<RecordEdit, 'keep'>): Promise<void> {
    if (offset < this.copiedOffset) return;
    await this.append(this.source.chunks(this.copiedOffset, offset));
    this.copiedOffset = offset + length;
    const startBytes = this.bytes;
    if (edit !== 'drop') {
      const chunks = drainMember(edit.member);
      // A plain WARC file, put in the folder by hand, has to stay plain.
      await this.append(this.isGzipped ? chunks : Readable.from(chunks).compose(createGunzip()));
    }
    const updateIndex = edit === 'drop' ? undefined : edit.updateIndex;
    this.changes.push({ offset, length, newLength: this.bytes - startBytes, updateIndex });
  }

  async finish(): Promise<void> {
    await this.append(this.source.chunks(this.copiedOffset));
    await (await this.flush()).sync();
  }

  async close(): Promise<void> {
    this.source.close();
    await this.output?.close();
  }

  private async append(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<void> {
    for await (const chunk of chunks) {
      this.unwritten.push(chunk);
      this.bytes += chunk.length;
      if (this.bytes - this.writtenBytes >= WRITE_BYTES) await this.flush();
    }
  }

  private async flush(): Promise<FileHandle> {
    this.output ??= await open(this.path, 'w', 0o600);
    await this.output.appendFile(Buffer.concat(this.unwritten.splice(0)));
    this.writtenBytes = this.bytes;
    return this.output;
  }
}

/** The tables that point into WARC files, with the prefix of their columns. */
const POINTING_TABLES = { captures: '', rendering_parts: 'part_' };

function moveRows(db: Database, fileId: number, { changes }: EditedCopy): void {
  for (const { updateIndex } of changes) updateIndex?.();
  for (const [table, prefix] of Object.entries(POINTING_TABLES)) {
    const [at, size] = [`${prefix}offset`, `${prefix}length`];
    const where = `WHERE ${prefix}file_id = ? AND ${at}`;
    let shift = 0;
    for (const [index, { offset, length, newLength }] of changes.entries()) {
      if (newLength === 0) db.run(`DELETE FROM ${table} ${where} = ?`, fileId, offset);
      // By way of negative offsets, so that no two rows ever share one.
      else
        db.run(
          `UPDATE ${table} SET ${at} = ?, ${size} = ? ${where} = ?`,
          -1 - offset - shift,
          newLength,
          fileId,
          offset,
        );
      shift += newLength - length;
      const nextOffset = changes[index + 1]?.offset ?? Number.MAX_SAFE_INTEGER;
      db.run(
        `UPDATE ${table} SET ${at} = -1 - ${at} - ? ${where} > ? AND ${at} < ?`,
        shift,
        fileId,
        offset,
        nextOffset,
      );
    }
    db.run(`UPDATE ${table} SET ${at} = -1 - ${at} ${where} < 0`, fileId);
  }
}

/**
 * Writes a closed WARC file anew with some records dropped or replaced. Bytes that cannot be read are copied as they
 * are, and returned as problems. After a kill or a failure the file is the old one or the new, and is indexed again.
 */
export async function rewriteWarc(
  collection: Collection,
  file: FileRow,
  { edit, drop = [], skip, yieldOrCancel }: Rewrite,
): Promise<string[]> {
  const { db, dir, spoolDir } = collection;
  const [path, newPath] = [join(dir, file.name), stagedPath(spoolDir, file.name)];
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const source = openWarc(dir, file.name);
  const copy = new EditedCopy(openWarc(dir, file.name), newPath);
  const damage = new Map<number, string>();
  let [dropped, warcinfoBytes] = [0, 0];
  const dropUpTo = async (offset: number): Promise<void> => {
    for (let range = drop[dropped]; range && range.offset <= offset; range = drop[++dropped]) {
      await copy.replace(range, 'drop');
      damage.delete(range.offset);
    }
  };
  await using _staged = removedAfterUse(newPath);
  try {
    const visit = async (record: WarcRecord, offset: number): Promise<[string, RecordEdit]> => [
      record.type,
      await edit(record, offset),
    ];
    for await (const scanned of scanWarc(source, 0, visit, skip)) {
      await yieldOrCancel();
      const { offset } = scanned;
      if (scanned.damage || scanned.length === null) {
        damage.set(offset, scanned.damage?.message ?? 'records share a gzip member');
        continue;
      }
      await dropUpTo(offset);
      const [type, change] = scanned.value;
      if (change !== 'keep') await copy.replace({ offset, length: scanned.length }, change);
      else if (type === 'warcinfo') warcinfoBytes += scanned.length;
    }
    await dropUpTo(Infinity);
    if (copy.changes.length > 0) await copy.finish();
  } finally {
    source.close();
    await copy.close();
  }
  const isEmpty = copy.bytes === warcinfoBytes;
  if (copy.changes.length > 0) {
    writeMeta(db, 'replacedFile', file.name);
    db.durably(() => {
      moveRows(db, file.id, copy);
      if (isEmpty) db.run('DELETE FROM files WHERE id = ?', file.id);
      else db.run('UPDATE files SET indexed_bytes = ? WHERE id = ?', copy.bytes, file.id);
      writeMeta(db, 'replacedFile', null);
      retryWhileLocked(() => (isEmpty ? rmSync(path) : renameSync(newPath, path)));
      syncFolder(dir);
    });
  }
  return [...damage].map(
    ([offset, message]) => `${file.name} at offset ${offset}: ${message}. Those bytes were left as they are.`,
  );
}
