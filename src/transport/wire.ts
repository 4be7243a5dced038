// Sits between a socket and undici. undici neither shows the true bytes of a head nor accepts several
// kinds of response that browsers do (bare LFs, folded lines, a stray 100, repeated lengths). So the head
// is recorded here and undici is handed a tidy one, which spares the site a second, lenient request.
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { Dechunker } from '../archive/dechunker.ts';
import { type HttpHead, headEnd, isChunked, parseResponseHead } from '../archive/http-head.ts';
import { headerValue, headerValues } from '../protocol/headers.ts';
import { FetchError } from './fetch-error.ts';

const NOTHING: Buffer = Buffer.alloc(0);
const MAX_INTERIM_HEADS = 20;

export const NOT_HTTP = 'The answer is not HTTP: it has no status line';

export const headTooLarge = (maxBytes: number): FetchError =>
  new FetchError('permanent', `The response head is over the limit of ${maxBytes} bytes (maxHeaderBytes)`);

interface WireListener {
  maxHeaderBytes: number;
  onBytes(): void;
  onHead(head: HttpHead, bytes: Buffer): void;
}

/** Null when the body runs until the connection closes. */
function statedLength({ headers }: HttpHead): number | null {
  const lengths = headerValues(headers, 'content-length').flatMap((value) =>
    value.split(',').map((part) => part.trim()),
  );
  if (new Set(lengths.map((length) => length.replace(/^0+(?=\d)/, ''))).size > 1) {
    throw new FetchError('permanent', `Conflicting Content-Length headers (${lengths.slice(0, 4).join(' and ')})`);
  }
  return /^\d{1,15}$/.test(lengths[0] ?? '') ? Number(lengths[0]) : null;
}

export class Wire extends Duplex {
  requestHead = NOTHING;
  /** What really went wrong, when undici only sees the stream end. */
  failure: unknown = null;
  reusable = true;
  private listener: WireListener | null = null;
  private partialHead = NOTHING;
  private interimHeads = 0;
  private body: { remainingBytes: number } | Dechunker | null = null;
  private ended = false;

  constructor(
    readonly socket: Socket,
    private readonly rewriteHead = (head: Buffer): Buffer => head,
  ) {
    super({ allowHalfOpen: false });
    socket.on('data', (bytes: Buffer) => {
      try {
        this.receive(bytes);
      } catch (error) {
        this.finish(error);
      }
    });
    socket.on('error', (error) => this.finish(error));
    socket.on('close', () => this.finish(null));
  }

  /** Call before each request. */
  expectResponse(listener: WireListener): void {
    this.listener = listener;
    this.requestHead = NOTHING;
    this.interimHeads = 0;
  }

  ref(): void {
    this.socket.ref();
  }

  unref(): void {
    this.socket.unref();
  }

