import { resolve } from 'node:path';
import { Mutex } from 'async-mutex';
import type { QueryCall } from '../analysis/queries.ts';
import { vetConfig, withEnvironment } from '../crawl/state/steering.ts';
import { changesCollection, type Job, type JobResult } from '../protocol/analysis.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import {
  backgroundSchemas,
  commandSchemas,
  dispatch,
  type Handlers,
  type Input,
  type Output,
  querySchemas,
  type RawRequest,
  type RequestName,
  requestSchemas,
} from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import type { EngineEvent, Snapshot } from '../protocol/views.ts';
import { readProxies } from '../settings/proxy-list.ts';
import type { Secrets } from '../settings/secrets.ts';
import { SecretsByCollection, type SecretsListener } from '../settings/secrets-by-collection.ts';
import { readSeeds } from '../settings/seeds.ts';
import { Thread } from '../system/threads.ts';
import { editHandlers } from './edit-handlers.ts';
import type { FleetWatch } from './fleet/watch.ts';
import { JobRunner } from './job-runner.ts';
import { asWorker, type Launch, lastRunAgain, NOTHING_TO_CRAWL, newRun, sameAgain } from './launches.ts';
import { previewSeeds } from './seed-preview.ts';
import { type EngineOptions, Session } from './session.ts';
import type { Board } from './views/board.ts';
import { why } from './views/why.ts';

const RETENTION_EVERY_MS = 86_400_000;
const NOTHING_OPEN: Snapshot = { collection: null, run: null, config: {}, targets: [] };

/** The one implementation of the protocol. The window and the command line are both its clients. */
export class Engine {
  private session: Session | null = null;
  /** A fleet that is on show in place of a collection. */
  private fleet: { watch: FleetWatch; handlers: Partial<Handlers<typeof requestSchemas>> } | null = null;
  private readonly listeners = new Set<(event: EngineEvent) => void>();
  private readonly queries = new Thread<QueryCall, unknown>('query');
  private readonly jobs = new JobRunner((event) => this.emit(event));
  private retentionTimer: NodeJS.Timeout | undefined;
  private readonly mutex = new Mutex();

  private readonly secrets: SecretsByCollection;

  constructor(
    private readonly options: EngineOptions = {},
    onSecrets?: SecretsListener,
  ) {
    this.secrets = new SecretsByCollection(options.secrets, onSecrets);
  }

  subscribe(listener: (event: EngineEvent) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** The run that has just ended was a worker's, and some worker of its fleet has fetched something. */
  get fleetHasFetched(): boolean {
    return this.session?.fleetHasFetched ?? false;
  }

  request<Name extends RequestName>(name: Name, input: Input<Name>): Promise<Output<Name>> {
    return this.handle({ name, input }) as Promise<Output<Name>>;
  }

  /** Commands run one at a time, in order; queries run beside them. */
  async handle(request: RawRequest): Promise<unknown> {
    const { fleet } = this;
    if (fleet && Object.hasOwn(fleet.handlers, request.name)) {
      return dispatch(requestSchemas, fleet.handlers as Handlers<typeof requestSchemas>, request);
    }
    if (Object.hasOwn(querySchemas, request.name))
      return this.queries.call({ dir: fleet?.watch.dir ?? this.opened.dir, request });
    if (Object.hasOwn(backgroundSchemas, request.name)) return dispatch(backgroundSchemas, this.errands, request);
    if (request.name === 'close') await this.jobs.cancel();
    return this.mutex.runExclusive(() => dispatch(commandSchemas, this.commands, request));
  }

  private get opened(): Session {
    if (this.fleet) {
      throw new UsageError(
        'A fleet\'s captures are in its workers\' collections. Merge them with "andante import", and open that.',
      );
    }
    if (!this.session) throw new UsageError('No collection is open.');
    return this.session;
  }

  private get board(): Board {
    const { board, dir } = this.opened;
    if (!board) throw new UsageError(`${dir} has no run yet.`);
    return board;
  }

  private get openSettings(): { dir: string; config: Config } | null {
    const { session } = this;
    return session?.board ? { dir: session.dir, config: session.board.state.record.config } : null;
  }

  private settleSecrets(): void {
    if (this.openSettings) this.secrets.adopt(this.openSettings);
  }

  /** The secrets that a launch brings are the collection's only if the run begins. */
  private async launch(session: Session, launchWith: (secrets: Secrets) => Launch, create = false): Promise<void> {
    const secrets = this.secrets.of(session.dir);
    await secrets.atomically(() => session.launch(launchWith(secrets), create));
    this.secrets.adopt({ dir: session.dir, config: session.board?.state.record.config ?? {} });
  }

  private emit(event: EngineEvent): void {
    for (const listener of this.listeners) listener(event);
  }

  private snapshot(): Snapshot {
    return (this.fleet?.watch ?? this.session)?.snapshot() ?? NOTHING_OPEN;
  }

  private announce(): void {
    this.emit({ type: 'snapshot', snapshot: this.snapshot() });
  }

  /** Closes whatever is open. */
  private async leave(): Promise<void> {
    const { session, fleet } = this;
    clearInterval(this.retentionTimer);
    this.session = null;
    this.fleet = null;
    await this.queries.stop();
    await session?.close();
    await fleet?.watch.close();
  }

  private async watchFleet(redis: string, name: string): Promise<void> {
    if (this.session?.run) throw new UsageError('A crawl is running. Stop it first.');
    const [{ FleetWatch }, { watchHandlers }] = await Promise.all([
      import('./fleet/watch.ts'),
      import('./fleet/watch-handlers.ts'),
    ]);
    const watch = await FleetWatch.open(redis, name, this.secrets.shared, (event) => this.emit(event));
    await this.leave();
    const runJob = (job: Job): Promise<JobResult> =>
      job.type === 'exportUrls' ? this.jobs.call(watch.dir, job) : this.runJob(job);
    this.fleet = { watch, handlers: watchHandlers(watch, runJob) };
    this.announce();
  }

  /** The collection that was open stays open if the new one cannot be. */
  private async switchTo(dir: string, enter: (session: Session) => Promise<void>): Promise<void> {
    if (this.session?.run) throw new UsageError('A crawl is running. Stop it first.');
    const session = new Session(resolve(dir), { ...this.options, secrets: this.secrets.of(dir) }, this.jobs, (event) =>
      this.emit(event),
    );
    try {
      await enter(session);
    } catch (error) {
      await session.close();
      throw error;
    }
    await (this.fleet ? this.leave() : this.session?.close());
    this.session = session;
    clearInterval(this.retentionTimer);
    this.retentionTimer = setInterval(() => {
      this.jobs
        .idle()
        .then(() => this.mutex.runExclusive(async () => this.session?.applyRetention()))
        .catch((error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }));
    }, RETENTION_EVERY_MS).unref();
    this.announce();
    session.flushDecisions();
  }

