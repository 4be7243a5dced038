import type { Socket } from 'node:net';
import { Client } from 'undici';
import type { Dialled } from './dial.ts';
import { Wire } from './wire.ts';

const IDLE_MS = 4000;
const MAX_IDLE_CONNECTIONS = 512;

/** The socket whose bytes are paid for, which under a tunnel is the one to the proxy. */
interface MeteredSocket {
  socket: Socket;
  count(bytes: number): void;
}

/** One socket with its own undici client, so that each response is known to belong to one wire. */
export class HttpConnection {
  readonly wire: Wire;
  readonly client: Client;
  readonly address: string | null;
  readonly roundTripMs: number;
  readonly forward: Dialled['forward'];
  requests = 0;
  idleSinceMs = 0;
  private countedBytes = 0;

  constructor(
    origin: string,
    /** The exit, session and origin that it may be used for. */
    readonly key: string,
    { socket, roundTripMs, forward }: Dialled,
    private readonly metered: MeteredSocket,
  ) {
    this.roundTripMs = roundTripMs;
    this.wire = new Wire(socket, forward?.rewrite);
    this.forward = forward;
    this.wire.on('error', () => {});
    this.address = socket.remoteAddress ?? null;
    let handedOver = false;
    this.client = new Client(origin, {
      // The fetcher keeps the time, because these clocks are coarse and would count our own pauses.
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: 30_000,
      keepAliveTimeoutThreshold: 500,
      allowH2: false,
      connect: (_options, callback) => {
        // A second connection would be a request that no permit covers. With undici's own code for a closed socket,
        // it would ask again without end.
        const error = handedOver ? Object.assign(new Error('closed'), { code: 'EPIPE' }) : null;
        handedOver = true;
        queueMicrotask(() => (error ? callback(error, null) : callback(null, this.wire as unknown as Socket)));
      },
    });
  }

  countBytes(): void {
    const { socket, count } = this.metered;
    const newBytes = socket.bytesRead + socket.bytesWritten - this.countedBytes;
    if (!(newBytes > 0)) return;
    this.countedBytes += newBytes;
    count(newBytes);
  }

  close(): void {
    this.countBytes();
    this.client.destroy().catch(() => {});
    this.wire.destroy();
  }
}

/** Kept-alive connections that are not in use. They close by themselves after a few seconds. */
export class IdleConnections {
  private readonly byKey = new Map<string, Set<HttpConnection>>();
  private readonly oldestFirst = new Set<HttpConnection>();

  take(key: string): HttpConnection | null {
    for (const connection of this.byKey.get(key) ?? []) {
      this.forget(connection);
      // After a long spell of other work, this thread has not yet seen what the server has closed meanwhile.
      if (connection.wire.reusable && Date.now() - connection.idleSinceMs < IDLE_MS) return connection;
      connection.close();
    }
    return null;
  }

  watch(connection: HttpConnection): HttpConnection {
    connection.wire.once('close', () => this.forget(connection));
    return connection;
  }

  put(connection: HttpConnection): void {
    if (!connection.wire.reusable || connection.requests === 0) {
      connection.close();
      return;
    }
    const siblings = this.byKey.get(connection.key) ?? new Set();
    this.byKey.set(connection.key, siblings.add(connection));
    this.oldestFirst.add(connection);
    connection.idleSinceMs = Date.now();
    if (this.oldestFirst.size > MAX_IDLE_CONNECTIONS)
      this.drop(this.oldestFirst.values().next().value as HttpConnection);
  }

  closeAll(): void {
    for (const connection of this.oldestFirst) this.drop(connection);
  }

  private drop(connection: HttpConnection): void {
    this.forget(connection);
    connection.close();
  }

  private forget(connection: HttpConnection): void {
    this.oldestFirst.delete(connection);
    const siblings = this.byKey.get(connection.key);
    if (siblings?.delete(connection) && siblings.size === 0) this.byKey.delete(connection.key);
  }
}