  override _read(): void {}

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    if (!this.ended) this.socket.write(this.requestHead.length === 0 ? this.rewriteHead(bytes) : bytes);
    // undici writes the head in one piece, and then the body.
    if (this.requestHead.length === 0) this.requestHead = Buffer.from(bytes);
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.reusable = false;
    this.ended = true;
    this.socket.destroy();
    done(error);
  }

  /** Ends the stream instead of destroying it, so that undici still reads every byte that came. */
  private finish(failure: unknown): void {
    if (this.ended) return;
    if (this.body instanceof Dechunker && this.body.sawLastChunk) this.endBody();
    // Some servers close right after the last header line.
    else if (!failure && this.listener && this.partialHead.at(-1) === 0x0a) this.acceptCutHead();
    this.failure = this.listener ? failure : null;
    this.ended = true;
    this.reusable = false;
    this.socket.destroy();
    this.push(null);
  }

  private acceptCutHead(): void {
    const head = parseResponseHead(this.partialHead);
    if (head && head.status >= 300)
      this.startBody({ ...head }, Buffer.concat([this.partialHead, Buffer.from('\r\n')]), 0);
  }

  private receive(received: Buffer): void {
    let bytes = received;
    this.listener?.onBytes();
    while (bytes.length > 0 && !this.ended) {
      if (!this.listener) {
        // Bytes past the end of a response would be taken for the start of the next.
        this.finish(null);
      } else if (this.body instanceof Dechunker) {
        const dechunker = this.body;
        bytes = bytes.subarray(dechunker.feed(bytes, (data) => this.pushChunk(data)));
        if (dechunker.isDone) this.endBody();
      } else if (this.body) {
        const data = bytes.subarray(0, Math.min(bytes.length, this.body.remainingBytes));
        bytes = bytes.subarray(data.length);
        this.body.remainingBytes -= data.length;
        if (this.body.remainingBytes === 0) this.endBody();
        this.push(data);
      } else bytes = this.receiveHead(bytes, this.listener.maxHeaderBytes);
    }
  }

  private receiveHead(bytes: Buffer, maxHeaderBytes: number): Buffer {
    const searchedBytes = Math.max(0, this.partialHead.length - 3);
    let gathered = this.partialHead.length > 0 ? Buffer.concat([this.partialHead, bytes]) : bytes;
    for (let blanks = 0; blanks < 8 && (gathered[0] === 0x0d || gathered[0] === 0x0a); blanks++) {
      gathered = gathered.subarray(1);
    }
    const end = headEnd(gathered, searchedBytes);
    if ((end < 0 ? gathered.length : end) > maxHeaderBytes) {
      throw headTooLarge(maxHeaderBytes);
    }
    const head = end < 0 ? null : parseResponseHead(gathered.subarray(0, end));
    if (!head && (end >= 0 || (gathered.length >= 8 && !/HTTP/i.test(gathered.toString('latin1', 0, 8))))) {
      throw new FetchError('permanent', NOT_HTTP);
    }
    this.partialHead = head ? NOTHING : gathered;
    if (!head) return NOTHING;
    if (head.status >= 200) this.startBody(head, Buffer.from(gathered.subarray(0, end)));
    else if (++this.interimHeads > MAX_INTERIM_HEADS) throw new FetchError('permanent', 'Endless interim responses');
    return gathered.subarray(end);
  }

  private startBody(head: HttpHead, bytes: Buffer, knownLength?: number): void {
    const isToHead = this.requestHead.toString('latin1', 0, 5) === 'HEAD ';
    const isEmpty = isToHead || head.status === 204 || head.status === 304 || knownLength === 0;
    const chunked = !isEmpty && isChunked(head.headers);
    const length = isEmpty ? 0 : chunked ? null : statedLength(head);
    const connection = headerValue(head.headers, 'connection')?.toLowerCase() ?? '';
    const persists = head.version === '1.1' ? !connection.includes('close') : connection.includes('keep-alive');
    const isOdd = bytes.at(-2) !== 0x0d || (chunked && headerValue(head.headers, 'content-length') !== undefined);
    if (!persists || isOdd || (!chunked && length === null)) this.reusable = false;

    this.body = chunked ? new Dechunker() : { remainingBytes: length ?? Infinity };
    this.listener?.onHead(head, bytes);
    if (length === 0) this.endBody();
    const framing = chunked
      ? 'transfer-encoding: chunked'
      : length === null
        ? 'connection: close'
        : `content-length: ${length}`;
    const idleSeconds = /timeout=(\d{1,4})/.exec(headerValue(head.headers, 'keep-alive') ?? '')?.[1];
    this.push(`HTTP/1.1 200 OK\r\n${framing}\r\n${idleSeconds ? `keep-alive: timeout=${idleSeconds}\r\n` : ''}\r\n`);
  }

  private pushChunk(data: Buffer): void {
    this.push(`${data.length.toString(16)}\r\n`);
    this.push(data);
    this.push('\r\n');
  }

  private endBody(): void {
    if (this.body instanceof Dechunker) this.push('0\r\n\r\n');
    this.body = null;
    this.listener = null;
  }
}
