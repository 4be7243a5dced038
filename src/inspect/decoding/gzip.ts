import zlib from 'node:zlib';
import type { ByteReader } from './byte-reader.ts';
import { damaged, endsEarly, hasGzipMagic } from './formats.ts';
import { OUTPUT_CHUNK_BYTES, pump } from './pump.ts';

const FLAG_HEADER_CRC = 2;
const FLAG_EXTRA = 4;
const FLAG_NAME = 8;
const FLAG_COMMENT = 16;
/** Each member costs a new engine, so beyond these a member must hold a kilobyte on average. */
const ALWAYS_ALLOWED_MEMBERS = 1000;

/**
 * zlib inflates, but the framing is read here. Node's gunzip fails on bytes after the last member and drops output with
 * them: of 5,000 bytes followed by an HTML comment, it gave none.
 */
export async function* gunzip(input: ByteReader): AsyncGenerator<Buffer> {
  let outputBytes = 0;
  for (let members = 0; hasGzipMagic(await input.peek(2)); members++) {
    if (members > ALWAYS_ALLOWED_MEMBERS + outputBytes / 1024) throw damaged('gzip', 'it has too many members');
    await skipHeader(input);
    const engine = zlib.createInflateRaw({ chunkSize: OUTPUT_CHUNK_BYTES, finishFlush: zlib.constants.Z_SYNC_FLUSH });
    let crc = 0;
    for await (const chunk of pump('gzip', engine, input)) {
      crc = zlib.crc32(chunk, crc);
      outputBytes += chunk.length;
      yield chunk;
    }
    if ((await takeExactly(input, 8)).readUInt32LE(0) !== crc) throw damaged('gzip', 'its checksum is wrong');
  }
}

async function skipHeader(input: ByteReader): Promise<void> {
  const flags = (await takeExactly(input, 10)).readUInt8(3);
  if (flags & FLAG_EXTRA) await takeExactly(input, (await takeExactly(input, 2)).readUInt16LE(0));
  if (flags & FLAG_NAME) await skipString(input);
  if (flags & FLAG_COMMENT) await skipString(input);
  if (flags & FLAG_HEADER_CRC) await takeExactly(input, 2);
}

async function skipString(input: ByteReader): Promise<void> {
  for (let chunk = await input.read(); chunk; chunk = await input.read()) {
    const end = chunk.indexOf(0);
    if (end >= 0) return input.unread(chunk.subarray(end + 1));
  }
  throw endsEarly('gzip');
}

async function takeExactly(input: ByteReader, countBytes: number): Promise<Buffer> {
  const bytes = await input.take(countBytes);
  if (bytes.length < countBytes) throw endsEarly('gzip');
  return bytes;
}
