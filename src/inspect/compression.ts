// One layer of content encoding: what it really is, and how it is undone.
import type { Transform } from 'node:stream';
import type { Zlib } from 'node:zlib';
import zlib from 'node:zlib';
import { type HeaderList, headerValues } from '../protocol/headers.ts';
import { ByteCursor } from './byte-cursor.ts';
import { looksLikeText, SNIFF_BYTES, typeBySignature } from './mime.ts';

type Compression = 'plain' | 'gzip' | 'zlib' | 'deflate' | 'brotli' | 'zstd';

const MAX_LAYERS = 5;
/** Besides the two real ones, these are what misconfigured servers write for "not encoded". */
const NOT_A_CODING = new Set(['', 'identity', 'chunked', 'none', 'binary', '7bit', '8bit', 'utf-8', 'utf8']);

/** The declared codings, outermost first. */
export function declaredCodings(headers: HeaderList): string[] {
  const declared = headerValues(headers, 'content-encoding').concat(headerValues(headers, 'transfer-encoding'));
  const codings: string[] = [];
  for (const part of declared.join().split(',')) {
    const coding = part.trim().toLowerCase();
    if (!NOT_A_CODING.has(coding)) codings.push(coding);
  }
  if (codings.length > MAX_LAYERS) {
    throw new DecodeError('unsupported', `The body has more than ${MAX_LAYERS} layers of encoding.`);
  }
  return codings.reverse();
}

export function hasGzipMagic(head: Uint8Array): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

export const ZSTD_MAGIC = Buffer.from([0x28, 0xb5, 0x2f, 0xfd]);

export function startsAsZstd(head: Buffer): boolean {
  return head.subarray(0, 4).equals(ZSTD_MAGIC) || isSkippableZstdFrame(head);
}

export function isSkippableZstdFrame(head: Buffer): boolean {
  return head.length >= 4 && head.readUInt32LE(0) >>> 4 === 0x184d2a5;
}

/** What one layer really is. Its first `SNIFF_BYTES` bytes outrank its label, which is often wrong. */
export function identifyCompression(coding: string, head: Buffer): Compression {
  if (hasGzipMagic(head)) return 'gzip';
  if (startsAsZstd(head)) return 'zstd';
  const unmarked = coding === 'br' ? 'brotli' : coding === 'deflate' && !isZlib(head) ? 'deflate' : null;
  const text = head.toString('latin1');
  if (looksLikeText(text) || typeBySignature(text)) {
    // A few bytes of a format without a signature can pass for text by chance.
    return unmarked && head.length < SNIFF_BYTES && isWholeStream(unmarked, head) ? unmarked : 'plain';
  }
  if (unmarked) return unmarked;
  if (isZlib(head)) return 'zlib';
  if (coding === 'gzip' || coding === 'x-gzip' || coding === 'zstd') {
    throw new DecodeError('corrupt', `The body is labelled ${coding} but is neither that nor recognisable content.`);
  }
  throw new DecodeError('unsupported', `The content encoding "${coding.slice(0, 40)}" is not supported.`);
}

function isZlib(head: Buffer): boolean {
  return head.length >= 2 && (head.readUInt8(0) & 0x8f) === 0x08 && head.readUInt16BE(0) % 31 === 0;
}

function isWholeStream(format: 'brotli' | 'deflate', bytes: Buffer): boolean {
  const decompress = format === 'brotli' ? zlib.brotliDecompressSync : zlib.inflateRawSync;
  const options = { info: true, maxOutputLength: 1 << 20 };
  try {
    const { engine } = decompress(bytes, options) as unknown as { engine: zlib.Zlib };
    return engine.bytesWritten === bytes.length;
  } catch {
    return false;
  }
}

type DecodeFault = 'too-large' | 'truncated' | 'corrupt' | 'unsupported';

export class DecodeError extends Error {
  override readonly name = 'DecodeError';

  constructor(
    readonly fault: DecodeFault,
    message: string,
  ) {
    super(message);
  }
}

function endsEarly(format: string): DecodeError {
  return new DecodeError('truncated', `The ${format} data ends early.`);
}

