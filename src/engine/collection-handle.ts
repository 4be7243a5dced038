import type { EventEmitter } from 'node:events';
import type { CaptureRequest, CaptureResult } from '../capture/request.ts';
import { Collection, hasLiveWriter } from '../collection/collection.ts';
import { writeMeta } from '../collection/meta.ts';
import { pendingPruning, setRetentionDays } from '../collection/prune/retention.ts';
import { indexWarnings } from '../collection/repair.ts';
import { lastRun, type RunRecord } from '../collection/runs.ts';
import { Crawler } from '../crawl/crawler.ts';
import { fetchAgain } from '../crawl/fetch-again.ts';
import type { Queues } from '../crawl/queues.ts';
import { openRun, type Run, saveRun, setParked } from '../crawl/run.ts';
import type { BudgetLimiter, SharedBudgets } from '../pacing/shared-budgets.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { diff } from '../protocol/patch.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config, TargetOverride } from '../protocol/settings.ts';
import type { Decision, EngineEvent, RunSummary, Snapshot } from '../protocol/views.ts';
import type { Secrets, SecretsByCollection } from '../settings/secrets.ts';
import { type Clock, systemClock } from '../system/clock.ts';
import type { EngineEvents, EngineOptions, RunEnd } from './events.ts';
import type { JobRunner } from './job-runner.ts';
import { needsMaintenance } from './reader.ts';
import type { EditableUrls, RunControl } from './run-handlers.ts';
import type { WriterSocket } from './socket/writer-socket.ts';
import { newRunConfig, RunStarter, requireRedis, requireRun } from './start-run.ts';
import { reconfigure, validateConfig } from './validate-config.ts';
import { Board } from './views/board.ts';
import { LocalFigures } from './views/local-figures.ts';

/** What is on show: the last run, and while it crawls, its crawler. */
interface CurrentRun {
  run: Run;
  crawler: Crawler | null;
  figures: LocalFigures;
  board: Board;
}

/** What a collection uses of its engine. */
interface EngineParts {
  secrets: SecretsByCollection;
  budgets: SharedBudgets;
  jobs: JobRunner;
  socket: WriterSocket;
  events: EventEmitter<EngineEvents>;
}

/** One open collection. It holds the writer's lock only while it crawls or makes a change. */
export class CollectionHandle implements RunControl {
  private collection: Collection | null = null;
  private current: CurrentRun | null = null;
  /** Resolves when the run that is crawling has ended and the lock is free. */
  private idle: Promise<void> = Promise.resolve();
  /** Decisions that were made while no crawler was there to publish them. */
  private readonly unpublished: Decision[] = [];
  /** The run has stopped only to let old captures be deleted, and listeners need not hear of it. */
  private isRestarting = false;
  /** `runStarted` waits for `announce`, so that a listener finds this collection open in the engine. */
  private unannouncedRunId: number | null = null;
  /** Somebody has paused a target, or steered its fleet, while it crawled, and so is there to resume a paused target. */
  isAttended = false;
  private readonly secrets: Secrets;
  private readonly clock: Clock;

  constructor(
    readonly dir: string,
    private readonly options: EngineOptions,
    private readonly engine: EngineParts,
  ) {
    this.secrets = engine.secrets.of(dir);
    this.clock = options.clock ?? systemClock;
  }

  get board(): Board | null {
    return this.current?.board ?? null;
  }

  /** A worker's includes what is its own and not its fleet's, such as the address of Redis. */
  get config(): Config | null {
    const run = this.current?.run;
    return run ? { ...run.settings.config, ...run.queues.membership?.own } : null;
  }

  /** The fleet for which it is crawling. */
  get fleetName(): string | undefined {
    return this.current?.crawler ? this.current.run.queues.membership?.name : undefined;
  }

  get isCrawling(): boolean {
    return Boolean(this.current?.crawler);
  }

  private get isBrief(): boolean {
    return Boolean(this.options.isBrief) && !this.engine.socket.hasSubscribers;
  }

  get isStopping(): boolean {
    return this.current?.crawler?.status.state === 'stopping';
  }

  snapshot(withTargets = true): Snapshot {
    const { collection, board } = this;
    const shown = board?.snapshot(withTargets) ?? { run: null, config: {}, targets: [] };
    return { collection: collection && { dir: collection.dir, name: collection.name }, ...shown };
  }

  summary(): RunSummary {
    if (!this.current) throw new UsageError(`${this.dir} has no run yet.`);
    return this.current.figures.summary();
  }

