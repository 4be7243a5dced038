// ARC, which came before WARC. A record is one line and a block. The line begins with a URL, an address and a date,
// and in both versions of the format it ends with the block's length.
import { isIP } from 'node:net';
import type { ByteCursor } from './byte-cursor.ts';
import { WarcDamage } from './gzip-member.ts';
import { formatFields, newRecordId } from './records.ts';

/** The first record describes the file. */
export const ARC_START = 'filedesc:';
const MAX_LINE_BYTES = 32_768;
const RECORD_LINE = /^([a-z]+:.*?) (\S+) (\d{12}|\d{14}) (\S+)(?: .*)? (\d{1,15})\r?$/i;

/** Reads one ARC record, and yields it as a WARC record. */
export async function* arcAsWarc(cursor: ByteCursor): AsyncGenerator<Buffer> {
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
  if (!isDescription) yield Buffer.from(`WARC/1.1\r\n${fields}\r\n`);
  for (let missingBytes = Number(length); missingBytes > 0; ) {
    const chunk = await cursor.read(missingBytes);
    // Some writers count a line break here that they do not write.
    if (chunk.length === 0 && isDescription) return;
    if (chunk.length === 0) throw new WarcDamage('the record is shorter than its stated length');
    missingBytes -= chunk.length;
    if (!isDescription) yield chunk;
  }
  await cursor.skipLineBreaks();
  if (!isDescription) yield Buffer.from('\r\n\r\n');
}
