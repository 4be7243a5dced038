import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, mkdir, open, rm } from 'node:fs/promises';
import { join } from 'node:path';

const MEMORY_BYTES = 1024 * 1024;

/** Bytes that stay in memory while they are few, and go to a temporary file when they are many. */
export class Spool {
  size = 0;
  private chunks: Buffer[] = [];
  private bufferedBytes = 0;
  private path: string | null = null;
  private file: FileHandle | null = null;
  private flushed: Promise<void> = Promise.resolve();
  private failure: unknown = null;

  constructor(private readonly dir: string) {}

  /** Returns a promise to wait for before writing more. It never rejects; `finish` does. */
  write(bytes: Buffer): Promise<void> | null {
    this.size += bytes.length;
    this.bufferedBytes += bytes.length;
    this.chunks.push(bytes);
    return this.bufferedBytes > MEMORY_BYTES ? this.flush() : null;
  }

  async finish(): Promise<void> {
    if (this.path === null) {
      if (this.chunks.length !== 1) this.chunks = [Buffer.concat(this.chunks)];
      return;
    }
    await this.flush();
    await this.file?.close();
    this.file = null;
    if (this.failure) throw this.failure;
  }

  /** All the bytes, or null if they went to disk. */
  get inMemory(): Buffer | null {
    return this.path === null ? (this.chunks[0] ?? null) : null;
  }

  async *read(maxBytes = Infinity): AsyncGenerator<Buffer> {
    if (this.path === null) yield* this.chunks.map((chunk) => chunk.subarray(0, Math.min(chunk.length, maxBytes)));
    else yield* createReadStream(this.path, { highWaterMark: MEMORY_BYTES / 4, end: maxBytes - 1 });
  }

  async discard(): Promise<void> {
    if (this.path === null) return;
    await this.flushed;
    await this.file?.close();
    await rm(this.path, { force: true });
  }

  private flush(): Promise<void> {
    const { chunks } = this;
    this.path ??= join(this.dir, randomUUID());
    const { path } = this;
    this.chunks = [];
    this.bufferedBytes = 0;
    this.flushed = this.flushed.then(async () => {
      if (this.failure) return;
      try {
        if (!this.file) await mkdir(this.dir, { recursive: true, mode: 0o700 });
        this.file ??= await open(path, 'wx', 0o600);
        await this.file.appendFile(Buffer.concat(chunks));
      } catch (error) {
        this.failure = error;
      }
    });
    return this.flushed;
  }
}
