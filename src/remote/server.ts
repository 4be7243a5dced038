import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import type { Engine } from '../engine/engine.ts';
import { MONITOR_POLICY } from '../protocol/desktop.ts';
import { messageOf } from '../protocol/errors.ts';
import { MAX_REQUEST_BYTES, SUBPROTOCOL } from '../protocol/remote.ts';
import type { Access, Denial } from './access.ts';
import { ClientConnection } from './client-connection.ts';
import type { ServerContext } from './handlers.ts';
import { Metrics } from './metrics.ts';
import { answerReplay } from './replay/answer-replay.ts';
import type { ServedFolder } from './served-folder.ts';
import { monitorFile } from './static-pages.ts';

const MAX_CLIENTS = 64;
/** Replay puts a page's whole URL, escaped, into its own. */
const MAX_HEAD_BYTES = 128 * 1024;
const COMMON_HEADERS = new Map([
  ['Cache-Control', 'no-store'],
  ['Content-Security-Policy', "default-src 'none'; sandbox"],
  ['Referrer-Policy', 'no-referrer'],
  ['X-Content-Type-Options', 'nosniff'],
  ['X-DNS-Prefetch-Control', 'off'],
]);

function sendText(response: ServerResponse, { status, text }: { status: number; text: string }): void {
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  response.writeHead(status, { 'Content-Type': 'text/plain; charset=utf-8' }).end(text);
}

/** Offers an engine over WebSocket, with the monitor, replay, files and metrics over HTTP. */
export class RemoteServer {
  private readonly connections = new Set<ClientConnection>();
  private readonly context: ServerContext;
  private readonly metrics: Metrics;
  private readonly sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_REQUEST_BYTES,
    handleProtocols: (offered) => offered.has(SUBPROTOCOL) && SUBPROTOCOL,
  });
  // An upload may take hours, so only the head has a time limit.
  private readonly http = createServer({ maxHeaderSize: MAX_HEAD_BYTES, requestTimeout: 0, headersTimeout: 60_000 });

  constructor(
    engine: Engine,
    folder: ServedFolder,
    private readonly access: Access,
  ) {
    this.context = { engine, folder, config: {} };
    this.metrics = new Metrics(engine);
    engine.on('message', (event) => {
      if (event.type === 'snapshot') this.context.config = event.snapshot.config;
      if (event.type === 'update' && event.config) this.context.config = event.config;
      for (const connection of this.connections) connection.sendEvent(event);
    });
    this.http.on('upgrade', (request, socket, head) => this.upgrade(request, socket, head));
    this.http.on('request', (request, response) => {
      this.route(request, response.setHeaders(COMMON_HEADERS)).catch((error: unknown) =>
        response.headersSent ? response.destroy() : sendText(response, { status: 500, text: messageOf(error) }),
      );
    });
  }

  /** Resolves with the port. */
  async listen(port: number, host: string): Promise<number> {
    await once(this.http.listen(port, host), 'listening');
    return (this.http.address() as AddressInfo).port;
  }

  /** Stops a crawl cleanly too. */
  async close(): Promise<void> {
    this.http.close().closeAllConnections();
    for (const socket of this.sockets.clients) socket.terminate();
    await this.context.engine.request('close', {});
    await Promise.all([...this.connections].map(({ ended }) => ended));
  }

  private denialOf(request: IncomingMessage): Denial | null {
    return this.access.checkHost(request) ?? this.access.checkOrigin(request) ?? this.access.checkToken(request);
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on('error', () => {});
    const isFull = this.sockets.clients.size >= MAX_CLIENTS;
    const status = this.denialOf(request)?.status ?? (request.url !== '/socket' ? 404 : isFull ? 503 : null);
    if (status !== null) {
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`, () => socket.destroy());
      return;
    }
    this.sockets.handleUpgrade(request, socket, head, (client) => {
      const connection = new ClientConnection(client, this.context);
      this.connections.add(connection);
      void connection.ended.then(() => this.connections.delete(connection));
    });
  }

  private async route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const wrongHost = this.access.checkHost(request);
    if (wrongHost) return sendText(response, wrongHost);
    const { pathname, searchParams } = new URL(`http://server${request.url}`);
    const name = pathname.slice(1) || 'index.html';
    const clients = [...this.connections].filter(({ isOpen }) => isOpen);
    const transfers = clients.find((client) => client.transfers.has(name))?.transfers;

    // A frame and a download cannot send the token, so each has a key that only a connected client was given.
    if (request.method === 'GET' || request.method === 'HEAD') {
      const viewer = name === 'replay' && clients.find(({ replayKey }) => replayKey === searchParams.get('key'));
      if (viewer) return answerReplay(this.context.engine, viewer, searchParams, response);
      if (transfers && request.method === 'GET') return transfers.send(name, response);
      const file = await monitorFile(name);
      const policy = `${MONITOR_POLICY}; connect-src 'self'; frame-src 'self'`;
      if (file)
        return void response
          .writeHead(200, { 'Content-Type': file.type, 'Content-Security-Policy': policy })
          .end(file.body);
    }

    const denial = this.denialOf(request);
    if (denial) return sendText(response, denial);
    if (name === 'hello') return sendText(response, { status: 200, text: SUBPROTOCOL });
    if (name === 'metrics') {
      const text = await this.metrics.text(clients.length);
      return void response.writeHead(200, { 'Content-Type': Metrics.contentType }).end(text);
    }
    if (!transfers || request.method !== 'PUT')
      return sendText(response, { status: 404, text: 'There is no such address.' });
    await transfers.receive(name, request);
    response.writeHead(204).end();
  }
}
