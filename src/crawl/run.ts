// A run's parts, whether it is crawling or has ended. Each user names, with Pick, the few that it needs.

import type { Collection } from '../collection/collection.ts';
import { folderWarning } from '../collection/disk.ts';
import {
  type RunRecord,
  readPaceMemory,
  savePaceMemory,
  saveProgress,
  unparkStoredTargets,
} from '../collection/runs.ts';
import { LocalLimiter } from '../pacing/local-limiter.ts';
import { PARKED_BY_USER } from '../protocol/families.ts';
import { plural } from '../protocol/format.ts';
import { PACE_KEYS, type TargetSettings, type Tuning } from '../protocol/settings.ts';
import { overrideOf, RunSettings } from '../settings/resolve.ts';
import { Secrets } from '../settings/secrets.ts';
import { type Clock, systemClock } from '../system/clock.ts';
import { DecisionLog } from './decision-log.ts';
import { ExitStatistics } from './exit-statistics.ts';
import { Queues } from './queues.ts';
import { Statistics } from './statistics.ts';

export interface Run {
  collection: Collection;
  record: RunRecord;
  clock: Clock;
  secrets: Secrets;
  settings: RunSettings;
  log: DecisionLog;
  queues: Queues;
  /** This process's pace for each target. */
  limiter: LocalLimiter;
  statistics: Statistics;
  exitStatistics: ExitStatistics;
}

export interface RunOptions {
  clock?: Clock;
  /** Where the values of named secrets come from. By default, this process's environment. */
  secrets?: Secrets;
  /** Nobody is there to resume a paused target, so it does not keep a crawl alive. */
  unattended?: boolean;
  /** Somebody has come after all. */
  isAttended?(): boolean;
}

const tunings = new WeakMap<TargetSettings, Tuning>();

/** Thousands of targets have the same settings, and so share one object. */
function tuningOf(settings: TargetSettings): Tuning {
  if (!tunings.has(settings)) {
    const pace = Object.fromEntries(PACE_KEYS.map((key) => [key, settings[key]]));
    tunings.set(settings, { ...pace, paused: settings.paused } as Tuning);
  }
  return tunings.get(settings) as Tuning;
}

export function openRun(
  collection: Collection,
  record: RunRecord,
  { clock = systemClock, secrets = new Secrets(), unattended, isAttended }: RunOptions = {},
): Run {
  const { db } = collection;
  const settings = new RunSettings(record.config, record.rulesVersion);
  const log = new DecisionLog(db, record.id, clock);
  const limiter = new LocalLimiter({
    tuningFor: (target) => tuningOf(settings.paceSettings(target)),
    memoryOf(target) {
      const memory = readPaceMemory(db, target);
      return overrideOf(settings.current, target).ignoreRobots ? { ...memory, crawlDelaySeconds: 0 } : memory;
    },
    random: Math.random,
    get unattended() {
      return unattended && !isAttended?.();
    },
  });
  const queues = new Queues(db, record.id, settings, log, clock);
  settings.isOffSite = (target) => !queues.admission.scope.hasTarget(target);
  queues.onSeedTarget = (target) => limiter.retuneTarget(target, clock.nowMs());
  const exitStatistics = new ExitStatistics(db, record.id, settings);
  const statistics = new Statistics(db, record.id, settings, exitStatistics);
  return { collection, record, clock, secrets, settings, log, queues, limiter, statistics, exitStatistics };
}

/** Marks the run as going on, gives what had failed another try, and logs what the user should know at the start. */
export function beginCrawling({ collection, record, queues, limiter, log, secrets, settings }: Run): void {
  const { db, dir } = collection;
  if (record.endReason !== null) log.note('run', 'The crawl was resumed.');
  else if (record.activeMs > 0) log.note('run', 'The crawl was resumed after an interruption.');
  record.endReason = null;
  db.transaction(() => {
    saveProgress(db, record.id, record.activeMs, null);
    queues.localUrls.retryRobots(null);
    queues.retryWalled(null);
    unparkStoredTargets(db, PARKED_BY_USER);
  });
  limiter.unparkFailed();
  const warning = folderWarning(dir);
  if (warning) log.note('warning', warning);
  const { proxies, checkLinks, rate } = settings.current;
  if (checkLinks && rate === null)
    log.note('warning', 'Links to other sites are checked unpaced too. Set a ceiling (--max-rate) to spare them.');
  if (proxies.length > 0) {
    const variable = secrets.variableWith(proxies);
    const source = variable ? `, from the environment variable ${variable}` : '';
    log.note('exit', `Going out by ${plural(proxies.length, 'exit')}${source}. Nothing goes direct.`);
  }
}

/** Writes the figures, paces and decisions that have changed. Call inside a transaction. */
export function saveRun({
  collection,
  statistics,
  exitStatistics,
  limiter,
  log,
  queues,
  clock,
}: Omit<Run, 'record' | 'secrets' | 'settings'>): void {
  for (const target of statistics.save()) savePaceMemory(collection.db, target, limiter.memory(target, clock.nowMs()));
  exitStatistics.save();
  log.save();
  collection.db.onCommit(queues.families.save());
}

/** `reason` is for a park that the user did not ask for. */
export function setParked(
  { limiter, queues, statistics, log, clock }: Pick<Run, 'limiter' | 'queues' | 'statistics' | 'log' | 'clock'>,
  target: string,
  isParked: boolean,
  reason?: string,
): void {
  if (isParked) limiter.park(target, clock.nowMs(), reason);
  else {
    limiter.unpark(target, clock.nowMs());
    queues.localUrls.retryRobots(target);
    queues.retryWalled(target);
  }
  statistics.markChanged(target);
  if (reason === undefined) log.note('user', isParked ? 'You parked it.' : 'You asked for another try.', target);
}
