import type { EventEmitter } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { type RedisConnection, RedisUnavailableError } from '../../backend/redis/connection.ts';
import { controlScript } from '../../backend/redis/fleet-scripts.ts';
import { type Fleet, openFleet } from '../../backend/redis/fleet-store.ts';
import { Collection } from '../../collection/collection.ts';
import { createRun, saveDecision } from '../../collection/runs.ts';
import { applyConfig } from '../../crawl/apply-config.ts';
import { NEVER_MET } from '../../crawl/fetch-again.ts';
import { openRun, type Run } from '../../crawl/run.ts';
import { previewExclusion, type UrlFilter } from '../../frontier/run-urls.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { FINAL_SKIP } from '../../protocol/families.ts';
import { diff } from '../../protocol/patch.ts';
import type { Handlers, Output, querySchemas } from '../../protocol/requests.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Config } from '../../protocol/settings.ts';
import type { Snapshot } from '../../protocol/views.ts';
import { type Secrets, splitSecrets } from '../../settings/secrets.ts';
import type { EngineEvents } from '../events.ts';
import type { EditableUrls, RunControl } from '../run-handlers.ts';
import { validateConfig } from '../validate-config.ts';
import { Board, UPDATE_EVERY_MS } from '../views/board.ts';
import { FleetFigures } from './fleet-figures.ts';
import { FleetHistory } from './fleet-history.ts';
import { FleetMember } from './member.ts';
import { fleetSettings } from './own-settings.ts';
import { openRedis } from './redis-backend.ts';

const MAX_EDIT_TRIES = 20;

/**
 * Follows and steers a fleet. Charts, decisions and robots.txt files go into a collection of its own that is thrown
 * away afterwards, so that the usual queries serve them.
 */
export class FleetMonitor implements RunControl {
  readonly board: Board;
  /** The queries whose answers are in Redis. */
  readonly queries: Partial<Handlers<typeof querySchemas>>;
  private readonly member: FleetMember;
  private readonly figures: FleetFigures;
  private history: FleetHistory | null = null;
  private timer: NodeJS.Timeout | undefined;
  /** An edit comes between two readings of Redis, so that an older answer cannot undo it. */
  private readonly inTurn = pLimit(1);
  private isClosed = false;

  private constructor(
    private readonly connection: RedisConnection,
    private readonly fleet: Fleet,
    private readonly run: Run,
    private readonly events: EventEmitter<EngineEvents>,
  ) {
    run.queues.membership = {
      runId: run.record.id,
      name: fleet.name,
      fleetId: fleet.id,
      workerId: '',
      own: {},
      queued: 0,
    };
    this.member = new FleetMember(connection, fleet, run);
    this.figures = new FleetFigures(this.member, run);
    this.board = new Board(run, this.figures);
    // Updates go out after each reading of Redis instead.
    this.board.stopTimer();
    const { urls } = this.member;
    this.queries = {
      urls: (filter) => urls.list(filter, filter.offset, filter.limit),
      urlCounts: () => urls.countByState(),
      previewExclusion: ({ pattern }) => previewExclusion(pattern, (filter) => urls.each(filter)),
      findings: () => [],
      traps: () => this.figures.traps(),
    };
  }

  static async open(
    redis: string,
    name: string,
    secrets: Secrets,
    events: EventEmitter<EngineEvents>,
  ): Promise<FleetMonitor> {
    const connection = await openRedis(redis, secrets);
    let monitor: FleetMonitor | undefined;
    try {
      const fleet = await openFleet(connection, name, null);
      const collection = Collection.openForWriting(mkdtempSync(join(tmpdir(), 'andante-fleet-')), { create: true });
      const run = openRun(collection, createRun(collection.db, fleet.config, null), { secrets });
      monitor = new FleetMonitor(connection, fleet, run, events);
      await monitor.read();
    } catch (error) {
      await monitor?.close();
      connection.close();
      throw error;
    }
    monitor.follow();
    return monitor;
  }

  get dir(): string {
    return this.run.collection.dir;
  }

  snapshot(): Snapshot {
    return {
      collection: { dir: `redis://${this.connection.address}`, name: this.fleet.name },
      ...this.board.snapshot(),
    };
  }

  pause(): Promise<void> {
    return this.member.control({ isPaused: true });
  }

  async resume(): Promise<void> {
    await this.member.control({ isPaused: false });
    if (this.figures.hasWorkers) return;
    const flags = `--redis redis://${this.connection.address} --name ${this.fleet.name} --out DIR`;
    throw new UsageError(`No worker is running. Start one: andante worker ${flags}`);
  }

