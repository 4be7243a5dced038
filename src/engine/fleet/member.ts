import type { RedisConnection } from '../../backend/redis/connection.ts';
import {
  controlScript,
  type FleetControl,
  type Heartbeat,
  heartbeatScript,
} from '../../backend/redis/fleet-scripts.ts';
import { type Fleet, FleetStore } from '../../backend/redis/fleet-store.ts';
import { RedisFrontier } from '../../backend/redis/redis-frontier.ts';
import { RedisUrls } from '../../backend/redis/redis-urls.ts';
import { type FleetEvent, type Parking, RENEW_EVERY_MS, type RobotsEvent } from '../../backend/redis/script.ts';
import { Seeder } from '../../backend/redis/seeder.ts';
import { type Run, setParked } from '../../crawl/run.ts';
import type { Config } from '../../protocol/settings.ts';
import { systemClock } from '../../system/clock.ts';

/** What a worker and a monitor have in common: a run whose queues are in Redis, kept up with the fleet's seeds, rules and counts. */
export class FleetMember {
  readonly store: FleetStore;
  readonly frontier: RedisFrontier;
  readonly urls: RedisUrls;
  readonly seeder: Seeder;
  /** The targets that are parked for the whole fleet, each with its reason unless the user parked it. */
  readonly parked = new Map<string, string | undefined>();
  /** The fleet's settings, as last heard. */
  config: Config;
  private readonly changed = new Set<string>();
  private changes = 0;
  private configVersion = -1;
  private renewedAtMs = 0;

  constructor(
    connection: RedisConnection,
    fleet: Fleet,
    private readonly run: Run,
  ) {
    const { collection, settings, queues, clock } = run;
    this.config = fleet.config;
    this.store = new FleetStore(
      connection,
      fleet,
      () => settings.current,
      (event) => this.learn(event),
    );
    this.frontier = new RedisFrontier(
      this.store,
      (outcomes, alongside) =>
        collection.db.transaction(() => {
          for (const outcome of outcomes) {
            queues.localFrontier.record(outcome);
            if (outcome.lease?.isSeed) queues.addFleetSeeds(outcome.links.filter(({ isSeed }) => isSeed));
          }
          alongside();
        }),
      () => clock.nowMs(),
    );
    this.urls = new RedisUrls(this.store, this.frontier);
    this.seeder = new Seeder(this.store, async (urls) => {
      for (const batch of queues.admitSeeds(urls)) {
        queues.addFleetSeeds(batch.filter(({ isSeed }) => isSeed));
        await this.frontier.add(batch);
      }
    });
    [queues.frontier, queues.urls] = [this.frontier, this.urls];
    connection.reconnectListeners.add(() => {
      // The server may have lost its last writes. Their pages are fetched again, and their links must not be passed over.
      queues.admission.forgetSeen();
      this.changes = 0;
      this.configVersion = -1;
      this.renewedAtMs = 0;
    });
  }

  /** Hears all that is new. `changed` names the targets whose queues have changed, or that were parked or unparked. */
  async heartbeat(): Promise<Heartbeat & { changed: string[] }> {
    for (;;) {
      const renews = systemClock.nowMs() - this.renewedAtMs > RENEW_EVERY_MS;
      const { changes, configVersion } = this;
      const heldIds = renews ? this.frontier.heldIds : [];
      const heartbeat = await this.store.run(heartbeatScript, { changes, configVersion, heldIds });
      if (renews) this.renewedAtMs = systemClock.nowMs();
      this.store.readEvents(heartbeat.events);
      this.urls.updateCounts(heartbeat);
      for (const { name } of heartbeat.targets) this.changed.add(name);
      if (heartbeat.config !== undefined) this.config = JSON.parse(heartbeat.config) as Config;
      ({ changes: this.changes, configVersion: this.configVersion } = heartbeat);
      if (heartbeat.hasMore) continue;
      const changed = [...this.changed];
      this.changed.clear();
      return { ...heartbeat, changed };
    }
  }

  async control(change: FleetControl): Promise<void> {
    await this.store.run(controlScript, change);
  }

  private learn(event: FleetEvent): void {
    if (event.type === 'seeds') this.run.queues.addFleetSeeds(event.seeds);
    else if (event.type === 'robots') this.learnRobots(event);
    else this.learnParking(event);
  }

  private learnParking({ type, targets, reason }: Parking): void {
    const { run, parked } = this;
    for (const target of targets) {
      setParked(run, target, type === 'park', reason);
      if (type === 'park') parked.set(target, reason);
      else parked.delete(target);
      if (this.urls.hasTarget(target)) this.changed.add(target);
    }
  }

  private learnRobots({ origin, target, state, reason = '', file, atMs }: RobotsEvent): void {
    const { queues, limiter, clock } = this.run;
    const { robots, admission } = queues;
    if (state !== 'queued') robots.giveUp(origin, { state, reason });
    else if (!file) robots.keepOldCopy(origin, atMs);
    else {
      const body = Buffer.from(file.base64, 'base64');
      robots.learn(origin, body, atMs);
      robots.store.save(origin, target, file.status ?? null, body, atMs);
      const seconds = admission.ignoresRobots(target) ? 0 : robots.crawlDelaySeconds(target);
      limiter.apply({ type: 'crawl-delay', target, seconds }, clock.nowMs());
    }
  }
}
