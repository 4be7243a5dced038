import { isUtf8 } from 'node:buffer';
import { lazyRequire } from '../system/process.ts';
import { asBuffer } from './markup/ascii.ts';
import { Tokenizer } from './markup/tokenizer.ts';
import { mediaType } from './mime.ts';

const sniffer = lazyRequire<typeof import('encoding-sniffer/sniffer')>('encoding-sniffer/sniffer');
/** Not Node's TextDecoder: Node 20 reads windows-1252 as Latin-1, and ICU's CJK tables are not the web's. */
const encodings = lazyRequire<typeof import('@exodus/bytes/encoding.js')>('@exodus/bytes/encoding.js');

type TextFormat = 'html' | 'xml' | 'css' | 'plain';

/** How far the sniffer reads: HTML's prescan, the `<?x` of XML in UTF-16, or a byte-order mark. */
const SNIFFED_BYTES: Record<TextFormat, number> = { html: 1024, xml: 6, css: 3, plain: 3 };
const CHARSET_PARAMETER = /charset\s{0,16}=\s{0,16}["']?\s{0,16}([\w.:-]{1,40})/i;
/** How most pages begin. Nothing in it can hide or outrank the declaration. */
const USUAL_UTF8_START =
  /^[ \t\n\r]*<!doctype html>[ \t\n\r]*<html(?: [a-z:-]+="[^"<>]*")*>[ \t\n\r]*<head>[ \t\n\r]*<meta charset="utf-8" ?\/?>/i;
const XML_DECLARATION = /^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)["']/;
const CSS_CHARSET = /^@charset "([\w.:-]+)";/;

/** Decodes a response body as a browser would, without its byte-order mark. */
export function decodeText(bytes: Uint8Array, contentType: string | undefined): string {
  const buffer = asBuffer(bytes);
  return decodeAs(buffer, detectEncoding(buffer, contentType, textFormatOf(mediaType(contentType))));
}

/** The lower-case WHATWG name of a document's encoding. */
export function detectEncoding(bytes: Buffer, contentType: string | undefined, format: TextFormat): string {
  const label = CHARSET_PARAMETER.exec(contentType ?? '')?.[1]?.toLowerCase();
  // Only a UTF-16 byte-order mark outranks the usual header, and the sniffer takes 40 ms to load.
  if (label === 'utf-8' && (bytes[0] ?? 0) < 0xfe) return label;
  if (!label && format === 'html' && USUAL_UTF8_START.test(bytes.toString('latin1', 0, 512))) return 'utf-8';
  const { Sniffer, ResultType } = sniffer();
  const sniffed = new Sniffer({ transportLayerEncodingLabel: label, maxBytes: SNIFFED_BYTES[format] });
  // In pieces, because the sniffer reads on after it has its answer.
  for (let at = 0; at === 0 || (at < SNIFFED_BYTES[format] && sniffed.resultType > ResultType.META_TAG); at += 128)
    sniffed.write(bytes.subarray(at, at + 128));
  return (
    (sniffed.resultType === ResultType.DEFAULT ? undefined : encodingOfLabel(sniffed.encoding)) ??
    declaredEncoding(bytes, format) ??
    (isUtf8(withoutCutCharacter(bytes)) ? 'utf-8' : 'windows-1252')
  );
}

/** A byte-order mark outranks `encoding`, and is left out. */
export function decodeAs(bytes: Buffer, encoding: string): string {
  return encodings().legacyHookDecode(bytes, encoding);
}

function textFormatOf(mime: string): TextFormat {
  if (mime === '' || mime === 'text/html') return 'html';
  if (mime === 'text/css') return 'css';
  return mime.endsWith('xml') ? 'xml' : 'plain';
}

function encodingOfLabel(label = ''): string | undefined {
  const name = encodings().normalizeEncoding(label);
  if (name === 'x-user-defined') return 'windows-1252';
  // Browsers blank a page in ISO-2022-KR or HZ, whose links and ASCII text can still be read.
  return name === null || name === 'replacement' ? undefined : name;
}

/** The declarations that the sniffer does not read: `@charset`, XML's after white space, and a late `meta`. */
function declaredEncoding(bytes: Buffer, format: TextFormat): string | undefined {
  if (format === 'plain') return undefined;
  const head = bytes.toString('latin1', 0, SNIFFED_BYTES.html);
  const inMeta = format === 'html' ? metaEncoding(bytes.toString('latin1')) : undefined;
  const encoding = inMeta ?? encodingOfLabel((format === 'css' ? CSS_CHARSET : XML_DECLARATION).exec(head)?.[1]);
  // A declaration that could be read as ASCII is not in UTF-16.
  return encoding?.startsWith('utf-16') ? 'utf-8' : encoding;
}

/** Browsers start again at a `meta` past the prescan. The sniffer cannot go there, as it takes scripts for markup. */
function metaEncoding(html: string): string | undefined {
  if (!/charset/i.test(html)) return undefined;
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
