import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

/** A file, or a byte range of one, read through a window so that a scan makes few system calls. */
export class SeekableFile {
  readonly size: number;
  private readonly descriptor: number;
  private window: Buffer = Buffer.alloc(0);
  private windowOffset = 0;

  constructor(
    path: string,
    private readonly windowBytes = 4 * 1024 * 1024,
    private readonly range: { start?: number; size?: number } = {},
  ) {
    this.descriptor = openSync(path, 'r');
    this.size = range.size ?? fstatSync(this.descriptor).size;
  }

  /** At least `minBytes` from `offset`, unless the end comes first; perhaps many more. */
  from(offset: number, minBytes: number): Buffer {
    const end = Math.min(this.size, offset + minBytes);
    if (offset < this.windowOffset || end > this.windowOffset + this.window.length) {
      const window = Buffer.allocUnsafe(
        Math.max(0, Math.min(Math.max(minBytes, this.windowBytes), this.size - offset)),
      );
      const position = offset + (this.range.start ?? 0);
      this.window = window.subarray(0, readSync(this.descriptor, window, 0, window.length, position));
      this.windowOffset = offset;
    }
    return this.window.subarray(offset - this.windowOffset);
  }

  *chunks(offset: number, end = this.size): Generator<Buffer> {
    for (let at = offset; at < end; ) {
      const chunk = this.from(at, 1).subarray(0, Math.min(262_144, end - at));
      if (chunk.length === 0) return;
      at += chunk.length;
      yield chunk;
    }
  }

  /** -1 when it is not there. */
  indexOf(marker: Buffer, offset: number): number {
    for (let at = offset; at + marker.length <= this.size; ) {
      const bytes = this.from(at, 65_536);
      const found = bytes.indexOf(marker);
      if (found >= 0) return at + found;
      if (bytes.length < marker.length) break;
      at += bytes.length - marker.length + 1;
    }
    return -1;
  }

  close(): void {
    closeSync(this.descriptor);
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
