import { basename } from 'node:path';
import type { SeekableFile } from '../../archive/seekable-file.ts';
import type { Collection } from '../../collection/collection.ts';
import { listFiles } from '../../collection/repair.ts';
import { openWarc } from '../../collection/warc-files.ts';

/** The part of a WARC file that was synced and indexed when the export began. */
export interface CommittedFile {
  id: number;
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
      return { id, name, packedName, bytes: indexedBytes };
    });
}

export function openCommitted(dir: string, { name, bytes }: CommittedFile): SeekableFile {
  const source = openWarc(dir, name, undefined, bytes);
  if (source.from(bytes - 1, 1).length === 1) return source;
  source.close();
  throw new Error(`${name} ends short of the ${bytes} bytes written. Run "andante verify" on the collection.`);
}
