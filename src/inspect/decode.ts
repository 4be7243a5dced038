import zlib from 'node:zlib';
import type { HeaderList } from '../protocol/headers.ts';
import { ByteCursor, type Chunks } from './byte-cursor.ts';
import { DecodeError, declaredCodings, decompress, identifyCompression, OUTPUT_CHUNK_BYTES } from './compression.ts';
import { asBuffer } from './markup/ascii.ts';
import { SNIFF_BYTES } from './mime.ts';

/** The most that is decoded in one blocking call. */
const MAX_SYNC_BYTES = 4 * 1024 * 1024;

/** The content of a body. With `partial`, an early end of the compressed data is not an error. */
export async function decodeBody(
  body: Uint8Array,
  headers: HeaderList,
  options: { maxBytes: number; partial?: boolean },
): Promise<Buffer> {
  const { maxBytes, partial = false } = options;
  const codings = declaredCodings(headers);
  const whole = decodeSync(asBuffer(body), codings);
  if (whole && whole.length > maxBytes) throw tooLarge(maxBytes);
  return whole ?? joined(decodeLayers([body], codings, partial, maxBytes), maxBytes);
}

async function joined(chunks: Chunks, maxBytes: number): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  let totalBytes = 0;
  for await (const chunk of chunks) {
    parts.push(chunk);
    totalBytes += chunk.length;
    // Before joining, so that a bomb is never copied into one buffer.
    if (totalBytes > maxBytes) throw tooLarge(maxBytes);
  }
  return Buffer.concat(parts, totalBytes);
}

/** As `decodeBody`, in constant memory. Content that precedes a fault is yielded before the error is thrown. */
export async function* decodeStream(
  source: AsyncIterable<Uint8Array>,
  headers: HeaderList,
  options: { partial?: boolean } = {},
): AsyncIterable<Uint8Array> {
  yield* decodeLayers(source, declaredCodings(headers), options.partial ?? false, Number.POSITIVE_INFINITY);
}

/** At most the first `countBytes` of the content, however large the rest is. */
export async function decodeStart(
  body: Uint8Array,
  headers: HeaderList,
  options: { countBytes: number; maxBytes: number; partial?: boolean },
): Promise<Buffer> {
  const { countBytes, maxBytes, partial = false } = options;
  await using content = new ByteCursor(decodeLayers([body], declaredCodings(headers), partial, maxBytes));
  return (await content.peek(countBytes)).subarray(0, countBytes);
}

function tooLarge(maxBytes: number): DecodeError {
  return new DecodeError('too-large', `The body decodes to more than the limit of ${maxBytes} bytes.`);
}

/** The usual small, sound body needs no streams. Null leaves everything else, and every fault, to them. */
function decodeSync(body: Buffer, codings: string[]): Buffer | null {
  const [coding] = codings;
  if (coding === undefined) return body;
  if (codings.length > 1 || body.length > MAX_SYNC_BYTES) return null;
  const format = identifyCompression(coding, body.subarray(0, SNIFF_BYTES));
  const options = { maxOutputLength: MAX_SYNC_BYTES };
  try {
    switch (format) {
      case 'plain':
        return body;
      case 'gzip': {
        // The trailer states the size, so one output buffer is usually enough.
        const statedBytes = body.readUInt32LE(body.length - 4);
        if (statedBytes > MAX_SYNC_BYTES) return null;
        return zlib.gunzipSync(body, { maxOutputLength: MAX_SYNC_BYTES, chunkSize: Math.max(statedBytes + 1, 1024) });
      }
      case 'zlib':
        return zlib.inflateSync(body, options);
      case 'deflate':
        return zlib.inflateRawSync(body, options);
      case 'brotli':
        return zlib.brotliDecompressSync(body, options);
      case 'zstd':
        return null;
    }
  } catch {
    return null;
  }
}

function decodeLayers(source: Chunks, codings: string[], partial: boolean, maxBytes: number): Chunks {
  return codings.reduce<Chunks>((outer, coding) => decodeLayer(outer, coding, partial, maxBytes), source);
}

/** `maxInputBytes` stops a bomb in an outer layer whose inner layer yields nothing. */
async function* decodeLayer(
  source: Chunks,
  coding: string,
  partial: boolean,
  maxInputBytes: number,
): AsyncGenerator<Buffer> {
  await using input = new ByteCursor(Array.isArray(source) ? source : limited(source, maxInputBytes));
  try {
    yield* decompress(
      identifyCompression(coding, (await input.peek(SNIFF_BYTES)).subarray(0, SNIFF_BYTES)),
      input,
      partial,
    );
  } catch (error) {
    if (!(partial && error instanceof DecodeError && error.fault === 'truncated')) throw error;
  }
}

async function* limited(source: Chunks, maxBytes: number): AsyncGenerator<Uint8Array> {
  let totalBytes = 0;
  for await (const chunk of source) {
    // The margin is for the framing of an inner layer, which can outweigh a small content.
    if (totalBytes > maxBytes + OUTPUT_CHUNK_BYTES) throw tooLarge(maxBytes);
    totalBytes += chunk.length;
    yield chunk;
  }
}
