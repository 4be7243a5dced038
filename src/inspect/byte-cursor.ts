import { asBuffer } from './markup/ascii.ts';

const NOTHING: Buffer = Buffer.alloc(0);

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** A stream of chunks that can be looked into. It counts what it consumes, which gives each WARC record's offset. */
export class ByteCursor {
  consumedBytes = 0;
  private buffered = NOTHING;
  private readonly chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>;

  constructor(source: Chunks) {
    this.chunks = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  /** At least `minBytes`, unless the stream ends first. Consumes nothing. */
  async peek(minBytes: number): Promise<Buffer> {
    if (this.buffered.length >= minBytes) return this.buffered;
    const parts = this.buffered.length > 0 ? [this.buffered] : [];
    for (let bytes = this.buffered.length; bytes < minBytes; ) {
      const next = await this.chunks.next();
      if (next.done) break;
      parts.push(asBuffer(next.value));
      bytes += next.value.length;
    }
    this.buffered = parts.length > 1 ? Buffer.concat(parts) : (parts[0] ?? NOTHING);
    return this.buffered;
  }

  /** The next chunk, of at most `maxBytes`. Empty at the end. */
  async read(maxBytes = Infinity): Promise<Buffer> {
    return this.take(Math.min(maxBytes, (await this.peek(1)).length));
  }

  /** Stops at the end, or once `consumedBytes` has reached `endBytes`. */
  async *rest(endBytes = Infinity): AsyncGenerator<Buffer> {
    while (this.consumedBytes < endBytes && (await this.peek(1)).length > 0)
      yield this.take(Math.min(endBytes - this.consumedBytes, this.buffered.length));
  }

  /** Returns how many CR and LF bytes were passed. */
  async skipLineBreaks(): Promise<number> {
    for (let skipped = 0; ; ) {
      const bytes = await this.peek(1);
      let count = 0;
      while (bytes[count] === 0x0d || bytes[count] === 0x0a) count++;
      skipped += this.take(count).length;
      if (count === 0 || count < bytes.length) return skipped;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.chunks.return?.();
  }

  /** Consumes bytes that `peek` has shown. */
  take(count: number): Buffer {
    const taken = this.buffered.subarray(0, count);
    this.buffered = this.buffered.subarray(count);
    this.consumedBytes += count;
    return taken;
  }
}
