// The commands that steer a crawl from another process.
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { Collection, hasLiveWriter } from '../collection/collection.ts';
import { WriterGoneError } from '../engine/socket/writer-client.ts';
import type { SeedBatches } from '../engine/start-run.ts';
import { applyChanges, findTarget, withChanges } from '../engine/steering.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatCount, formatRate, plural } from '../protocol/format.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { resolveSettings, targetSettings } from '../settings/resolve.ts';
import { secretNamesIn } from '../settings/secrets.ts';
import { quoted, warn } from '../system/process.ts';
import { addCrawlFlags, asFlag, type CrawlFlags, configFrom } from './crawl-flags.ts';
import { EXIT, say, toJson, writeLines } from './output.ts';
import { type Client, connectToCrawl, liveOrStopped, unreachable, withRun } from './reach-crawl.ts';

/** How long `stop` waits for the crawl to let go of the collection, before it says that it is stopping. */
const STOP_WAIT_MS = 250;
const LISTED_REFUSALS = 20;

/** As `withRun`, for work that has to write. */
function steering<Result>(dir: string, work: (client: Client, isLive: boolean) => Promise<Result>): Promise<Result> {
  return withRun(dir, (client, isLive) => {
    if (!isLive && hasLiveWriter(dir)) throw new Error(`${unreachable(dir)} Nothing was changed.`);
    return work(client, isLive);
  });
}

export async function changeSettings(
  client: Client,
  dir: string,
  changes: Config,
  target: string | null = null,
): Promise<void> {
  const { config: before } = await client.request('outline', {});
  const after = withChanges(before, changes, target, asFlag);
  // The crawl's own process has another environment.
  const named = [...secretNamesIn(changes)].flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []));
  if (named.length > 0)
    await client.request('provideSecrets', { values: Object.fromEntries(named), dir: resolve(dir) });
  const { note } = await applyChanges(client, before, after);
  if (note) warn(note);
  const ceilingOf = (config: Config) => targetSettings(resolveSettings(config), target ?? '').maxRate;
  if (changes.maxRate === undefined && ceilingOf(before) !== ceilingOf(after))
    warn(`That also moves the ceiling from ${formatRate(ceilingOf(before))} to ${formatRate(ceilingOf(after))}.`);
  for (const key of ['include', 'exclude'] as const) {
    const dropped = before[key]?.filter((pattern) => !after[key]?.includes(pattern)) ?? [];
    if (dropped.length > 0) warn(`--${key} replaces the run's list, which no longer has: ${dropped.join('  ')}`);
  }
}

const TARGET_FLAGS = ['header', 'publicHeader', 'cookiesFile', 'loginUrl', 'loginUser'] as const;

async function set(dir: string, { target: typed, ...flags }: CrawlFlags & { target?: string }): Promise<void> {
  if (flags.seeds !== undefined) throw new UsageError('Seeds are no setting. Queue them with "andante add".');
  await steering(dir, async (client, isLive) => {
    const target = typed === undefined ? undefined : findTarget(await client.request('outline', {}), typed);
    const own = { ...flags };
    for (const key of target ? TARGET_FLAGS : [])
      own[key] = flags[key]?.map((text) => (text.startsWith(`${target}=`) ? text : `${target}=${text}`));
    const { seeds: _seeds, ...changes } = (await configFrom([], own, dir, true)).config;
    const keys = Object.keys(changes);
    if (keys.length === 0) throw new UsageError('There is nothing to set. Give a flag, such as --max-rate 2.');
    await changeSettings(client, dir, changes, target);
    if (flags.json) return writeLines([toJson({ changed: keys, target: target ?? null, isLive })]);
    const values = Object.entries(changes).map(([key, value]) =>
      // A text or a list may hold a secret.
      typeof value === 'number' || value === null ? `${key} to ${value ?? 'none'}` : key,
    );
    await say(
      `Set ${values.join(', ')}${target ? ` for ${target}` : ''}.${isLive ? '' : ' It takes effect when the run is resumed.'}`,
    );
  });
}

/** Queues seeds, and names on stderr those that will not be fetched. */
export async function addUrls(client: Client, ...lists: SeedBatches[]): Promise<Omit<Output<'addUrls'>, 'problems'>> {
  const total = { added: 0, waiting: 0, known: 0, refused: [] as Output<'addUrls'>['refused'] };
  for (const list of lists) {
    for await (const batch of list) {
      if (batch.length === 0) continue;
      const result = await client.request('addUrls', { urls: batch });
      for (const key of ['added', 'waiting', 'known'] as const) total[key] += result[key];
      for (const one of result.refused) total.refused.push(one);
    }
  }
  for (const { url, reason } of total.refused.slice(0, LISTED_REFUSALS)) warn(`Not added: ${url}: ${reason}`);
  if (total.refused.length > LISTED_REFUSALS)
    warn(`${formatCount(total.refused.length - LISTED_REFUSALS)} more were not added.`);
  return total;
}

