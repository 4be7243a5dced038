import { SqliteFrontier } from '../backend/local/sqlite-frontier.ts';
import { SqliteUrls } from '../backend/local/sqlite-urls.ts';
import type { Database } from '../collection/database.ts';
import { type FleetMembership, readMeta } from '../collection/meta.ts';
import { RobotsTable } from '../collection/robots-table.ts';
import { wasSeedHostPrivate } from '../collection/runs.ts';
import { seedBatches, seedOrigins } from '../collection/urls.ts';
import { Admission, admissionKey } from '../frontier/admission.ts';
import type { Frontier, NewUrl } from '../frontier/frontier.ts';
import { RobotsRegistry } from '../frontier/robots-registry.ts';
import type { RunUrls, UrlCounts } from '../frontier/run-urls.ts';
import { folderOf } from '../frontier/scope.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import type { RunSettings } from '../settings/resolve.ts';
import type { Clock } from '../system/clock.ts';
import type { SeedHosts } from '../transport/resolver.ts';
import type { DecisionLog } from './decision-log.ts';

const SEEDS_PER_BATCH = 10_000;

/** One run's URLs: the rules that admit them, and the back end that holds them. */
export class Queues implements SeedHosts {
  readonly robots: RobotsRegistry;
  /** The queues in this collection. A fleet's worker keeps only what it has finished here. */
  readonly localFrontier: SqliteFrontier;
  readonly localUrls: SqliteUrls;
  /** The back end in use: the local one, or a fleet's in Redis. */
  frontier: Frontier;
  urls: RunUrls;
  membership: FleetMembership | null;
  /** A fleet's seeds, which are no rows here: one URL for each folder, and whether a user gave it. */
  readonly fleetSeeds = new Map<string, boolean>();
  private loadedAdmission: Admission | null = null;

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly runSettings: RunSettings,
    private readonly log: DecisionLog,
    private readonly clock: Clock,
  ) {
    const membership = readMeta(db, 'enlistment');
    this.membership = membership?.runId === runId ? membership : null;
    this.robots = new RobotsRegistry(new RobotsTable(db, runId));
    this.localFrontier = new SqliteFrontier(db, runId, () => runSettings.current);
    this.localUrls = new SqliteUrls(db, runId, this.localFrontier);
    [this.frontier, this.urls] = [this.localFrontier, this.localUrls];
  }

  get settings(): Settings {
    return this.runSettings.current;
  }

  /** Built on first use, since it reads where the seeds are. */
  get admission(): Admission {
    if (this.loadedAdmission) return this.loadedAdmission;
    const { db, runId, settings } = this;
    const admission = new Admission(
      settings,
      this.robots,
      (trap) => this.log.addTrapped(trap),
      (url, kind, depth) => !this.membership && this.localFrontier.hasAlready(url, kind, depth),
    );
    for (const wasGiven of [true, false]) {
      const batches =
        settings.scope === 'prefix' ? seedBatches(db, runId, wasGiven) : [seedOrigins(db, runId, wasGiven)];
      for (const batch of batches) for (const url of batch) admission.scope.addSeed(new URL(url), wasGiven);
    }
    for (const [url, wasGiven] of this.fleetSeeds) admission.scope.addSeed(new URL(url), wasGiven);
    this.loadedAdmission = admission;
    return admission;
  }

  targetOf(url: string): string {
    return this.admission.scope.targetOf(new URL(url));
  }

  isInScope(url: string): boolean {
    return this.admission.scope.excludes(new URL(url)) === null;
  }

  isSeedHost(host: string): boolean {
    return this.admission.scope.isGivenHost(host);
  }

  wasPrivate(host: string, isPrivateNow: boolean): boolean {
    return wasSeedHostPrivate(this.db, this.runId, host, isPrivateNow);
  }

  targets(): string[] {
    return this.urls.targets();
  }

  /** Over all targets (null), or for one. Away from its fleet, a worker has the counts that it last heard. */
  counts(target: string | null): UrlCounts {
    const counts = this.urls.counts(target);
    if (!this.membership || this.urls !== this.localUrls) return counts;
    const { queued, queuedByTarget = {} } = this.membership;
    if (target === null) return { ...counts, queued };
    return { ...counts, queued: Object.hasOwn(queuedByTarget, target) ? (queuedByTarget[target] ?? 0) : 0 };
  }

  *admitSeeds(urls: string[]): Generator<NewUrl[]> {
    for (let start = 0; start < urls.length; start += SEEDS_PER_BATCH) {
      const batch: NewUrl[] = [];
      for (const url of urls.slice(start, start + SEEDS_PER_BATCH)) this.admitGiven(url, 'page', true, batch);
      yield batch;
    }
  }

  /** Into the local queues. Returns the targets whose queues changed. */
  addSeeds(urls: string[]): string[] {
    const changed = new Set<string>();
    this.db.durably(() => {
      for (const batch of this.admitSeeds(urls))
        for (const target of this.localFrontier.addNow(batch)) changed.add(target);
    });
    return [...changed];
  }

  /** Widens the scope by seeds that are in a fleet's frontier. */
  addFleetSeeds(seeds: Pick<NewUrl, 'url' | 'hops'>[]): void {
    for (const { url: href, hops } of seeds) {
      const url = new URL(href);
      const folder = url.origin + folderOf(url);
      this.fleetSeeds.set(folder, hops === 0 || this.fleetSeeds.get(folder) === true);
      if (this.admission.scope.addSeed(url, hops === 0)) this.admission.forgetSeen();
    }
  }

  /** Queues what a replay lacked, as requisites are: on any host, and without widening the scope. Returns how many. */
  addMissing(urls: string[]): number {
    const batch: NewUrl[] = [];
    this.admission.forgetSeen();
    for (const url of urls)
      this.admitGiven(url, this.isInScope(url) && !this.settings.requisites ? 'page' : 'requisite', false, batch);
    this.localFrontier.addNow(batch.map((url) => ({ ...url, again: true })));
    return batch.filter(({ robotsOrigin, state }) => !robotsOrigin && (state === 'queued' || state === 'waiting'))
      .length;
  }

  /** Puts the URLs not yet fetched to the settings that have replaced `before`. */
  applySettings(before: Settings): void {
    if (admissionKey(before) === admissionKey(this.settings)) this.loadedAdmission?.use(this.settings);
    else {
      this.loadedAdmission = null;
      this.robots.givenUp.clear();
    }
    // A fleet's queues are seen to by the member that made the change.
    if (!this.membership) this.localUrls.applySettings(before, this);
  }

  /** Drops what is in memory for a target that has nothing queued and nothing under way. */
  forget(target: string): void {
    this.localFrontier.forget(target);
    this.robots.forget(target);
  }

  private admitGiven(url: string, kind: UrlKind, isSeed: boolean, into: NewUrl[]): void {
    this.admission.admit({ url, kind, depth: 0, referrerId: null, hops: 0, isSeed }, null, this.clock.nowMs(), into);
  }
}
