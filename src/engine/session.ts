import { Collection } from '../collection/collection.ts';
import { pendingPruning, setRetentionDays } from '../collection/prune/retention.ts';
import { indexWarnings } from '../collection/repair.ts';
import { lastRun, type RunRecord } from '../collection/runs.ts';
import { hasLiveWriter } from '../collection/writer-lock.ts';
import { type Environment, Run } from '../crawl/run/run.ts';
import { RunState } from '../crawl/state/run-state.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Decision, EngineEvent, Snapshot } from '../protocol/views.ts';
import { Secrets } from '../settings/secrets.ts';
import type { JobRunner } from './job-runner.ts';
import { type Launch, lastRunAgain, requireRun, type SeedBatches } from './launches.ts';
import { Means } from './means.ts';
import { needsMaintenance } from './reader.ts';
import { Board } from './views/board.ts';
import { Publisher } from './views/publisher.ts';

export interface EngineOptions extends Environment {
  /** Nobody is there to resume a paused target, so it does not keep a crawl alive. */
  unattended?: boolean;
  /** Where the values of named secrets come from. By default, this process's environment. */
  secrets?: Secrets;
  /** No monitor is watching, so snapshots leave the targets out and updates hold only a few. */
  isBrief?: boolean;
  /** More seeds for the first run that is started or resumed. */
  moreSeeds?: SeedBatches;
  /** The time by which the retention policy goes. */
  retentionClock?: () => number;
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
    private readonly jobs: JobRunner,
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
      targets: board && !this.options.isBrief ? board.allTargets() : [],
    };
  }

  /** Opens for reading, after any maintenance that is needed and possible. */
  async view(create = false): Promise<void> {
    if (create) Collection.openForWriting(this.dir, { create }).close();
    const failure = await this.maintenance().then(() => null, messageOf);
    this.read();
    const gaps = await indexWarnings(this.collection as Collection);
    const isOwed = pendingPruning(this.collection as Collection, this.nowMs()) !== null;
    if (failure !== null && (gaps.length > 0 || isOwed)) gaps.unshift(failure);
    const warn = (text: string): Decision => ({
      atMs: Date.now(),
      target: null,
      kind: 'warning',
      text,
      rate: null,
      limit: null,
    });
    this.early.push(...gaps.map(warn));
  }

  private nowMs(): number {
    return this.options.retentionClock?.() ?? Date.now();
  }

  /** Another writer has seen to it, and is about to refuse this one. */
  private async maintenance(): Promise<void> {
    if (hasLiveWriter(this.dir) || !needsMaintenance(this.dir, this.nowMs())) return;
    this.early.push(...(await this.jobs.maintenance(this.dir, this.nowMs())));
  }

  /** Tells clients what happened while no run was there to publish it. */
  flushDecisions(): void {
    const decisions = this.early.splice(0);
    if (this.board && decisions.length > 0)
      this.emit({ type: 'update', run: this.board.runView(), targets: [], decisions });
    const warnings = decisions.filter(({ kind, target }) => kind === 'warning' && target === null);
    if (warnings.length > 0) this.emit({ type: 'warning', message: warnings.map(({ text }) => text).join('\n') });
  }

  /** Applies a change to the run, taking the lock for a moment if it has ended. */
  async change<Result>(work: (state: RunState) => Promise<Result>): Promise<Result> {
    const fleet = this.board?.state.enlistment?.name;
    if (fleet) throw new UsageError(`This is one worker's part of fleet "${fleet}". Watch the fleet to change it.`);
    if (this.run?.status.state === 'stopping') await this.idle;
    return this.run ? work(this.run.state) : this.withLock((_collection, state) => work(requireRun(state, this.dir)));
  }

  async setRetention(days: number | null): Promise<void> {
    if (this.run) await setRetentionDays(this.run.state.collection, days);
    else await this.withLock((collection) => setRetentionDays(collection, days), false);
    await this.applyRetention();
  }

  /** Deletes what is past its time. A crawl stops for that, and goes on afterwards. */
  async applyRetention(): Promise<void> {
    if (!this.collection || pendingPruning(this.collection, this.nowMs()) === null) return;
    const status = this.run?.status;
    if (!status || status.state === 'stopping') {
      await this.idle;
      await this.view();
      this.announce();
      return this.flushDecisions();
    }
    this.isInterlude = true;
    try {
      await this.stop();
      await this.launch(lastRunAgain({}, [], this.secrets));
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
    isTended = true,
  ): Promise<Result> {
    if (isTended) await this.maintenance();
    const collection = this.write();
    try {
      const state = this.lastState(collection);
      const result = await work(collection, state);
      collection.db.durably(() => state?.save());
      return result;
    } finally {
      collection.close();
      this.read();
      this.announce();
      this.flushDecisions();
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

  private stateOf(collection: Collection, record: RunRecord): RunState {
    const state = new RunState(collection, record, this.secrets, this.options.unattended);
    state.onDecision = (decision) => this.early.push(decision);
    return state;
  }

  private lastState(collection: Collection): RunState | null {
    const record = lastRun(collection.db);
    return record && this.stateOf(collection, record);
  }

  /** Begins a run. With `create`, the collection is made if need be. */
  async launch(prepare: Launch, create = false): Promise<void> {
    await this.maintenance();
    const collection = this.write(create);
    const means = new Means(this.secrets);
    let run: Run;
    try {
      const previous = this.lastState(collection);
      const stateOf = (record: RunRecord): RunState => this.stateOf(collection, record);
      const state = await prepare({ collection, previous, means, stateOf, moreSeeds: this.options.moreSeeds ?? [] });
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
    const publish = (event: EngineEvent): void => {
      sharing?.worker?.hear(event);
      this.emit(event);
    };
    const publisher = new Publisher(this.board, publish, Boolean(this.options.isBrief) && !sharing?.worker);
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
