// A .warc.zst is a zstd frame for each record, perhaps after a skippable frame that holds their dictionary. The decoder
// takes one whole frame at a time, so their ends are found here (RFC 8878).
import { isSkippableZstdFrame, ZSTD_MAGIC, zstdBlock, zstdHeader } from '../inspect/compression.ts';
import { lazyRequire } from '../system/process.ts';
import { WarcDamage } from './gzip-member.ts';
import type { SeekableFile } from './seekable-file.ts';

const zstd = lazyRequire<typeof import('@bokuweb/zstd-wasm')>('@bokuweb/zstd-wasm');

const DICTIONARY_MAGIC = 0x184d2a5d;
const MAX_FRAME_BYTES = 256 * 1024 * 1024;
const NO_DICTIONARY: Buffer = Buffer.alloc(0);

/** The decoder's context, made once for each thread. */
let context: Promise<number> | undefined;

const frameTooLarge = (): WarcDamage =>
  new WarcDamage('this zstd frame may hold more than the limit of 256 MiB; unpack the file with "zstd -d" first');

function bytesAt(source: SeekableFile, offset: number, count: number): Buffer {
  if (offset + count > source.size) throw new WarcDamage('the file ends in the middle of this zstd frame', true);
  return source.from(offset, count).subarray(0, count);
}

/** The frame at an offset, and the most that it can decode to. */
function frameAt(source: SeekableFile, offset: number): { frame: Buffer; maxBytes: number } {
  if (!bytesAt(source, offset, 4).equals(ZSTD_MAGIC)) throw new WarcDamage('no zstd frame starts here');
  const descriptor = bytesAt(source, offset + 4, 1).readUInt8();
  const { headerBytes, sizeBytes } = zstdHeader(descriptor);
  let [end, maxBytes] = [offset + headerBytes, 0];
  // The decoder allocates the stated size unchecked.
  const statedBytes = bytesAt(source, end - sizeBytes, sizeBytes).reduceRight((sum, byte) => sum * 256 + byte, 0);
  for (let isLast = false; !isLast; ) {
    const block = zstdBlock(bytesAt(source, end, 3), descriptor);
    isLast = block.isLast;
    end += block.bytes;
    maxBytes += block.maxContentBytes;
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
    const magic = bytesAt(source, offset, 4);
    if (!isSkippableZstdFrame(magic)) {
      const { content, end } = decode(offset);
      yield content;
      return end;
    }
    const size = bytesAt(source, offset + 4, 4).readUInt32LE();
    if (size > MAX_FRAME_BYTES) throw frameTooLarge();
    const skipped = bytesAt(source, offset + 8, size);
    if (magic.readUInt32LE() === DICTIONARY_MAGIC) {
      // Files joined end to end each bring their own, which may itself be compressed.
      dictionary = NO_DICTIONARY;
      dictionary = skipped.subarray(0, 4).equals(ZSTD_MAGIC) ? decode(offset + 8).content : skipped;
    }
    return offset + 8 + size;
  };
}