  private async runJob(job: Job): Promise<JobResult> {
    const session = this.opened;
    const work = (): Promise<JobResult> => this.jobs.call(session.dir, job);
    const alone = async (): Promise<JobResult> => {
      if (session.run)
        throw new UsageError('A crawl is writing to this collection. Stop it first; you can resume it afterwards.');
      return session.standAside(work);
    };
    return this.jobs.exclusively(() => (changesCollection(job) ? this.mutex.runExclusive(alone) : work()));
  }

  private readonly errands: Handlers<typeof backgroundSchemas> = {
    runJob: ({ job }) => this.runJob(job),
    cancelJob: () => this.jobs.cancel(),
    listFleets: async ({ redis }) => {
      const [{ openRedis }, { listFleets }] = await Promise.all([
        import('./fleet/sharing.ts'),
        import('../backend/redis/fleet-store.ts'),
      ]);
      const link = await openRedis(redis, this.secrets.shared);
      return listFleets(link).finally(() => link.close());
    },
    previewSeeds: async ({ urls, config: input }) => {
      const secrets = this.secrets.shared.child();
      const { config, seeds } = await vetConfig({ ...input, seeds: urls });
      return previewSeeds(
        seeds,
        withEnvironment(secrets.extract(config), seeds, secrets),
        secrets,
        this.options.lookup,
      );
    },
  };

  private readonly commands: Handlers<typeof commandSchemas> = {
    snapshot: () => this.snapshot(),
    start: async ({ dir, demo = false, config: input }) => {
      const { config, seeds } = await vetConfig(input);
      if (seeds.length === 0 && !demo) throw new UsageError(NOTHING_TO_CRAWL);
      await this.switchTo(dir, (session) =>
        this.launch(session, (secrets) => newRun(config, seeds, demo, secrets), true),
      );
    },
    crawlAgain: async ({ config: input = {} }) => {
      if (this.opened.run) throw new UsageError('A crawl is running. Stop it first.');
      const { config } = await vetConfig(input);
      await this.launch(this.opened, (secrets) => sameAgain(config, secrets));
      this.announce();
    },
    open: ({ dir, create, reindex }) =>
      this.switchTo(dir, async (session) => {
        if (reindex) await this.jobs.exclusively(() => this.jobs.call(session.dir, { type: 'reindex' }));
        await session.view(create);
      }),
    close: async () => {
      await this.leave();
      this.announce();
    },
    pause: () => this.opened.run?.setPaused(true),
    resume: async ({ config: input = {} }) => {
      const session = this.opened;
      if (session.run?.status.state === 'stopping') await session.stop();
      if (session.run) return session.run.setPaused(false);
      const { config, seeds } = await vetConfig(input);
      await this.launch(session, (secrets) => lastRunAgain(config, seeds, secrets));
      this.announce();
    },
    stop: () => this.opened.stop(),
    ...editHandlers(
      () => this.opened,
      () => this.settleSecrets(),
    ),
    why: ({ url }) => why(this.board, url),
    setRetention: ({ days }) => this.opened.setRetention(days),
    inFlight: () => this.session?.board?.inFlight() ?? [],
    exits: () => this.session?.board?.exits() ?? [],
    missingSecrets: () => {
      const open = this.openSettings;
      return open ? this.secrets.of(open.dir).missing(open.config) : [];
    },
    provideSecrets: ({ values, dir }) => this.secrets.provide(values, dir, this.openSettings),
    readProxies: ({ text }) => readProxies(text),
    joinFleet: async ({ dir, name, config: input }) => {
      const { config, seeds } = await vetConfig(input);
      await this.switchTo(dir, (session) =>
        this.launch(session, (secrets) => asWorker(name, config, seeds, secrets), true),
      );
    },
    watchFleet: ({ redis, name }) => this.watchFleet(redis, name),
    summary: () => this.board.summary(),
    readSeeds: ({ text }) => readSeeds(text),
    checkConfig: async ({ config }) => void (await vetConfig(config)),
  };
}
