import { crc32 } from 'node:zlib';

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
