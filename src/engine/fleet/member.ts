import { setTimeout as sleep } from 'node:timers/promises';
import type { Fact, Parking } from '../../backend/redis/facts.ts';
import {
  COUNTED_STATES,
  type Pulse,
  pulseScript,
  type Steering,
  steerScript,
} from '../../backend/redis/fleet-scripts.ts';
import { type Fleet, FleetStore } from '../../backend/redis/fleet-store.ts';
import { FleetUrls } from '../../backend/redis/fleet-urls.ts';
import type { RedisLink } from '../../backend/redis/link.ts';
import { RedisFrontier } from '../../backend/redis/redis-frontier.ts';
import { RENEW_EVERY_MS } from '../../backend/redis/script.ts';
import type { UrlCounts } from '../../collection/urls.ts';
import type { RunState } from '../../crawl/state/run-state.ts';
import { screeningOf } from '../../frontier/rejudge.ts';
import type { Config, Settings } from '../../protocol/settings.ts';
import type { UrlState } from '../../protocol/url.ts';
import { systemClock } from '../../system/clock.ts';
import { Seeder } from './seeder.ts';

export const PULSE_EVERY_MS = 200;

function toCounts([queued = 0, waiting = 0, retrying = 0, done = 0, failed = 0, skipped = 0]: number[]): UrlCounts {
  return { queued: queued + waiting + retrying, waiting, done, failed, skipped };
}

/** What a worker and a monitor have in common: a run state that keeps up with the fleet's seeds, rules and counts. */
export class FleetMember {
  readonly store: FleetStore;
  readonly frontier: RedisFrontier;
  readonly urls: FleetUrls;
  readonly seeder: Seeder;
  /** The targets that are parked for the whole fleet, each with its reason unless the user parked it. */
  readonly parked = new Map<string, string | undefined>();
  /** The fleet's settings, as last heard. */
  config: Config;
  private readonly countsByTarget = new Map<string, UrlCounts>();
  private readonly changed = new Set<string>();
  private totals: number[] = [];
  private changes = 0;
  private configVersion = -1;
  private renewedAtMs = 0;

  constructor(
    link: RedisLink,
    fleet: Fleet,
    readonly state: RunState,
  ) {
    this.config = fleet.config;
    this.store = new FleetStore(
      link,
      fleet,
      () => state.settings,
      (fact) => this.learn(fact),
    );
    this.urls = new FleetUrls(this.store);
    this.frontier = new RedisFrontier(
      this.store,
      (outcomes, alongside) =>
        state.db.transaction(() => {
          for (const outcome of outcomes) {
            state.frontier.record(outcome);
            if (outcome.lease?.isSeed) state.rememberSeeds(outcome.links.filter(({ isSeed }) => isSeed));
          }
          alongside();
        }),
      systemClock.nowMs,
    );
    this.seeder = new Seeder(this.store, this.frontier, state);
    link.reconnectListeners.add(() => {
      // The server may have lost its last writes. Their pages are fetched again, and their links must not be passed over.
      state.admission.forgetSeen();
      this.changes = 0;
      this.configVersion = -1;
      this.renewedAtMs = 0;
    });
  }

  counts(target: string | null): UrlCounts {
    return target === null ? toCounts(this.totals) : (this.countsByTarget.get(target) ?? toCounts([]));
  }

  countByState(): Partial<Record<UrlState, number>> {
    return Object.fromEntries(COUNTED_STATES.map((name, index) => [name, this.totals[index] ?? 0]));
  }

  targets(): string[] {
    return [...this.countsByTarget.keys()];
  }

  /** Hears all that is new. `changed` names the targets whose queues have changed, or that were parked or unparked. */
  async pulse(): Promise<Pulse & { changed: string[] }> {
    for (;;) {
      const renews = systemClock.nowMs() - this.renewedAtMs > RENEW_EVERY_MS;
      const { changes, configVersion } = this;
      const heldIds = renews ? [...this.frontier.heldIds] : [];
      const pulse = await this.store.run(pulseScript, { changes, configVersion, heldIds });
      if (renews) this.renewedAtMs = systemClock.nowMs();
      this.store.facts.read(pulse.facts);
      for (const { name, counts } of pulse.targets) {
        this.countsByTarget.set(name, toCounts(counts));
        this.changed.add(name);
      }
      if (pulse.config !== undefined) this.config = JSON.parse(pulse.config) as Config;
      ({ totals: this.totals, changes: this.changes, configVersion: this.configVersion } = pulse);
      if (pulse.hasMore) continue;
      const changed = [...this.changed];
      this.changed.clear();
      return { ...pulse, changed };
    }
  }

  async steer(steering: Steering): Promise<void> {
    await this.store.run(steerScript, steering);
  }

  /** Brings the queues into line with settings that this member has just changed, and told the fleet of. */
  async requeue(before: Settings): Promise<void> {
    const { state } = this;
    const reorders = before.order !== state.settings.order;
    if (reorders || screeningOf(before) !== screeningOf(state.settings)) {
      // Until the workers have heard, they go on adding links by the old rules.
      await sleep(PULSE_EVERY_MS * 4);
      await this.urls.rescreen(state.admission, reorders);
    }
    const sitemaps = state.settings.sitemaps && !before.sitemaps ? state.knownSitemaps() : [];
    if (sitemaps.length > 0) await this.frontier.add(sitemaps);
  }

  private learn(fact: Fact): void {
    const { state } = this;
    if (fact.type === 'seeds') state.rememberSeeds(fact.seeds);
    else if (fact.type === 'robots') this.learnRobots(fact);
    else this.learnParking(fact);
  }

  private learnParking({ type, targets, reason }: Parking): void {
    const { state, parked } = this;
    for (const target of targets) {
      if (reason === undefined) state.setParked(target, type === 'park');
      else {
        state.limiter.park(target, systemClock.nowMs(), reason);
        state.statistics.markChanged(target);
      }
      if (type === 'park') parked.set(target, reason);
      else parked.delete(target);
      if (this.countsByTarget.has(target)) this.changed.add(target);
    }
  }

  private learnRobots({
    origin,
    target,
    state: release,
    reason = '',
    file,
    atMs,
  }: Extract<Fact, { type: 'robots' }>): void {
    const { robots, admission, limiter } = this.state;
    if (release !== 'queued') robots.close(origin, { state: release, reason });
    else if (!file) robots.keepOldCopy(origin, atMs);
    else {
      const body = Buffer.from(file.base64, 'base64');
      robots.learn(origin, body, atMs);
      robots.save(origin, target, file.status ?? null, body, atMs);
      const seconds = admission.ignoresRobots(target) ? 0 : robots.crawlDelaySeconds(target);
      limiter.apply({ type: 'crawl-delay', target, seconds }, systemClock.nowMs());
    }
  }
}
