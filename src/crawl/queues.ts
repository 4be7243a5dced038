import { setImmediate as nextTurn } from 'node:timers/promises';
import { SqliteFrontier } from '../backend/local/sqlite-frontier.ts';
import { SqliteUrls } from '../backend/local/sqlite-urls.ts';
import type { SweepRules } from '../backend/local/sweeps.ts';
import type { Database } from '../collection/database.ts';
import { FamilyTable } from '../collection/family-table.ts';
import { type FleetMembership, readMeta } from '../collection/meta.ts';
import { RobotsTable } from '../collection/robots-table.ts';
import { wasSeedHostPrivate } from '../collection/runs.ts';
import { groupByTarget } from '../collection/seed-sorter.ts';
import { seedBatches, seedOrigins, seedRedirects } from '../collection/urls.ts';
import { Admission, admissionKey } from '../frontier/admission.ts';
import { Families } from '../frontier/families/families.ts';
import type { Frontier, NewUrl } from '../frontier/frontier.ts';
import { isFresh, isPending } from '../frontier/queue-rules.ts';
import { RobotsRegistry } from '../frontier/robots-registry.ts';
import type { RunUrls, UrlCounts } from '../frontier/run-urls.ts';
import { folderOf } from '../frontier/scope.ts';
import type { Output } from '../protocol/requests.ts';
import type { Settings } from '../protocol/settings.ts';
import { isOnOrigin, isSameAddress, originOf, type UrlKind } from '../protocol/url.ts';
import type { RunSettings } from '../settings/resolve.ts';
import type { Clock } from '../system/clock.ts';
import { literalAddresses, PRIVATE_ADDRESS, privateRefusal, type SeedHosts } from '../transport/resolver.ts';
import type { DecisionLog } from './decision-log.ts';

const SEEDS_PER_BATCH = 10_000;
const FEW_SEEDS = 100;

/** In batches, so that a list of any length fits in memory. */
export type SeedBatches = AsyncIterable<string[]> | Iterable<string[]>;

