// The ways in which a run begins. Each gets the collection, open for writing and tended, and returns the run's state.

import type { Collection } from '../collection/collection.ts';
import { createRun, type RunRecord } from '../collection/runs.ts';
import { seedBatches } from '../collection/urls.ts';
import type { RunState } from '../crawl/state/run-state.ts';
import { applyConfig, requireMeans, vetConfig, withEnvironment } from '../crawl/state/steering.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import { mergeConfig } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import type { Means } from './means.ts';

/** In batches, so that a list of any length fits in memory. */
export type SeedBatches = AsyncIterable<string[]> | Iterable<string[]>;

interface Pad {
  collection: Collection;
  /** The collection's last run. */
  previous: RunState | null;
  means: Means;
  stateOf(record: RunRecord): RunState;
  /** To be queued after those that the launch was given. */
  moreSeeds: SeedBatches;
}

export type Launch = (pad: Pad) => Promise<RunState>;

export const NOTHING_TO_CRAWL = 'There is nothing to crawl. Give at least one URL.';

export function requireRun(state: RunState | null, dir: string): RunState {
  if (!state) throw new UsageError(`${dir} has no run to continue. Start a crawl into it first.`);
  return state;
}

async function queueAll(state: RunState, ...lists: SeedBatches[]): Promise<RunState> {
  for (const list of lists) for await (const batch of list) state.addSeeds(batch);
  return state;
}

/** Throws at once, before the collection is touched, if the settings need something that is missing. */
export function newRun(given: Config, seeds: string[], demo: boolean, secrets: Secrets, stored?: Config): Launch {
  const named = secrets.extract(given, stored);
  const config = demo ? named : withEnvironment(named, seeds, secrets);
  requireMeans(config, secrets);
  return async ({ collection: { db }, previous, means, stateOf, moreSeeds }) => {
    if (config.redis) await means.connect(config.redis);
    // On the same port the practice web has the same URLs, so that runs can be compared.
    const web = demo ? await means.serve(previous?.record.demoPort ?? 0) : null;
    return db.atomically(() =>
      queueAll(stateOf(createRun(db, config, web?.port ?? null)), [web?.seeds ?? [], seeds], moreSeeds),
    );
  };
}

/** A new run with the last one's seeds, and its settings under `overlay`. */
export function sameAgain(overlay: Config, secrets: Secrets): Launch {
  return async (pad) => {
    const last = pad.previous?.record;
    const batches = last && seedBatches(pad.collection.db, last.id, true);
    const first = batches?.next().value;
    if (!last || !batches || !first) throw new UsageError(NOTHING_TO_CRAWL);
    const { config } = await vetConfig(mergeConfig(last.config, overlay));
    return newRun(config, first, last.demoPort !== null, secrets, last.config)({ ...pad, moreSeeds: batches });
  };
}

export function lastRunAgain(overlay: Config, seeds: string[], secrets: Secrets): Launch {
  return async (pad) => {
    const { collection, means, moreSeeds } = pad;
    const state = requireRun(pad.previous, collection.dir);
    const { enlistment, record } = state;
    if (enlistment) return asWorker(enlistment.name, { redis: enlistment.own.redis, ...overlay }, seeds, secrets)(pad);
    const config = secrets.extract((await vetConfig(mergeConfig(record.config, overlay))).config, record.config);
    requireMeans(config, secrets);
    if (config.redis) await means.connect(config.redis);
    await applyConfig(state, config);
    if (seeds.length > 0) await collection.db.atomically(() => queueAll(state, [seeds], moreSeeds));
    if (record.demoPort !== null) await means.serve(record.demoPort);
    return state;
  };
}

export function asWorker(name: string, given: Config, firstSeeds: string[], secrets: Secrets): Launch {
  const { redis } = given;
  if (!redis) throw new UsageError('A worker needs Redis. Give its URL with --redis.');
  return async ({ collection, previous, means, stateOf, moreSeeds }) => {
    const { enlist } = await import('./fleet/enlist.ts');
    // A worker keeps its whole list, in case Redis loses it.
    const batches = [firstSeeds];
    for await (const batch of moreSeeds) batches.push(batch);
    const sharing = await means.connect(redis);
    const newRun = (config: Config): RunState => stateOf(createRun(collection.db, config, null));
    sharing.worker = await enlist({
      connection: sharing.connection,
      name,
      given,
      seeds: batches.flat(),
      secrets,
      previous,
      newRun,
    });
    return sharing.worker.member.state;
  };
}
