import { SqliteFrontier } from '../../backend/local/sqlite-frontier.ts';
import { SqliteUrls } from '../../backend/local/sqlite-urls.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import { type Enlisted, readMeta } from '../../collection/meta.ts';
import { RobotsTable } from '../../collection/robots-table.ts';
import { type RunRecord, saveConfig, saveDecision } from '../../collection/runs.ts';
import { countUrls, listTargets, seedBatches, seedOrigins } from '../../collection/urls.ts';
import { Admission } from '../../frontier/admission.ts';
import type { Frontier, NewUrl } from '../../frontier/frontier.ts';
import { admissionKey } from '../../frontier/readmit.ts';
import { RobotsRegistry } from '../../frontier/robots-registry.ts';
import type { UrlCounts } from '../../frontier/run-urls.ts';
import { folderOf } from '../../frontier/scope.ts';
import type { Limiter, PaceMemory } from '../../pacing/limiter.ts';
import { LocalLimiter } from '../../pacing/local-limiter.ts';
import { type Config, type Settings, type TargetSettings, type Tuning, tuningSchema } from '../../protocol/settings.ts';
import type { Decision } from '../../protocol/views.ts';
import { overrideOf, resolveSettings, targetSettings } from '../../settings/resolve.ts';
import { Secrets } from '../../settings/secrets.ts';
import { systemClock } from '../../system/clock.ts';
import type { SeedHosts } from '../../transport/address-guard.ts';
import { admitSeeds, admitWanted } from './given-urls.ts';
import { Statistics } from './statistics.ts';
import { TrapLog } from './trap-log.ts';

const tunings = new WeakMap<TargetSettings, Tuning>();

/** Thousands of targets have the same settings, and so share one object. */
function tuningOf(settings: TargetSettings): Tuning {
  if (!tunings.has(settings)) tunings.set(settings, tuningSchema.parse(settings));
  return tunings.get(settings) as Tuning;
}

export interface KeepsTargets {
  /** Drops what it keeps in memory for a target that has nothing queued and nothing under way. */
  forget(target: string): void;
}

interface SharedParts {
  limiter: Limiter & KeepsTargets;
  fleet: { frontier: Frontier; counts(target: string | null): UrlCounts; targets(): string[] } | null;
}

/** One run's settings, queues, pace and figures. It sends nothing, so it serves a finished run as well. */
export class RunState {
  settings: Settings;
  readonly db: Database;
  /** The queues in this collection. A fleet's worker leaves them empty. */
  readonly frontier: SqliteFrontier;
  readonly urls: SqliteUrls;
  readonly robots: RobotsRegistry;
  readonly limiter: LocalLimiter;
  readonly statistics: Statistics;
  /** Set while the run crawls with Redis: the stand-ins for its own limiter and, in a fleet, its own queues. */
  shared: SharedParts | null = null;
  enlistment: Enlisted | null;
  /** A fleet's seeds, which are no rows here: one URL for each folder, and whether a user gave it. */
  readonly sharedSeeds = new Map<string, boolean>();
  onDecision: (decision: Decision) => void = () => {};
  private loadedAdmission: Admission | null = null;
  private unsavedDecisions: Decision[] = [];
  private readonly traps = new TrapLog((text) => this.note('warning', text));

  constructor(
    readonly collection: Collection,
    readonly record: RunRecord,
    readonly secrets = new Secrets(),
    unattended = false,
  ) {
    const { db } = collection;
    this.db = db;
    const enlistment = readMeta(db, 'enlistment');
    this.enlistment = enlistment?.runId === record.id ? enlistment : null;
    this.settings = resolveSettings(record.config);
    this.frontier = new SqliteFrontier(db, record.id, () => this.settings);
    this.urls = new SqliteUrls(db, record.id, this.frontier);
    this.robots = new RobotsRegistry(new RobotsTable(db, record.id));
    this.statistics = new Statistics(db, record.id);
    this.limiter = new LocalLimiter({
      tuningFor: (target) => tuningOf(targetSettings(this.settings, target)),
      memoryOf: (target) => this.paceMemory(target),
      random: Math.random,
      unattended,
    });
  }

  /** The limiter that grants this run's permits. */
  get targetLimiter(): Limiter {
    return this.shared?.limiter ?? this.limiter;
  }

  /** The frontier that this run's leases come from. */
  get queues(): Frontier {
    return this.shared?.fleet?.frontier ?? this.frontier;
  }

  /** Over all targets (null), or for one. */
  counts(target: string | null): UrlCounts {
    if (this.shared?.fleet) return this.shared.fleet.counts(target);
    const counts = countUrls(this.db, this.record.id, target);
    if (!this.enlistment) return counts;
    const { queued, queuedByTarget = {} } = this.enlistment;
    return {
      ...counts,
      queued: target === null ? queued : Object.hasOwn(queuedByTarget, target) ? (queuedByTarget[target] ?? 0) : 0,
    };
  }

  targets(): string[] {
    return this.shared?.fleet?.targets() ?? listTargets(this.db, this.record.id);
  }

