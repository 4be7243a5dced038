import { WebSocket } from 'ws';
import type { Attachment, WindowEvent } from '../src/protocol/desktop.ts';
import { parseAddress } from '../src/protocol/remote.ts';
import { RemoteClient } from '../src/protocol/remote-client.ts';
import type { Input, Output, RawRequest, RequestName } from '../src/protocol/requests.ts';
import type { Config } from '../src/protocol/settings.ts';
import { realFolder, Secrets, splitSecrets } from '../src/settings/secrets.ts';
import type { LocalSession } from './engine-host.ts';
import type { SecretStore } from './secret-store.ts';

/** Electron's own sockets resolve no names, on purpose. The limit leaves room for the largest replayed body. */
const openSocket = (url: string, protocols: string[]): globalThis.WebSocket =>
  new WebSocket(url, protocols, { maxPayload: 2 ** 30 }) as unknown as globalThis.WebSocket;

/** The engine that a window shows: the app's own, or a server's. Stored secrets go to its own only. */
export class AttachableEngine {
  remote: RemoteClient | null = null;
  /** Of the open collection, on whichever machine. */
  dir: string | null = null;
  private readonly listeners: ((event: WindowEvent) => void)[] = [];

  constructor(
    readonly local: LocalSession,
    private readonly secrets: SecretStore,
  ) {
    local.on('message', (event) => this.remote || this.emit(event));
  }

  subscribe(listener: (event: WindowEvent) => void): void {
    this.listeners.push(listener);
  }

  handle(request: RawRequest): Promise<unknown> {
    return (this.remote ?? this.local).handle(request);
  }

  /**
   * The config with names in place of its secrets, for a settings file. Their values are stored under names of their
   * own, so that the file works when it is loaded again, and saving it changes no collection's secret.
   */
  async forSettingsFile(config: Config): Promise<Config> {
    const stored = await this.secrets.byFolder();
    const shared = stored.get(undefined) ?? {};
    const own = new Secrets({});
    if (this.dir !== null && !this.remote) own.provide(stored.get(realFolder(this.dir)) ?? {});
    const { config: named, values } = splitSecrets(own.writtenOut(config), {
      prefix: 'ANDANTE_SAVED',
      isTaken: (name, value) => (shared[name] ?? value) !== value,
    });
    await this.secrets.keep(values);
    await this.local.request('provideSecrets', { values });
    return named;
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** What was on show stays there if the server cannot be reached or refuses. */
  async attach(address: string, givenToken: string, dir?: string | null): Promise<void> {
    const { base, token } = parseAddress(address);
    await new Promise<void>((resolve, reject) => {
      const onChange = (attachment: Attachment): void => {
        if (this.remote !== client && attachment.state !== 'connected') {
          client.close();
          const { state, problem } = attachment;
          reject(new Error(state === 'refused' ? `${problem}` : `No server answers at ${base}: ${problem}.`));
          return;
        }
        if (this.remote !== client) this.remote?.close();
        this.remote = client;
        this.emit({ type: 'attachment', attachment });
        resolve();
      };
      const client: RemoteClient = new RemoteClient(
        base,
        token ?? givenToken.trim(),
        { onChange, onEvent: (event) => 'slot' in event || this.emit(event) },
        openSocket,
      );
      client.dir = dir;
    });
    await this.local.leave();
  }

  /** For a new window: shows a collection, or none, on the machine that `other` shows. */
  async showBeside({ remote }: AttachableEngine, dir: string | null): Promise<void> {
    if (remote) await this.attach(remote.attachment.address, remote.token, dir);
    else if (dir !== null) await this.request('open', { dir });
  }

  leave(): Promise<void> {
    return this.remote?.request('leave', {}) ?? this.local.leave();
  }

  async detach(): Promise<void> {
    if (!this.remote) return;
    this.remote.close();
    this.remote = null;
    this.emit({ type: 'attachment', attachment: null });
    this.emit({ type: 'snapshot', snapshot: await this.local.request('snapshot', {}) });
  }

  private emit(event: WindowEvent): void {
    if (event.type === 'snapshot') this.dir = event.snapshot.collection?.dir ?? null;
    for (const listener of this.listeners) listener(event);
  }
}
