import { randomUUID } from 'node:crypto';
import { RedisConnection } from '../../backend/redis/connection.ts';
import { otherWorkersScript } from '../../backend/redis/fleet-scripts.ts';
import { listFleets, openFleet } from '../../backend/redis/fleet-store.ts';
import { SharedLimiter } from '../../backend/redis/shared-limiter.ts';
import { writeMeta } from '../../collection/meta.ts';
import { applyConfig } from '../../crawl/apply-config.ts';
import type { Crawler } from '../../crawl/crawler.ts';
import type { Run } from '../../crawl/run.ts';
import type { Config } from '../../protocol/settings.ts';
import { mergeConfig } from '../../settings/resolve.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { requireUsable, validateConfig, withEnvironment } from '../validate-config.ts';
import type { Board } from '../views/board.ts';
import { FleetMember } from './member.ts';
import { fleetSettings, sortSettings } from './own-settings.ts';
import { FleetWorker } from './worker.ts';

const RECHECK_MS = 3000;
/** Workers that are started together come up in any order. */
const WAIT_FOR_FOUNDER_MS = 5000;

interface JoinRequest {
  name: string;
  given: Config;
  seeds: string[];
  secrets: Secrets;
  /** The collection's last run, which goes on if it was for this same fleet. */
  previous: Run | null;
  newRun(config: Config): Run;
}

/** The first worker back gives failed targets another try, as `resume` does. One that joins others leaves them parked. */
async function unparkIfAlone(member: FleetMember, worker: string): Promise<void> {
  const targets = [...member.parked].flatMap(([target, reason]) => (reason === undefined ? [] : target));
  if (targets.length === 0 || (await member.store.run(otherWorkersScript, { worker })).hasOthers) return;
  await member.control({ event: { type: 'unpark', targets } });
  for (const target of targets) member.parked.delete(target);
}

export function openRedis(url: string, known: Secrets): Promise<RedisConnection> {
  const secrets = known.child();
  const config: Config = secrets.extract({ redis: url });
  secrets.require(config);
  return RedisConnection.open(secrets.reveal(config.redis ?? url));
}

export async function fleetNames(url: string, secrets: Secrets): Promise<string[]> {
  const connection = await openRedis(url, secrets);
  return listFleets(connection).finally(() => connection.close());
}

/** A run's use of Redis: the shared limiter and, for a worker, its fleet's frontier. */
export class RedisBackend {
  private worker: FleetWorker | null = null;
  private limiter: SharedLimiter | null = null;

  constructor(private readonly connection: RedisConnection) {}

  /** Joins a fleet, after founding it if there are seeds and it is not there yet. */
  async join({ name, given: typed, seeds, secrets, previous, newRun }: JoinRequest): Promise<Run> {
    const { connection } = this;
    const named = secrets.extract(typed);
    requireUsable(named, secrets);
    const founding = seeds.length > 0 ? { config: fleetSettings(named) } : null;
    const fleet = await openFleet(connection, name, founding, WAIT_FOR_FOUNDER_MS);
    const given = secrets.extract(typed, fleet.given);
    const earlier = previous?.queues.membership?.fleetId === fleet.id ? previous.queues.membership : null;
    const sorted = sortSettings(given, fleet.given);
    const own = { ...earlier?.own, ...sorted.own };
    const { config: fleetConfig } = await validateConfig(mergeConfig(fleet.config, sorted.changes));
    const config = secrets.extract((await validateConfig({ ...fleetSettings(fleet.config), ...own })).config);
    requireUsable({ ...fleetConfig, ...own }, secrets);

    const run = earlier && previous ? previous : newRun(config);
    const { collection, record, queues, settings, log } = run;
    const workerId = earlier?.workerId ?? randomUUID();
    const membership = { runId: record.id, name, fleetId: fleet.id, workerId, own, queued: 0 };
    queues.membership = membership;
    writeMeta(collection.db, 'enlistment', membership);
    applyConfig(run, config);
    const member = new FleetMember(connection, fleet, run);
    await member.heartbeat();

    const { proxies } = withEnvironment(config, [...seeds, ...queues.fleetSeeds.keys()], secrets);
    if (proxies !== config.proxies) own.proxies = proxies;
    const before = settings.current;
    applyConfig(run, secrets.extract({ ...fleetConfig, ...own }));
    if (Object.keys(sorted.changes).length > 0) {
      const nowGiven = mergeConfig(fleet.given, sorted.changes);
      await member.control({ config: JSON.stringify(fleetConfig), given: JSON.stringify(nowGiven) });
      await member.urls.applySettings(before, queues);
    }
    await member.seeder.add(seeds);
    await unparkIfAlone(member, workerId);
    await member.urls.retryRobots(null);
    log.note('run', `Joined fleet "${name}" in Redis at ${connection.address}.`);
    this.worker = new FleetWorker(run, member, membership, seeds, await member.heartbeat());
    return run;
  }

  limiterFor({ limiter, log, clock }: Pick<Run, 'limiter' | 'log' | 'clock'>): SharedLimiter {
    this.limiter = new SharedLimiter(this.connection, limiter, () => clock.nowMs());
    this.limiter.onDecisions = (decisions) => {
      for (const decision of decisions) log.add(decision);
    };
    this.limiter.isWithheld = () => this.worker?.mustWait ?? false;
    return this.limiter;
  }

  /** Call once the crawler has started. */
  attach({ log }: Pick<Run, 'log'>, crawler: Crawler, board: Board): void {
    const { connection } = this;
    connection.onUnavailable = (reason) => crawler.pauseFor(`${reason}. Nothing is sent until it answers`, RECHECK_MS);
    connection.reconnectListeners.add(() => {
      log.note('run', `Redis at ${connection.address} answers again.`);
      crawler.tryAgain();
    });
    this.worker?.start(crawler, board);
  }

  async close(): Promise<void> {
    this.limiter?.close();
    try {
      await this.worker?.leave();
    } finally {
      this.connection.close();
    }
  }
}
