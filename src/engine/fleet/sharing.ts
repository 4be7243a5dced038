import { RedisConnection } from '../../backend/redis/connection.ts';
import { SharedLimiter } from '../../backend/redis/shared-limiter.ts';
import type { Run } from '../../crawl/run/run.ts';
import type { RunState } from '../../crawl/state/run-state.ts';
import type { Config } from '../../protocol/settings.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { systemClock } from '../../system/clock.ts';
import type { Board } from '../views/board.ts';
import type { FleetWorker } from './worker.ts';

const RECHECK_MS = 3000;

export function openRedis(url: string, known: Secrets): Promise<RedisConnection> {
  const secrets = known.child();
  const config: Config = secrets.extract({ redis: url });
  secrets.require(config);
  return RedisConnection.open(secrets.reveal(config.redis ?? url));
}

/** A run's use of Redis: the shared budget and, for a worker, its fleet. */
export class Sharing {
  worker: FleetWorker | null = null;
  private limiter: SharedLimiter | null = null;

  constructor(readonly connection: RedisConnection) {}

  /** Call before the run is made, which takes its limiter and frontier from the state. */
  install(state: RunState): void {
    this.limiter = new SharedLimiter(this.connection, state.limiter, systemClock.nowMs);
    this.limiter.onDecisions = (decisions) => {
      for (const decision of decisions) state.decide(decision);
    };
    this.limiter.isWithheld = () => this.worker?.mustWait ?? false;
    state.shared = { limiter: this.limiter, fleet: this.worker?.member ?? null };
  }

  /** Call once the run has started. */
  attach(run: Run, board: Board): void {
    this.connection.onUnavailable = (reason) =>
      run.obstacles.waitOut(`${reason}. Nothing is sent until it answers`, RECHECK_MS);
    this.connection.reconnectListeners.add(() => {
      run.state.note('run', `Redis at ${this.connection.address} answers again.`);
      run.obstacles.tryAgain();
    });
    this.worker?.start(run, board);
  }

  async close(): Promise<void> {
    this.limiter?.close();
    await this.worker?.leave().finally(() => this.connection.close());
    this.connection.close();
  }
}