function damaged(format: string, detail: string): DecodeError {
  return new DecodeError('corrupt', `The ${format} data is damaged: ${detail}.`);
}

export const OUTPUT_CHUNK_BYTES = 64 * 1024;

export async function* decompress(format: Compression, input: ByteCursor, partial: boolean): AsyncGenerator<Buffer> {
  const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = zlib.constants;
  const flush = format === 'brotli' ? BROTLI_OPERATION_FLUSH : Z_SYNC_FLUSH;
  const options = { chunkSize: OUTPUT_CHUNK_BYTES, ...(partial && { finishFlush: flush }) };
  switch (format) {
    case 'gzip':
      return yield* gunzip(input);
    case 'zstd':
      return yield* unzstd(input);
    case 'zlib':
      return yield* pump('deflate', zlib.createInflate(options), input);
    case 'deflate':
      return yield* pump('deflate', zlib.createInflateRaw(options), input);
    case 'brotli':
      return yield* pump('brotli', zlib.createBrotliDecompress(options), input);
    case 'plain':
      return yield* input.rest();
  }
}

/** Runs one compressed stream through `engine`, and leaves whatever follows that stream in `input`. */
async function* pump(format: string, engine: Transform & Zlib, input: ByteCursor): AsyncGenerator<Buffer> {
  let sourceError: unknown;
  // A write that meets damage gives no output, so the start, which tells the type, goes alone. zstd comes in blocks.
  const feeding = feed(engine, input, format === 'zstd' ? 0 : SNIFF_BYTES).catch((error: unknown) => {
    sourceError = error;
    engine.destroy(new Error('The source failed.'));
  });
  try {
    yield* engine;
  } catch (error) {
    if (sourceError) throw sourceError;
    const { code, message } = error as NodeJS.ErrnoException;
    throw code === 'Z_BUF_ERROR' ? endsEarly(format) : damaged(format, message);
  }
  await feeding;
}

async function feed(engine: Transform & Zlib, input: ByteCursor, startBytes: number): Promise<void> {
  let wake = (): void => {};
  // The callback of a write that is under way when the engine closes may never come.
  engine.once('close', () => wake());
  while (!engine.destroyed) {
    const maxBytes = input.consumedBytes < startBytes ? startBytes - input.consumedBytes : undefined;
    const [chunk, usedBefore] = [(await input.peek(1)).subarray(0, maxBytes), engine.bytesWritten];
    if (chunk.length === 0 || engine.destroyed) break;
    await new Promise<void>((resolve) => {
      wake = resolve;
      engine.write(chunk, () => resolve());
    });
    if (input.take(engine.bytesWritten - usedBefore).length < chunk.length) break;
    if (engine.destroyed) return;
  }
  engine.end();
}

const FLAG_HEADER_CRC = 2;
const FLAG_EXTRA = 4;
const FLAG_NAME = 8;
const FLAG_COMMENT = 16;
/** Each gzip member or zstd frame costs a new engine, so beyond these each must hold a kilobyte on average. */
const ALWAYS_ALLOWED_PARTS = 1000;

/**
 * zlib inflates, but the framing is read here. Node's gunzip fails on bytes after the last member and drops output with
 * them: of 5,000 bytes followed by an HTML comment, it gave none.
 */
