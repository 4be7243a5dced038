import { captureById } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { readDecoded } from '../../collection/read-capture.ts';

const MAX_COMPARED_BYTES = 64_000_000;

/** Digests are of the bytes as sent, so those that differ may still hold the same page in another encoding. */
export async function isSameContent({ db, dir }: Collection, beforeId: number, afterId: number): Promise<boolean> {
  const [before, after] = [captureById(db, beforeId), captureById(db, afterId)];
  if (!before || !after) return false;
  if (before.digest !== null && before.digest === after.digest) return true;
  try {
    const old = await readDecoded(dir, before, MAX_COMPARED_BYTES);
    return !old.isCut && old.bytes.equals((await readDecoded(dir, after, MAX_COMPARED_BYTES)).bytes);
  } catch {
    // The digests are all that there is to go by.
    return false;
  }
}
