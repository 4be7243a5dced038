import { needsUpkeep, owedPruning } from '../analysis/upkeep/doomed.ts';
import { givenSeeds } from '../frontier/frontier-queries.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import type { Decision, EngineEvent, Snapshot } from '../protocol/views.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { Secrets } from '../settings/secrets.ts';
import { Collection } from '../store/collection.ts';
import { writeMeta } from '../store/meta.ts';
import { createRun, lastRun } from '../store/runs.ts';
import { CollectionBusyError } from '../store/writer-lock.ts';
import { Board } from './board.ts';
import { isReadOnly } from './disk.ts';
import { Means } from './means.ts';
import { Publisher } from './publisher.ts';
import { type Environment, Run } from './run.ts';
import { RunState } from './run-state.ts';
import { applyConfig, requireMeans, vetConfig, withEnvironment } from './steering.ts';
import { upkeep } from './upkeep.ts';

export interface EngineOptions extends Environment {
  /** Nobody is there to resume a paused target, so it does not keep a crawl alive. */
  unattended?: boolean;
  /** Where the values of named secrets come from. By default, this process's environment. */
  secrets?: Secrets;
}

/** One open collection. It holds the writer's lock only while it crawls or makes a change. */
export class Session {
  board: Board | null = null;
  publisher: Publisher | null = null;
  fleetHasFetched = false;
  /** Resolves when the run that is crawling has ended and the lock is free. */
  private idle: Promise<void> = Promise.resolve();
  private collection: Collection | null = null;
  private early: Decision[] = [];
  /** The run has stopped only to let old captures be deleted, and clients need not hear of it. */
  private isInterlude = false;
  private readonly secrets: Secrets;

  constructor(
    readonly dir: string,
    private readonly options: EngineOptions,
    private readonly emit: (event: EngineEvent) => void,
  ) {
    this.secrets = options.secrets ?? new Secrets();
  }

  get run(): Run | null {
    return this.board?.run ?? null;
  }

  snapshot(): Snapshot {
    const { board, collection } = this;
    return {
      collection: collection && { dir: collection.dir, name: collection.name },
      run: board?.runView() ?? null,
      config: board?.state.record.config ?? {},
      targets: board?.allTargets() ?? [],
    };
  }

  /** Opens for reading, after any upkeep that is needed, unless another writer is at work. */
  async view(create = false): Promise<void> {
    if (create) Collection.openForWriting(this.dir, { create }).close();
    this.read();
    if (!needsUpkeep(this.collection as Collection)) return;
    await this.withLock(async () => {}).catch((error: unknown) => {
      if (!(error instanceof CollectionBusyError) && !isReadOnly(error)) throw error;
    });
  }

  async start(given: Config, seeds: string[], demo: boolean): Promise<void> {
    const config = demo ? given : withEnvironment(given, seeds, this.secrets);
    requireMeans(config, this.secrets);
    const collection = this.write(true);
    await this.launch(collection, async ({ serve, connect }) => {
      if (config.redis) await connect(config.redis);
      const previous = await this.tended(collection);
      // On the same port the practice web has the same URLs, so that runs can be compared.
      const web = demo ? await serve(previous?.record.demoPort ?? 0) : null;
      return collection.db.durably(() => {
        const state = this.stateOf(collection, createRun(collection.db, config, web?.port ?? null));
        state.addSeeds([...(web?.seeds ?? []), ...seeds]);
        return state;
      });
    });
  }

  /** Crawls as one worker of a fleet. */
  async join(name: string, given: Config, seeds: string[]): Promise<void> {
    const { redis } = given;
    if (!redis) throw new UsageError('A worker needs Redis. Give its URL with --redis.');
    const { enlist } = await import('./fleet/enlist.ts');
    const collection = this.write(true);
    await this.launch(collection, async ({ connect }) => {
      const sharing = await connect(redis);
      sharing.worker = await enlist({
        ...{ link: sharing.link, name, given, seeds, secrets: this.secrets },
        previous: await this.tended(collection),
        newRun: (config) => this.stateOf(collection, createRun(collection.db, config, null)),
      });
      return sharing.worker.member.state;
    });
  }

  /** A new run with the last one's seeds, and its settings under `overlay`. */
  async startAgain(overlay: Config): Promise<void> {
    const last = this.board?.state;
    const seeds = last ? givenSeeds(last.db, last.record.id) : [];
    if (!last || seeds.length === 0) throw new UsageError('There is nothing to crawl. Give at least one URL.');
    await this.start(
      (await vetConfig(mergeConfig(last.record.config, overlay), this.secrets)).config,
      seeds,
      last.record.demoPort !== null,
    );
  }

