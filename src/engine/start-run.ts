// The ways in which a run begins: new, as the last one again, resumed, or as a fleet's worker.

import { checkStoredBrowser } from '../browser/find-browser.ts';
import { Collection, hasDatabase, hasLiveWriter } from '../collection/collection.ts';
import { createRun, lastRun, type RunRecord, unparkStoredTargets } from '../collection/runs.ts';
import { seedBatches, seedOrigins, UrlQueries } from '../collection/urls.ts';
import { applyConfig } from '../crawl/apply-config.ts';
import type { SeedBatches } from '../crawl/queues.ts';
import type { Run } from '../crawl/run.ts';
import { startPracticeWeb } from '../demo/server.ts';
import { withPracticeSettings } from '../demo/settings.ts';
import { domainOf, Scope } from '../frontier/scope.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import { mergeConfig, resolveSettings } from '../settings/resolve.ts';
import type { Secrets } from '../settings/secrets.ts';
import { SessionFile } from '../settings/site-sessions.ts';
import type { RedisBackend } from './fleet/redis-backend.ts';
import { requireUsable, validateConfig, withEnvironment } from './validate-config.ts';

export type { SeedBatches };

export const NOTHING_TO_CRAWL = 'There is nothing to crawl. Give at least one URL.';

/** Every second run of the demo finds a sale in its shop, so that there is a change to see. */
const hasSale = (runId: number): boolean => runId % 2 === 0;

export function requireRun(run: Run | null, dir: string): Run {
  if (!run) throw new UsageError(`${dir} has no run to continue. Start a crawl into it first.`);
  return run;
}

/** Throws if the settings need something that is missing, so call it before the collection is touched. */
export function newRunConfig(
  given: Config,
  seeds: string[],
  isDemo: boolean,
  secrets: Secrets,
  stored?: Config,
): Config {
  const named = secrets.extract(given, stored);
  const config = isDemo ? named : withEnvironment(named, seeds, secrets);
  requireUsable(config, secrets);
  return config;
}

/** Zero for a folder in which no run can start, since the attempt says why. */
export function leftQueued(dir: string): number {
  if (!hasDatabase(dir) || hasLiveWriter(dir)) return 0;
  using collection = Collection.openForReading(dir);
  const { db } = collection;
  return new UrlQueries(db, db.lastId('runs')).counts(null).queued;
}

export function requireRedis({ redis }: Config): string {
  if (!redis) throw new UsageError('A worker needs Redis. Give its URL with --redis.');
  return redis;
}

/** Readies one run in a collection that is open for writing, and owns what the run needs beside it until it ends. */
export class RunStarter {
  redis: RedisBackend | null = null;
  private demoServer: Awaited<ReturnType<typeof startPracticeWeb>> | null = null;
  private readonly previous: Run | null;

  /** `moreSeeds` are queued after those that each method is given. */
  constructor(
    private readonly collection: Collection,
    private readonly open: (record: RunRecord) => Run,
    private readonly secrets: Secrets,
    private readonly moreSeeds: SeedBatches,
  ) {
    const record = lastRun(collection.db);
    this.previous = record && open(record);
  }

  /** `config` comes from `newRunConfig`. */
  async startNew(config: Config, seeds: string[], isDemo: boolean, moreSeeds = this.moreSeeds): Promise<Run> {
    const { db } = this.collection;
    if (config.redis) await this.connect(config.redis);
    // On the same port the practice web has the same URLs, so that runs can be compared.
    if (isDemo)
      this.demoServer = await startPracticeWeb({
        port: this.previous?.record.demoPort ?? 0,
        isSale: hasSale((this.previous?.record.id ?? 0) + 1),
      });
    const { port = null, seeds: demoSeeds = [] } = this.demoServer ?? {};
    const signedIn = this.withSessions(
      port === null ? config : withPracticeSettings(config, port),
      demoSeeds.concat(seeds),
    );
    return db.atomically(() => {
      unparkStoredTargets(db);
      return queueSeeds(this.open(createRun(db, signedIn, port)), [demoSeeds, seeds], moreSeeds);
    });
  }

