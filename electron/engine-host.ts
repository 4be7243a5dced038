import type { WindowEvent } from '../src/protocol/desktop.ts';
import type { Input, Output, RawRequest, RequestName } from '../src/protocol/requests.ts';
import type { EngineEvent } from '../src/protocol/views.ts';
import type { SecretValues } from '../src/settings/secrets.ts';
import { Thread } from '../src/threads.ts';

/** Runs the engine on a thread of its own, so that a busy crawl never freezes the window. */
export class EngineHost {
  /** It is crawling, and not merely watching a fleet that is. */
  isRunning = false;
  private dir: string | null = null;
  private readonly listeners: ((event: WindowEvent) => void)[] = [];
  private readonly thread = new Thread<RawRequest, unknown>('engine', {
    onEvent: (event) => this.receive(event as EngineEvent),
    onDeath: (message) => {
      this.emit({ type: 'engine-died', message });
      this.reopen().catch(() => {});
    },
  });
  private hasSecrets: Promise<unknown> | null = null;

  constructor(private readonly storedSecrets: () => Promise<SecretValues>) {}

  subscribe(listener: (event: WindowEvent) => void): void {
    this.listeners.push(listener);
  }

  async handle(request: RawRequest): Promise<unknown> {
    this.hasSecrets ??= this.storedSecrets().then((values) =>
      this.thread.call({ name: 'provideSecrets', input: { values } }),
    );
    await this.hasSecrets;
    return this.thread.call(request);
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

  private receive(event: EngineEvent): void {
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
