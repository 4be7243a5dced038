import type { WebSocket } from 'ws';
import { messageOf } from '../protocol/errors.ts';
import {
  clientMessageSchema,
  decodeMessage,
  encodeMessage,
  HEARTBEAT_MS,
  MAX_REQUEST_BYTES,
  type ServerEvent,
  type ServerMessage,
} from '../protocol/remote.ts';
import type { RawRequest } from '../protocol/requests.ts';
import { randomKey } from './access.ts';
import { handleRequest, type ServerContext } from './handlers.ts';
import { Transfers } from './transfers.ts';

/** With this much unsent, a client gets no more events, and then a snapshot once it has caught up. */
const MAX_UNSENT_BYTES = 1024 * 1024;
/** A request keeps its place until its answer has left, which bounds what a client that does not read can pile up. */
const MAX_ANSWERING = 8;
const MAX_WAITING = { requests: 5000, bytes: MAX_REQUEST_BYTES * 2 };
const MAX_MISSED_BEATS = 6;
const CLOSE_POLICY = 1008;

/** One client of the server. */
export class ClientConnection {
  readonly replayKey = randomKey();
  readonly transfers = new Transfers();
  /** Resolves once the client has gone, its requests have ended and its files are deleted. */
  readonly ended: Promise<void>;
  private readonly waiting: { id: number; request: RawRequest; bytes: number }[] = [];
  private readonly answering = new Set<Promise<void>>();
  private waitingBytes = 0;
  private feed: 'live' | 'behind' | 'catching-up' = 'behind';
  private missedBeats = 0;

  constructor(
    private readonly socket: WebSocket,
    readonly context: ServerContext,
  ) {
    const heartbeat = setInterval(() => this.beat(), HEARTBEAT_MS);
    context.session.on('message', (event) => this.sendEvent(event));
    socket.on('error', () => {});
    socket.on('pong', () => {
      this.missedBeats = 0;
    });
    socket.on('message', (data: Buffer, isBinary) => this.receive(data, isBinary));
    this.ended = new Promise((closed) => socket.once('close', closed)).then(async () => {
      clearInterval(heartbeat);
      this.waiting.length = 0;
      await Promise.all(this.answering);
      await Promise.all([this.transfers.remove(), context.session.end()]);
    });
    const { root, isOneCollection } = context.folder;
    void this.send({ welcome: { root, isOneCollection, replayKey: this.replayKey } });
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  sendEvent(event: ServerEvent): void {
    if (this.feed === 'catching-up' && event.type === 'snapshot') this.feed = 'live';
    if (this.feed === 'live' && this.socket.bufferedAmount > MAX_UNSENT_BYTES) this.feed = 'behind';
    // A later snapshot replaces the skipped events, but would not tell of a failure.
    if (this.feed === 'live' || event.type === 'failure') void this.send({ event });
  }

  private send(message: ServerMessage): Promise<void> {
    return new Promise((sent) =>
      this.socket.send(encodeMessage(message), () => {
        sent();
        if (this.isOpen && this.feed === 'behind' && this.socket.bufferedAmount < MAX_UNSENT_BYTES)
          this.catchUp().catch(() => this.socket.terminate());
      }),
    );
  }

  private async catchUp(): Promise<void> {
    this.feed = 'catching-up';
    const snapshot = await this.context.session.request('snapshot', {});
    // The engine may have announced one by itself meanwhile.
    if (this.feed === 'catching-up') this.sendEvent({ type: 'snapshot', snapshot });
  }

  private beat(): void {
    if (++this.missedBeats > MAX_MISSED_BEATS) this.socket.terminate();
    this.socket.ping();
    // A browser's WebSocket does not show pings to its page.
    void this.send({ heartbeat: true });
  }

  private receive(data: Buffer, isBinary: boolean): void {
    if (!this.isOpen) return;
    try {
      const { id, ...request } = clientMessageSchema.parse(decodeMessage(isBinary ? data : data.toString()));
      this.waiting.push({ id, request, bytes: data.length });
    } catch {
      this.socket.close(CLOSE_POLICY, 'A message is JSON with id, name and input.');
      return;
    }
    this.waitingBytes += data.length;
    if (this.waiting.length > MAX_WAITING.requests || this.waitingBytes > MAX_WAITING.bytes) this.socket.terminate();
    else this.answerNext();
  }

  private answerNext(): void {
    const next = this.isOpen && this.answering.size < MAX_ANSWERING && this.waiting.shift();
    if (!next) return;
    const { id, request, bytes } = next;
    this.waitingBytes -= bytes;
    const work = handleRequest(this.context, this.transfers, request)
      .then((result) => this.send({ id, result }))
      .catch((error: unknown) => this.send({ id, error: messageOf(error) }))
      .finally(() => {
        this.answering.delete(work);
        this.answerNext();
      });
    this.answering.add(work);
  }
}
