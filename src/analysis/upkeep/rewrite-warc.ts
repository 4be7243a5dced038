import { mkdirSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { ByteSource } from '../../archive/byte-source.ts';
import { drainMember, type Member } from '../../archive/records.ts';
import type { FileRow } from '../../archive/repair.ts';
import { openWarc } from '../../archive/stored-response.ts';
import { isGzip, scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { syncFolder } from '../../durable-files.ts';
import type { Collection } from '../../store/collection.ts';
import { finishSwap, waitingPath } from '../../store/file-swap.ts';
import { writeMeta } from '../../store/meta.ts';

export type Edit = 'keep' | 'drop' | Member;

interface Rewrite {
  edit(record: WarcRecord, offset: number): Promise<Edit>;
  /** Runs in the transaction that moves the index over to the new file, before the offsets change. */
  alongside?(): void;
  pace(): Promise<void>;
}

function replacementBytes(member: Member | 'drop', source: ByteSource): AsyncIterable<Buffer> | Buffer[] {
  if (member === 'drop') return [];
  // A plain WARC file, put in the folder by hand and reindexed, has to stay plain.
  return isGzip(source) ? drainMember(member) : Readable.from(drainMember(member)).compose(createGunzip());
}

/**
 * Writes a WARC file anew with some records dropped or replaced, and returns the bytes saved. A kill at any
 * point leaves the old file with the old index or the new with the new.
 */
export async function rewriteWarc(
  collection: Collection,
  file: FileRow,
  { edit, alongside, pace }: Rewrite,
): Promise<number> {
  const { db, dir, spoolDir } = collection;
  const path = waitingPath(spoolDir, file.name);
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const source = openWarc(dir, file.name);
  const output = await open(path, 'w', 0o600);
  const moves: [from: number, to: number | null, length: number][] = [];
  let [bytes, isChanged, isEmpty, nextOffset] = [0, false, true, 0];
  try {
    const visit = async (record: WarcRecord): Promise<{ type: string; edit: Edit }> => ({
      type: record.type,
      edit: await edit(record, nextOffset),
    });
    for await (const scanned of scanWarc(source, 0, visit)) {
      await pace();
      if (scanned.damage || scanned.length === null) {
        throw new Error(
          `${file.name} at offset ${scanned.offset}: ${scanned.damage?.message ?? 'records share a gzip member'}. It was left as it is.`,
        );
      }
      const { offset, length, value } = scanned;
      nextOffset = offset + length;
      isChanged ||= value.edit !== 'keep';
      isEmpty &&= value.edit === 'drop' || value.type === 'warcinfo';
      const startBytes = bytes;
      const member = value.edit;
      const chunks = member === 'keep' ? source.chunks(offset, nextOffset) : replacementBytes(member, source);
      for await (const chunk of chunks) {
        await output.appendFile(chunk);
        bytes += chunk.length;
      }
      if (value.type !== 'request' && value.type !== 'metadata')
        moves.push([offset, member === 'drop' ? null : startBytes, bytes - startBytes]);
    }
    await output.sync();
  } finally {
    source.close();
    await output.close();
  }
  if (isChanged) {
    syncFolder(spoolDir);
    db.durably(() => {
      alongside?.();
      // By way of negative offsets, so that no two rows ever share one.
      for (const [from, to, length] of moves) {
        if (to === null) db.run('DELETE FROM captures WHERE file_id = ? AND offset = ?', file.id, from);
        else
          db.run(
            'UPDATE captures SET offset = ?, length = ? WHERE file_id = ? AND offset = ?',
            -1 - to,
            length,
            file.id,
            from,
          );
      }
      db.run('UPDATE captures SET offset = -1 - offset WHERE file_id = ? AND offset < 0', file.id);
      if (isEmpty) db.run('DELETE FROM files WHERE id = ?', file.id);
      else db.run('UPDATE files SET indexed_bytes = ? WHERE id = ?', bytes, file.id);
      writeMeta(db, 'swap', { names: [file.name], isEmpty });
    });
    finishSwap(db, dir, spoolDir);
  }
  await rm(path, { force: true });
  return isChanged ? source.size - (isEmpty ? 0 : bytes) : 0;
}
