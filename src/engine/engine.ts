import { EventEmitter } from 'node:events';
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import type { QueryCall } from '../analysis/queries.ts';
import type { CaptureRequest, CaptureResult } from '../capture/request.ts';
import { PRACTICE_SECRETS, withoutPractice } from '../demo/settings.ts';
import { SharedBudgets } from '../pacing/shared-budgets.ts';
import { changesCollection, type Job, type JobResult } from '../protocol/analysis.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import type { Handlers, Input, Output, RawRequest, RequestName } from '../protocol/requests.ts';
import { backgroundSchemas, commandSchemas, dispatch, querySchemas } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import type { Snapshot } from '../protocol/views.ts';
import { checkConfig } from '../settings/check-config.ts';
import { readProxies } from '../settings/proxy-list.ts';
import { SecretsByCollection, type SecretsListener } from '../settings/secrets.ts';
import { checkSeeds, readSeeds } from '../settings/seeds.ts';
import type { SiteSession } from '../settings/site-sessions.ts';
import { systemClock } from '../system/clock.ts';
import { Thread } from '../system/threads.ts';
import { CollectionHandle } from './collection-handle.ts';
import type { EngineEvents, EngineOptions, RunEnd } from './events.ts';
import type { FleetMonitor } from './fleet/monitor.ts';
import { JobRunner } from './job-runner.ts';
import { type RunControl, runHandlers } from './run-handlers.ts';
import { previewSeeds } from './seed-preview.ts';
import { SignIns } from './sign-ins.ts';
import { WriterSocket } from './socket/writer-socket.ts';
import { leftQueued, NOTHING_TO_CRAWL, type SeedBatches } from './start-run.ts';
import { validateConfig, withEnvironment } from './validate-config.ts';
import { watchHandlers } from './watch/watch-handlers.ts';

const RETENTION_EVERY_MS = 86_400_000;
/** Not `editUrls`, since a worker's collection numbers its URLs differently from its fleet. */
const EDITS_OF_FLEET = ['tune', 'edit', 'park', 'unpark', 'addUrls', 'fetchAgain'];
const NOTHING_OPEN: Snapshot = { collection: null, run: null, config: {}, targets: [] };

/** What the engines of one process have in common. */
export interface SharedParts {
  secrets: SecretsByCollection;
  budgets: SharedBudgets;
  /** By target: the sign-ins for a crawl that has no folder yet. */
  sessions: Map<string, SiteSession>;
}

export function sharedParts(options: EngineOptions, onSecrets?: SecretsListener): SharedParts {
  const secrets = new SecretsByCollection(options.secrets, (dir, values) => onSecrets?.(dir, withoutPractice(values)));
  secrets.shared.provide(PRACTICE_SECRETS);
  return { secrets, budgets: new SharedBudgets(), sessions: new Map() };
}

/** Owns the open collection or fleet, its run and its jobs. The window and the command line are both its clients. */
export class Engine extends EventEmitter<EngineEvents> {
  /** At most one of these two is open. */
  private collection: CollectionHandle | null = null;
  private fleet: FleetMonitor | null = null;
  private readonly queries = new Thread<QueryCall, unknown>('query');
  private readonly jobs = new JobRunner((event) => this.emit('message', event));
  private readonly inTurn = pLimit(1);
  private readonly socket = new WriterSocket({
    handle: (request) => this.handle(request),
    runView: () => this.collection?.board?.runView() ?? null,
  });
  private readonly secrets: SecretsByCollection;
  private readonly signIns: SignIns;
  private cancelRetentionTimer = (): void => {};

  constructor(
    private readonly options: EngineOptions = {},
    private readonly shared = sharedParts(options),
  ) {
    super();
    this.secrets = shared.secrets;
    this.signIns = new SignIns(this.secrets, shared.sessions, options, this.inTurn);
    this.on('message', (event) => this.socket.sendEvent(event));
  }

