import type { WindowEvent } from '../src/protocol/desktop.ts';
import type { Input, Output, RawRequest, RequestName } from '../src/protocol/requests.ts';
import type { EngineEvent } from '../src/protocol/views.ts';
import { Thread } from '../src/threads.ts';

/** Runs the engine on a thread of its own, so that a busy crawl never freezes the window. */
export class EngineHost {
  dir: string | null = null;
  isRunning = false;
  private readonly listeners: ((event: WindowEvent) => void)[] = [];
  private readonly thread = new Thread<RawRequest, unknown>('engine', {
    onEvent: (event) => this.receive(event as EngineEvent),
    onDeath: (message) => this.revive(message),
  });

  subscribe(listener: (event: WindowEvent) => void): void {
    this.listeners.push(listener);
  }

  handle(request: RawRequest): Promise<unknown> {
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

  private emit(event: WindowEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  private receive(event: EngineEvent): void {
    if (event.type === 'snapshot') {
      this.dir = event.snapshot.collection?.dir ?? null;
      this.isRunning = (event.snapshot.run?.state ?? 'ended') !== 'ended';
    }
    this.emit(event);
  }

  /** A new thread opens the collection again, which repairs it and leaves it ready to resume. */
  private revive(message: string): void {
    const { dir } = this;
    this.dir = null;
    this.isRunning = false;
    this.emit({ type: 'engine-died', message });
    if (dir !== null) this.request('open', { dir }).catch(() => {});
  }
}
