import type { ByteCursor } from '../inspect/byte-cursor.ts';
import { type HeaderList, headerValues } from '../protocol/headers.ts';

export interface HttpHead {
  version: string;
  status: number;
  statusText: string;
  /** In order, with repeats; bytes are read as Latin-1. */
  headers: HeaderList;
}

const LF = 0x0a;
const CR = 0x0d;

/** The offset just past the blank line that ends a head, with CRLF or bare LF line ends; -1 if none yet. */
export function headEnd(bytes: Buffer, from = 0): number {
  for (let at = bytes.indexOf(LF, from); at >= 0; at = bytes.indexOf(LF, at + 1)) {
    if (bytes[at + 1] === LF) return at + 2;
    if (bytes[at + 1] === CR && bytes[at + 2] === LF) return at + 3;
  }
  return -1;
}

/** Up to and with the first blank line; null, consuming nothing, if there is none within `maxBytes`. */
export async function readHead(cursor: ByteCursor, maxBytes: number): Promise<Buffer | null> {
  for (let searched = 0; searched <= maxBytes; ) {
    const bytes = await cursor.peek(searched + 1);
    if (bytes.length === searched) break;
    const end = headEnd(bytes, Math.max(0, searched - 3));
    if (end >= 0) return end <= maxBytes ? cursor.take(end) : null;
    searched = bytes.length;
  }
  return null;
}

/** Not `trim`, which would also eat the byte 0xA0 at the end of a UTF-8 character. */
export function trimBlanks(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && text.charCodeAt(start) <= 0x20) start++;
  while (end > start && text.charCodeAt(end - 1) <= 0x20) end--;
  return text.slice(start, end);
}

/** Joins folded lines and passes over lines with no colon, as browsers do. */
export function parseFields(lines: string[]): HeaderList {
  const fields: HeaderList = [];
  for (const line of lines) {
    const previous = fields.at(-1);
    const colon = line.indexOf(':');
    if (previous && (line[0] === ' ' || line[0] === '\t'))
      previous[1] = trimBlanks(`${previous[1]} ${trimBlanks(line)}`);
    else if (colon > 0) fields.push([trimBlanks(line.slice(0, colon)), trimBlanks(line.slice(colon + 1))]);
  }
  return fields;
}

export function parseResponseHead(bytes: Buffer): HttpHead | null {
  const lines = bytes.toString('latin1').split('\n');
  const match = /^.{0,4}?HTTP\/?([\d.]*)[ \t]+(\d{3})[ \t]*([^\r]*)/i.exec(lines.shift() ?? '');
  if (!match) return null;
  const [, version = '', status, statusText = ''] = match;
  return { version, status: Number(status), statusText, headers: parseFields(lines) };
}

export function isChunked(headers: HeaderList): boolean {
  return headerValues(headers, 'transfer-encoding').some((value) => /\bchunked\b/i.test(value));
}

/** The head to store with a body whose chunk framing is gone: the framing headers are renamed with `X-Orig-`. */
export function withoutFramingClaims(head: Buffer): Buffer {
  const claim = /^(?=(?:transfer-encoding|content-length)[ \t]*:)/i;
  const lines = head.toString('latin1').split('\n');
  return Buffer.from(lines.map((line) => line.replace(claim, 'X-Orig-')).join('\n'), 'latin1');
}