/** One run's URLs: the rules that admit them, and the back end that holds them. */
export class Queues implements SeedHosts, SweepRules {
  readonly robots: RobotsRegistry;
  readonly families: Families;
  /** The queues in this collection. A fleet's worker keeps only what it has finished here. */
  readonly localFrontier: SqliteFrontier;
  readonly localUrls: SqliteUrls;
  /** The back end in use: the local one, or a fleet's in Redis. */
  frontier: Frontier;
  urls: RunUrls;
  membership: FleetMembership | null;
  /** A fleet's seeds, which are no rows here: one URL for each folder, and whether a user gave it. */
  readonly fleetSeeds = new Map<string, boolean>();
  /** Told of each seed's target, which may have been off-site until then. */
  onSeedTarget: (target: string) => void = () => {};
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
    this.families = new Families(new FamilyTable(db, runId), () => runSettings.current);
    this.localFrontier = new SqliteFrontier(db, runId, this);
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
    const admission = new Admission(settings, {
      robots: this.robots,
      families: this.families,
      hasFirstRules: this.runSettings.rulesVersion === 1,
      isFleet: () => this.membership !== null,
      onTrap: (trap) => this.log.addTrapped(trap),
      onSeedTarget: (target) => settings.checkLinks && this.onSeedTarget(target),
      hasAlready: (url, kind, depth) => !this.membership && this.localFrontier.hasAlready(url, kind, depth),
    });
    const { scope } = admission;
    for (const wasGiven of settings.scope === 'prefix' ? [true, false] : []) {
      for (const batch of seedBatches(db, runId, wasGiven))
        for (const url of batch) scope.addSeed(new URL(url), wasGiven);
    }
    if (settings.scope !== 'prefix') {
      for (const origin of seedOrigins(db, runId, true)) scope.addSeed(new URL(origin), true);
      const others = seedOrigins(db, runId, false).filter((origin) => !scope.touches(new URL(origin)));
      const redirects = others.flatMap((origin) => seedRedirects(db, runId, origin)).sort((a, b) => a.id - b.id);
      for (const { url, source } of redirects) scope.addSeed(new URL(url), false, new URL(source));
    }
    for (const [url, wasGiven] of this.fleetSeeds) admission.scope.addSeed(new URL(url), wasGiven);
    this.loadedAdmission = admission;
    return admission;
  }

  nowMs(): number {
    return this.clock.nowMs();
  }

  targetOf(url: string): string {
    return this.admission.scope.targetOf(new URL(url));
  }

  isInScope(url: string): boolean {
    return this.admission.scope.excludes(new URL(url)) === null;
  }

  /** Whether a redirect leads out of the crawl or to a page that it has, and is more than another spelling of its source. */
  isKnownElsewhere(source: string, { url, state, kind }: NewUrl): boolean {
    const leavesCrawl = state === 'skipped' || kind === 'link';
    return !isSameAddress(source, url) && (leavesCrawl || this.localFrontier.table.find(url) !== undefined);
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
      /** For each origin, or folder if those are the scope, a seed that waits for robots.txt. The others do the same. */
      const waiting = new Map<string, NewUrl>();
      const { scope, maxUrlLength } = this.settings;
      let origin = ' ';
      for (const url of urls.slice(start, start + SEEDS_PER_BATCH)) {
        if (!isOnOrigin(url, origin)) origin = originOf(url);
        const isPlain = url.length <= maxUrlLength && !url.includes('#');
        const place = !isPlain ? '' : scope === 'prefix' ? origin + folderOf(new URL(url)) : origin;
        const alike = waiting.get(place);
        if (alike) batch.push({ ...alike, url });
        else {
          this.admitGiven(url, 'page', true, batch);
          const seed = batch.at(-1) as NewUrl;
          if (isPlain && seed.state === 'waiting') waiting.set(place, seed);
        }
      }
      yield batch;
    }
  }

  /** Into the local queues, with breaks for other work. `isStarting`: the crawl is about to read their robots.txt files. */
  async addSeeds(list: SeedBatches, isStarting = false): Promise<void> {
    for await (const { urls, isLongList } of groupByTarget(list, (url) => this.targetOfSeed(url))) {
      this.addSeedBatch(urls, isStarting && isLongList);
      if (urls.length > FEW_SEEDS) await nextTurn();
    }
  }

  private addSeedBatch(urls: string[], mayBeEarly: boolean): void {
    const { localFrontier, settings } = this;
    // A seed on a further host brings the links to it into scope. A long list comes in batches, and is not worth that.
    const widens = urls.length <= FEW_SEEDS && settings.scope !== 'page' && urls.some((url) => !this.isInScope(url));
    this.db.durably(() => {
      const hadSkipped = this.localUrls.counts(null).skipped > 0 || settings.checkLinks;
      for (const batch of this.admitSeeds(urls)) localFrontier.addSeeds(batch, mayBeEarly);
      if (widens && hadSkipped) localFrontier.sweeps.begin({ type: 'readmit', subject: 'skipped' });
    });
  }

  /** A seed may be what makes its host a target, or part of one. */
  private targetOfSeed(href: string): string {
    const [{ admission }, url] = [this, new URL(href)];
    if (admission.scope.addSeed(url, true)) admission.forgetSeen();
    return admission.scope.targetOf(url);
  }

  /** Widens the scope by seeds that are in a fleet's frontier. */
  addFleetSeeds(seeds: Pick<NewUrl, 'url' | 'hops'>[]): void {
    for (const { url: href, hops } of seeds) {
      const url = new URL(href);
      const folder = url.origin + folderOf(url);
      this.fleetSeeds.set(folder, hops === 0 || this.fleetSeeds.get(folder) === true);
      if (this.admission.scope.addSeed(url, hops === 0)) this.admission.forgetSeen();
      if (this.settings.checkLinks) this.onSeedTarget(this.targetOf(href));
    }
  }

  /** Queues what a replay lacked, as requisites are: on any host, and without widening the scope. */
  addMissing(urls: string[]): Output<'queueMissing'> {
    const [batch, refused]: [NewUrl[], Output<'queueMissing'>['refused']] = [[], []];
    this.admission.forgetSeen();
    for (const url of urls) {
      const reason = this.privateReason(url);
      if (reason) refused.push({ url, reason });
      else this.admitGiven(url, this.isInScope(url) && !this.settings.requisites ? 'page' : 'requisite', false, batch);
    }
    this.localFrontier.addNow(batch.map((url) => ({ ...url, again: true })));
    let added = 0;
    for (const found of batch.filter(({ robotsOrigin }) => !robotsOrigin)) {
      const entry = isFresh(found) ? (this.localFrontier.table.find(found.url) ?? found) : found;
      if (isPending(entry)) added++;
      else refused.push({ url: found.url, reason: entry.reason ?? entry.state });
    }
    return { added, refused };
  }

  /** Why no connection would be made for this URL, as far as is known without asking a name server. */
  privateReason(href: string): string | null {
    const { hostname, origin } = new URL(href);
    if (this.settings.allowPrivate || this.isSeedHost(hostname)) return null;
    const earlier = [this.localFrontier.table.find(href), this.robots.givenUp.get(origin)];
    const known = earlier.find((one) => one?.reason?.startsWith(PRIVATE_ADDRESS));
    return known?.reason ?? privateRefusal(literalAddresses(hostname) ?? []);
  }

  /** Holds or releases a family's URLs, after the crawl has changed its mind about it. */
  reviewFamily(family: number): void {
    if (!this.membership) this.localFrontier.sweeps.begin({ type: 'family', subject: family });
  }

  /** Gives the URLs that failed at a login wall one more try, on targets for which the user has a session. */
  retryWalled(target: string | null): void {
    const { table, sweeps } = this.localFrontier;
    if (!this.membership && table.hasWalled()) sweeps.begin({ type: 'retry-walled', subject: target ?? '' });
  }

  /** Fails all that a target has left, unless any of it is a page. */
  failIfOnlyRequisites(target: string, reason: string): void {
    const { table, sweeps } = this.localFrontier;
    const sweep = { type: 'give-up', subject: target, reason } as const;
    if (!sweeps.isUnderWay(sweep) && table.hasOnlyRequisites(target)) sweeps.begin(sweep);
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
