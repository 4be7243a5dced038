import { isUtf8 } from 'node:buffer';
import { lazyRequire } from '../system/process.ts';
import { asBuffer } from './markup/ascii.ts';
import { Tokenizer } from './markup/tokenizer.ts';
import { mediaType } from './mime.ts';

const iconv = lazyRequire<typeof import('iconv-lite')>('iconv-lite');

type TextFormat = 'html' | 'xml' | 'css' | 'plain';

const PRESCAN_BYTES = 1024;
const CHARSET_PARAMETER = /charset\s{0,16}=\s{0,16}["']?\s{0,16}([\w.:-]{1,40})/i;
const XML_DECLARATION = /^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']/;
const CSS_CHARSET = /^@charset "([\w.:-]+)";/;
/** WHATWG encodings that iconv-lite knows under another name or as a superset. */
const ICONV_NAMES: Record<string, string> = {
  'iso-8859-8-i': 'iso-8859-8',
  'x-mac-cyrillic': 'maccyrillic',
  gbk: 'gb18030',
};

/** Decodes a response body as a browser would, without its byte-order mark. */
export function decodeText(bytes: Uint8Array, contentType: string | undefined): string {
  const buffer = asBuffer(bytes);
  return decodeAs(buffer, detectEncoding(buffer, contentType, formatOf(mediaType(contentType))));
}

/** The lower-case WHATWG name of a document's encoding. */
export function detectEncoding(bytes: Buffer, contentType: string | undefined, format: TextFormat): string {
  return (
    encodingOfBom(bytes) ??
    encodingOfLabel(CHARSET_PARAMETER.exec(contentType ?? '')?.[1]) ??
    declaredEncoding(bytes, format) ??
    (isUtf8(withoutCutCharacter(bytes)) ? 'utf-8' : 'windows-1252')
  );
}

export function decodeAs(bytes: Buffer, encoding: string): string {
  if (encoding === 'utf-8') return bytes.toString('utf8', encodingOfBom(bytes) === 'utf-8' ? 3 : 0);
  // TextDecoder comes second because Node 20 reads windows-1252 as Latin-1, and ICU's CJK tables are not the web's.
  const name = iconvName(encoding);
  return iconv().encodingExists(name) ? iconv().decode(bytes, name) : new TextDecoder(encoding).decode(bytes);
}

/** One character's bytes, or null if the encoding lacks it. */
export function encodeCharacter(character: string, encoding: string): Buffer | null {
  const bytes = iconv().encode(character, encoding === 'gbk' ? encoding : iconvName(encoding));
  return bytes[0] === 0x3f && character !== '?' ? null : bytes;
}

export function encodingOfBom(bytes: Uint8Array): string | undefined {
  if (bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf) return 'utf-8';
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  return undefined;
}

function iconvName(encoding: string): string {
  return ICONV_NAMES[encoding] ?? encoding;
}

function formatOf(mime: string): TextFormat {
  if (mime === '' || mime === 'text/html') return 'html';
  if (mime === 'text/css') return 'css';
  return mime.endsWith('xml') ? 'xml' : 'plain';
}

function encodingOfLabel(label: string | undefined): string | undefined {
  const name = label?.trim().toLowerCase();
  if (name === undefined || name === 'utf-8' || name === 'iso-8859-16') return name;
  if (name === 'x-user-defined') return 'windows-1252';
  try {
    return new TextDecoder(name).encoding;
  } catch {
    return undefined;
  }
}

function declaredEncoding(bytes: Buffer, format: TextFormat): string | undefined {
  if (format === 'plain') return undefined;
  const head = bytes.toString('latin1', 0, PRESCAN_BYTES);
  if (head.startsWith('<\0?\0')) return 'utf-16le';
  if (head.startsWith('\0<\0?')) return 'utf-16be';
  const inMeta = format === 'html' ? (metaEncoding(head) ?? lateMetaEncoding(bytes)) : undefined;
  const encoding = inMeta ?? encodingOfLabel((format === 'css' ? CSS_CHARSET : XML_DECLARATION).exec(head)?.[1]);
  // A declaration that could be read as ASCII is not in UTF-16.
  return encoding?.startsWith('utf-16') ? 'utf-8' : encoding;
}

/** Browsers start again when they meet a declaration past the prescan. */
function lateMetaEncoding(bytes: Buffer): string | undefined {
  if (bytes.length <= PRESCAN_BYTES) return undefined;
  const html = bytes.toString('latin1');
  return /charset/i.test(html) ? metaEncoding(html) : undefined;
}

function metaEncoding(html: string): string | undefined {
  const tokens = new Tokenizer(html);
  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token !== 'start' || tokens.name !== 'meta') continue;
    const isPragma = tokens.attribute('http-equiv')?.toLowerCase() === 'content-type';
    const inContent = isPragma ? CHARSET_PARAMETER.exec(tokens.attribute('content') ?? '')?.[1] : undefined;
    const encoding = encodingOfLabel(tokens.attribute('charset') ?? inContent);
    if (encoding) return encoding;
  }
  return undefined;
}

/** A body cut at a size limit may end in the middle of a character and still be UTF-8. */
function withoutCutCharacter(bytes: Buffer): Buffer {
  for (let back = 1; back <= 3 && back <= bytes.length; back++) {
    const byte = bytes[bytes.length - back] as number;
    if (byte < 0x80) break;
    if (byte < 0xc0) continue;
    const neededBytes = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;
    const rest = bytes.subarray(0, -back);
    // With no other evidence, a last high byte is more likely a Latin-1 letter.
    return back < neededBytes && rest.some((other) => other >= 0x80) ? rest : bytes;
  }
  return bytes;
}