  /** Sends a snapshot, and then what was decided while no crawler was at work. */
  announce(): void {
    if (this.isRestarting) return;
    this.tell({ type: 'snapshot', snapshot: this.snapshot(!this.isBrief) });
    const [runId, decisions] = [this.unannouncedRunId, this.unpublished.splice(0)];
    this.unannouncedRunId = null;
    if (runId !== null) this.engine.events.emit('runStarted', { dir: this.dir, runId });
    if (this.board && decisions.length > 0)
      this.tell({ type: 'update', run: this.board.runView(), targets: [], decisions });
    const warnings = decisions.filter(({ kind, target }) => kind === 'warning' && target === null);
    if (warnings.length > 0) this.tell({ type: 'warning', message: warnings.map(({ text }) => text).join('\n') });
  }

  /** Opens for reading, after any maintenance that is needed and possible. */
  async open(create = false): Promise<void> {
    if (create) Collection.openForWriting(this.dir, { create }).close();
    const failure = await this.maintain().then(() => null, messageOf);
    const collection = this.reopenForReading();
    const warnings = await indexWarnings(collection);
    // A read-only collection with nothing amiss needs no word.
    if (failure !== null && (warnings.length > 0 || this.hasExpiredCaptures())) warnings.unshift(failure);
    const atMs = this.clock.nowMs();
    for (const text of warnings)
      this.unpublished.push({ atMs, target: null, kind: 'warning', text, rate: null, limit: null });
  }

  read(): void {
    this.reopenForReading();
  }

  start(given: Config, seeds: string[], isDemo: boolean): Promise<void> {
    return this.secrets.atomically(() => {
      const config = newRunConfig(given, seeds, isDemo, this.secrets);
      return this.launch((starter) => starter.startNew(config, seeds, isDemo), true);
    });
  }

  joinFleet(name: string, config: Config, seeds: string[]): Promise<void> {
    requireRedis(config);
    return this.launch((starter) => starter.joinFleet(name, config, seeds), true);
  }

  async crawlAgain(overlay: unknown): Promise<void> {
    const { config } = await validateConfig(overlay);
    await this.launch((starter) => starter.repeatLast(config));
    this.announce();
  }

  async pause(): Promise<void> {
    this.current?.crawler?.setPaused(true);
    this.noteWanted('paused');
  }

  async resume(overlay: unknown): Promise<void> {
    const crawler = await this.activeCrawler();
    this.noteWanted('crawling');
    if (crawler) return crawler.setPaused(false);
    const { config, seeds } = await validateConfig(overlay);
    await this.launch((starter) => starter.resumeLast(config, seeds));
    this.announce();
  }

  async stop(): Promise<void> {
    this.noteWanted('stopped');
    await this.interrupt();
  }

  async interrupt(): Promise<void> {
    this.current?.crawler?.stop('stopped');
    await this.idle;
  }

  /** Sends one request through the crawling run's pipeline. */
  async capture(request: Omit<CaptureRequest, 'target'>): Promise<CaptureResult> {
    const crawler = await this.activeCrawler();
    if (!crawler || !this.current) throw new UsageError('No crawl is running.');
    return crawler.capture({ ...request, target: this.current.run.queues.targetOf(request.url) });
  }

  async editConfig(edit: (config: Config) => Config): Promise<Output<'edit'>> {
    const edited = await this.change(async (run, crawler) => {
      const before = run.settings.config;
      const validated = await validateConfig(edit(before));
      return this.secrets.atomically(async () => {
        const config = this.secrets.extractEdited(validated.config, before);
        const isPausing = ([name, own]: [string, TargetOverride]): boolean =>
          Boolean(own.paused && !before.targets?.[name]?.paused);
        if (crawler && Object.entries(config.targets ?? {}).some(isPausing)) this.isAttended = true;
        const { changed, note } = await reconfigure(run, crawler, config);
        if (crawler) this.board?.markReconfigured(changed);
        return { undo: diff(config, before), note };
      });
    });
    this.adoptSecrets();
    return edited;
  }

  setParked(targets: string[], isParked: boolean): Promise<void> {
    return this.change(async (run, crawler) => {
      for (const target of targets) setParked(run, target, isParked);
      crawler?.wake(targets);
      for (const target of isParked ? targets : [])
        this.engine.events.emit('targetParked', { dir: this.dir, target, reason: 'You parked it.' });
    });
  }

  editUrls<Result>(edit: (queues: EditableUrls & Pick<Queues, 'addMissing'>) => Promise<Result>): Promise<Result> {
    return this.change(async (run, crawler) => {
      const { queues, collection } = run;
      const editing = edit({
        urls: queues.urls,
        addSeeds: (urls) => queues.addSeeds([urls]),
        addMissing: (urls) => queues.addMissing(urls),
        fetchAgain: (urls) => collection.db.durably(() => urls.map((url) => fetchAgain(run, url))),
      });
      const result = await (crawler?.keepAliveFor(editing) ?? editing);
      if (!this.isStopping) await crawler?.refresh();
      return result;
    });
  }

