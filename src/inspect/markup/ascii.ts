const NON_ASCII = /[\u0080-\uffff]/;

/** White space as HTML and CSS define it. */
export function isSpace(code: number): boolean {
  return code <= 0x20 && (code === 0x20 || code === 0x0a || code === 0x09 || code === 0x0d || code === 0x0c);
}

export function isAsciiText(text: string): boolean {
  return !NON_ASCII.test(text);
}

/** A view, not a copy: bodies lose their Buffer methods on the way to a worker. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

const SLOTS = 1024;
const MAX_CACHED_CHARS = 32;
const cache: string[] = new Array<string>(SLOTS).fill('');

/** A tag or attribute name in lower case. A page repeats a few dozen names thousands of times, so they are reused. */
export function internName(input: string, start: number, end: number): string {
  const length = end - start;
  if (length > MAX_CACHED_CHARS) return input.slice(start, end).toLowerCase();
  const hash =
    (input.charCodeAt(start) | 0x20) * 131 +
    (input.charCodeAt(start + (length >> 1)) | 0x20) * 37 +
    (input.charCodeAt(end - 1) | 0x20) * 11 +
    length * 257;
  const slot = hash & (SLOTS - 1);
  const cached = cache[slot] as string;
  if (cached.length === length && matches(input, start, cached)) return cached;
  // A property key is a flat, unique string: it compares by identity and does not keep the page alive as a slice would.
  const [name = ''] = Object.keys({ [input.slice(start, end).toLowerCase()]: true });
  cache[slot] = name;
  return name;
}

function matches(input: string, start: number, name: string): boolean {
  for (let index = 0; index < name.length; index++) {
    const code = input.charCodeAt(start + index);
    if ((code >= 0x41 && code <= 0x5a ? code | 0x20 : code) !== name.charCodeAt(index)) return false;
  }
  return true;
}

export function nameSet(names: string): ReadonlySet<string> {
  return new Set(names.trim().split(/\s+/));
}
