import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { UsageError } from '../../protocol/errors.ts';
import type { Input, Output, RawRequest, RequestName } from '../../protocol/requests.ts';
import type { CrawlStatus } from '../../protocol/status.ts';
import type { EngineEvent, RunView } from '../../protocol/views.ts';
import { socketAddress, socketAddressByProcess, toLine } from './address.ts';

type Message = { event: EngineEvent } | { id: number; result?: unknown; error?: string; isUsage?: boolean };

export class WriterGoneError extends Error {
  override message = 'The crawl ended before it answered.';
}

/** A connection to the process that is crawling into a collection. */
export class WriterClient {
  readonly closed: Promise<void>;
  private readonly pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  private lastId = 0;
  private onEvent: (event: EngineEvent) => void = () => {};

  private constructor(private readonly socket: Socket) {
    socket.on('error', () => {});
    createInterface({ input: socket })
      .on('line', (line) => this.receive(line))
      .on('error', () => {});
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    socket.once('close', () => {
      for (const { reject } of this.pending.values()) reject(new WriterGoneError());
    });
  }

  /** Null when nothing listens, as at the socket of a writer that was killed. */
  static async connect(dir: string): Promise<WriterClient | null> {
    for (const addressOf of [socketAddress, socketAddressByProcess]) {
      try {
        const address = addressOf(dir);
        if (address === null) continue;
        const socket = connect(address);
        await once(socket, 'connect');
        return new WriterClient(socket);
      } catch {
        // Nothing listens there, or it is not this user's to open.
      }
    }
    return null;
  }

  handle({ name, input }: RawRequest): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.socket.destroyed) throw new WriterGoneError();
      this.pending.set(++this.lastId, { resolve, reject });
      this.socket.write(toLine({ id: this.lastId, name, input }));
    });
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** The run's totals without its targets. Null while it is starting. */
  progress(): Promise<RunView | null> {
    return this.handle({ name: 'progress', input: {} }) as Promise<RunView | null>;
  }

  /** As `progress`, for a writer that may be suspended, and then accepts a connection but says nothing. */
  progressWithin(waitMs: number): Promise<RunView | null | 'silent'> {
    return Promise.race([this.progress(), sleep(waitMs, 'silent' as const, { ref: false })]);
  }

  /** Compressed, since a busy writer sends about 200 kB in each turn of its event loop, and 10,000 targets are 4 MB. */
  async status(): Promise<CrawlStatus> {
    const base64 = (await this.handle({ name: 'gzippedStatus', input: {} })) as string;
    return JSON.parse(gunzipSync(Buffer.from(base64, 'base64')).toString());
  }

  /** Resolves once the listener has had a snapshot. Updates follow. */
  async subscribe(listener: (event: EngineEvent) => void): Promise<void> {
    this.onEvent = listener;
    await this.handle({ name: 'subscribe', input: {} });
  }

  /** Leaves the crawl running. */
  close(): void {
    this.socket.destroy();
  }

  private receive(line: string): void {
    let message: Message;
    try {
      message = JSON.parse(line);
    } catch {
      // The writer died in the middle of a line.
      this.close();
      return;
    }
    if ('event' in message) {
      this.onEvent(message.event);
      return;
    }
    const waiter = this.pending.get(message.id);
    this.pending.delete(message.id);
    if (message.error === undefined) waiter?.resolve(message.result);
    else waiter?.reject(new (message.isUsage ? UsageError : Error)(message.error));
  }
}