  /** A new run with the last one's seeds, and its settings under `overlay`. */
  async repeatLast(overlay: Config): Promise<Run> {
    const last = this.previous?.record;
    const batches = last && seedBatches(this.collection.db, last.id, true);
    const first = batches?.next().value;
    if (!last || !batches || !first) throw new UsageError(NOTHING_TO_CRAWL);
    if (overlay.browser === undefined) checkStoredBrowser(last.config.browser, this.collection.dir);
    const [{ config }, isDemo] = [await validateConfig(mergeConfig(last.config, overlay)), last.demoPort !== null];
    return this.startNew(newRunConfig(config, first, isDemo, this.secrets, last.config), first, isDemo, batches);
  }

  async resumeLast(overlay: Config, seeds: string[]): Promise<Run> {
    const { collection, secrets } = this;
    const run = requireRun(this.previous, collection.dir);
    const { record } = run;
    const { membership } = run.queues;
    if (membership) return this.joinFleet(membership.name, { redis: membership.own.redis, ...overlay }, seeds);
    if (overlay.browser === undefined) checkStoredBrowser(record.config.browser, collection.dir);
    const config = secrets.extract((await validateConfig(mergeConfig(record.config, overlay))).config, record.config);
    requireUsable(config, secrets);
    if (config.redis) await this.connect(config.redis);
    applyConfig(run, this.withSessions(config, seedOrigins(collection.db, record.id, true).concat(seeds)));
    if (seeds.length > 0) await collection.db.atomically(() => queueSeeds(run, [seeds], this.moreSeeds));
    if (record.demoPort !== null)
      this.demoServer = await startPracticeWeb({ port: record.demoPort, isSale: hasSale(record.id) });
    return run;
  }

  async joinFleet(name: string, given: Config, firstSeeds: string[]): Promise<Run> {
    const { collection, secrets, previous } = this;
    if (given.browser === undefined) checkStoredBrowser(previous?.queues.membership?.own.browser, collection.dir);
    // A worker keeps its whole list, in case Redis loses it.
    const batches = [firstSeeds];
    for await (const batch of this.moreSeeds) batches.push(batch);
    const newRun = (config: Config): Run => this.open(createRun(collection.db, config, null));
    const redis = await this.connect(requireRedis(given));
    return redis.join({ name, given, seeds: batches.flat(), secrets, previous, newRun });
  }

  async close(): Promise<void> {
    await this.demoServer?.close();
    await this.redis?.close();
  }

  /** A `loginUrl` is what puts a stored session to use. It is given to the seeds' targets on the site that was signed in to. */
  private withSessions(config: Config, seeds: string[]): Config {
    const sessions = new SessionFile(this.collection.dir, this.secrets).read();
    if (sessions.size === 0) return config;
    const [scope, targets] = [new Scope(resolveSettings(config)), { ...config.targets }];
    const urls = seeds.map((seed) => new URL(seed));
    for (const url of urls) scope.addSeed(url, true);
    const siteOf = (target: string): string => domainOf(target.replace(/^\*\./, '')) ?? target;
    for (const target of new Set(urls.map((url) => scope.targetOf(url)))) {
      const session = sessions.get(target) ?? [...sessions].find(([name]) => siteOf(name) === siteOf(target))?.[1];
      if (session && targets[target]?.loginUrl === undefined)
        targets[target] = { ...targets[target], loginUrl: session.url };
    }
    return { ...config, targets };
  }

  private async connect(url: string): Promise<RedisBackend> {
    // Loaded only here: without the setting, nothing needs Redis.
    const { openRedis, RedisBackend } = await import('./fleet/redis-backend.ts');
    this.redis = new RedisBackend(await openRedis(url, this.secrets));
    return this.redis;
  }
}

async function queueSeeds(run: Run, ...lists: SeedBatches[]): Promise<Run> {
  async function* batches(): AsyncGenerator<string[]> {
    for (const list of lists) yield* list;
  }
  await run.queues.addSeeds(batches(), true);
  return run;
}
