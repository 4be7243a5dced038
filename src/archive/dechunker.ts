const MAX_LINE_BYTES = 16_384;

/**
 * Takes chunk framing off a body as leniently as browsers do: bare LFs, padded sizes, extensions, trailers. Node's own
 * parser has no public way to read a stored body.
 */
export class Dechunker {
  private state: 'size' | 'data' | 'trailers' | 'done' = 'size';
  private remainingBytes = 0;
  private line = '';

  get isDone(): boolean {
    return this.state === 'done';
  }

  /** The last chunk has come, so the body is whole even if the closing blank line never does. */
  get sawLastChunk(): boolean {
    return this.state === 'trailers' || this.state === 'done';
  }

  /** Passes on the data in `bytes` and returns how many of them belong to this body. Throws on broken framing. */
  feed(bytes: Buffer, onData: (data: Buffer) => void): number {
    let at = 0;
    while (at < bytes.length && this.state !== 'done') {
      if (this.state === 'data') {
        const data = bytes.subarray(at, at + this.remainingBytes);
        at += data.length;
        this.remainingBytes -= data.length;
        if (this.remainingBytes === 0) this.state = 'size';
        onData(data);
        continue;
      }
      const lineEnd = bytes.indexOf(0x0a, at);
      const next = lineEnd < 0 ? bytes.length : lineEnd + 1;
      this.line += bytes.toString('latin1', at, Math.min(next, at + MAX_LINE_BYTES + 1));
      at = next;
      if (this.line.length > MAX_LINE_BYTES) throw new Error('The chunk framing is broken');
      if (lineEnd >= 0) this.takeLine();
    }
    return at;
  }

  private takeLine(): void {
    const line = this.line.trim();
    this.line = '';
    if (line === '' && this.state === 'trailers') this.state = 'done';
    if (line === '' || this.state === 'trailers') return;
    const size = /^0*([\da-f]{1,12})[ \t]*(?:;|$)/i.exec(line)?.[1];
    if (size === undefined) throw new Error('The chunk framing is broken');
    this.remainingBytes = Number.parseInt(size, 16);
    this.state = this.remainingBytes === 0 ? 'trailers' : 'data';
  }
}
