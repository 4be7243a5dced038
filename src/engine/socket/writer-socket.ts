import { once } from 'node:events';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { gzipSync } from 'node:zlib';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { CHANGES_COLLECTION_SHOWN, clientMessageSchema } from '../../protocol/remote.ts';
import { commandSchemas, type RawRequest } from '../../protocol/requests.ts';
import { statusOf } from '../../protocol/status.ts';
import type { EngineEvent, RunView, Snapshot } from '../../protocol/views.ts';
import { socketAddress, toLine } from './address.ts';

/** With this much unsent, a client gets no more updates, and then a snapshot once it has caught up. */
const MAX_UNSENT_BYTES = 1024 * 1024;

interface Writer {
  handle(request: RawRequest): Promise<unknown>;
  runView(): RunView | null;
}

function bytesAsBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const own = this[key];
  return own instanceof Uint8Array ? Buffer.from(own).toString('base64') : value;
}

/** One client. It is sent nothing unasked, since on Windows anybody may open a pipe to read it. */
class Client {
  feed: 'none' | 'live' | 'behind' = 'none';
  private readonly answering = new Set<Promise<void>>();
  private isEnding = false;

  constructor(
    private readonly socket: Socket,
    private readonly writer: Writer,
  ) {
    socket.unref().on('drain', () => this.feed === 'behind' && this.subscribe().catch(() => socket.destroy()));
    createInterface({ input: socket })
      .on('line', (line) => this.receive(line))
      .on('error', () => {});
    socket.on('error', () => {});
  }

  sendEvent(event: EngineEvent): void {
    if (this.feed === 'live' && this.socket.writableLength > MAX_UNSENT_BYTES) this.feed = 'behind';
    if (this.feed === 'live') this.socket.write(toLine({ event }));
  }

  /** Closes the connection once all that was asked is answered. */
  async end(): Promise<void> {
    this.isEnding = true;
    await Promise.all(this.answering);
    this.socket.destroySoon();
  }

  private receive(line: string): void {
    if (this.isEnding || line.trim() === '') return;
    let message: RawRequest & { id: number };
    try {
      message = clientMessageSchema.parse(JSON.parse(line));
    } catch {
      this.socket.write(toLine({ error: 'A message is one line of JSON with id, name and input.' }));
      return;
    }
    const { id, ...request } = message;
    // No command answers with bytes, and to look for them in a snapshot of many targets takes longer than making it.
    const replacer = Object.hasOwn(commandSchemas, request.name) ? undefined : bytesAsBase64;
    const work = this.answer(request)
      .then((result) => toLine({ id, result }, replacer))
      .catch((error: unknown) => toLine({ id, error: messageOf(error), isUsage: error instanceof UsageError }))
      .then((reply) => {
        this.socket.write(reply);
        this.answering.delete(work);
      });
    this.answering.add(work);
  }

  private async answer(request: RawRequest): Promise<unknown> {
    if (request.name === 'subscribe') return this.subscribe();
    if (request.name === 'progress') return this.writer.runView();
    if (request.name === 'gzippedStatus')
      return gzipSync(JSON.stringify(statusOf(await this.snapshot())), { level: 1 });
    if (CHANGES_COLLECTION_SHOWN.includes(request.name))
      throw new UsageError(`This socket belongs to one crawl, and takes no "${request.name}" request.`);
    return this.writer.handle(request);
  }

  private snapshot(): Promise<Snapshot> {
    return this.writer.handle({ name: 'snapshot', input: {} }) as Promise<Snapshot>;
  }

  private async subscribe(): Promise<void> {
    const snapshot = await this.snapshot();
    this.feed = 'live';
    this.socket.write(toLine({ event: { type: 'snapshot', snapshot } }));
  }
}

/** Offers an engine's protocol to this user's other processes, for as long as it crawls. */
export class WriterSocket {
  private server: Server | null = null;
  private readonly clients = new Set<Client>();

  constructor(private readonly writer: Writer) {}

  get isListening(): boolean {
    return this.server !== null;
  }

  get hasSubscribers(): boolean {
    return [...this.clients].some(({ feed }) => feed !== 'none');
  }

  /** Call with the writer's lock held, which proves that a socket that is still there is a dead writer's. */
  async listen(dir: string): Promise<void> {
    if (this.server) return;
    const address = socketAddress(dir, true) as string;
    const isFile = process.platform !== 'win32';
    if (isFile) rmSync(address, { force: true });
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      const client = new Client(socket, this.writer);
      this.clients.add(client);
      socket.on('end', () => void client.end()).on('close', () => this.clients.delete(client));
    });
    this.server = server.unref();
    await once(server.listen(address), 'listening');
    server.on('error', () => {});
    if (isFile) chmodSync(address, 0o600);
  }

  sendEvent(event: EngineEvent): void {
    for (const client of this.clients) client.sendEvent(event);
  }

  /** Call before the lock is released, since this deletes the socket. Clients still get the answers that they await. */
  close(): void {
    this.server?.close();
    this.server = null;
    for (const client of this.clients) void client.end();
  }
}
