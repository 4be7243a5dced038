import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGzip, gzip, gzipSync } from 'node:zlib';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import { digestOf, finishDigest, newDigest } from './digest.ts';
import { storedMember } from './gzip-member.ts';
import { Spool } from './spool.ts';

const LINE_BREAK = /[\r\n]/;
const RECORD_END = Buffer.from('\r\n\r\n');
/** Up to this size, handing the work to another thread costs more than doing it. */
const SYNC_GZIP_BYTES = 8192;
const SAMPLE_BYTES = 131_072;
const COMPRESSED_TYPE =
  /^(image\/(?!svg|bmp|tiff)|video\/|audio\/|font\/woff|application\/(zip|gzip|x-gzip|zstd|x-xz))/i;

/** One gzip member holding one record. */
export type Member = Buffer | Spool;
export type WarcFields = [name: string, value: string | number | null | undefined][];

/** A member's bytes, for reading once: a spooled one is then discarded. */
export async function* drainMember(member: Member): AsyncGenerator<Buffer> {
  if (Buffer.isBuffer(member)) return yield member;
  try {
    yield* member.read();
  } finally {
    await member.discard();
  }
}

export function newRecordId(): string {
  return `<urn:uuid:${randomUUID()}>`;
}

/** Line breaks are taken out, so that no value can add a field of its own. */
export function formatFields(fields: WarcFields): string {
  let text = '';
  for (const field of fields) {
    const value = field[1];
    if (value === null || value === undefined) continue;
    text += `${field[0]}: ${typeof value === 'string' && LINE_BREAK.test(value) ? value.replace(/[\r\n]+/g, ' ') : value}\r\n`;
  }
  return text;
}

function recordHead(fields: WarcFields, blockDigest: string, blockBytes: number): Buffer {
  return Buffer.from(
    `WARC/1.1\r\n${formatFields(fields)}WARC-Block-Digest: ${blockDigest}\r\nContent-Length: ${blockBytes}\r\n\r\n`,
  );
}

/** A whole record, not yet compressed. */
export function recordBytes(fields: WarcFields, block: Buffer): Buffer {
  return Buffer.concat([recordHead(fields, digestOf(block), block.length), block, RECORD_END]);
}

/** For requests and metadata. Deflating one would save some 170 bytes, at several times the cost of all else. */
export function smallRecord(fields: WarcFields, block: Buffer): Buffer {
  return storedMember([recordBytes(fields, block)]);
}

/** Downloads are often compressed whatever their type says, and deflating them again takes minutes for nothing. */
async function shrinks(body: Spool): Promise<boolean> {
  const sample = await buffer(body.read(SAMPLE_BYTES));
  return (await promisify(gzip)(sample, { level: 1 })).length < sample.length * 0.9;
}

/** A response's head and body as they arrive, with their digests kept up as they do. */
export class ResponseBlock {
  readonly body: Spool;
  private readonly blockHash = newDigest();
  private readonly payloadHash = newDigest();
  payloadDigest = '';

  constructor(
    readonly head: Buffer,
    private readonly headers: HeaderList,
    private readonly spoolDir: string,
  ) {
    this.body = new Spool(spoolDir);
    this.blockHash.update(head);
  }

  write(bytes: Buffer): Promise<void> | null {
    this.blockHash.update(bytes);
    this.payloadHash.update(bytes);
    return this.body.write(bytes);
  }

  async finish(): Promise<void> {
    await this.body.finish();
    this.payloadDigest = finishDigest(this.payloadHash);
  }

  async toMember(fields: WarcFields): Promise<Member> {
    const { body, head, headers } = this;
    const all: WarcFields = [...fields, ['WARC-Payload-Digest', this.payloadDigest]];
    const start = Buffer.concat([recordHead(all, finishDigest(this.blockHash), head.length + body.size), head]);
    const isCompressed =
      /gzip|br|zstd|deflate/i.test(headerValue(headers, 'content-encoding') ?? '') ||
      COMPRESSED_TYPE.test(headerValue(headers, 'content-type') ?? '');
    if (body.inMemory) {
      if (isCompressed) return storedMember([start, body.inMemory, RECORD_END]);
      const record = Buffer.concat([start, body.inMemory, RECORD_END]);
      if (record.length <= SYNC_GZIP_BYTES)
        return gzipSync(record, { windowBits: 13, memLevel: 6, chunkSize: record.length + 64 });

      return promisify(gzip)(record, { level: 4, chunkSize: 65_536 });
    }
    return spooledRecord(start, body.read(), isCompressed || !(await shrinks(body)) ? 0 : 1, this.spoolDir);
  }
}

