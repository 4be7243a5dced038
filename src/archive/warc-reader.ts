// Written by hand because recovery and `verify` need the exact offset of every kind of damage,
// and a way past it. The warcio package logs damage to the console and reports neither.

import { ByteCursor } from '../inspect/byte-cursor.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import { GZIP_MAGIC, GzipMember, WarcDamage } from './gzip-member.ts';
import { parseFields, readHead } from './http-head.ts';
import type { SeekableFile } from './seekable-file.ts';

const MAX_HEAD_BYTES = 1024 * 1024;
const VERSION_LINE = Buffer.from('WARC/');

export class WarcRecord {
  readonly fields: HeaderList;
  readonly type: string;
  readonly blockBytes: number;
  private remainingBytes: number;

  constructor(
    readonly headBytes: Buffer,
    private readonly cursor: ByteCursor,
  ) {
    this.fields = parseFields(headBytes.toString('utf8').split('\n').slice(1));
    const length = this.field('content-length') ?? '';
    if (!/^\d{1,15}$/.test(length)) throw new WarcDamage('the record has no valid Content-Length');
    this.type = this.field('warc-type')?.toLowerCase() ?? '';
    this.blockBytes = Number(length);
    this.remainingBytes = this.blockBytes;
  }

  /** `name` must be lower case. */
  field(name: string): string | undefined {
    return headerValue(this.fields, name);
  }

  /** Some WARC 1.0 writers put it in angle brackets. */
  get url(): string {
    return this.field('warc-target-uri')?.replace(/^<(.*)>$/, '$1') ?? '';
  }

  /** 0 if the record has no valid date. */
  get timeMs(): number {
    return Date.parse(this.field('warc-date') ?? '') || 0;
  }

  /** What has not been read of the block. */
  async *block(): AsyncGenerator<Buffer> {
    while (this.remainingBytes > 0) {
      const chunk = await this.cursor.read(this.remainingBytes);
      if (chunk.length === 0) throw new WarcDamage('the record is shorter than its Content-Length', true);
      this.remainingBytes -= chunk.length;
      yield chunk;
    }
  }
}

async function readRecord(cursor: ByteCursor): Promise<WarcRecord> {
  const start = (await cursor.peek(VERSION_LINE.length)).subarray(0, VERSION_LINE.length);
  if (!VERSION_LINE.subarray(0, start.length).equals(start)) throw new WarcDamage('no WARC record starts here');
  const head = await readHead(cursor, MAX_HEAD_BYTES);
  if (!head) throw new WarcDamage("the record's head has no end", true);
  return new WarcRecord(head, cursor);
}

export function isGzippedWarc(source: SeekableFile): boolean {
  return source.from(0, 1)[0] !== VERSION_LINE[0];
}

/** The record that starts at an indexed offset. */
export function recordAt(source: SeekableFile, offset: number, length: number): Promise<WarcRecord> {
  const likelyBytes = Math.min(length, 4 * 1024 * 1024);
  const isMember = source.from(offset, likelyBytes)[0] === GZIP_MAGIC[0];
  return readRecord(
    new ByteCursor(isMember ? new GzipMember(source, offset, likelyBytes).chunks() : source.chunks(offset)),
  );
}

type Scanned<Value> =
  /** `length` is null for a record that shares its gzip member with others, and so cannot be sought. */
  { offset: number; length: number | null; value: Value; damage?: undefined } | { offset: number; damage: WarcDamage };

/**
 * Gives each record from `fromOffset` on to `visit`, and yields its result once the record has proved whole.
 * After damage it goes on from the next record that it can find. `skip` may answer an offset with a later one to go on from.
 */
export async function* scanWarc<Value>(
  source: SeekableFile,
  fromOffset: number,
  visit: (record: WarcRecord, offset: number) => Promise<Value>,
  skip = (offset: number): number => offset,
): AsyncGenerator<Scanned<Value>> {
  const gzipped = isGzippedWarc(source);
  let isResyncing = false;
  for (let offset = fromOffset; offset >= 0 && offset < source.size; ) {
    const nextOffset = skip(offset);
    if (nextOffset > offset) {
      [offset, isResyncing] = [nextOffset, false];
      continue;
    }
    const member = gzipped ? new GzipMember(source, offset) : null;
    const cursor = new ByteCursor(member?.chunks() ?? source.chunks(offset));
    try {
      for (let index = 0, isLast = false; !isLast; index++) {
        const record = await readRecord(cursor);
        const value = await visit(record, offset);
        for await (const _unread of record.block());
        const lineBreaks = await cursor.skipLineBreaks();
        const following = await cursor.peek(VERSION_LINE.length);
        if (following.length === 0 && !member && lineBreaks < 2) throw new WarcDamage('the record has no end', true);
        if (following.length > 0 && lineBreaks === 0)
          throw new WarcDamage('the record is longer than its Content-Length');
        isLast = !member || following.length === 0;
        const length = member ? (member.end ?? 0) - offset : cursor.consumedBytes;
        isResyncing = false;
        yield { offset, length: isLast && index === 0 ? length : null, value };
      }
      offset = member?.end ?? offset + cursor.consumedBytes;
    } catch (error) {
      if (!(error instanceof WarcDamage)) throw error;
      // While searching for the next record, a false start is not new damage.
      if (!isResyncing) yield { offset, damage: error };
      isResyncing = (member?.end ?? null) === null;
      offset = member?.end ?? source.indexOf(gzipped ? GZIP_MAGIC : Buffer.from('WARC/1.'), offset + 1);
    } finally {
      await cursor[Symbol.asyncDispose]();
    }
  }
}