async function* gunzip(input: ByteCursor): AsyncGenerator<Buffer> {
  let outputBytes = 0;
  for (let members = 0; hasGzipMagic(await input.peek(2)); members++) {
    if (members > ALWAYS_ALLOWED_PARTS + outputBytes / 1024) throw damaged('gzip', 'it has too many members');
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

async function skipHeader(input: ByteCursor): Promise<void> {
  const flags = (await takeExactly(input, 10)).readUInt8(3);
  if (flags & FLAG_EXTRA) await takeExactly(input, (await takeExactly(input, 2)).readUInt16LE(0));
  if (flags & FLAG_NAME) await skipString(input);
  if (flags & FLAG_COMMENT) await skipString(input);
  if (flags & FLAG_HEADER_CRC) await takeExactly(input, 2);
}

async function skipString(input: ByteCursor): Promise<void> {
  for (let chunk = await input.peek(1); chunk.length > 0; chunk = await input.peek(1)) {
    if (input.take(chunk.indexOf(0) + 1 || chunk.length).at(-1) === 0) return;
  }
  throw endsEarly('gzip');
}

async function takeExactly(input: ByteCursor, countBytes: number): Promise<Buffer> {
  if ((await input.peek(countBytes)).length < countBytes) throw endsEarly('gzip');
  return input.take(countBytes);
}

const [RUN_LENGTH_BLOCK, COMPRESSED_BLOCK] = [1, 2];
const MAX_BLOCK_BYTES = 128 * 1024;

/** From a zstd frame's fifth byte: how long its header is, and the content size that ends the header. */
export function zstdHeader(descriptor: number): { headerBytes: number; sizeBytes: number } {
  const windowBytes = descriptor & 0x20 ? 0 : 1;
  const dictionaryBytes = (1 << (descriptor & 3)) >> 1;
  const sizeBytes = descriptor >> 6 === 0 ? 1 - windowBytes : 1 << (descriptor >> 6);
  return { headerBytes: 5 + windowBytes + dictionaryBytes + sizeBytes, sizeBytes };
}

/** From a block's first three bytes. The `bytes` of the last include the frame's checksum. */
export function zstdBlock(
  head: Buffer,
  descriptor: number,
): { isLast: boolean; bytes: number; maxContentBytes: number } {
  const block = head.readUIntLE(0, 3);
  const [isLast, type, size] = [(block & 1) === 1, (block >> 1) & 3, block >> 3];
  const bytes = 3 + (type === RUN_LENGTH_BLOCK ? 1 : size) + (isLast ? descriptor & 4 : 0);
  return { isLast, bytes, maxContentBytes: type === COMPRESSED_BLOCK ? MAX_BLOCK_BYTES : size };
}

/**
 * zlib decodes, but the frames are walked here (RFC 8878): Node 24.14 stops after the first and accepts one that
 * is cut short. The decoder of src/archive needs a whole frame in memory, so it gives nothing of a cut one. fzstd
 * streams, but a body of 410 bytes that states a 128 MB window kept it busy for 1.8 s.
 */
async function* unzstd(input: ByteCursor): AsyncGenerator<Buffer> {
  if (typeof zlib.createZstdDecompress !== 'function') {
    throw new DecodeError('unsupported', `The body is zstd, which Node ${process.versions.node} cannot decode.`);
  }
  let outputBytes = 0;
  for (let frames = 0; ; frames++) {
    const head = await input.peek(8);
    if (!startsAsZstd(head)) return;
    if (frames > ALWAYS_ALLOWED_PARTS + outputBytes / 1024) throw damaged('zstd', 'it has too many frames');
    if (head.length < 8) throw endsEarly('zstd');
    const frame = { endBytes: input.consumedBytes };
    if (isSkippableZstdFrame(head)) {
      frame.endBytes += 8 + head.readUInt32LE(4);
      for await (const _skipped of input.rest(frame.endBytes));
    } else {
      const engine = zlib.createZstdDecompress({ chunkSize: OUTPUT_CHUNK_BYTES });
      for await (const chunk of pump('zstd', engine, new ByteCursor(readFrame(input, head.readUInt8(4), frame)))) {
        outputBytes += chunk.length;
        yield chunk;
      }
    }
    if (input.consumedBytes < frame.endBytes) throw endsEarly('zstd');
  }
}

/** Moves `frame.endBytes` to where the frame should end, which for a cut one is past the input. */
async function* readFrame(input: ByteCursor, descriptor: number, frame: { endBytes: number }): AsyncGenerator<Buffer> {
  frame.endBytes += zstdHeader(descriptor).headerBytes;
  yield* input.rest(frame.endBytes);
  for (let isLast = false; !isLast; ) {
    const head = await input.peek(3);
    const block = head.length < 3 ? { isLast: true, bytes: 3 } : zstdBlock(head, descriptor);
    isLast = block.isLast;
    frame.endBytes += block.bytes;
    yield* input.rest(frame.endBytes);
  }
}
