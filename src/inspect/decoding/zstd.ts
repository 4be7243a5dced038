import zlib from 'node:zlib';
import { ByteReader } from './byte-reader.ts';
import { DecodeError, damaged, endsEarly, hasZstdMagic, isSkippableZstdFrame } from './formats.ts';
import { OUTPUT_CHUNK_BYTES, pump } from './pump.ts';

const RUN_LENGTH_BLOCK = 1;
/** Each frame costs a new engine, so beyond these a frame must hold a kilobyte on average. */
const ALWAYS_ALLOWED_FRAMES = 1000;

/**
 * zlib decodes, but the frames are walked here (RFC 8878): Node 24.14 stops after the first and accepts one that
 * is cut short. The decoder of src/archive needs a whole frame in memory, so it gives nothing of a cut one. fzstd
 * streams, but a body of 410 bytes that states a 128 MB window kept it busy for 1.8 s.
 */
export async function* unzstd(input: ByteReader): AsyncGenerator<Buffer> {
  if (typeof zlib.createZstdDecompress !== 'function') {
    throw new DecodeError('unsupported', `The body is zstd, which Node ${process.versions.node} cannot decode.`);
  }
  let outputBytes = 0;
  for (let frames = 0; ; frames++) {
    const head = await input.peek(8);
    if (!hasZstdMagic(head) && !isSkippableZstdFrame(head)) return;
    if (frames > ALWAYS_ALLOWED_FRAMES + outputBytes / 1024) throw damaged('zstd', 'it has too many frames');
    if (head.length < 8) throw endsEarly('zstd');
    const frame = { isCut: false };
    if (hasZstdMagic(head)) {
      const engine = zlib.createZstdDecompress({ chunkSize: OUTPUT_CHUNK_BYTES });
      for await (const chunk of pump('zstd', engine, new ByteReader(readFrame(input, head.readUInt8(4), frame)))) {
        outputBytes += chunk.length;
        yield chunk;
      }
    } else {
      for await (const _skipped of readBytes(input, 8 + head.readUInt32LE(4), frame));
    }
    if (frame.isCut) throw endsEarly('zstd');
  }
}

async function* readFrame(input: ByteReader, descriptor: number, frame: { isCut: boolean }): AsyncGenerator<Buffer> {
  const isSingleSegment = (descriptor & 0x20) !== 0;
  const windowBytes = isSingleSegment ? 0 : 1;
  const dictionaryBytes = (1 << (descriptor & 3)) >> 1;
  const sizeBytes = descriptor >> 6 === 0 ? 1 - windowBytes : 1 << (descriptor >> 6);
  yield* readBytes(input, 5 + windowBytes + dictionaryBytes + sizeBytes, frame);
  for (let isLast = false; !isLast; ) {
    const head = await input.peek(3);
    if (head.length < 3) {
      frame.isCut = true;
      return;
    }
    const block = head.readUIntLE(0, 3);
    isLast = (block & 1) === 1;
    const contentBytes = ((block >> 1) & 3) === RUN_LENGTH_BLOCK ? 1 : block >> 3;
    const checksumBytes = isLast ? descriptor & 4 : 0;
    yield* readBytes(input, 3 + contentBytes + checksumBytes, frame);
  }
}

async function* readBytes(input: ByteReader, countBytes: number, frame: { isCut: boolean }): AsyncGenerator<Buffer> {
  for (let missingBytes = countBytes; missingBytes > 0; ) {
    const bytes = await input.take(Math.min(missingBytes, 4 * OUTPUT_CHUNK_BYTES));
    if (bytes.length === 0) {
      frame.isCut = true;
      return;
    }
    missingBytes -= bytes.length;
    yield bytes;
  }
}