  /** This engine is crawling into its collection, or is about to. */
  get isCrawling(): boolean {
    return Boolean(this.collection?.isCrawling) || this.socket.isListening;
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** Commands run one at a time, in order; queries and background work run beside them. */
  async handle(request: RawRequest): Promise<unknown> {
    const { fleet } = this;
    const isIn = (table: object): boolean => Object.hasOwn(table, request.name);
    if (fleet && isIn(fleet.queries))
      return dispatch(querySchemas, fleet.queries as Handlers<typeof querySchemas>, request);
    if (isIn(querySchemas)) return this.queries.call({ dir: this.control.dir, request });
    if (isIn(backgroundSchemas)) return dispatch(backgroundSchemas, this.background, request);
    const run = (): Promise<unknown> => dispatch(commandSchemas, this.commands, request);
    // A fleet orders its own edits, and a request that waits for Redis must not hold up closing.
    if (fleet && (isIn(this.runCommands) || ['inFlight', 'exits'].includes(request.name))) return run();
    const { collection } = this;
    if (collection?.fleetName && EDITS_OF_FLEET.includes(request.name)) {
      const { fleetName, config, dir } = collection;
      collection.isAttended = true;
      return this.inTurn(async () => {
        const { editThroughWorker } = await import('./fleet/edit-through-worker.ts');
        return editThroughWorker(request, fleetName, config ?? {}, this.secrets.of(dir));
      });
    }
    // A stop takes its turn for as long as requests in flight may take to finish.
    if (collection?.isStopping && ['snapshot', 'why'].includes(request.name)) return run();
    if (request.name === 'close') await Promise.all([this.signIns.finish(false), this.jobs.cancel()]);
    return this.inTurn(run);
  }

  /** Sends a request from outside the queues, such as a browser's, as part of the run that is crawling. */
  async capture(request: Omit<CaptureRequest, 'target'>): Promise<CaptureResult> {
    return this.opened.capture(request);
  }

  /** Sends a snapshot. */
  announce(): void {
    this.collection?.announce();
  }

  /** Opens a collection without repairing or otherwise changing it. */
  read(dir: string): Promise<void> {
    return this.inTurn(() => this.switchTo(dir, async (collection) => collection.read()));
  }

  /** Takes up what another process has written to the open collection. */
  reread(): Promise<void> {
    return this.inTurn(() => {
      if (this.isCrawling) return;
      this.collection?.read();
      this.announce();
    });
  }

  /** Stops the crawl because the process has to end, which is not the user's wish that it stay stopped. */
  interrupt(): Promise<void> {
    return this.inTurn(() => this.collection?.interrupt());
  }

  private get opened(): CollectionHandle {
    if (this.fleet)
      throw new UsageError(
        'A fleet\'s captures are in its workers\' collections. Merge them with "andante import", and open that.',
      );
    if (!this.collection) throw new UsageError('No collection is open.');
    return this.collection;
  }

  private get control(): RunControl {
    return this.fleet ?? this.opened;
  }

  private get openConfig(): { dir: string; config: Config } | null {
    const { dir = '', config } = this.collection ?? {};
    return config ? { dir, config } : null;
  }

  private snapshot(): Snapshot {
    return (this.fleet ?? this.collection)?.snapshot() ?? NOTHING_OPEN;
  }

  private requireNoCrawl(): void {
    if (this.collection?.isCrawling) throw new UsageError('A crawl is running. Stop it first.');
  }

  private async closeOpened(): Promise<void> {
    const control = this.fleet ?? this.collection;
    this.cancelRetentionTimer();
    [this.collection, this.fleet] = [null, null];
    await this.queries.stop();
    await control?.close();
  }

  /** What was open stays open if the new collection cannot be. */
  private async switchTo(dir: string, enter: (collection: CollectionHandle) => Promise<void>): Promise<void> {
    this.requireNoCrawl();
    const collection = new CollectionHandle(resolve(dir), this.options, {
      ...this.shared,
      jobs: this.jobs,
      socket: this.socket,
      events: this,
    });
    try {
      await enter(collection);
    } catch (error) {
      await collection.close();
      throw error;
    }
    await (this.fleet ? this.closeOpened() : this.collection?.close());
    this.collection = collection;
    this.scheduleRetention();
    collection.announce();
  }

  private scheduleRetention(): void {
    const clock = this.options.clock ?? systemClock;
    this.cancelRetentionTimer();
    const apply = (): void => {
      this.scheduleRetention();
      this.jobs
        .idle()
        .then(() => this.inTurn(() => this.collection?.applyRetention()))
        .catch((error: unknown) => this.emit('message', { type: 'failure', message: messageOf(error) }));
    };
    this.cancelRetentionTimer = clock.at(clock.nowMs() + RETENTION_EVERY_MS, apply, { ref: false });
  }

  private async runJob(job: Job): Promise<JobResult> {
    const { fleet, jobs } = this;
    if (fleet && job.type === 'exportUrls') {
      // The job's thread can read a database, but not Redis.
      const rows = job.filter.rows ?? (await fleet.listAll(job.filter));
      return jobs.call(fleet.dir, { ...job, filter: { ...job.filter, rows } });
    }
    const collection = this.opened;
    const work = (): Promise<JobResult> => jobs.call(collection.dir, job);
    return jobs.exclusively(() => (changesCollection(job) ? this.inTurn(() => collection.whileClosed(work)) : work()));
  }

  private readonly background: Handlers<typeof backgroundSchemas> = {
    ...watchHandlers(() => ({ dir: this.opened.dir, secrets: this.secrets, clock: this.options.clock ?? systemClock })),
    runJob: ({ job }) => this.runJob(job),
    checkImport: async ({ paths }) => (await import('../collection/import.ts')).requireRecords(paths),
    leftQueued: ({ dir }) => leftQueued(resolve(dir)),
    cancelJob: () => this.jobs.cancel(),
    signIn: (input) => this.signIns.open(input, this.collection),
    finishSignIn: ({ keeps }) => this.signIns.finish(keeps),
    listFleets: async ({ redis }) => (await import('./fleet/redis-backend.ts')).fleetNames(redis, this.secrets.shared),
    previewSeeds: async ({ urls, config: input }) => {
      const secrets = this.secrets.shared.child();
      const { config, seeds } = await validateConfig({ ...input, seeds: urls });
      return previewSeeds(seeds, withEnvironment(secrets.extract(config), seeds, secrets), secrets, this.options);
    },
  };

  private readonly runCommands = runHandlers(() => this.control);

  private readonly commands: Handlers<typeof commandSchemas> = {
    ...this.runCommands,
    snapshot: () => this.snapshot(),
    outline: () => {
      const { board, dir } = this.control;
      if (!board) throw new UsageError(`${dir} has no run yet. Start a crawl into it first.`);
      return board.outline();
    },
    start: async ({ dir, demo = false, config: input }) => {
      const { config, seeds } = await validateConfig(input);
      if (seeds.length === 0 && !demo) throw new UsageError(NOTHING_TO_CRAWL);
      this.signIns.keepFor(dir, config);
      await this.switchTo(dir, (collection) => collection.start(config, seeds, demo));
    },
    joinFleet: async ({ dir, name, config: input }) => {
      const { config, seeds } = await validateConfig(input);
      await this.switchTo(dir, (collection) => collection.joinFleet(name, config, seeds));
    },
    crawlAgain: ({ config = {} }) => {
      this.requireNoCrawl();
      return this.opened.crawlAgain(config);
    },
    open: ({ dir, create, reindex }) =>
      this.switchTo(dir, async (collection) => {
        if (reindex) await this.jobs.exclusively(() => this.jobs.call(collection.dir, { type: 'reindex' }));
        await collection.open(create);
      }),
    watchFleet: async ({ redis, name }) => {
      this.requireNoCrawl();
      const { FleetMonitor } = await import('./fleet/monitor.ts');
      const fleet = await FleetMonitor.open(redis, name, this.secrets.shared, this);
      await this.closeOpened();
      this.fleet = fleet;
      this.emit('message', { type: 'snapshot', snapshot: fleet.snapshot() });
    },
    close: async () => {
      await this.closeOpened();
      this.emit('message', { type: 'snapshot', snapshot: NOTHING_OPEN });
    },
    queueMissing: ({ urls }) => this.opened.editUrls(async ({ addMissing }) => addMissing(checkSeeds(urls).urls)),
    setRetention: ({ days }) => this.opened.setRetention(days),
    summary: () => this.opened.summary(),
    inFlight: () => (this.fleet ?? this.collection)?.board?.inFlight() ?? [],
    exits: () => (this.fleet ?? this.collection)?.board?.exits() ?? [],
    missingSecrets: ({ config, dir }) => {
      if (config) return (dir === undefined ? this.secrets.shared : this.secrets.of(dir)).missing(checkConfig(config));
      const open = this.openConfig;
      return open ? this.secrets.of(open.dir).missing(open.config) : [];
    },
    provideSecrets: ({ values, dir }) => this.secrets.provide(values, dir, this.openConfig),
    readProxies: ({ text }) => readProxies(text),
    readSeeds: ({ text }) => readSeeds(text),
    checkConfig: async ({ config }) => void (await validateConfig(config)),
  };
}

/** An engine for one run with no monitor. */
export function unattendedEngine(moreSeeds?: SeedBatches): { engine: Engine; ended: Promise<RunEnd> } {
  const engine = new Engine({ unattended: true, isBrief: true, moreSeeds });
  return { engine, ended: new Promise((resolve) => engine.once('runEnded', resolve)) };
}
