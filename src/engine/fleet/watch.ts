import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Mutex } from 'async-mutex';
import { type RedisConnection, RedisUnavailableError } from '../../backend/redis/connection.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { Collection } from '../../collection/collection.ts';
import { createRun, saveDecision } from '../../collection/runs.ts';
import { RunState } from '../../crawl/state/run-state.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { Config } from '../../protocol/settings.ts';
import type { EngineEvent, Snapshot } from '../../protocol/views.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { systemClock } from '../../system/clock.ts';
import { MAX_DECISIONS_PER_UPDATE, MAX_TARGETS_PER_UPDATE, UPDATE_EVERY_MS } from '../views/publisher.ts';
import { FleetBoard } from './fleet-board.ts';
import { FleetHistory } from './fleet-history.ts';
import { FleetMember } from './member.ts';
import { openRedis } from './sharing.ts';

/**
 * Follows a fleet for a monitor. Charts, decisions and robots.txt files go into a collection of its own that is
 * thrown away afterwards, so that the usual queries serve them.
 */
export class FleetWatch {
  readonly board: FleetBoard;
  private history: FleetHistory | null = null;
  private readonly changed = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  /** A change takes its turn between two readings of Redis, so that an older answer cannot undo it. */
  readonly mutex = new Mutex();
  private lastPublished = '';
  private isClosed = false;

  private constructor(
    readonly member: FleetMember,
    private readonly emit: (event: EngineEvent) => void,
  ) {
    this.board = new FleetBoard(member);
  }

  static async open(
    redis: string,
    name: string,
    secrets: Secrets,
    emit: (event: EngineEvent) => void,
  ): Promise<FleetWatch> {
    const connection = await openRedis(redis, secrets);
    let watch: FleetWatch | undefined;
    try {
      watch = new FleetWatch(await observer(connection, name, secrets), emit);
      await watch.read();
    } catch (error) {
      await watch?.close();
      connection.close();
      throw error;
    }
    watch.history = new FleetHistory(watch.member, watch.board);
    watch.changed.clear();
    watch.schedule();
    return watch;
  }

  get dir(): string {
    return this.member.state.collection.dir;
  }

  snapshot(): Snapshot {
    const { board, member } = this;
    const { connection, fleet } = member.store;
    return {
      collection: { dir: `redis://${connection.address}`, name: fleet.name },
      run: board.runView(),
      config: member.state.record.config,
      targets: member.targets().map((name) => board.targetView(name)),
    };
  }

  adopt(config: Config): void {
    this.member.config = config;
    this.member.state.reconfigure(config);
    for (const target of [...Object.keys(config.targets ?? {}), ...this.member.targets()]) this.changed.add(target);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.member.store.connection.close();
    await this.mutex.runExclusive(() => {});
    this.member.state.collection.close();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  private schedule(): void {
    if (this.isClosed) return;
    this.timer = setTimeout(() => {
      this.mutex
        .runExclusive(() => this.refresh())
        .then(
          () => this.schedule(),
          (error: unknown) => this.emit({ type: 'failure', message: messageOf(error) }),
        );
    }, UPDATE_EVERY_MS);
  }

  private async read(): ReturnType<FleetBoard['read']> {
    const { member, board } = this;
    const { db, record } = member.state;
    const heartbeat = await member.heartbeat();
    if (JSON.stringify(member.config) !== JSON.stringify(record.config)) this.adopt(member.config);
    const news = await board.read();
    Object.assign(board, { isPaused: heartbeat.isPaused, pagesTried: heartbeat.pagesTried, trouble: null });
    for (const target of [...heartbeat.changed, ...news.changed]) this.changed.add(target);
    db.transaction(() => {
      for (const decision of news.decisions) saveDecision(db, record.id, decision);
    });
    return news;
  }

  private async refresh(): Promise<void> {
    const { board, member, changed } = this;
    const wasInTouch = board.trouble === null;
    const news = await this.read().catch((error: unknown) => {
      if (!(error instanceof RedisUnavailableError)) throw error;
      board.trouble = error.message;
      return { changed: [], decisions: [] };
    });
    if (this.isClosed) return;
    if (wasInTouch !== (board.trouble === null)) for (const target of member.targets()) changed.add(target);
    this.history?.sample(news.changed, systemClock.nowMs());
    const known = new Set(member.targets());
    const names = [...changed].slice(0, MAX_TARGETS_PER_UPDATE);
    for (const name of names) changed.delete(name);
    const { config } = member.state.record;
    const published = JSON.stringify(config);
    this.emit({
      type: 'update',
      run: board.runView(),
      targets: names.filter((name) => known.has(name)).map((name) => board.targetView(name)),
      decisions: news.decisions.slice(-MAX_DECISIONS_PER_UPDATE),
      config: published === this.lastPublished ? undefined : config,
    });
    this.lastPublished = published;
  }
}

async function observer(connection: RedisConnection, name: string, secrets: Secrets): Promise<FleetMember> {
  const fleet = await openFleet(connection, name, null);
  const collection = Collection.openForWriting(mkdtempSync(join(tmpdir(), 'andante-fleet-')), { create: true });
  const state = new RunState(collection, createRun(collection.db, fleet.config, null), secrets);
  state.enlistment = { runId: state.record.id, name, fleetId: fleet.id, workerId: '', own: {}, queued: 0 };
  return new FleetMember(connection, fleet, state);
}
