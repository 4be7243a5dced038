import { asBuffer } from '../markup/ascii.ts';

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** A stream of chunks that can be looked into and pushed back. */
export class ByteReader {
  private readonly chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>;
  private readonly pushedBack: Buffer[] = [];

  constructor(source: Chunks) {
    this.chunks = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  }

  /** The next chunk, never empty; null at the end. */
  async read(): Promise<Buffer | null> {
    const held = this.pushedBack.pop();
    if (held) return held;
    for (;;) {
      const next = await this.chunks.next();
      if (next.done) return null;
      if (next.value.length > 0) return asBuffer(next.value);
    }
  }

  unread(chunk: Buffer): void {
    if (chunk.length > 0) this.pushedBack.push(chunk);
  }

  /** Shorter than asked only at the end of the stream. */
  async take(countBytes: number): Promise<Buffer> {
    const parts: Buffer[] = [];
    for (let missingBytes = countBytes; missingBytes > 0; ) {
      const chunk = await this.read();
      if (!chunk) break;
      parts.push(chunk.subarray(0, missingBytes));
      this.unread(chunk.subarray(missingBytes));
      missingBytes -= chunk.length;
    }
    return Buffer.concat(parts);
  }

  async peek(countBytes: number): Promise<Buffer> {
    const head = await this.take(countBytes);
    this.unread(head);
    return head;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }
}
