import { EventEmitter } from 'node:events';
import pLimit from 'p-limit';
import { CHANGES_COLLECTION_SHOWN } from '../../protocol/remote.ts';
import {
  commandSchemas,
  dispatch,
  type Input,
  type Output,
  type RawRequest,
  type RequestName,
} from '../../protocol/requests.ts';
import type { EngineEvent, RunView } from '../../protocol/views.ts';
import { realFolder, type SecretsListener } from '../../settings/secrets.ts';
import { Engine, type SharedParts, sharedParts } from '../engine.ts';
import type { EngineEvents, EngineOptions } from '../events.ts';
import { OpenCollection } from './open-collection.ts';

interface WorkspaceEvents extends Omit<EngineEvents, 'message'> {
  /** An event of any open collection, whether or not a session shows it. */
  message: [event: EngineEvent, from: OpenCollection];
  /** A session has opened or started the collection that it now shows, or has `closed` this one. */
  chosen: [session: Session, closed: OpenCollection | null];
}

/**
 * The collections that one process has open, each with an engine of its own. They share secrets and each host's budget.
 * A collection stays open while a session shows it or this process crawls into it.
 */
export class Workspace extends EventEmitter<WorkspaceEvents> {
  private readonly byFolder = new Map<string, OpenCollection>();
  private readonly all = new Set<OpenCollection>();
  private readonly closing = new Set<Promise<void>>();
  private readonly shared: SharedParts;

  constructor(
    private readonly options: EngineOptions = {},
    onSecrets?: SecretsListener,
  ) {
    super();
    this.setMaxListeners(0);
    this.shared = sharedParts(options, onSecrets);
  }

  /**
   * A client's own view, with nothing open. Call `end` on it when the client has gone. A quiet one is for the process's
   * own work: what it opens does not become a server's current collection.
   */
  session({ isQuiet = false } = {}): Session {
    return new Session(this, isQuiet);
  }

  get secrets(): SharedParts['secrets'] {
    return this.shared.secrets;
  }

  /** The runs that this process is crawling. */
  crawls(): { dir: string; run: RunView }[] {
    return [...this.all].flatMap(({ dir, ownCrawl: run }) => (dir !== null && run ? [{ dir, run }] : []));
  }

  /** Stops this process's crawls cleanly. */
  async close(): Promise<void> {
    for (const collection of this.all) this.remove(collection);
    await this.whenClosed();
  }

  /** Resolves once the collections that nobody uses any more have let go of their files. */
  async whenClosed(): Promise<void> {
    await Promise.all(this.closing);
  }

  /** For sessions: the collection at `dir`, or with null, a new engine with nothing open. Pair it with `release`. */
  acquire(dir: string | null): OpenCollection {
    const folder = dir === null ? null : realFolder(dir);
    const collection = (folder === null ? undefined : this.byFolder.get(folder)) ?? this.add();
    if (folder !== null) this.byFolder.set(folder, collection);
    collection.users++;
    return collection;
  }

  release(collection: OpenCollection): void {
    collection.users--;
    this.removeIfUnused(collection);
  }

  private add(): OpenCollection {
    const engine = new Engine(this.options, this.shared);
    const collection = new OpenCollection(engine).on('message', (event) => this.emit('message', event, collection));
    engine.on('runStarted', (started) => this.emit('runStarted', started));
    engine.on('targetParked', (parked) => this.emit('targetParked', parked));
    engine.on('runEnded', (end) => {
      this.emit('runEnded', end);
      this.removeIfUnused(collection);
    });
    this.all.add(collection);
    return collection;
  }

  private removeIfUnused(collection: OpenCollection): void {
    if (collection.users === 0 && !collection.engine.isCrawling) this.remove(collection);
  }

  private remove(collection: OpenCollection): void {
    if (!this.all.delete(collection)) return;
    for (const [folder, other] of this.byFolder) if (other === collection) this.byFolder.delete(folder);
    const closed = collection
      .close()
      .catch(() => {})
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }
}

