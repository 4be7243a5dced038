import type { Socket } from 'node:net';
import { Client } from 'undici';
import type { Dialled } from './dial.ts';
import { Wire } from './wire.ts';

const IDLE_MS = 4000;
const MAX_IDLE_CONNECTIONS = 512;

/** One socket with its own undici client, so that each response is known to belong to one wire. */
export class Connection {
  readonly wire: Wire;
  readonly client: Client;
  readonly address: string | null;
  readonly roundTripMs: number;
  requests = 0;

  constructor(
    readonly origin: string,
    { socket, roundTripMs }: Dialled,
  ) {
    this.roundTripMs = roundTripMs;
    this.wire = new Wire(socket);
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
        // A second connection would be a request that no permit covers.
        const error = handedOver ? Object.assign(new Error('closed'), { code: 'UND_ERR_SOCKET' }) : null;
        handedOver = true;
        queueMicrotask(() => (error ? callback(error, null) : callback(null, this.wire as unknown as Socket)));
      },
    });
  }

  close(): void {
    this.client.destroy().catch(() => {});
    this.wire.destroy();
  }
}

/** Kept-alive connections that are not in use. They close by themselves after a few seconds. */
export class IdleConnections {
  private readonly byOrigin = new Map<string, Set<Connection>>();
  private readonly oldestFirst = new Set<Connection>();

  take(origin: string): Connection | null {
    for (const connection of this.byOrigin.get(origin) ?? []) {
      this.forget(connection);
      if (connection.wire.reusable) return connection;
      connection.close();
    }
    return null;
  }

  watch(connection: Connection): void {
    connection.wire.once('close', () => this.forget(connection));
  }

  put(connection: Connection): void {
    if (!connection.wire.reusable || connection.requests === 0) {
      connection.close();
      return;
    }
    const siblings = this.byOrigin.get(connection.origin) ?? new Set();
    this.byOrigin.set(connection.origin, siblings.add(connection));
    this.oldestFirst.add(connection);
    if (this.oldestFirst.size > MAX_IDLE_CONNECTIONS) this.drop(this.oldestFirst.values().next().value as Connection);
  }

  closeAll(): void {
    for (const connection of this.oldestFirst) this.drop(connection);
  }

  private drop(connection: Connection): void {
    this.forget(connection);
    connection.close();
  }

  private forget(connection: Connection): void {
    this.oldestFirst.delete(connection);
    const siblings = this.byOrigin.get(connection.origin);
    if (siblings?.delete(connection) && siblings.size === 0) this.byOrigin.delete(connection.origin);
  }
}
