// Other tools' containers are turned into a plain WARC, so that everything after reads one format.
import { mkdir, open, truncate } from 'node:fs/promises';
import { isIP } from 'node:net';
import { dirname } from 'node:path';
import { ByteCursor, type Chunks } from '../inspect/byte-cursor.ts';
import { startsAsZstd, ZSTD_MAGIC } from '../inspect/compression.ts';
import { GZIP_MAGIC, GzipMember, WarcDamage } from './gzip-member.ts';
import { formatFields, newRecordId } from './records.ts';
import type { SeekableFile } from './seekable-file.ts';
import { zstdFrameReader } from './zstd-frames.ts';

/** Yields the WARC bytes that the record or frame at an offset stands for, and returns where the next begins. */
type PartReader = (offset: number) => AsyncGenerator<Buffer, number>;

async function startsAsArc(chunks: Chunks): Promise<boolean> {
  await using cursor = new ByteCursor(chunks);
  try {
    return (await cursor.peek(ARC_START.length)).toString('latin1', 0, ARC_START.length) === ARC_START;
  } catch (error) {
    if (error instanceof WarcDamage) return false;
    throw error;
  }
}

/** How to read a file's parts, and what one begins with. Null for a WARC. The first bytes decide, and not the name. */
async function containerOf(source: SeekableFile): Promise<{ readPart: PartReader; marker: Buffer } | null> {
  if (startsAsZstd(source.from(0, 4))) return { readPart: await zstdFrameReader(source), marker: ZSTD_MAGIC };
  if (await startsAsArc(source.chunks(0))) {
    const readRecord: PartReader = async function* (offset) {
      const cursor = new ByteCursor(source.chunks(offset));
      yield* arcAsWarc(cursor);
      return offset + cursor.consumedBytes;
    };
    return { readPart: readRecord, marker: Buffer.from('\nhttp') };
  }
  if (!(await startsAsArc(new GzipMember(source, 0).chunks()))) return null;
  const readMember: PartReader = async function* (offset) {
    const member = new GzipMember(source, offset);
    await using cursor = new ByteCursor(member.chunks());
    while ((await cursor.peek(1)).length > 0) yield* arcAsWarc(cursor);
    return member.end ?? source.size;
  };
  return { readPart: readMember, marker: GZIP_MAGIC };
}

/** Returns false for a file that needs no converting. A damaged part is left out whole, and reading goes on at the next. */
export async function convertToWarc(
  source: SeekableFile,
  toPath: string,
  onDamage: (offset: number, message: string) => void,
  signal?: AbortSignal,
): Promise<boolean> {
  const container = await containerOf(source);
  if (!container) return false;
  await mkdir(dirname(toPath), { recursive: true, mode: 0o700 });
  await using output = await open(toPath, 'a', 0o600);
  for (let [offset, keptBytes, isResyncing] = [0, 0, false]; offset >= 0 && offset < source.size; ) {
    try {
      const part = container.readPart(offset);
      let [step, bytes] = [await part.next(), 0];
      for (; !step.done; step = await part.next()) {
        signal?.throwIfAborted();
        await output.appendFile(step.value);
        bytes += step.value.length;
      }
      [offset, keptBytes, isResyncing] = [step.value, keptBytes + bytes, false];
    } catch (error) {
      if (!(error instanceof WarcDamage)) throw error;
      // While searching for the next part, a false start is not new damage.
      if (!isResyncing) onDamage(offset, error.message);
      await truncate(toPath, keptBytes);
      [offset, isResyncing] = [source.indexOf(container.marker, offset + 1), true];
    }
  }
  return true;
}

/** An ARC's first record describes the file. */
const ARC_START = 'filedesc:';
const MAX_LINE_BYTES = 32_768;
const RECORD_LINE = /^([a-z]+:.*?) (\S+) (\d{12}|\d{14}) (\S+)(?: .*)? (\d{1,15})\r?$/i;

/**
 * Reads one record of ARC, which came before WARC, and yields it as a WARC record. It is one line and a block. The line
 * begins with a URL, an address and a date, and in both versions of the format it ends with the block's length.
 */
async function* arcAsWarc(cursor: ByteCursor): AsyncGenerator<Buffer> {
  await cursor.skipLineBreaks();
  const lineBytes = (await cursor.peek(MAX_LINE_BYTES)).subarray(0, MAX_LINE_BYTES).indexOf('\n') + 1;
  const [, url, address, date, mime, length] =
    RECORD_LINE.exec((await cursor.read(lineBytes)).toString().slice(0, -1)) ?? [];
  if (!url || !date) throw new WarcDamage('no ARC record starts here');
  const isResponse = (await cursor.peek(5)).toString('latin1', 0, 5) === 'HTTP/';
  const isDescription = url.startsWith(ARC_START);
  const fields = formatFields([
    ['WARC-Type', isResponse ? 'response' : 'resource'],
    ['WARC-Record-ID', newRecordId()],
    ['WARC-Date', date.padEnd(14, '0').replace(/(....)(..)(..)(..)(..)(..)/, '$1-$2-$3T$4:$5:$6Z')],
    ['WARC-Target-URI', url.replaceAll(' ', '%20')],
    ['WARC-IP-Address', address && isIP(address) ? address : null],
    ['Content-Type', isResponse ? 'application/http;msgtype=response' : mime],
    ['Content-Length', length],
  ]);
  const endBytes = cursor.consumedBytes + Number(length);
  if (!isDescription) yield Buffer.from(`WARC/1.1\r\n${fields}\r\n`);
  for await (const chunk of cursor.rest(endBytes)) if (!isDescription) yield chunk;
  await cursor.skipLineBreaks();
  // Some writers count a line break in the description that they do not write.
  if (isDescription) return;
  if (cursor.consumedBytes < endBytes) throw new WarcDamage('the record is shorter than its stated length');
  yield Buffer.from('\r\n\r\n');
}
