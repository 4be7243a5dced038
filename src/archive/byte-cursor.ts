import { headEnd } from './http-head.ts';

const NOTHING: Buffer = Buffer.alloc(0);

/** The WARC reader's view of a stream of chunks. It counts what it consumes, which gives each record's offset. */
export class ByteCursor {
  consumedBytes = 0;
  private buffered = NOTHING;
  private readonly chunks: AsyncIterator<Buffer> | Iterator<Buffer>;

  constructor(source: AsyncIterable<Buffer> | Iterable<Buffer>) {
    this.chunks = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  /** At least `minBytes`, unless the stream ends first. Consumes nothing. */
  async peek(minBytes: number): Promise<Buffer> {
    while (this.buffered.length < minBytes) {
      const next = await this.chunks.next();
      if (next.done) break;
      this.buffered = this.buffered.length > 0 ? Buffer.concat([this.buffered, next.value]) : next.value;
    }
    return this.buffered;
  }

  /** Up to and with the first blank line; null, consuming nothing, if there is none within `maxBytes`. */
  async readHead(maxBytes: number): Promise<Buffer | null> {
    for (let searched = 0; searched <= maxBytes; ) {
      const bytes = await this.peek(searched + 1);
      if (bytes.length === searched) break;
      const end = headEnd(bytes, Math.max(0, searched - 3));
      if (end >= 0) return end <= maxBytes ? this.take(end) : null;
      searched = bytes.length;
    }
    return null;
  }

  /** The next chunk, of at most `maxBytes`. Empty at the end. */
  async read(maxBytes = Infinity): Promise<Buffer> {
    return this.take(Math.min(maxBytes, (await this.peek(1)).length));
  }

  async *rest(): AsyncGenerator<Buffer> {
    for (let chunk = await this.read(); chunk.length > 0; chunk = await this.read()) yield chunk;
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

  async close(): Promise<void> {
    await this.chunks.return?.();
  }

  private take(count: number): Buffer {
    const taken = this.buffered.subarray(0, count);
    this.buffered = this.buffered.subarray(count);
    this.consumedBytes += count;
    return taken;
  }
}
