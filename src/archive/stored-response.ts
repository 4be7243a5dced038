import { ByteCursor } from '../inspect/byte-cursor.ts';
import type { HeaderList } from '../protocol/headers.ts';
import { Dechunker } from './dechunker.ts';
import { type HttpHead, isChunked, parseFields, parseResponseHead, readHead } from './http-head.ts';
import type { WarcRecord } from './warc-reader.ts';

const MAX_HEAD_BYTES = 16_000_000;
const MAX_REQUEST_BODY_BYTES = 64_000_000;

export interface StoredResponse {
  record: WarcRecord;
  head: HttpHead;
  headBytes: Buffer;
  /** Without chunk framing, but still content-encoded. */
  body: AsyncIterable<Buffer>;
  /** For a revisit, its original; otherwise the record itself. */
  payloadRecord: WarcRecord;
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

export const isBodyAlone = ({ type }: WarcRecord): boolean => type === 'resource' || type === 'conversion';

export interface StoredRequest {
  method: string;
  headers: HeaderList;
  body: Buffer;
}

export async function parseRequest(record: WarcRecord): Promise<StoredRequest> {
  const cursor = new ByteCursor(record.block());
  const head = await readHead(cursor, MAX_HEAD_BYTES);
  const { bytes } = await readUpTo(cursor.rest(), MAX_REQUEST_BODY_BYTES);
  // Some writers leave out the blank line after a head that no body follows.
  const [start = '', ...lines] = (head ?? bytes).toString('latin1').split('\n');
  const method = /^[A-Z-]+(?= )/.exec(start)?.[0] ?? 'GET';
  return { method, headers: parseFields(lines), body: head ? bytes : Buffer.alloc(0) };
}

/** Null when the record's block is not an HTTP response. */
export async function parseResponse(record: WarcRecord): Promise<StoredResponse | null> {
  const cursor = new ByteCursor(record.block());
  // A resource or a DOM is a body alone, so it is given the head that it implies.
  const implied = `HTTP/1.1 200 OK\r\nContent-Type: ${record.field('content-type') ?? 'application/octet-stream'}\r\n\r\n`;
  const headBytes = isBodyAlone(record) ? Buffer.from(implied) : await readHead(cursor, MAX_HEAD_BYTES);
  const head = headBytes && parseResponseHead(headBytes);
  if (!headBytes || !head) return null;
  const body = (await startsChunked(head, cursor)) ? dechunked(cursor) : cursor.rest();
  return { record, head, headBytes, body, payloadRecord: record };
}

/** The head to read an original's body with. A 304 brings newer headers, but says nothing of the body's form. */
export function revisitHead(own: HttpHead | undefined, original: HttpHead): HttpHead {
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