/** Compressed beside the WARC file, so that other captures do not wait for a long deflate. */
async function spooledRecord(
  start: Buffer,
  rest: AsyncIterable<Buffer>,
  level: number,
  spoolDir: string,
): Promise<Spool> {
  const member = new Spool(spoolDir);
  try {
    await pipeline(
      async function* () {
        yield start;
        yield* rest;
        yield RECORD_END;
      },
      createGzip({ level, chunkSize: 262_144 }),
      async (compressed: AsyncIterable<Buffer>) => {
        for await (const bytes of compressed) await member.write(bytes);
      },
    );
    await member.finish();
  } catch (error) {
    await member.discard();
    throw error;
  }
  return member;
}

/** Another tool's record, with its head and block as they are. */
export async function compressRecord(
  head: Buffer,
  blockBytes: number,
  block: AsyncIterable<Buffer>,
  spoolDir: string,
): Promise<Member> {
  if (blockBytes > SAMPLE_BYTES * 8) return spooledRecord(head, block, 1, spoolDir);
  const chunks = [head];
  for await (const chunk of block) chunks.push(chunk);
  return gzipSync(Buffer.concat([...chunks, RECORD_END]), { level: 4 });
}

interface CaptureIdentity {
  url: string;
  timeMs: number;
  responseId: string;
}

function captureFields(type: string, id: string, { url, timeMs }: CaptureIdentity): WarcFields {
  return [
    ['WARC-Type', type],
    ['WARC-Record-ID', id],
    ['WARC-Date', new Date(timeMs).toISOString()],
    ['WARC-Target-URI', url],
  ];
}

interface ExchangeFacts extends CaptureIdentity {
  /** Any but GET is named in the response too, so that recovery does not take its answer for the page. */
  method?: string;
  requestHead: Buffer;
  address: string | null;
  truncated: string | null;
  protocols?: string[];
  redacted?: { request: string[]; response: string[] };
  /** Set behind a proxy. The response says it too, because a crash may come before its metadata is written. */
  proxy?: { exit: string; country: string | null };
}

function exchangeFields(type: string, id: string, otherId: string, facts: ExchangeFacts): WarcFields {
  const side = type === 'request' ? type : 'response';
  const fields = captureFields(type, id, facts);
  fields.push(['WARC-Concurrent-To', otherId], ['WARC-IP-Address', facts.address]);
  for (const protocol of facts.protocols ?? []) fields.push(['WARC-Protocol', protocol]);
  fields.push(
    ['Andante-Redacted', facts.redacted?.[side].join(', ') || null],
    ['Andante-Method', facts.method === 'GET' ? null : facts.method],
    ['Andante-Exit', facts.proxy?.exit],
    ['Andante-Exit-Country', facts.proxy?.country],
    ['Content-Type', `application/http;msgtype=${side}`],
  );
  return fields;
}

/** The request record, then the response record, each naming the other. With `revisit`, only the head is stored. */
export async function exchangeRecords(
  facts: ExchangeFacts,
  response: ResponseBlock,
  revisit: WarcFields | null = null,
): Promise<[Member, Member]> {
  const requestId = newRecordId();
  const { responseId } = facts;
  const request = smallRecord(exchangeFields('request', requestId, responseId, facts), facts.requestHead);
  const fields = exchangeFields(revisit ? 'revisit' : 'response', responseId, requestId, facts);
  if (revisit) return [request, smallRecord([...fields, ...revisit], response.head)];
  fields.push(['WARC-Truncated', facts.truncated]);
  return [request, await response.toMember(fields)];
}

/** Of several metadata records about one response, the last counts. */
export function metadataRecord(capture: CaptureIdentity, facts: WarcFields): Buffer {
  const fields = captureFields('metadata', newRecordId(), capture);
  fields.push(['WARC-Refers-To', capture.responseId], ['Content-Type', 'application/warc-fields']);
  return smallRecord(fields, Buffer.from(formatFields(facts)));
}

export function warcinfoRecord(fileName: string, facts: WarcFields): Buffer {
  const fields: WarcFields = [
    ['WARC-Type', 'warcinfo'],
    ['WARC-Record-ID', newRecordId()],
    ['WARC-Date', new Date().toISOString()],
    ['WARC-Filename', fileName],
    ['Content-Type', 'application/warc-fields'],
  ];
  return smallRecord(fields, Buffer.from(formatFields(facts)));
}
