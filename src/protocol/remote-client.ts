import type { Job, JobResult } from './analysis.ts';
import type { Attachment } from './desktop.ts';
import { messageOf } from './errors.ts';
import { formatBytes } from './format.ts';
import {
  CURRENT_VIEW,
  decodeMessage,
  encodeMessage,
  HEARTBEAT_MS,
  MAX_REQUEST_BYTES,
  type RemoteInput,
  type RemoteOutput,
  type RemoteRequestName,
  type ServerEvent,
  type ServerMessage,
  SUBPROTOCOL,
  TOKEN_SUBPROTOCOL,
  VIEW_SUBPROTOCOL,
} from './remote.ts';
import type { RawRequest } from './requests.ts';

const RETRY_MS = { first: 250, most: 5000 };
const SILENCE_MS = HEARTBEAT_MS * 4;

const hexOf = (text: string): string =>
  Array.from(new TextEncoder().encode(text), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** A connection to `andante serve` that reconnects by itself, for the browser and the desktop app alike. */
export class RemoteClient {
  attachment: Attachment;
  replayKey = '';
  /** The collection to ask for on connecting: its folder, null for none, or undefined for the server's current one. */
  dir: string | null | undefined;
  private socket: WebSocket | null = null;
  private readonly pending = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  private lastId = 0;
  private retryMs = RETRY_MS.first;
  /** Fires to reconnect or, while connected, when the server has been silent too long. */
  private timer: ReturnType<typeof setTimeout> | undefined;
  private isClosed = false;
  /** Cancelling a job also aborts its uploads and downloads. */
  private transfers = new AbortController();

  constructor(
    address: string,
    readonly token: string,
    private readonly hooks: { onEvent(event: ServerEvent): void; onChange(attachment: Attachment): void },
    private readonly openSocket = (url: string, protocols: string[]): WebSocket => new WebSocket(url, protocols),
  ) {
    this.attachment = { address, state: 'connecting', problem: null, root: '', isOneCollection: false };
    void this.connect();
  }

  handle({ name, input }: RawRequest): Promise<unknown> {
    if (name === 'cancelJob') {
      this.transfers.abort(new Error('Cancelled.'));
      this.transfers = new AbortController();
    }
    return new Promise((resolve, reject) => {
      if (this.attachment.state !== 'connected') throw new Error('The server is not connected.');
      const data = encodeMessage({ id: ++this.lastId, name, input });
      if (new Blob([data]).size > MAX_REQUEST_BYTES)
        throw new Error(`A server takes ${formatBytes(MAX_REQUEST_BYTES)} at a time. Send this in smaller parts.`);
      this.pending.set(this.lastId, { resolve, reject });
      this.socket?.send(data);
    });
  }

  request<Name extends RemoteRequestName>(name: Name, input: RemoteInput<Name>): Promise<RemoteOutput<Name>> {
    return this.handle({ name, input }) as Promise<RemoteOutput<Name>>;
  }

  /** Resolves with the transfer that now holds the file. */
  async upload(name: string, body: Blob): Promise<string> {
    const transfer = await this.request('newTransfer', { name });
    const response = await this.fetch(transfer, { method: 'PUT', body, signal: this.transfers.signal });
    if (!response.ok) throw new Error(`${name} could not be uploaded: ${await response.text()}`);
    return transfer;
  }

  /** Has a job write a file on the server, and hands `download` its address, which works once. */
  async runJobInto(
    name: string,
    jobFor: (path: string) => Job,
    download: (url: string, signal: AbortSignal) => void | Promise<void>,
  ): Promise<JobResult> {
    const transfer = await this.request('newTransfer', { name });
    const result = await this.request('runJob', { job: jobFor(transfer) });
    if (await this.request('hasTransfer', { transfer }))
      await download(this.attachment.address + transfer, this.transfers.signal);
    return result;
  }

  /** Leaves the server's crawl running. */
  close(): void {
    this.isClosed = true;
    this.drop();
  }

  private fetch(path: string, init: RequestInit): Promise<Response> {
    const headers = { Authorization: `Bearer ${this.token}` };
    return fetch(this.attachment.address + path, { ...init, headers, redirect: 'error' });
  }

  private change(change: Partial<Attachment>): void {
    this.attachment = { ...this.attachment, ...change };
    if (!this.isClosed) this.hooks.onChange(this.attachment);
  }

  /** Asks over HTTP first, since a browser does not tell why a WebSocket was refused. */
  private async connect(): Promise<void> {
    try {
      const response = await this.fetch('hello', { method: 'POST', signal: AbortSignal.timeout(HEARTBEAT_MS) });
      const text = await response.text();
      if (response.status === 401 || response.status === 403)
        return this.change({ state: 'refused', problem: text.slice(0, 300) });
      if (text.startsWith('andante.') && text !== SUBPROTOCOL)
        return this.change({ state: 'refused', problem: 'The server runs another version. Use the same on both.' });
      if (text !== SUBPROTOCOL) throw new Error(`what answers there (${response.status}) is not Andante`);
    } catch (error) {
      return this.retry(messageOf((error as Error).cause ?? error));
    }
    if (this.isClosed) return;
    const view = this.dir === undefined ? CURRENT_VIEW : hexOf(this.dir ?? '');
    const url = `${this.attachment.address.replace(/^http/, 'ws')}socket`;
    const socket = this.openSocket(url, [SUBPROTOCOL, TOKEN_SUBPROTOCOL + hexOf(this.token), VIEW_SUBPROTOCOL + view]);
    this.socket = socket;
    socket.binaryType = 'arraybuffer';
    socket.onerror = () => {};
    socket.onclose = () =>
      this.retry(this.attachment.state === 'connected' ? 'the connection closed' : 'no WebSocket could be opened');
    socket.onmessage = ({ data }) => {
      this.resetSilenceTimer();
      let message: ServerMessage;
      try {
        message = { ...(decodeMessage(typeof data === 'string' ? data : new Uint8Array(data)) as ServerMessage) };
      } catch {
        return this.retry('it sent an unreadable message');
      }
      this.receive(message);
    };
    this.resetSilenceTimer();
  }

  private resetSilenceTimer(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.retry('it has fallen silent'), SILENCE_MS);
  }

  private receive(message: ServerMessage): void {
    if ('welcome' in message) {
      const { root, isOneCollection, replayKey } = message.welcome;
      this.replayKey = replayKey;
      this.retryMs = RETRY_MS.first;
      this.change({ state: 'connected', problem: null, root, isOneCollection });
    } else if ('event' in message) {
      const { event } = message;
      // A fleet has no folder to come back to.
      if (event.type === 'snapshot')
        this.dir = event.snapshot.run?.fleet ? undefined : (event.snapshot.collection?.dir ?? null);
      this.hooks.onEvent(event);
    } else if ('id' in message) {
      const waiter = this.pending.get(message.id);
      this.pending.delete(message.id);
      if (message.error === undefined) waiter?.resolve(message.result);
      else waiter?.reject(new Error(message.error));
    }
  }

  private drop(): void {
    clearTimeout(this.timer);
    if (this.socket) Object.assign(this.socket, { onclose: null, onmessage: null }).close();
    this.socket = null;
    for (const { reject } of this.pending.values())
      reject(new Error('The connection to the server was lost before it answered.'));
    this.pending.clear();
  }

  private retry(problem: string): void {
    this.drop();
    if (this.isClosed) return;
    this.timer = setTimeout(() => void this.connect(), this.retryMs);
    this.retryMs = Math.min(RETRY_MS.most, this.retryMs * 2);
    this.change({ state: 'lost', problem });
  }
}
