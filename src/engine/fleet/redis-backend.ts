import { RedisConnection } from '../../backend/redis/connection.ts';
import { listFleets } from '../../backend/redis/fleet-store.ts';
import { SharedLimiter } from '../../backend/redis/shared-limiter.ts';
import type { Crawler } from '../../crawl/crawler.ts';
import type { Run } from '../../crawl/run.ts';
import type { Config } from '../../protocol/settings.ts';
import type { Secrets } from '../../settings/secrets.ts';
import type { Board } from '../views/board.ts';
import type { JoinRequest } from './join.ts';
import { joinFleet } from './join.ts';
import type { FleetWorker } from './worker.ts';

const RECHECK_MS = 3000;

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

  async join(request: JoinRequest): Promise<Run> {
    const { run, worker } = await joinFleet(this.connection, request);
    this.worker = worker;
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
