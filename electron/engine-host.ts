import type { WindowEvent } from '../src/protocol/desktop.ts';
import type { Input, Output, RawRequest, RequestName } from '../src/protocol/requests.ts';
import type { EngineEvent } from '../src/protocol/views.ts';
import type { EngineCall, SecretValues } from '../src/settings/secrets.ts';
import { Thread } from '../src/system/threads.ts';
import type { SecretStore } from './secret-store.ts';

type ThreadEvent = EngineEvent | { type: 'secrets'; dir: string; values: SecretValues };

const BEGINS_CRAWL: string[] = ['start', 'resume', 'crawlAgain', 'joinFleet', 'signIn'] satisfies RequestName[];

/** Runs the engine on a thread of its own, so that a busy crawl never freezes the window. */
export class EngineHost {
  /** It is crawling, and not merely watching a fleet that is. */
  isRunning = false;
  private dir: string | null = null;
  private readonly listeners: ((event: WindowEvent) => void)[] = [];
  private readonly thread = new Thread<EngineCall, unknown>('engine', {
    onEvent: (event) => this.receive(event as ThreadEvent),
    onDeath: (message) => {
      this.emit({ type: 'engine-died', message });
      this.reopen().catch(() => {});
    },
  });
  private hasSecrets: Promise<unknown> | null = null;

  constructor(private readonly secrets: SecretStore) {}

  subscribe(listener: (event: WindowEvent) => void): void {
    this.listeners.push(listener);
  }

  async handle(request: RawRequest): Promise<unknown> {
    this.hasSecrets ??= this.provideSecrets();
    await this.hasSecrets;
    // The keychain may prompt, so it is asked only when there may be cookies to store.
    const cookieKey = BEGINS_CRAWL.includes(request.name) ? await this.secrets.cookieKey() : undefined;
    const result = await this.thread.call({ name: request.name, input: request.input, cookieKey });
    // What the request has brought is stored by the time that it is answered.
    await this.secrets.all();
    return result;
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** Stops a crawl cleanly first. */
  async close(): Promise<void> {
    await this.request('close', {}).catch(() => {});
    await this.thread.stop();
  }

  /** A new thread knows only the secrets that are stored now. */
  async restart(): Promise<void> {
    const { dir } = this;
    await this.close();
    await this.reopen(dir);
  }

  private emit(event: WindowEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  private async provideSecrets(): Promise<void> {
    for (const [dir, values] of await this.secrets.byFolder())
      await this.thread.call({ name: 'provideSecrets', input: { values, dir } });
  }

  private receive(event: ThreadEvent): void {
    if (event.type === 'secrets') {
      void this.secrets.keep(event.values, event.dir);
      return;
    }
    if (event.type === 'snapshot') {
      const { collection, run } = event.snapshot;
      this.dir = run?.fleet ? null : (collection?.dir ?? null);
      this.isRunning = run !== null && run.state !== 'ended' && !run.fleet;
    }
    this.emit(event);
  }

  /** A new thread opens the collection again, which repairs it and leaves it ready to resume. */
  private async reopen(dir = this.dir): Promise<void> {
    this.dir = null;
    this.isRunning = false;
    this.hasSecrets = null;
    if (dir !== null) await this.request('open', { dir });
  }
}
