import { EventEmitter } from 'node:events';
import { changeStamp, hasLiveWriter } from '../../collection/collection.ts';
import { CHANGES_COLLECTION_SHOWN } from '../../protocol/remote.ts';
import { commandSchemas, type RawRequest } from '../../protocol/requests.ts';
import type { EngineEvent, RunView, Snapshot } from '../../protocol/views.ts';
import type { Engine } from '../engine.ts';
import { WriterClient } from '../socket/writer-client.ts';

const LOOK_EVERY_MS = 1000;
const ATTACH_WAIT_MS = 3000;
/** Commands that the engine here has to hear, whoever is crawling. */
const LOCAL_COMMANDS = [...CHANGES_COLLECTION_SHOWN, 'readSeeds', 'readProxies', 'checkConfig', 'provideSecrets'];

/** As opposed to one that only reads, or that prepares another crawl. */
function isForRun({ name, input }: RawRequest): boolean {
  if (name === 'signIn') return Object.hasOwn(input ?? {}, 'dir');
  if (name === 'missingSecrets') return !Object.hasOwn(input ?? {}, 'config');
  return Object.hasOwn(commandSchemas, name) && !LOCAL_COMMANDS.includes(name);
}

/**
 * One collection or fleet of a workspace, with its engine. While another process crawls into the collection, that
 * process takes the commands and sends the events, and the engine here only reads.
 */
export class OpenCollection extends EventEmitter<{ message: [EngineEvent] }> {
  /** The sessions that show it and the requests under way. */
  users = 0;
  /** As last announced. */
  shown: Pick<Snapshot, 'collection' | 'config' | 'run'> = { collection: null, config: {}, run: null };
  private writer: WriterClient | null = null;
  private looking: Promise<void> | null = null;
  /** Events that wait until it is known whether another process is crawling. */
  private hold: EngineEvent[] | null = null;
  private stamp = '';
  private isClosed = false;
  private readonly timer = setInterval(() => void this.lookForWriter(), LOOK_EVERY_MS).unref();

  constructor(readonly engine: Engine) {
    super();
    this.setMaxListeners(0);
    engine.on('message', (event) => {
      if (event.type === 'snapshot' && this.writer) return;
      this.tell(event);
      if (event.type === 'snapshot' && this.dir !== null) this.stamp = changeStamp(this.dir);
    });
  }

  /** Null for a fleet, and while nothing is open. */
  get dir(): string | null {
    const { collection, run } = this.shown;
    return run?.fleet ? null : (collection?.dir ?? null);
  }

  /** Another process is crawling into it. */
  get isAttached(): boolean {
    return this.writer !== null;
  }

  /** The run, while this process crawls it. */
  get ownCrawl(): RunView | null {
    return this.engine.isCrawling ? this.shown.run : null;
  }

  async handle(request: RawRequest): Promise<unknown> {
    const { name } = request;
    if (name === 'open' && this.engine.isCrawling) return this.engine.announce();
    if (name === 'open') return this.open(request);
    if (name === 'finishSignIn' || name === 'provideSecrets') await this.writer?.handle(request);
    return (this.writer && isForRun(request) ? this.writer : this.engine).handle(request);
  }

  /** Stops a crawl of this process, and leaves another's running. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.timer);
    this.writer?.close();
    await this.engine.request('close', {});
  }

  private async open(request: RawRequest): Promise<void> {
    const { writer } = this;
    if (writer) return this.subscribe(writer);
    // Held back, so that a crawl that is running is never shown as interrupted.
    const held: EngineEvent[] = [];
    this.hold = held;
    try {
      await this.engine.handle(request);
      await this.looking;
      await this.lookForWriter();
    } finally {
      this.hold = null;
      for (const event of this.writer ? held.slice(held.findLastIndex(isSnapshot)) : held) this.emit('message', event);
    }
  }

  private tell(event: EngineEvent): void {
    if (event.type === 'snapshot') {
      const { collection, config, run } = event.snapshot;
      this.shown = { collection, config, run };
    }
    if (event.type === 'update')
      this.shown = { ...this.shown, run: event.run, config: event.config ?? this.shown.config };
    if (this.hold && event.type !== 'progress') this.hold.push(event);
    else this.emit('message', event);
  }

  /** Attaches to a crawl that has begun elsewhere, and shows what other processes have changed. */
  private lookForWriter(): Promise<void> {
    this.looking ??= this.look()
      .catch(() => {})
      .finally(() => {
        this.looking = null;
      });
    return this.looking;
  }

  private async look(): Promise<void> {
    const { dir, engine } = this;
    if (dir === null || this.writer || engine.isCrawling) return;
    const writer = await WriterClient.connect(dir);
    const isSilent = writer !== null && (await writer.progressWithin(ATTACH_WAIT_MS)) === 'silent';
    if (isSilent || engine.isCrawling || this.isClosed) return writer?.close();
    // A writer that is killed changes no file.
    const isStale = changeStamp(dir) !== this.stamp || (this.shown.run?.isLocked && !hasLiveWriter(dir));
    if (!writer) return isStale ? engine.reread() : undefined;
    this.writer = writer;
    void writer.closed.then(() => {
      this.writer = null;
      return engine.reread().catch(() => {});
    });
    await this.subscribe(writer);
  }

  private async subscribe(writer: WriterClient): Promise<void> {
    const { collection } = this.shown;
    // The writer may know the folder by another path.
    await writer.subscribe((event) =>
      this.tell(event.type === 'snapshot' ? { ...event, snapshot: { ...event.snapshot, collection } } : event),
    );
  }
}

const isSnapshot = ({ type }: EngineEvent): boolean => type === 'snapshot';
