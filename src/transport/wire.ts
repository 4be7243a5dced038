// Sits between a socket and undici. undici neither shows the true bytes of a head nor accepts several
// kinds of response that browsers do (bare LFs, folded lines, a stray 100, repeated lengths). So the head
// and the body are read here, which spares the site a second, lenient request. undici writes the request and keeps
// the connection, and is handed an empty response once the real one is whole.
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { Dechunker } from '../archive/dechunker.ts';
import { type HttpHead, headEnd, isChunked, parseResponseHead } from '../archive/http-head.ts';
import { headerValue, headerValues } from '../protocol/headers.ts';
import { FetchError } from './fetch-error.ts';

const NOTHING: Buffer = Buffer.alloc(0);
const MAX_INTERIM_HEADS = 20;
const LENGTH = /^\d{1,15}$/;

export const NOT_HTTP = 'The answer is not HTTP: it has no status line';

export const headTooLarge = (maxBytes: number): FetchError =>
  new FetchError('permanent', `The response head is over the limit of ${maxBytes} bytes (maxHeaderBytes)`);

interface WireListener {
  maxHeaderBytes: number;
  onBytes(): void;
  onHead(head: HttpHead, bytes: Buffer): void;
  onData(bytes: Buffer): void;
}

/** Null when the body runs until the connection closes. */
function statedLength({ headers }: HttpHead): number | null {
  const values = headerValues(headers, 'content-length');
  if (values.length === 1 && LENGTH.test(values[0] as string)) return Number(values[0]);
  const lengths = values.flatMap((value) => value.split(',').map((part) => part.trim()));
  if (new Set(lengths.map((length) => length.replace(/^0+(?=\d)/, ''))).size > 1) {
    throw new FetchError('permanent', `Conflicting Content-Length headers (${lengths.slice(0, 4).join(' and ')})`);
  }
  return LENGTH.test(lengths[0] ?? '') ? Number(lengths[0]) : null;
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
  private keepAliveLine = '';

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

  /** Ends the stream instead of destroying it, so that undici still reads of a response that is whole. */
  private finish(failure: unknown): void {
    if (this.ended) return;
    const { body } = this;
    if (body instanceof Dechunker ? body.sawLastChunk : !failure && body?.remainingBytes === Infinity) this.endBody();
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
        bytes = bytes.subarray(dechunker.feed(bytes, this.listener.onData));
        if (dechunker.isDone) this.endBody();
      } else if (this.body) {
        const data = bytes.subarray(0, Math.min(bytes.length, this.body.remainingBytes));
        bytes = bytes.subarray(data.length);
        this.body.remainingBytes -= data.length;
        this.listener.onData(data);
        if (this.body.remainingBytes === 0) this.endBody();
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
    const idleSeconds = /timeout=(\d{1,4})/.exec(headerValue(head.headers, 'keep-alive') ?? '')?.[1];
    this.keepAliveLine = idleSeconds ? `keep-alive: timeout=${idleSeconds}\r\n` : '';
    this.listener?.onHead(head, bytes);
    if (length === 0) this.endBody();
  }

  private endBody(): void {
    this.push(`HTTP/1.1 200 OK\r\ncontent-length: 0\r\n${this.keepAliveLine}\r\n`);
    this.body = null;
    this.listener = null;
  }
}