  /** Built on first use, since it reads where the seeds are. */
  get admission(): Admission {
    if (this.loadedAdmission) return this.loadedAdmission;
    const admission = new Admission(
      this.settings,
      this.robots,
      (trap) => this.traps.add(trap),
      (url, kind, depth) => !this.enlistment && this.frontier.hasAlready(url, kind, depth),
    );
    const { db, record, settings } = this;
    for (const wasGiven of [true, false]) {
      const batches =
        settings.scope === 'prefix' ? seedBatches(db, record.id, wasGiven) : [seedOrigins(db, record.id, wasGiven)];
      for (const batch of batches) for (const url of batch) admission.scope.addSeed(new URL(url), wasGiven);
    }
    for (const [url, wasGiven] of this.sharedSeeds) admission.scope.addSeed(new URL(url), wasGiven);
    this.loadedAdmission = admission;
    return admission;
  }

  readonly seedHosts: SeedHosts = {
    isSeedHost: (host) => this.admission.scope.isGivenHost(host),
    wasPrivate: (host, isPrivateNow) => {
      const sql = 'SELECT was_private AS flag FROM seed_hosts WHERE run_id = ? AND host = ?';
      const known = this.db.get<{ flag: number }>(sql, this.record.id, host);
      if (!known) this.db.run('INSERT INTO seed_hosts VALUES (?, ?, ?)', this.record.id, host, Number(isPrivateNow));
      return known ? known.flag === 1 : isPrivateNow;
    },
  };

  /** Returns the targets whose queues changed. */
  addSeeds(urls: string[]): string[] {
    const changed = new Set<string>();
    this.db.durably(() => {
      for (const batch of admitSeeds(this.admission, urls))
        for (const target of this.frontier.addNow(batch)) changed.add(target);
    });
    return [...changed];
  }

  /** Widens the scope by seeds that are in a fleet's frontier. */
  rememberSeeds(seeds: Pick<NewUrl, 'url' | 'hops'>[]): void {
    for (const { url: href, hops } of seeds) {
      const url = new URL(href);
      const folder = url.origin + folderOf(url);
      this.sharedSeeds.set(folder, hops === 0 || this.sharedSeeds.get(folder) === true);
      if (this.admission.scope.addSeed(url, hops === 0)) this.admission.forgetSeen();
    }
  }

  /** Queues what a replay was missing. Returns the URLs that are now to be fetched. */
  addWanted(urls: string[]): string[] {
    const batch = admitWanted(this.admission, urls, this.settings.requisites);
    this.frontier.addNow(batch.map((url) => ({ ...url, again: true })));
    return batch
      .filter(({ robotsOrigin, state }) => robotsOrigin === '' && (state === 'queued' || state === 'waiting'))
      .map(({ url }) => url);
  }

  /** Saves new settings, and puts the queued and skipped URLs before them if they screen differently. */
  reconfigure(config: Config): void {
    const [before, nowMs] = [this.settings, systemClock.nowMs()];
    this.settings = resolveSettings(config);
    this.record.config = config;
    this.limiter.retune(nowMs);
    const readmits = admissionKey(before) !== admissionKey(this.settings);
    if (readmits) this.loadedAdmission = null;
    else this.loadedAdmission?.use(this.settings);
    this.db.durably(() => {
      saveConfig(this.db, this.record.id, config);
      // A fleet's queues are seen to by the member that made the change.
      if (readmits) this.robots.givenUp.clear();
      if (!this.enlistment) this.urls.applySettings(before, this);
    });
  }

  setParked(target: string, isParked: boolean): void {
    if (isParked) this.limiter.park(target, systemClock.nowMs());
    else {
      this.limiter.unpark(target, systemClock.nowMs());
      this.urls.retryRobots(target);
    }
    this.statistics.markChanged(target);
    this.note('user', isParked ? 'You parked it.' : 'You asked for another try.', target);
  }

  decide(decision: Decision): void {
    this.unsavedDecisions.push(decision);
    this.onDecision(decision);
  }

  note(kind: Decision['kind'], text: string, target: string | null = null): void {
    this.decide({ atMs: systemClock.nowMs(), target, kind, text, rate: null, limit: null });
  }

  /** Call inside a transaction. */
  save(): void {
    const { db, record } = this;
    for (const target of this.statistics.save()) {
      const memory = JSON.stringify(this.limiter.memory(target, systemClock.nowMs()));
      db.run('INSERT OR REPLACE INTO pace_memories VALUES (?, ?)', target, memory);
    }
    for (const decision of this.unsavedDecisions) saveDecision(db, record.id, decision);
    const savedCount = this.unsavedDecisions.length;
    db.onCommit(() => this.unsavedDecisions.splice(0, savedCount));
    this.traps.save(db, record.id);
  }

  private paceMemory(target: string): PaceMemory {
    const row = this.db.get<{ memory: string }>('SELECT memory FROM pace_memories WHERE target = ?', target);
    const memory = JSON.parse(row?.memory ?? '{}') as PaceMemory;
    return overrideOf(this.settings, target).ignoreRobots ? { ...memory, crawlDelaySeconds: 0 } : memory;
  }
}
