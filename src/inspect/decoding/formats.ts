import zlib from 'node:zlib';
import { type HeaderList, headerValues } from '../../protocol/headers.ts';
import { looksLikeText, SNIFF_BYTES, typeBySignature } from '../mime.ts';

export type Compression = 'plain' | 'gzip' | 'zlib' | 'deflate' | 'brotli' | 'zstd';

const MAX_LAYERS = 5;
/** Besides the two real ones, these are what misconfigured servers write for "not encoded". */
const NOT_A_CODING = new Set(['', 'identity', 'chunked', 'none', 'binary', '7bit', '8bit', 'utf-8', 'utf8']);

/** The declared codings, outermost first. */
export function declaredCodings(headers: HeaderList): string[] {
  const codings = [...headerValues(headers, 'content-encoding'), ...headerValues(headers, 'transfer-encoding')]
    .flatMap((value) => value.split(','))
    .map((coding) => coding.trim().toLowerCase())
    .filter((coding) => !NOT_A_CODING.has(coding));
  if (codings.length > MAX_LAYERS) {
    throw new DecodeError('unsupported', `The body has more than ${MAX_LAYERS} layers of encoding.`);
  }
  return codings.reverse();
}

export function hasGzipMagic(head: Uint8Array): boolean {
  return head[0] === 0x1f && head[1] === 0x8b;
}

export function hasZstdMagic(head: Buffer): boolean {
  return head.length >= 4 && head.readUInt32LE(0) === 0xfd2fb528;
}

export function isSkippableZstdFrame(head: Buffer): boolean {
  return head.length >= 4 && head.readUInt32LE(0) >>> 4 === 0x184d2a5;
}

/** What one layer really is. Its first `SNIFF_BYTES` bytes outrank its label, which is often wrong. */
export function identifyCompression(coding: string, head: Buffer): Compression {
  if (hasGzipMagic(head)) return 'gzip';
  if (hasZstdMagic(head) || isSkippableZstdFrame(head)) return 'zstd';
  const unmarked = coding === 'br' ? 'brotli' : coding === 'deflate' && !isZlib(head) ? 'deflate' : null;
  const text = head.toString('latin1');
  if (looksLikeText(text) || typeBySignature(text)) {
    // A few bytes of a format without a signature can pass for text by chance.
    return unmarked && head.length < SNIFF_BYTES && isWholeStream(unmarked, head) ? unmarked : 'plain';
  }
  if (unmarked) return unmarked;
  if (isZlib(head)) return 'zlib';
  if (coding === 'gzip' || coding === 'x-gzip' || coding === 'zstd') {
    throw new DecodeError('corrupt', `The body is labelled ${coding} but is neither that nor recognisable content.`);
  }
  throw new DecodeError('unsupported', `The content encoding "${coding.slice(0, 40)}" is not supported.`);
}

function isZlib(head: Buffer): boolean {
  return head.length >= 2 && (head.readUInt8(0) & 0x8f) === 0x08 && head.readUInt16BE(0) % 31 === 0;
}

function isWholeStream(format: 'brotli' | 'deflate', bytes: Buffer): boolean {
  const decompress = format === 'brotli' ? zlib.brotliDecompressSync : zlib.inflateRawSync;
  const options = { info: true, maxOutputLength: 1 << 20 };
  try {
    const { engine } = decompress(bytes, options) as unknown as { engine: zlib.Zlib };
    return engine.bytesWritten === bytes.length;
  } catch {
    return false;
  }
}

type DecodeFault = 'too-large' | 'truncated' | 'corrupt' | 'unsupported';

export class DecodeError extends Error {
  override readonly name = 'DecodeError';

  constructor(
    readonly fault: DecodeFault,
    message: string,
  ) {
    super(message);
  }
}

export function endsEarly(format: string): DecodeError {
  return new DecodeError('truncated', `The ${format} data ends early.`);
}

export function damaged(format: string, detail: string): DecodeError {
  return new DecodeError('corrupt', `The ${format} data is damaged: ${detail}.`);
}
