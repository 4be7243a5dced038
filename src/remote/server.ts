import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import type { OpenCollection } from '../engine/workspace/open-collection.ts';
import type { Session, Workspace } from '../engine/workspace/workspace.ts';
import { MONITOR_POLICY } from '../protocol/desktop.ts';
import { messageOf } from '../protocol/errors.ts';
import { CURRENT_VIEW, MAX_REQUEST_BYTES, SUBPROTOCOL, VIEW_SUBPROTOCOL } from '../protocol/remote.ts';
import type { Access, Denial } from './access.ts';
import { ClientConnection } from './client-connection.ts';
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

/** Offers a workspace over WebSocket, with the monitor, replay, files and metrics over HTTP. */
export class RemoteServer {
  private readonly connections = new Set<ClientConnection>();
  /** Shows the current collection: the one that any client opened last, unless the one before is still crawling. */
  readonly current: Session;
  /** The sessions of clients that named no view. */
  private readonly followers = new Set<Session>();
  /** By the folder that a scrape names, or '' for the current collection. */
  private readonly metrics = new Map<string, Metrics>();
  private readonly sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_REQUEST_BYTES,
    handleProtocols: (offered) => offered.has(SUBPROTOCOL) && SUBPROTOCOL,
  });
  // An upload may take hours, so only the head has a time limit.
  private readonly http = createServer({ maxHeaderSize: MAX_HEAD_BYTES, requestTimeout: 0, headersTimeout: 60_000 });

  constructor(
    private readonly workspace: Workspace,
    private readonly folder: ServedFolder,
    private readonly access: Access,
  ) {
    this.current = workspace.session();
    workspace.on('chosen', (session, closed) => this.follow(session, closed));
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

  /** Stops its crawls cleanly too. */
  async close(): Promise<void> {
    this.http.close().closeAllConnections();
    for (const socket of this.sockets.clients) socket.terminate();
    await this.workspace.close();
    await Promise.all([...this.connections].map(({ ended }) => ended));
  }

  private follow(chooser: Session, closed: OpenCollection | null): void {
    const { current, followers } = this;
    const { collection } = current;
    followers.delete(chooser);
    const isRunning = collection.ownCrawl !== null || collection.isAttached;
    if (chooser !== current && (closed ? closed !== collection : isRunning)) return;
    for (const session of [current, ...followers]) session.join(chooser).catch(() => {});
  }

  /** Gives a new client's session the collection that it asked for. */
  private async showView(session: Session, { headers }: IncomingMessage): Promise<void> {
    const offered = headers['sec-websocket-protocol']?.split(/\s*,\s*/);
    const view = offered?.find((name) => name.startsWith(VIEW_SUBPROTOCOL))?.slice(VIEW_SUBPROTOCOL.length);
    if (view === undefined) this.followers.add(session);
    if (view === undefined || view === CURRENT_VIEW || (view === '' && this.folder.isOneCollection))
      await session.join(this.current);
    else if (view !== '')
      await session.request('open', { dir: this.folder.collectionAt(Buffer.from(view, 'hex').toString()) });
  }

  private async scrape(name: string | null, clients: number): Promise<string> {
    const dir = name === null ? '' : this.folder.collectionAt(name);
    const session = dir === '' ? this.current : this.workspace.session({ isQuiet: true });
    try {
      if (session !== this.current) await session.request('open', { dir });
      const metrics = this.metrics.get(dir) ?? new Metrics();
      this.metrics.set(dir, metrics);
      return await metrics.text(session, clients);
    } finally {
      if (session !== this.current) await session.end();
    }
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
      const session = this.workspace.session();
      const shown = this.showView(session, request);
      const connection = new ClientConnection(client, { session, folder: this.folder });
      shown.catch((error: unknown) => connection.sendEvent({ type: 'failure', message: messageOf(error) }));
      this.connections.add(connection);
      void connection.ended.then(() => {
        this.connections.delete(connection);
        this.followers.delete(session);
      });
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
      if (viewer) return answerReplay(viewer, searchParams, response);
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
      const text = await this.scrape(searchParams.get('collection'), clients.length);
      return void response.writeHead(200, { 'Content-Type': Metrics.contentType }).end(text);
    }
    if (!transfers || request.method !== 'PUT')
      return sendText(response, { status: 404, text: 'There is no such address.' });
    await transfers.receive(name, request);
    response.writeHead(204).end();
  }
}
