// The DevTools protocol over Chromium's pipe. Playwright and Puppeteer need `Target.createTarget`, which Electron lacks.
import { EventEmitter } from 'node:events';
import type { Readable, Writable } from 'node:stream';

interface Message {
  id?: number;
  sessionId?: string;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { message: string };
}

interface Call {
  sessionId?: string;
  resolve(result: never): void;
  reject(error: Error): void;
}

/** Emits each event under its method's name, with its parameters and its session's id. */
export class DevTools extends EventEmitter {
  private readonly calls = new Map<number, Call>();
  private lastId = 0;
  private pieces: Buffer[] = [];
  private isClosed = false;

  constructor(
    private readonly output: Writable,
    input: Readable,
  ) {
    super();
    this.setMaxListeners(0);
    input.on('data', (chunk: Buffer) => this.read(chunk)).on('close', () => this.close());
    for (const stream of [input, output]) stream.on('error', () => this.close());
    this.on('Target.detachedFromTarget', ({ sessionId }: { sessionId: string }) => this.abandon(sessionId));
  }

  /** Without a session, the command is for the browser itself. */
  send<Result = void>(method: string, params: object = {}, sessionId?: string): Promise<Result> {
    if (this.isClosed) return Promise.reject(new Error('The browser has closed'));
    const id = ++this.lastId;
    this.output.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    return new Promise((resolve, reject) => this.calls.set(id, { sessionId, resolve, reject }));
  }

  /** A session whose page has gone or crashed never answers. */
  abandon(sessionId: string): void {
    for (const [id, call] of this.calls) {
      if (call.sessionId !== sessionId) continue;
      this.calls.delete(id);
      call.reject(new Error('The page has closed'));
    }
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const call of this.calls.values()) call.reject(new Error('The browser has closed'));
    this.calls.clear();
    this.emit('close');
  }

  private read(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(0); end >= 0; end = chunk.indexOf(0, start)) {
      const text = Buffer.concat([...this.pieces, chunk.subarray(start, end)]).toString();
      [this.pieces, start] = [[], end + 1];
      this.dispatch(JSON.parse(text));
    }
    if (start < chunk.length) this.pieces.push(chunk.subarray(start));
  }

  private dispatch({ id = 0, sessionId, method, params, result, error }: Message): void {
    if (method) return void this.emit(method, params, sessionId);
    const call = this.calls.get(id);
    this.calls.delete(id);
    if (error) call?.reject(new Error(error.message));
    else call?.resolve(result as never);
  }
}