/** The request's input, once its schema has passed it. */
const checked = (request: RawRequest): Promise<{ dir?: string }> =>
  dispatch(commandSchemas, { [request.name]: (input: unknown) => input } as never, request) as Promise<object>;

const NOTHING_OPEN: EngineEvent = {
  type: 'snapshot',
  snapshot: { collection: null, run: null, config: {}, targets: [] },
};

/** One client's view of a workspace. It answers the protocol as an engine does, but opening another collection leaves a crawl running. */
export class Session extends EventEmitter<{ message: [EngineEvent] }> {
  collection: OpenCollection;
  private hasEnded = false;
  private entering: OpenCollection | null = null;
  private readonly inTurn = pLimit(1);
  private readonly relay = (event: EngineEvent): void => void this.emit('message', event);

  constructor(
    private readonly workspace: Workspace,
    private readonly isQuiet: boolean,
  ) {
    super();
    this.collection = workspace.acquire(null).on('message', this.relay);
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  async handle(request: RawRequest): Promise<unknown> {
    const { name } = request;
    if (name === 'cancelJob' && this.entering) return this.entering.handle(request);
    if (name === 'close') return this.inTurn(() => this.close(request));
    if (CHANGES_COLLECTION_SHOWN.includes(name)) return this.inTurn(() => this.enter(request));
    // It begins in its turn, but a long job must not hold up what follows.
    const { answer } = await this.inTurn(() => ({ answer: this.ask(request) }));
    return answer;
  }

  /** Shows what another session shows, and announces it. */
  async join({ collection }: Session): Promise<void> {
    if (collection === this.collection || this.hasEnded) return;
    collection.users++;
    this.show(collection);
    const snapshot = await this.request('snapshot', {});
    if (collection === this.collection) this.relay({ type: 'snapshot', snapshot });
  }

  /** Shows nothing. Its crawl goes on. */
  leave(): Promise<void> {
    return this.inTurn(() => this.showNothing());
  }

  /** Its crawl goes on. */
  end(): Promise<void> {
    return this.inTurn(() => {
      if (!this.hasEnded) this.workspace.release(this.collection.off('message', this.relay));
      this.hasEnded = true;
    });
  }

  private ask(request: RawRequest): Promise<unknown> {
    const { collection } = this;
    collection.users++;
    return collection.handle(request).finally(() => this.workspace.release(collection));
  }

  /** What was on show stays so if the request fails. */
  private async enter(request: RawRequest): Promise<void> {
    const collection = this.workspace.acquire((await checked(request)).dir ?? null);
    const held: EngineEvent[] = [];
    const hold = (event: EngineEvent): unknown => (event.type === 'progress' ? this.relay(event) : held.push(event));
    this.entering = collection === this.collection ? collection : collection.on('message', hold);
    try {
      await collection.handle(request);
    } catch (error) {
      this.workspace.release(collection);
      throw error;
    } finally {
      this.entering = null;
      collection.off('message', hold);
    }
    this.show(collection);
    for (const event of held.slice(held.findIndex(({ type }) => type === 'snapshot'))) this.relay(event);
    if (!this.isQuiet) this.workspace.emit('chosen', this, null);
  }

  /** Stops a crawl of this process first. */
  private async close(request: RawRequest): Promise<void> {
    await checked(request);
    const { collection } = this;
    await collection.engine.request('cancelJob', {});
    if (collection.engine.isCrawling) await collection.engine.request('stop', {});
    this.showNothing();
    if (!this.isQuiet) this.workspace.emit('chosen', this, collection);
    await this.workspace.whenClosed();
  }

  private showNothing(): void {
    this.show(this.workspace.acquire(null));
    this.relay(NOTHING_OPEN);
  }

  private show(collection: OpenCollection): void {
    this.workspace.release(this.collection.off('message', this.relay));
    this.collection = collection.on('message', this.relay);
  }
}
