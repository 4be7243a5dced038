// Users' text files: UTF-8, or UTF-16 with a byte-order mark. No encoding is guessed.
import { readFile } from 'node:fs/promises';
import { pipeline, Readable } from 'node:stream';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { lazyRequire } from '../system/process.ts';

const decoder = lazyRequire<typeof import('encoding-sniffer')>('encoding-sniffer');
/** Only a byte-order mark outranks this label. */
const DECODING = { transportLayerEncodingLabel: 'utf-8' };

/** What the decoder puts for a byte that is not UTF-8. */
export const UNREADABLE = '\uFFFD';
export const NOT_UTF8 = 'It has a character that is not UTF-8. Save the file as UTF-8 (in Excel: CSV UTF-8).';

/** Files that people mistake for text, by how they start. */
const OTHER_FORMATS: readonly [start: string, cause: string, fix: string][] = [
  ['PK\x03\x04', 'a spreadsheet or zip file (such as .xlsx, .ods or .docx)', 'Save it as CSV or plain text'],
  ['\uFFFD\uFFFD\x11', 'an Office file (such as .xls or .doc)', 'Save it as CSV or plain text'],
  ['%PDF-', 'a PDF', 'Copy its text into a plain text file'],
  ['{\\rtf', 'rich text (RTF)', 'Save it as plain text (in TextEdit: Format, Make Plain Text)'],
  ['\x1F\uFFFD', 'a gzip archive', 'Unpack it with gunzip'],
];

/** Ends lines in \n. Throws for what is not text; the message leaves naming the file to the caller. */
function plainText(decoded: string): string {
  const [, cause, fix] = OTHER_FORMATS.find(([start]) => decoded.startsWith(start)) ?? [];
  if (cause) throw new Error(`This is ${cause}, not plain text. ${fix} and try again.`);
  // Joining files leaves byte-order marks at the starts of lines, and DOS tools leave Ctrl-Z at the end.
  const text = (decoded.endsWith('\x1A') ? decoded.slice(0, -1) : decoded).replace(/^\uFEFF+/gm, '');
  if (text.includes('\0')) {
    throw new Error('This file holds binary data or an unusual encoding. Save it as text in UTF-8 and try again.');
  }
  return text.replace(/\r\r?\n|\r/g, '\n');
}

export function decodeTextFile(bytes: Uint8Array): string {
  return plainText(decoder().decodeBuffer(Buffer.from(bytes), DECODING));
}

/** As `decodeTextFile`, in pieces of about `pieceCharacters` that end at line breaks. */
export async function* decodeTextPieces(
  source: AsyncIterable<Buffer>,
  pieceCharacters: number,
): AsyncGenerator<{ text: string; isLast: boolean }> {
  // An error in the pipeline surfaces in the loop.
  const chunks = pipeline(Readable.from(source), new (decoder().DecodeStream)(DECODING), () => {});
  let held = '';
  for await (const chunk of chunks as AsyncIterable<string>) {
    // Not at a lone CR that ends the chunk: the LF that belongs to it may come with the next.
    const end = chunk.lastIndexOf('\n') + 1 || chunk.slice(0, -2).lastIndexOf('\r') + 1;
    if (held.length < pieceCharacters || end === 0) held += chunk;
    else {
      yield { text: plainText(held + chunk.slice(0, end)), isLast: false };
      held = chunk.slice(end);
    }
  }
  yield { text: plainText(held), isLast: true };
}

/** Refuses a file with an unreadable character outside its comment lines, since a password or pattern may hold it. */
export async function readUserFile(path: string): Promise<string> {
  try {
    const text = decodeTextFile(await readFile(path));
    const index = text.split('\n').findIndex((line) => line.includes(UNREADABLE) && !/^\s*(?:# |\/\/)/.test(line));
    if (index >= 0) throw new Error(`Line ${index + 1}: ${NOT_UTF8}`);
    return text;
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
