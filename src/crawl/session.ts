import { filesToRepair } from '../archive/repair.ts';
import { startPracticeWeb } from '../demo/server.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import type { Decision, EngineEvent, Snapshot } from '../protocol/views.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { Collection } from '../store/collection.ts';
import { createRun, lastRun } from '../store/runs.ts';
import { CollectionBusyError } from '../store/writer-lock.ts';
import { Board } from './board.ts';
import { isReadOnly } from './disk.ts';
import { Publisher } from './publisher.ts';
import { recover } from './recovery.ts';
import { type Environment, Run } from './run.ts';
import { RunState } from './run-state.ts';
import { applyConfig, vetConfig } from './steering.ts';

export interface EngineOptions extends Environment {
  /** Nobody is there to resume a paused target, so it does not keep a crawl alive. */
  unattended?: boolean;
}

type PracticeWeb = Awaited<ReturnType<typeof startPracticeWeb>>;

/** One open collection. It holds the writer's lock only while it crawls or makes a change. */
export class Session {
  board: Board | null = null;
  publisher: Publisher | null = null;
  /** Resolves when the run that is crawling has ended and the lock is free. */
  private idle: Promise<void> = Promise.resolve();
  private collection: Collection | null = null;
  private early: Decision[] = [];

  constructor(
    readonly dir: string,
    private readonly options: EngineOptions,
    private readonly emit: (event: EngineEvent) => void,
  ) {}

  get run(): Run | null {
    return this.board?.run ?? null;
  }

  snapshot(): Snapshot {
    const { board, collection } = this;
    const isDemo = (board?.state.record.demoPort ?? null) !== null;
    return {
      collection: collection && { dir: collection.dir, name: collection.name, isDemo },
      run: board?.runView() ?? null,
      config: board?.state.record.config ?? {},
      targets: board?.allTargets() ?? [],
    };
  }

  /** Opens for reading, after a repair if one is needed and no other writer is at work. */
  async view(): Promise<void> {
    this.read();
    if (!this.board || filesToRepair(this.board.state.collection).length === 0) return;
    await this.change(async () => {}).catch((error: unknown) => {
      if (!(error instanceof CollectionBusyError) && !isReadOnly(error)) throw error;
    });
  }

  async start(config: Config, seeds: string[], demo: boolean): Promise<void> {
    const collection = Collection.openForWriting(this.dir, { create: true });
    await this.launch(collection, async (serve) => {
      const previous = lastRun(collection.db);
      if (previous) await recover(this.stateOf(collection, previous));
      const web = demo ? await serve(0) : null;
      return collection.db.durably(() => {
        const state = this.stateOf(collection, createRun(collection.db, config, web?.port ?? null));
        state.addSeeds([...(web?.seeds ?? []), ...seeds]);
        return state;
      });
    });
  }

  async resume(overlay: Config, seeds: string[]): Promise<void> {
    const collection = this.write();
    await this.launch(collection, async (serve) => {
      const state = await this.lastState(collection);
      await applyConfig(state, (await vetConfig(mergeConfig(state.record.config, overlay))).config);
      state.addSeeds(seeds);
      if (state.record.demoPort !== null) await serve(state.record.demoPort);
      return state;
    });
  }

  /** Applies a change to the run, taking the lock for a moment if it has ended. */
  async change<Result>(work: (state: RunState) => Promise<Result>): Promise<Result> {
    if (this.run?.status.state === 'stopping') await this.idle;
    if (this.run) return work(this.run.state);
    const collection = this.write();
    try {
      const state = await this.lastState(collection);
      const result = await work(state);
      collection.db.durably(() => state.save());
      return result;
    } finally {
      collection.close();
      this.read();
      this.emit({ type: 'snapshot', snapshot: this.snapshot() });
      const decisions = this.early.splice(0);
      if (this.board && decisions.length > 0)
        this.emit({ type: 'update', run: this.board.runView(), targets: [], decisions });
    }
  }

  async stop(): Promise<void> {
    this.run?.stop('stopped');
    await this.idle;
  }

  async close(): Promise<void> {
    await this.stop();
    this.release();
  }

  private release(): void {
    this.collection?.close();
    this.collection = null;
    this.board = null;
  }

  private read(): void {
    this.release();
    this.collection = Collection.openForReading(this.dir);
    const record = lastRun(this.collection.db);
    this.board = record && new Board(new RunState(this.collection, record), null);
  }

  private write(): Collection {
    const collection = Collection.openForWriting(this.dir, { create: false });
    this.release();
    return collection;
  }

  private stateOf(collection: Collection, record: RunState['record']): RunState {
    const state = new RunState(collection, record, this.options.unattended);
    state.onDecision = (decision) => this.early.push(decision);
    return state;
  }

  private async lastState(collection: Collection): Promise<RunState> {
    const record = lastRun(collection.db);
    if (!record) throw new UsageError(`${this.dir} has no run to continue. Start a crawl into it first.`);
    const state = this.stateOf(collection, record);
    await recover(state);
    return state;
  }

  private async launch(
    collection: Collection,
    prepare: (serve: (port: number) => Promise<PracticeWeb>) => Promise<RunState>,
  ): Promise<void> {
    let web: PracticeWeb | undefined;
    let run: Run;
    try {
      const state = await prepare(async (port) => {
        web = await startPracticeWeb({ port });
        return web;
      });
      run = new Run(state, this.options);
    } catch (error) {
      await web?.close();
      collection.close();
      this.read();
      throw error;
    }
    this.collection = collection;
    this.board = new Board(run.state, run);
    const publisher = new Publisher(this.board, this.emit);
    this.publisher = publisher;
    run.onChange = (targets) => publisher.touch(targets);
    run.state.onDecision = (decision) => publisher.decided(decision);
    for (const decision of this.early.splice(0)) publisher.decided(decision);
    this.idle = run.ended
      .catch((error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }))
      .then(async () => {
        await web?.close();
        publisher.close();
        this.publisher = null;
        this.read();
        this.emit({ type: 'snapshot', snapshot: this.snapshot() });
      })
      .catch((error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }));
    run.start();
  }
}
