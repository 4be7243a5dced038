import { isUtf8 } from 'node:buffer';
import { readFile } from 'node:fs/promises';
import { onDemand } from '../on-demand.ts';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';

const iconv = onDemand<typeof import('iconv-lite')>('iconv-lite');

/** Files that people mistake for text, by their first bytes. */
const BINARY_FORMATS: readonly { magic: string; cause: string; fix: string }[] = [
  {
    magic: 'PK\x03\x04',
    cause: 'a spreadsheet or zip file (such as .xlsx, .ods or .docx)',
    fix: 'Save it as CSV or plain text',
  },
  { magic: '\xD0\xCF\x11\xE0', cause: 'an Office file (such as .xls or .doc)', fix: 'Save it as CSV or plain text' },
  { magic: '%PDF-', cause: 'a PDF', fix: 'Copy its text into a plain text file' },
  { magic: '{\\rtf', cause: 'rich text (RTF)', fix: 'Save it as plain text (in TextEdit: Format, Make Plain Text)' },
  { magic: '\x1F\x8B', cause: 'a gzip archive', fix: 'Unpack it with gunzip' },
];

const SNIFF_BYTES = 4096;

/**
 * Reads a text file however it was saved: UTF-8 or UTF-16, with or without a byte-order mark, or Windows-1252.
 * Lines end in \n. Throws for a file that is not text; the message leaves naming the file to the caller.
 */
export function decodeTextFile(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const start = buffer.toString('latin1', 0, 8);
  const format = BINARY_FORMATS.find(({ magic }) => start.startsWith(magic));
  if (format) throw new Error(`This is ${format.cause}, not plain text. ${format.fix} and try again.`);

  // Joining files leaves byte-order marks at the starts of lines, and DOS tools leave Ctrl-Z at the end.
  let text = decode(buffer, start).replace(/^\uFEFF+/gm, '');
  if (text.endsWith('\x1A')) text = text.slice(0, -1);
  if (looksBinary(text)) {
    throw new Error('This file holds binary data, not plain text. Save it as text in UTF-8 and try again.');
  }
  return text.replaceAll('\0', '').replace(/\r\r?\n|\r/g, '\n');
}

/** As `decodeTextFile`, in pieces of about `pieceBytes` that end at line breaks. UTF-16 and UTF-32 come in one piece. */
export async function* decodeTextPieces(
  source: AsyncIterable<Buffer>,
  pieceBytes: number,
): AsyncGenerator<{ text: string; isLast: boolean }> {
  let chunks: Buffer[] = [];
  let bytes = 0;
  let isWide: boolean | undefined;
  for await (const chunk of source) {
    chunks.push(chunk);
    bytes += chunk.length;
    // Not at a lone CR that ends the chunk: the LF that belongs to it may come with the next.
    const end = chunk.lastIndexOf('\n') + 1 || chunk.subarray(0, -2).lastIndexOf('\r') + 1;
    if (bytes < pieceBytes || end === 0) continue;
    isWide ??= Buffer.concat(chunks, SNIFF_BYTES).subarray(0, bytes).includes(0);
    if (isWide) continue;
    yield { text: decodeTextFile(Buffer.concat(chunks, bytes - chunk.length + end)), isLast: false };
    chunks = [chunk.subarray(end)];
    bytes = chunk.length - end;
  }
  yield { text: decodeTextFile(Buffer.concat(chunks)), isLast: true };
}

function decode(buffer: Buffer, start: string): string {
  if (start.startsWith('\xFF\xFE\0\0')) return iconv().decode(buffer, 'utf-32le');
  if (start.startsWith('\0\0\xFE\xFF')) return iconv().decode(buffer, 'utf-32be');
  if (start.startsWith('\xFF\xFE')) return iconv().decode(buffer, 'utf-16le');
  if (start.startsWith('\xFE\xFF')) return iconv().decode(buffer, 'utf-16be');
  const utf16 = sniffUtf16(buffer);
  if (utf16) return iconv().decode(buffer, utf16);
  if (isUtf8(buffer)) return buffer.toString('utf8');
  // Line by line, so that one line appended by an older editor does not garble the rest of a UTF-8 file.
  return buffer
    .toString('latin1')
    .replace(/^\xEF\xBB\xBF/, '')
    .replace(/[^\r\n]+/g, (octets) => {
      if (!/[\x80-\xFF]/.test(octets)) return octets;
      const line = Buffer.from(octets, 'latin1');
      return isUtf8(line) ? line.toString('utf8') : iconv().decode(line, 'windows-1252');
    });
}

/** Every ASCII character in UTF-16 has a zero byte, always on the same side. */
function sniffUtf16(buffer: Buffer): 'utf-16le' | 'utf-16be' | null {
  const pairs = Math.min(buffer.length, SNIFF_BYTES) >> 1;
  let zerosFirst = 0;
  let zerosSecond = 0;
  for (let pair = 0; pair < pairs; pair++) {
    if (buffer[pair * 2] === 0) zerosFirst++;
    if (buffer[pair * 2 + 1] === 0) zerosSecond++;
  }
  if (Math.abs(zerosSecond - zerosFirst) <= pairs / 20) return null;
  return zerosSecond > zerosFirst ? 'utf-16le' : 'utf-16be';
}

function looksBinary(text: string): boolean {
  const sample = text.slice(0, SNIFF_BYTES);
  let controls = 0;
  for (const character of sample) if (character < ' ' && !/\s/.test(character)) controls++;
  return controls > 2 + sample.length / 50;
}

export async function readUserFile(path: string): Promise<string> {
  try {
    return decodeTextFile(await readFile(path));
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function unreadable(path: string, error: unknown): UsageError {
  const causes: Record<string, string> = {
    ENOENT: 'there is no such file. Check the path.',
    EISDIR: 'it is a folder. Name a file in it.',
    EACCES: 'permission was denied. Make it readable for this user.',
  };
  return new UsageError(`Cannot read ${path}: ${causes[codeOf(error) ?? ''] ?? messageOf(error)}`);
}
