import { basename, join } from 'node:path';
import { ByteSource } from '../../archive/byte-source.ts';
import { listFiles } from '../../archive/repair.ts';
import { codeOf } from '../../protocol/errors.ts';
import type { Collection } from '../../store/collection.ts';
import { OPEN_SUFFIX } from '../../store/warc-files.ts';

/** The part of a WARC file that was synced and indexed when the export began. */
export interface CommittedFile {
  name: string;
  /** Its name in a WACZ, whose archive folder is flat. */
  packedName: string;
  bytes: number;
}

export function committedFiles(collection: Collection): CommittedFile[] {
  const taken = new Set<string>();
  return listFiles(collection)
    .filter(({ indexedBytes }) => indexedBytes > 0)
    .map(({ id, name, indexedBytes }) => {
      const packedName = taken.has(basename(name)) ? `${id}-${basename(name)}` : basename(name);
      taken.add(packedName);
      return { name, packedName, bytes: indexedBytes };
    });
}

/** A writer may rename the file at any moment, so both of its names are tried, and the first again. */
export function openCommitted(dir: string, { name, bytes }: CommittedFile): ByteSource {
  for (const candidate of [name, name + OPEN_SUFFIX, name]) {
    try {
      const source = new ByteSource(join(dir, candidate), undefined, { start: 0, size: bytes });
      if (source.from(bytes - 1, 1).length === 1) return source;
      source.close();
      throw new Error(`${name} ends short of the ${bytes} bytes written. Run "andante verify" on the collection.`);
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  throw new Error(`${name} is missing from ${dir}. Put the file back to export the collection.`);
}