  async resume(overlay: Config, seeds: string[]): Promise<void> {
    const enlistment = this.board?.state.enlistment;
    if (enlistment) return this.join(enlistment.name, { redis: enlistment.own.redis, ...overlay }, seeds);
    const collection = this.write();
    await this.launch(collection, async ({ serve, connect }) => {
      const state = this.required(await this.tended(collection));
      const { config } = await vetConfig(mergeConfig(state.record.config, overlay), this.secrets);
      requireMeans(config, this.secrets);
      if (config.redis) await connect(config.redis);
      await applyConfig(state, config);
      state.addSeeds(seeds);
      if (state.record.demoPort !== null) await serve(state.record.demoPort);
      return state;
    });
  }

  /** Applies a change to the run, taking the lock for a moment if it has ended. */
  async change<Result>(work: (state: RunState) => Promise<Result>): Promise<Result> {
    const fleet = this.board?.state.enlistment?.name;
    if (fleet) throw new UsageError(`This is one worker's part of fleet "${fleet}". Watch the fleet to change it.`);
    if (this.run?.status.state === 'stopping') await this.idle;
    return this.run ? work(this.run.state) : this.withLock((_collection, state) => work(this.required(state)));
  }

  async setRetention(days: number | null): Promise<void> {
    if (this.run) writeMeta(this.run.state.db, 'retentionDays', days);
    else await this.withLock(async ({ db }) => writeMeta(db, 'retentionDays', days));
    await this.applyRetention();
  }

  /** Deletes what is past its time. A crawl stops for that, and goes on afterwards. */
  async applyRetention(): Promise<void> {
    if (!this.collection || owedPruning(this.collection.db, Date.now()) === null) return;
    const status = this.run?.status;
    if (!status || status.state === 'stopping') return this.idle.then(() => this.view());
    this.isInterlude = true;
    try {
      await this.stop();
      await this.resume({}, []);
      if (status.state === 'paused' && status.pauseReason === null) this.run?.setPaused(true);
    } finally {
      this.isInterlude = false;
      this.announce();
    }
  }

  /** Lets go of the collection while another thread changes it. */
  async standAside<Result>(work: () => Promise<Result>): Promise<Result> {
    this.release();
    try {
      return await work();
    } finally {
      this.read();
      this.announce();
    }
  }

  private announce(): void {
    if (!this.isInterlude) this.emit({ type: 'snapshot', snapshot: this.snapshot() });
  }

  private async withLock<Result>(
    work: (collection: Collection, state: RunState | null) => Promise<Result>,
  ): Promise<Result> {
    const collection = this.write();
    try {
      const state = await this.tended(collection);
      const result = await work(collection, state);
      collection.db.durably(() => state?.save());
      return result;
    } finally {
      collection.close();
      this.read();
      this.announce();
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
    this.board = record && new Board(new RunState(this.collection, record, this.secrets), null);
  }

  private write(create = false): Collection {
    const collection = Collection.openForWriting(this.dir, { create });
    this.release();
    return collection;
  }

  private stateOf(collection: Collection, record: RunState['record']): RunState {
    const state = new RunState(collection, record, this.secrets, this.options.unattended);
    state.onDecision = (decision) => this.early.push(decision);
    return state;
  }

  /** The last run, once the collection has had its upkeep. */
  private async tended(collection: Collection): Promise<RunState | null> {
    const record = lastRun(collection.db);
    const state = record && this.stateOf(collection, record);
    await upkeep(collection, state);
    return state;
  }

  private required(state: RunState | null): RunState {
    if (!state) throw new UsageError(`${this.dir} has no run to continue. Start a crawl into it first.`);
    return state;
  }

  private async launch(collection: Collection, prepare: (means: Means) => Promise<RunState>): Promise<void> {
    const means = new Means(this.secrets);
    let run: Run;
    try {
      const state = await prepare(means);
      means.sharing?.install(state);
      run = new Run(state, this.options);
    } catch (error) {
      await means.close();
      collection.close();
      this.read();
      throw error;
    }
    const { sharing } = means;
    this.collection = collection;
    this.board = new Board(run.state, run);
    const publisher = new Publisher(this.board, (event) => {
      sharing?.worker?.hear(event);
      this.emit(event);
    });
    this.publisher = publisher;
    run.onChange = (targets) => publisher.touch(targets);
    run.state.onDecision = (decision) => publisher.decided(decision);
    for (const decision of this.early.splice(0)) publisher.decided(decision);
    this.idle = run.ended
      .catch((error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }))
      .then(async () => {
        publisher.close();
        await means.close();
        this.fleetHasFetched = (sharing?.worker?.member.counts(null).done ?? 0) > 0;
        this.publisher = null;
        this.read();
        this.announce();
      })
      .catch((error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }));
    run.start();
    sharing?.attach(run, this.board);
  }
}