  async setRetention(days: number | null): Promise<void> {
    if (this.collection?.isWritable) await setRetentionDays(this.collection, days);
    else await this.withLock((collection) => setRetentionDays(collection, days));
    await this.applyRetention();
  }

  /** Deletes what is past its time. A crawl stops for that, and goes on afterwards. */
  async applyRetention(): Promise<void> {
    if (!this.hasExpiredCaptures()) return;
    const status = (await this.activeCrawler())?.status;
    if (!status) {
      await this.open();
      return this.announce();
    }
    const runId = this.current?.run.record.id ?? 0;
    this.isRestarting = true;
    try {
      await this.interrupt();
      await this.launch((starter) => starter.resumeLast({}, []));
      if (status.state === 'paused' && status.pauseReason === null) await this.pause();
    } catch (error) {
      this.engine.socket.close();
      this.engine.events.emit('runEnded', {
        dir: this.dir,
        runId,
        reason: 'crashed',
        failure: messageOf(error),
        hasFleetFetched: false,
      });
      throw error;
    } finally {
      this.isRestarting = false;
      this.announce();
    }
  }

  /** Lets go of the collection while another thread changes it. */
  async whileClosed<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.isCrawling)
      throw new UsageError('A crawl is writing to this collection. Stop it first; you can resume it afterwards.');
    this.release();
    try {
      return await work();
    } finally {
      this.reopenForReading();
      this.announce();
    }
  }

  async close(): Promise<void> {
    await this.interrupt();
    this.release();
  }

  /** Begins a run. With `create`, the collection is made if need be. Its secrets are kept only if it does begin. */
  private async launch(prepare: (starter: RunStarter) => Promise<Run>, create = false): Promise<void> {
    await this.maintain();
    const collection = this.reopenForWriting(create);
    let starter: RunStarter | undefined;
    try {
      await this.engine.socket.listen(this.dir).catch((error: unknown) => this.warnOfNoSocket(error));
      const open = (record: RunRecord): Run => this.openRun(collection, record);
      starter = new RunStarter(collection, open, this.secrets, this.options.moreSeeds ?? []);
      await this.secrets.atomically(async () =>
        this.crawl(await prepare(starter as RunStarter), starter as RunStarter),
      );
    } catch (error) {
      await starter?.close();
      this.engine.socket.close();
      this.reopenForReading();
      throw error;
    }
    this.adoptSecrets();
  }

  private async crawl(run: Run, starter: RunStarter): Promise<void> {
    const budget = starter.redis ? null : this.joinBudgets(run);
    const crawler = new Crawler(run, this.options, budget ?? starter.redis?.limiterFor(run));
    const leave = (): void => budget?.leave(this.clock.nowMs());
    crawler.ended.then(leave, leave);
    const { board } = this.show(run, crawler);
    board.on('update', (update) => this.tell(update));
    crawler.on('change', (targets) => board.markChanged(targets));
    for (const decision of this.unpublished.splice(0)) board.addDecision(decision);
    try {
      crawler.start();
      starter.redis?.attach(run, crawler, board);
    } catch (error) {
      board.stopTimer();
      crawler.fail(error);
      // Rejects with that error, once the crawler has let go of everything.
      await crawler.ended;
    }
    this.noteWanted('crawling');
    this.idle = this.awaitEnd(run, crawler, board, starter);
    if (!this.isRestarting) this.unannouncedRunId = run.record.id;
  }

  private joinBudgets({ collection, limiter, log }: Run): BudgetLimiter {
    return this.engine.budgets.join({
      name: collection.name,
      limiter,
      isCrawling: () => this.current?.crawler?.status.state === 'crawling',
      wake: (target) => this.current?.crawler?.wake([target]),
      note: (text, target) => log.note('limit', text, target),
    });
  }

  private warnOfNoSocket(error: unknown): void {
    const text = `Other commands cannot steer this crawl, because its socket could not be made: ${messageOf(error)}`;
    this.unpublished.push({ atMs: this.clock.nowMs(), target: null, kind: 'warning', text, rate: null, limit: null });
  }

  private noteWanted(state: 'crawling' | 'paused' | 'stopped'): void {
    if (!this.current?.crawler) return;
    const { collection, record } = this.current.run;
    try {
      writeMeta(collection.db, 'wantedState', { runId: record.id, state });
    } catch {
      // A full disk must not keep the user from pausing or stopping.
    }
  }

  private async awaitEnd({ record, queues }: Run, crawler: Crawler, board: Board, starter: RunStarter): Promise<void> {
    const end: RunEnd = { dir: this.dir, runId: record.id, reason: 'crashed', failure: null, hasFleetFetched: false };
    const fail = (error: unknown): void => {
      end.failure ??= messageOf(error);
      this.tell({ type: 'failure', message: messageOf(error) });
    };
    await crawler.ended.catch(fail);
    try {
      board.stopTimer();
      board.publish();
      await starter.close();
      end.hasFleetFetched = queues.membership !== null && queues.counts(null).done > 0;
    } catch (error) {
      fail(error);
    }
    if (!this.isRestarting) this.engine.socket.close();
    try {
      this.reopenForReading();
      this.announce();
    } catch (error) {
      fail(error);
    }
    if (!this.isRestarting) this.engine.events.emit('runEnded', { ...end, reason: record.endReason ?? 'crashed' });
  }

  /** Null once any run that is stopping has ended. */
  private async activeCrawler(): Promise<Crawler | null> {
    if (this.current?.crawler?.status.state === 'stopping') await this.idle;
    return this.current?.crawler ?? null;
  }

  /** Applies a change to the run, taking the lock for a moment if it has ended. */
  private async change<Result>(work: (run: Run, crawler: Crawler | null) => Promise<Result>): Promise<Result> {
    const fleet = this.current?.run.queues.membership?.name;
    if (fleet)
      throw new UsageError(
        `This is one worker's part of fleet "${fleet}". Watch the fleet to change it, or use "andante fleet".`,
      );
    const crawler = await this.activeCrawler();
    if (crawler && this.current) return work(this.current.run, crawler);
    await this.maintain();
    return this.withLock(async (collection) => {
      const run = requireRun(this.openLastRun(collection), this.dir);
      const { sweeps } = run.queues.localFrontier;
      await sweeps.finish();
      const result = await work(run, null);
      await sweeps.finish();
      collection.db.durably(() => saveRun(run));
      return result;
    });
  }

  private async withLock<Result>(work: (collection: Collection) => Promise<Result>): Promise<Result> {
    const collection = this.reopenForWriting();
    try {
      return await work(collection);
    } finally {
      this.reopenForReading();
      this.announce();
    }
  }

  private hasExpiredCaptures(): boolean {
    return this.collection !== null && pendingPruning(this.collection, this.clock.nowMs()) !== null;
  }

  /** Repairs the collection and applies its retention policy. A writer that is at work has done both. */
  private async maintain(): Promise<void> {
    if (hasLiveWriter(this.dir) || !needsMaintenance(this.dir, this.clock.nowMs())) return;
    this.unpublished.push(...(await this.engine.jobs.maintain(this.dir, this.clock.nowMs())));
  }

  private adoptSecrets(): void {
    this.engine.secrets.adopt({ dir: this.dir, config: this.config ?? {} });
  }

  private tell(event: EngineEvent): void {
    this.engine.events.emit('message', event);
  }

  private openRun(collection: Collection, record: RunRecord): Run {
    const run = openRun(collection, record, {
      ...this.options,
      secrets: this.secrets,
      isAttended: () => this.isAttended,
    });
    run.log.on('decision', (decision) => {
      const { kind, target, text: reason } = decision;
      if (this.isCrawling) this.board?.addDecision(decision);
      else this.unpublished.push(decision);
      if (kind === 'park' && target) this.engine.events.emit('targetParked', { dir: this.dir, target, reason });
    });
    return run;
  }

  private openLastRun(collection: Collection): Run | null {
    const record = lastRun(collection.db);
    return record && this.openRun(collection, record);
  }

  private show(run: Run, crawler: Crawler | null): CurrentRun {
    const figures = new LocalFigures(run, crawler);
    // A worker's updates are also what it reports to its fleet, so they are never brief.
    const isBrief = (): boolean => this.isBrief && !run.queues.membership;
    this.current = { run, crawler, figures, board: new Board(run, figures, isBrief) };
    return this.current;
  }

  private reopenForReading(): Collection {
    this.release();
    this.collection = Collection.openForReading(this.dir);
    const run = this.openLastRun(this.collection);
    if (run) this.show(run, null);
    return this.collection;
  }

  /** What was open stays so if the lock is refused. */
  private reopenForWriting(create = false): Collection {
    const collection = Collection.openForWriting(this.dir, { create });
    this.release();
    this.collection = collection;
    return collection;
  }

  private release(): void {
    this.collection?.close();
    this.collection = null;
    this.current = null;
  }
}