  stop(): Promise<void> {
    return this.member.control({ stops: true });
  }

  async editConfig(edit: (config: Config) => Config): Promise<Output<'edit'>> {
    const { settings, queues } = this.run;
    const [before, edited] = await this.inTurn(async () => [settings.current, await this.replaceConfig(edit)] as const);
    await this.member.urls.applySettings(before, queues);
    return edited;
  }

  async setParked(targets: string[], isParked: boolean): Promise<void> {
    await this.member.control({ event: { type: isParked ? 'park' : 'unpark', targets } });
    for (const target of isParked ? [] : targets) await this.member.urls.retryRobots(target);
  }

  editUrls<Result>(edit: (queues: EditableUrls) => Promise<Result>): Promise<Result> {
    const { urls, seeder } = this.member;
    const fetchOneAgain = async (url: string): Promise<string | null> => {
      const found = await urls.find(url);
      if (found?.row.state === 'skipped' && FINAL_SKIP.test(found.row.reason ?? '')) return found.row.reason;
      if (found) await urls.edit(found.row.state === 'queued' ? 'front' : 'retry', [found.row.id]);
      return found ? null : NEVER_MET;
    };
    return edit({
      urls,
      addSeeds: (seeds) => seeder.add(seeds),
      fetchAgain: (all) => Promise.all(all.map(fetchOneAgain)),
    });
  }

  async listAll(filter: UrlFilter): Promise<UrlRow[]> {
    const rows: UrlRow[] = [];
    for await (const row of this.member.urls.each(filter)) rows.push(row);
    return rows;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.connection.close();
    await this.inTurn(() => this.run.collection.close());
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Starts from what Redis holds now, and again if another monitor gets in between. */
  private async replaceConfig(edit: (config: Config) => Config): Promise<Output<'edit'>> {
    for (let tries = 0; tries < MAX_EDIT_TRIES; tries++) {
      const { config: stored } = await openFleet(this.connection, this.fleet.name, null);
      const { config, values } = splitSecrets((await validateConfig(fleetSettings(edit(stored)))).config, { stored });
      const change = { config: JSON.stringify(config), replaces: JSON.stringify(stored) };
      if ((await this.member.store.run(controlScript, change)).isStale) continue;
      this.adopt(config);
      const names = Object.keys(values).join(', ');
      const note = names ? `Secrets are not sent to workers. Each takes ${names} from its own environment.` : undefined;
      return { undo: diff(config, stored), note };
    }
    throw new UsageError("Nothing was changed, because others keep changing the fleet's settings. Try again.");
  }

  private adopt(config: Config): void {
    this.member.config = config;
    applyConfig(this.run, config);
    this.board.markReconfigured(this.run.queues.targets());
  }

  private follow(): void {
    this.history = new FleetHistory(this.run, this.board);
    // What the first reading brought is in the snapshot, and in the database.
    this.board.publish();
    this.board.on('update', (update) => this.events.emit('message', update));
    const schedule = (): void => {
      if (this.isClosed) return;
      this.timer = setTimeout(() => {
        const fail = (error: unknown): boolean =>
          this.events.emit('message', { type: 'failure', message: messageOf(error) });
        this.inTurn(() => this.refresh()).then(schedule, fail);
      }, UPDATE_EVERY_MS);
    };
    schedule();
  }

  /** Returns the targets with new figures. */
  private async read(): Promise<string[]> {
    const { member, figures, board } = this;
    const { collection, record, settings } = this.run;
    const { isPaused, pagesTried, changed: requeued } = await member.heartbeat();
    if (JSON.stringify(member.config) !== JSON.stringify(settings.config)) this.adopt(member.config);
    const { changed, decisions } = await figures.read();
    Object.assign(figures, { isPaused, pagesTried, outage: null });
    board.markChanged([...requeued, ...changed].filter((target) => member.urls.hasTarget(target)));
    collection.db.transaction(() => {
      for (const decision of decisions) saveDecision(collection.db, record.id, decision);
    });
    for (const decision of decisions) board.addDecision(decision);
    return changed;
  }

  private async refresh(): Promise<void> {
    const { figures, board, run } = this;
    const wasReachable = figures.outage === null;
    const changed = await this.read().catch((error: unknown) => {
      if (!(error instanceof RedisUnavailableError)) throw error;
      figures.outage = error.message;
      return [];
    });
    if (this.isClosed) return;
    if (wasReachable !== (figures.outage === null)) board.markChanged(run.queues.targets());
    this.history?.sample(changed, figures.hasWorkers, run.clock.nowMs());
    board.publish();
  }
}
