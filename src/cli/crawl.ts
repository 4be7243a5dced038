import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { hasLiveWriter, isCollection } from '../collection/collection.ts';
import type { Engine } from '../engine/engine.ts';
import { withSpareThread } from '../inspect/pool.ts';
import { UsageError } from '../protocol/errors.ts';
import { plural } from '../protocol/format.ts';
import { quoted, warn } from '../system/process.ts';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';
import { addMonitorFlags, type MonitorFlags, repeated, splitMonitorFlags } from './flags.ts';
import type { Client } from './reach-crawl.ts';
import { addUrls, changeSettings, resumeLive, setTargetPaused } from './steer.ts';

const SECONDS_TO_CANCEL = 10;

/** Scripts rely on a new run starting unasked, so a person at a terminal gets time to cancel in place of a question. */
async function warnOfUnfinishedRun(dir: string): Promise<void> {
  const queued = (await import('../engine/start-run.ts')).leftQueued(dir);
  if (queued === 0 || hasLiveWriter(dir)) return;
  warn(
    `The last run in ${dir} still has ${plural(queued, 'URL')} queued. A new run abandons that queue, and starts from its seeds.`,
  );
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    return warn('To continue a run, use "andante resume" in place of "andante crawl".');
  warn(`To continue it, press Ctrl-C within ${SECONDS_TO_CANCEL} seconds, and run: andante resume ${quoted(dir)}`);
  await sleep(SECONDS_TO_CANCEL * 1000);
}

export function addCrawl(program: Command): void {
  const command = program
    .command('crawl')
    .description('crawl into a collection, as a new run')
    .argument('[url...]', "seeds; no scheme means https. With none, the collection's last seeds and settings")
    .requiredOption('--out <dir>', 'the collection to write, made if need be')
    .option('--demo', 'crawl the practice web, which needs no internet');
  addMonitorFlags(addCrawlFlags(command))
    .addHelpText('after', '\nExample:\n  andante crawl https://example.org --out example --max-pages 500')
    .action(
      async (urls: string[], { out, demo, ...others }: CrawlFlags & MonitorFlags & { out: string; demo?: boolean }) => {
        const [flags, listen] = splitMonitorFlags(others);
        const { config, moreSeeds } = await configFrom(urls, flags, out);
        await warnOfUnfinishedRun(out);
        const begin = async (engine: Engine): Promise<void> => {
          if (demo || config.seeds?.length || !isCollection(out))
            return engine.request('start', { dir: out, config, demo });
          await engine.request('open', { dir: out });
          await engine.request('crawlAgain', { config });
        };
        process.exitCode = await withSpareThread(async () => {
          const { runCrawl } = await import('./run-crawl.ts');
          return runCrawl({ dir: out, json: flags.json, moreSeeds, listen }, begin);
        });
      },
    );
}

interface ResumeFlags extends CrawlFlags, MonitorFlags {
  target?: string;
  retryFailed?: boolean;
  refetch?: string[];
  unpark?: string[];
}

async function queueAgain(engine: Client, urls: string[]): Promise<void> {
  const { queued, refused } = await engine.request('fetchAgain', { urls });
  // What was typed may hold a password.
  const lines = refused.map(({ url, reason }) => `--refetch ${url.replace(/^(\w+:\/\/)?[^/]*@/, '$1')}: ${reason}`);
  if (queued === 0) throw new UsageError(lines.join('\n'));
  for (const line of lines) warn(line);
}

async function unparkTargets(engine: Client, targets: string[]): Promise<void> {
  const parked = (await engine.request('summary', {})).parked.map(({ target }) => target);
  const other = targets.find((target) => !parked.includes(target));
  if (other !== undefined)
    throw new UsageError(`--unpark: ${other} is not parked. Parked targets: ${parked.join(', ') || 'none'}.`);
  await engine.request('unpark', { targets });
}

async function resume(
  dir: string,
  urls: string[],
  { retryFailed, refetch, unpark, target, ...others }: ResumeFlags,
): Promise<void> {
  const [flags, listen] = splitMonitorFlags(others);
  const { config, moreSeeds } = await configFrom(urls, flags, dir, true);
  const prepare = async (client: Client): Promise<void> => {
    if (target !== undefined) await setTargetPaused(client, target, false);
    if (retryFailed) await client.request('editUrls', { action: 'retry', ids: null });
    if (unpark) await unparkTargets(client, unpark);
    if (refetch) await queueAgain(client, refetch);
  };
  const wasLive = await resumeLive(dir, Boolean(flags.json), async (client) => {
    if (listen) throw new UsageError(`The crawl is running already. For its monitor: andante serve ${quoted(dir)}`);
    const { seeds = [], ...changes } = config;
    if (Object.keys(changes).length > 0) await changeSettings(client, dir, changes);
    await prepare(client);
    await addUrls(client, [seeds], moreSeeds);
  });
  if (wasLive) return;
  const { runCrawl } = await import('./run-crawl.ts');
  process.exitCode = await runCrawl({ dir, json: flags.json, moreSeeds, listen }, async (engine) => {
    await engine.request('open', { dir });
    await prepare(engine);
    await engine.request('resume', { config });
  });
}

export function addResume(program: Command): void {
  const command = program
    .command('resume')
    .description(
      "continue a collection's last run, or a crawl that is paused; page and time limits cover the whole run",
    )
    .argument('<dir>', 'the collection')
    .argument('[url...]', 'seeds to add')
    .option('--target <name>', 'go on with a target that you paused')
    .option('--retry-failed', 'give every failed URL a fresh set of tries')
    .option('--unpark <target>', 'go on with a target that you parked (repeatable)', repeated)
    .option('--refetch <url>', 'fetch a URL of this collection again (repeatable)', repeated);
  addMonitorFlags(addCrawlFlags(command)).action(resume);
}

export function addWorker(program: Command): void {
  const command = program
    .command('worker')
    .description('crawl as one member of a fleet, whose queue and budgets are in Redis')
    .argument('[url...]', 'seeds to add; the first worker that has any founds the fleet')
    .requiredOption('--name <name>', 'the fleet')
    .requiredOption('--out <dir>', "this worker's own collection, made if need be");
  addMonitorFlags(addCrawlFlags(command))
    .addHelpText(
      'after',
      `
Example:
  andante worker https://example.org --redis redis://queue:6379 --name example --out part-1
  andante worker --redis redis://queue:6379 --name example --out part-2`,
    )
    .action(
      async (urls: string[], { name, out, ...others }: CrawlFlags & MonitorFlags & { name: string; out: string }) => {
        const [flags, listen] = splitMonitorFlags(others);
        const { config, moreSeeds } = await configFrom(urls, flags);
        const { runCrawl } = await import('./run-crawl.ts');
        process.exitCode = await runCrawl({ dir: out, json: flags.json, moreSeeds, listen }, (engine) =>
          engine.request('joinFleet', { dir: out, name, config }),
        );
      },
    );
}
