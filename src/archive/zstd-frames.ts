// A .warc.zst is a zstd frame for each record, perhaps after a skippable frame that holds their dictionary. The decoder
// takes one whole frame at a time, so their ends are found here (RFC 8878).
import { lazyRequire } from '../system/process.ts';
import { WarcDamage } from './gzip-member.ts';
import type { SeekableFile } from './seekable-file.ts';

const zstd = lazyRequire<typeof import('@bokuweb/zstd-wasm')>('@bokuweb/zstd-wasm');

export const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);
const DICTIONARY_MAGIC = 0x184d2a5d;
const MAX_BLOCK_BYTES = 128 * 1024;
const MAX_FRAME_BYTES = 256 * 1024 * 1024;
const [RUN_LENGTH_BLOCK, COMPRESSED_BLOCK] = [1, 2];
const NO_DICTIONARY: Buffer = Buffer.alloc(0);

/** The decoder's context, made once for each thread. */
let context: Promise<number> | undefined;

const isSkippable = (magic: number): boolean => magic >>> 4 === DICTIONARY_MAGIC >>> 4;
const frameTooLarge = (): WarcDamage =>
  new WarcDamage('this zstd frame may hold more than the limit of 256 MiB; unpack the file with "zstd -d" first');

function bytesAt(source: SeekableFile, offset: number, count: number): Buffer {
  if (offset + count > source.size) throw new WarcDamage('the file ends in the middle of this zstd frame', true);
  return source.from(offset, count).subarray(0, count);
}

export function isZstdFile(source: SeekableFile): boolean {
  const start = source.size >= 4 && bytesAt(source, 0, 4);
  return start && (start.equals(ZSTD_MAGIC) || isSkippable(start.readUInt32LE()));
}

/** The frame at an offset, and the most that it can decode to. */
function frameAt(source: SeekableFile, offset: number): { frame: Buffer; maxBytes: number } {
  if (!bytesAt(source, offset, 4).equals(ZSTD_MAGIC)) throw new WarcDamage('no zstd frame starts here');
  const descriptor = bytesAt(source, offset + 4, 1).readUInt8();
  const windowBytes = descriptor & 0x20 ? 0 : 1;
  const sizeOffset = offset + 5 + windowBytes + ((1 << (descriptor & 3)) >> 1);
  const sizeBytes = descriptor >> 6 === 0 ? 1 - windowBytes : 1 << (descriptor >> 6);
  // The decoder allocates the stated size unchecked.
  const statedBytes = bytesAt(source, sizeOffset, sizeBytes).reduceRight((sum, byte) => sum * 256 + byte, 0);
  let [end, maxBytes] = [sizeOffset + sizeBytes, 0];
  for (let isLast = false; !isLast; ) {
    const block = bytesAt(source, end, 3).readUIntLE(0, 3);
    const [type, size] = [(block >> 1) & 3, block >> 3];
    isLast = (block & 1) === 1;
    end += 3 + (type === RUN_LENGTH_BLOCK ? 1 : size) + (isLast ? descriptor & 4 : 0);
    maxBytes += type === COMPRESSED_BLOCK ? MAX_BLOCK_BYTES : size;
    if (Math.max(sizeBytes > 0 ? statedBytes : maxBytes, end - offset) > MAX_FRAME_BYTES) throw frameTooLarge();
  }
  return { frame: bytesAt(source, offset, end - offset), maxBytes };
}

/** Gives a reader that yields the content of the frame at an offset, and returns where the next begins. */
export async function zstdFrameReader(
  source: SeekableFile,
): Promise<(offset: number) => AsyncGenerator<Buffer, number>> {
  const { init, createDCtx, decompressUsingDict } = zstd();
  context ??= init().then(createDCtx);
  const decoder = await context;
  let dictionary = NO_DICTIONARY;
  const decode = (offset: number): { content: Buffer; end: number } => {
    const { frame, maxBytes } = frameAt(source, offset);
    try {
      const { buffer } = decompressUsingDict(decoder, frame, dictionary, { defaultHeapSize: maxBytes });
      return { content: Buffer.from(buffer), end: offset + frame.length };
    } catch {
      throw new WarcDamage('the zstd data is damaged, or needs a dictionary that the file does not begin with');
    }
  };
  return async function* (offset) {
    const magic = bytesAt(source, offset, 4).readUInt32LE();
    if (!isSkippable(magic)) {
      const { content, end } = decode(offset);
      yield content;
      return end;
    }
    const size = bytesAt(source, offset + 4, 4).readUInt32LE();
    if (size > MAX_FRAME_BYTES) throw frameTooLarge();
    const skipped = bytesAt(source, offset + 8, size);
    if (magic === DICTIONARY_MAGIC) {
      // Files joined end to end each bring their own, which may itself be compressed.
      dictionary = NO_DICTIONARY;
      dictionary = skipped.subarray(0, 4).equals(ZSTD_MAGIC) ? decode(offset + 8).content : skipped;
    }
    return offset + 8 + size;
  };
}
