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
