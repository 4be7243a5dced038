import { join } from 'node:path';
import { OPEN_SUFFIX } from '../collection/warc-files.ts';
import { codeOf } from '../protocol/errors.ts';
import { ByteCursor } from './byte-cursor.ts';
import { ByteSource } from './byte-source.ts';
import { Dechunker } from './dechunker.ts';
import { WarcDamage } from './gzip-member.ts';
import { type HttpHead, isChunked, parseResponseHead } from './http-head.ts';
import { surt } from './surt.ts';
import { recordAt, type WarcRecord } from './warc-reader.ts';

const MAX_HEAD_BYTES = 16_000_000;

export interface StoredResponse {
  record: WarcRecord;
  head: HttpHead;
  headBytes: Buffer;
  /** Without chunk framing, but still content-encoded. */
  body: AsyncIterable<Buffer>;
  /** For a revisit, its original; otherwise the record itself. */
  payloadRecord: WarcRecord;
}

export interface RecordAddress {
  file: string;
  offset: number;
  length: number;
  /** If given, the record has to be of this URL. */
  url?: string;
  payloadId?: number | null;
  payloadFile?: string | null;
  payloadOffset?: number | null;
  payloadLength?: number | null;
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
  // A resource is a body alone, so it is given the head that it implies.
  const implied = `HTTP/1.1 200 OK\r\nContent-Type: ${record.field('content-type') ?? 'application/octet-stream'}\r\n\r\n`;
  const headBytes = record.type === 'resource' ? Buffer.from(implied) : await cursor.readHead(MAX_HEAD_BYTES);
  const head = headBytes && parseResponseHead(headBytes);
  if (!headBytes || !head) return null;
  const body = (await startsChunked(head, cursor)) ? dechunked(cursor) : cursor.rest();
  return { record, head, headBytes, body, payloadRecord: record };
}

/** A writer may rename the file at any moment, so both of its names are tried, and the first again. */
export function openWarc(dir: string, file: string, windowBytes?: number, sizeBytes?: number): ByteSource {
  const name = file.endsWith(OPEN_SUFFIX) ? file.slice(0, -OPEN_SUFFIX.length) : file;
  for (const candidate of [name, name + OPEN_SUFFIX, name]) {
    try {
      return new ByteSource(
        join(dir, candidate),
        windowBytes,
        sizeBytes === undefined ? null : { start: 0, size: sizeBytes },
      );
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  throw new Error(`${name} is missing from ${dir}. Put the file back to read its captures.`);
}

/** The record at an address, as it is stored. It is readable until `use` settles. */
export async function ownRecordOf<Result>(
  dir: string,
  { file, offset, length, url }: RecordAddress,
  use: (record: WarcRecord) => Promise<Result>,
): Promise<Result> {
  const source = openWarc(dir, file, Math.min(length, 1024 * 1024));
  try {
    const record = await recordAt(source, offset, length);
    // The file may have been replaced since it was indexed, and another page must not pass for this one.
    if (url !== undefined && record.url !== url && surt(record.url) !== surt(url))
      throw new WarcDamage('another record is here than the index says; "andante reindex" repairs that');
    return await use(record);
  } catch (error) {
    throw error instanceof WarcDamage ? new Error(`${file} at offset ${offset}: ${error.message}.`) : error;
  } finally {
    source.close();
  }
}

/** The head to read an original's body with. A 304 brings newer headers, but says nothing of the body's form. */
function revisitHead(own: HttpHead | undefined, original: HttpHead): HttpHead {
  const describesBody = ([name]: [string, string]): boolean =>
    /^(content-(encoding|length)|transfer-encoding)$/i.test(name);
  const newer = own?.headers.filter((header) => !describesBody(header)) ?? [];
  const isReplaced = ([name]: [string, string]): boolean =>
    newer.some(([other]) => other.toLowerCase() === name.toLowerCase());
  const isWhole = own !== undefined && own.status !== 304;
  const kept = original.headers.filter((header) => (isWhole ? describesBody(header) : !isReplaced(header)));
  return { ...(isWhole ? own : original), headers: [...newer, ...kept] };
}

/** The head that goes with the body. A revisit's own may be a 304's, or frame the body in another way. */
export function wholeHeadBytes({ record, head, headBytes }: StoredResponse): Buffer {
  if (record.type !== 'revisit') return headBytes;
  const lines = head.headers.map(([name, value]) => `${name}: ${value}\r\n`).join('');
  return Buffer.from(`HTTP/1.1 ${head.status} ${head.statusText}\r\n${lines}\r\n`, 'latin1');
}

/** The response at an address, with a revisit resolved to its body. It is readable until `use` settles. */
export function withResponse<Result>(
  dir: string,
  address: RecordAddress,
  use: (response: StoredResponse) => Promise<Result>,
): Promise<Result> {
  const { payloadId = null, payloadFile: file, payloadOffset, payloadLength } = address;
  return ownRecordOf(dir, address, async (record) => {
    const own = await parseResponse(record);
    if (!file) {
      if (payloadId !== null) throw new WarcDamage("this revisit's original is not in the collection");
      if (!own) throw new WarcDamage('the record holds no HTTP response');
      return use(own);
    }
    return withResponse(dir, { file, offset: payloadOffset ?? 0, length: payloadLength ?? 0 }, (original) =>
      use({
        ...original,
        record,
        head: revisitHead(own?.head, original.head),
        headBytes: own?.headBytes ?? original.headBytes,
      }),
    );
  });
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