async function add(dir: string, urls: string[], { seeds, json }: { seeds?: string; json?: boolean }): Promise<void> {
  if (urls.length === 0 && seeds === undefined) throw new UsageError('Give at least one URL, or --seeds FILE.');
  const { config, moreSeeds } = await configFrom(urls, { seeds });
  await steering(dir, async (client, isLive) => {
    const total = await addUrls(client, [config.seeds ?? []], moreSeeds);
    if (total.added + total.known === 0) process.exitCode = EXIT.failed;
    if (json) return writeLines([toJson({ ...total, isLive })]);
    const known = total.known > 0 ? ` The run already has ${formatCount(total.known)}.` : '';
    const waiting =
      total.waiting > 0 ? ` robots.txt is not read yet for ${formatCount(total.waiting)}, and may forbid it.` : '';
    const next = isLive || total.added === 0 ? '' : ` No crawl is running. To go on: andante resume ${quoted(dir)}`;
    await say(`Added ${plural(total.added, 'URL')}.${known}${waiting}${next}`);
  });
}

function requireIdle(dir: string): void {
  Collection.openForReading(dir).close();
  if (hasLiveWriter(dir)) throw new Error(unreachable(dir));
}

/** Returns the target's name as the run has it. */
export async function setTargetPaused(client: Client, typed: string, paused: boolean): Promise<string> {
  const target = findTarget(await client.request('outline', {}), typed);
  await client.request('tune', { targets: [target], override: { paused } });
  return target;
}

async function pause(dir: string, { target }: { target?: string }): Promise<void> {
  if (target !== undefined) {
    const name = await steering(dir, (client) => setTargetPaused(client, target, true));
    return say(`Paused ${name}. To go on: andante resume ${quoted(dir)} --target ${quoted(name)}`);
  }
  const refuse = async (): Promise<never> => {
    Collection.openForReading(dir).close();
    if (hasLiveWriter(dir)) throw new Error(`${unreachable(dir)} Nothing was changed.`);
    throw new Error(`No crawl is running in ${dir}, so there is nothing to pause.`);
  };
  await liveOrStopped(dir, (writer) => writer.request('pause', {}), refuse);
  await say(`Paused. To go on: andante resume ${quoted(dir)}`);
}

async function stop(dir: string, { wait }: { wait?: boolean }): Promise<void> {
  const writer = await connectToCrawl(dir);
  if (!writer) {
    requireIdle(dir);
    return say(`No crawl is running in ${dir}.`);
  }
  const stopped = writer.request('stop', {}).then(
    () => true,
    (error: unknown) => error instanceof WriterGoneError || Promise.reject(error),
  );
  const timeUp = wait ? [] : [sleep(STOP_WAIT_MS, false, { ref: false })];
  const hasStopped = await Promise.race([stopped, ...timeUp]).finally(() => writer.close());
  const outcome = hasStopped ? 'Stopped.' : 'Stopping; requests in flight have two seconds to finish.';
  await say(`${outcome} To continue: andante resume ${quoted(dir)}`);
}

/** Has a crawl that is running go on, after `prepare`. False when there is none, or it was about to end. */
export async function resumeLive(
  dir: string,
  json: boolean,
  prepare: (client: Client) => Promise<void>,
): Promise<boolean> {
  const writer = await connectToCrawl(dir);
  if (!writer) return false;
  try {
    const state = (await writer.progress())?.state;
    if (state === 'stopping') return await writer.closed.then(() => false);
    await prepare(writer);
    await writer.request('resume', {});
    const pauseReason = (await writer.progress())?.pauseReason;
    if (json) await writeLines([toJson(await writer.status())]);
    else await say(pauseReason ?? `${state === 'paused' ? 'Resumed' : 'It is running'}, in the process that holds it.`);
    return true;
  } catch (error) {
    if (error instanceof WriterGoneError) return false;
    throw error;
  } finally {
    writer.close();
  }
}

export function addSteering(program: Command): void {
  const command = (name: string, description: string): Command =>
    program.command(name).description(description).argument('<dir>', 'the collection');
  const targetHelp = 'only this target: a host, or a group as "andante status" lists it';
  addCrawlFlags(
    command('set', "change a run's settings, while it crawls or before it is resumed").option(
      '--target <name>',
      targetHelp,
    ),
  )
    .addHelpText('after', '\nExample:\n  andante set example --target example.org --max-rate 2')
    .action(set);
  command('pause', 'pause the crawl that is running').option('--target <name>', targetHelp).action(pause);
  command('stop', 'end the crawl that is running; it can be resumed')
    .option('--wait', 'return only once the collection is free for another writer')
    .action(stop);
  command('add', "queue more seeds in a collection's run")
    .argument('[url...]', 'seeds; no scheme means https')
    .option('--seeds <file>', 'read seeds from a text, CSV or TSV file or a sitemap; - for standard input')
    .option('--json', 'print the result as JSON')
    .action(add);
}
