import { join } from 'node:path';
import { Dechunker } from '../fetch/dechunker.ts';
import { type HttpHead, isChunked, parseResponseHead } from '../fetch/http-head.ts';
import { codeOf } from '../protocol/errors.ts';
import { ByteCursor } from './byte-cursor.ts';
import { ByteSource } from './byte-source.ts';
import { WarcDamage } from './gzip-member.ts';
import { OPEN_SUFFIX } from './warc-files.ts';
import { recordAt, type WarcRecord } from './warc-reader.ts';

const MAX_HEAD_BYTES = 16_000_000;

export interface StoredResponse {
  record: WarcRecord;
  head: HttpHead;
  headBytes: Buffer;
  /** Without chunk framing, but still content-encoded. */
  body: AsyncIterable<Buffer>;
}

export interface RecordAddress {
  file: string;
  offset: number;
  length: number;
}

/** Other tools store chunk framing, and some claim it without storing it. */
export async function startsChunked(head: HttpHead, body: ByteCursor): Promise<boolean> {
  return (
    isChunked(head.headers) && /^[\da-f]{1,12}[ \t]*(;.*)?\r?\n/i.test((await body.peek(64)).toString('latin1', 0, 256))
  );
}

async function* dechunked(body: ByteCursor): AsyncGenerator<Buffer> {
  const dechunker = new Dechunker();
  for await (const chunk of body.rest()) {
    const pieces: Buffer[] = [];
    dechunker.feed(chunk, (piece) => pieces.push(piece));
    yield* pieces;
  }
}

/** Null when the record's block is not an HTTP response. */
export async function parseResponse(record: WarcRecord): Promise<StoredResponse | null> {
  const cursor = new ByteCursor(record.block());
  const headBytes = await cursor.readHead(MAX_HEAD_BYTES);
  const head = headBytes && parseResponseHead(headBytes);
  if (!headBytes || !head) return null;
  return { record, head, headBytes, body: (await startsChunked(head, cursor)) ? dechunked(cursor) : cursor.rest() };
}

/** A writer may rename the file at any moment, so both of its names are tried, and the first again. */
export function openWarc(dir: string, file: string, windowBytes?: number): ByteSource {
  const name = file.endsWith(OPEN_SUFFIX) ? file.slice(0, -OPEN_SUFFIX.length) : file;
  for (const candidate of [name, name + OPEN_SUFFIX, name]) {
    try {
      return new ByteSource(join(dir, candidate), windowBytes);
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  throw new Error(`${name} is missing from ${dir}. Put the file back to read its captures.`);
}

/** The response is readable until `use` settles. */
export async function withResponse<Result>(
  dir: string,
  { file, offset, length }: RecordAddress,
  use: (response: StoredResponse) => Promise<Result>,
): Promise<Result> {
  const source = openWarc(dir, file, Math.min(length, 1024 * 1024));
  try {
    const response = await parseResponse(await recordAt(source, offset, length));
    if (!response) throw new WarcDamage('the record holds no HTTP response');
    return await use(response);
  } catch (error) {
    throw error instanceof WarcDamage ? new Error(`${file} at offset ${offset}: ${error.message}.`) : error;
  } finally {
    source.close();
  }
}

/** The first `maxBytes` of a stream, and whether there was more. */
export async function readUpTo(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<{ bytes: Buffer; isCut: boolean }> {
  const kept: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    kept.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(kept, Math.min(size, maxBytes)), isCut: size > maxBytes };
}
