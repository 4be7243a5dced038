// zlib's own gunzip runs on from one member into the next and never says where each ends,
// and those offsets are what a WARC index is made of. So the gzip wrapping is read here.
import { Readable } from 'node:stream';
import { crc32, createInflateRaw, inflateRawSync } from 'node:zlib';
import { codeOf } from '../protocol/errors.ts';
import type { SeekableFile } from './seekable-file.ts';

export const GZIP_MAGIC = Buffer.from([0x1f, 0x8b, 0x08]);
const WHOLE_MEMBER_BYTES = 8 * 1024 * 1024;
const TRAILER_BYTES = 8;

/** The bytes are not what a WARC file should hold. `isTorn`: they just stop too early. */
export class WarcDamage extends Error {
  override name = 'WarcDamage';

  constructor(
    message: string,
    readonly isTorn = false,
  ) {
    super(message);
  }
}

const torn = (): WarcDamage => new WarcDamage('the file ends in the middle of this record', true);

function headerLength(bytes: Buffer): number {
  if (!GZIP_MAGIC.subarray(0, bytes.length).equals(bytes.subarray(0, 3)))
    throw new WarcDamage('no gzip member starts here');
  const flags = bytes[3] ?? 0;
  let length = 10;
  if (flags & 4) length += 2 + (bytes[10] ?? 0) + (bytes[11] ?? 0) * 256;
  for (const textFlag of [8, 16]) if (flags & textFlag) length = bytes.indexOf(0, length) + 1 || Infinity;
  if (flags & 2) length += 2;
  if (length >= bytes.length) throw torn();
  return length;
}

/** One gzip member. `end` is known once its chunks have been read through. */
export class GzipMember {
  end: number | null = null;

  constructor(
    private readonly source: SeekableFile,
    private readonly offset: number,
    private readonly likelyBytes = 524_288,
  ) {}

  async *chunks(): AsyncGenerator<Buffer> {
    const window = this.source.from(this.offset, this.likelyBytes);
    const dataOffset = this.offset + headerLength(window);
    const whole = inflateWhole(window.subarray(dataOffset - this.offset));
    if (whole) {
      this.checkTrailer(dataOffset + whole.engine.bytesWritten, crc32(whole.buffer), whole.buffer.length);
      yield whole.buffer;
      return;
    }
    const input = Readable.from(this.source.chunks(dataOffset), { highWaterMark: 1 });
    const inflate = input.pipe(createInflateRaw({ chunkSize: 262_144 }));
    input.on('error', (error) => inflate.destroy(error));
    let [checksum, size] = [0, 0];
    try {
      for await (const chunk of inflate as AsyncIterable<Buffer>) {
        checksum = crc32(chunk, checksum);
        size += chunk.length;
        yield chunk;
      }
    } catch (error) {
      if (codeOf(error) === 'Z_BUF_ERROR') throw torn();
      throw codeOf(error)?.startsWith('Z_') ? new WarcDamage('the compressed data is damaged') : error;
    } finally {
      input.destroy();
    }
    this.checkTrailer(dataOffset + inflate.bytesWritten, checksum, size);
  }

  private checkTrailer(offset: number, checksum: number, size: number): void {
    const trailer = this.source.from(offset, TRAILER_BYTES);
    if (trailer.length < TRAILER_BYTES) throw torn();
    if (trailer.readUInt32LE(0) !== checksum || trailer.readUInt32LE(4) !== size % 2 ** 32) {
      throw new WarcDamage('the gzip checksum does not match');
    }
    this.end = offset + TRAILER_BYTES;
  }
}

type Inflated = { buffer: Buffer; engine: { bytesWritten: number } };

/** Null when the member is too large for one go, or damaged; the streaming path then tells which. */
function inflateWhole(data: Buffer): Inflated | null {
  // Two records in three are one block of `storedMember`, and setting zlib up would be most of reading them.
  const isOneStoredBlock = data[0] === 1 && data.length >= BLOCK_HEAD_BYTES;
  if (isOneStoredBlock && (data.readUInt16LE(1) ^ data.readUInt16LE(3)) === 0xffff) {
    const end = BLOCK_HEAD_BYTES + data.readUInt16LE(1);
    if (end <= data.length) return { buffer: data.subarray(BLOCK_HEAD_BYTES, end), engine: { bytesWritten: end } };
  }
  try {
    return inflateRawSync(data, { info: true, maxOutputLength: WHOLE_MEMBER_BYTES }) as unknown as Inflated;
  } catch {
    return null;
  }
}

const GZIP_HEAD = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff]);
const MAX_BLOCK_BYTES = 65_535;
const BLOCK_HEAD_BYTES = 5;

/**
 * A gzip member that holds its parts uncompressed. The framing is written by hand because zlib makes a new engine
 * for each member, at any level, and that was a sixth of the engine thread's time in `npm run bench`.
 */
export function storedMember(parts: Buffer[]): Buffer {
  const blockCount = parts.reduce((sum, part) => sum + Math.ceil(part.length / MAX_BLOCK_BYTES), 0);
  const contentBytes = parts.reduce((sum, part) => sum + part.length, 0);
  const member = Buffer.allocUnsafe(GZIP_HEAD.length + blockCount * BLOCK_HEAD_BYTES + contentBytes + 8);
  let [at, blocksLeft, checksum] = [GZIP_HEAD.copy(member), blockCount, 0];
  for (const part of parts) {
    // Node resets the sum for an empty buffer that has no memory behind it.
    if (part.length > 0) checksum = crc32(part, checksum);
    for (let start = 0; start < part.length; start += MAX_BLOCK_BYTES) {
      const bytes = Math.min(MAX_BLOCK_BYTES, part.length - start);
      at = member.writeUInt8(--blocksLeft === 0 ? 1 : 0, at);
      at = member.writeUInt16LE(bytes, at);
      at = member.writeUInt16LE(bytes ^ 0xffff, at);
      at += part.copy(member, at, start, start + bytes);
    }
  }
  member.writeUInt32LE(contentBytes, member.writeUInt32LE(checksum, at));
  return member;
}
