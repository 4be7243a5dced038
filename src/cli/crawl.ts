import type { Command } from 'commander';
import { isCollection } from '../collection/collection.ts';
import type { Engine } from '../engine/engine.ts';
import { UsageError } from '../protocol/errors.ts';
import { warn } from '../system/process.ts';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';
import { repeated } from './flags.ts';

export function addCrawl(program: Command): void {
  const command = program
    .command('crawl')
    .description('crawl into a collection, as a new run')
    .argument('[url...]', "seeds; no scheme means https. With none, the collection's last seeds and settings")
    .requiredOption('--out <dir>', 'the collection to write, made if need be');
  addCrawlFlags(command)
    .option('--demo', 'crawl the practice web, which needs no internet')
    .addHelpText('after', '\nExample:\n  andante crawl https://example.org --out example --max-pages 500')
    .action(async (urls: string[], { out, demo, ...flags }: CrawlFlags & { out: string; demo?: boolean }) => {
      const { config, moreSeeds } = await configFrom(urls, flags, out);
      const begin = async (engine: Engine): Promise<void> => {
        if (demo || config.seeds?.length || !isCollection(out))
          return engine.request('start', { dir: out, config, demo });
        await engine.request('open', { dir: out });
        await engine.request('crawlAgain', { config });
      };
      const { runCrawl } = await import('./run-crawl.ts');
      process.exitCode = await runCrawl({ dir: out, json: flags.json, moreSeeds }, begin);
    });
}

interface ResumeFlags extends CrawlFlags {
  retryFailed?: boolean;
  refetch?: string[];
}

async function queueAgain(engine: Engine, urls: string[]): Promise<void> {
  const { queued, refused } = await engine.request('fetchAgain', { urls });
  // What was typed may hold a password.
  const lines = refused.map(({ url, reason }) => `--refetch ${url.replace(/^(\w+:\/\/)?[^/]*@/, '$1')}: ${reason}`);
  if (queued === 0) throw new UsageError(lines.join('\n'));
  for (const line of lines) warn(line);
}

export function addResume(program: Command): void {
  const command = program
    .command('resume')
    .description("continue a collection's last run; page and time limits cover the whole run")
    .argument('<dir>', 'the collection')
    .argument('[url...]', 'seeds to add')
    .option('--retry-failed', 'give every failed URL a fresh set of tries')
    .option('--refetch <url>', 'fetch a URL of this collection again (repeatable)', repeated);
  addCrawlFlags(command).action(
    async (dir: string, urls: string[], { retryFailed, refetch, ...flags }: ResumeFlags) => {
      const { config, moreSeeds } = await configFrom(urls, flags, dir, true);
      const { runCrawl } = await import('./run-crawl.ts');
      process.exitCode = await runCrawl({ dir, json: flags.json, moreSeeds }, async (engine) => {
        await engine.request('open', { dir });
        if (retryFailed) await engine.request('editUrls', { action: 'retry', ids: null });
        if (refetch) await queueAgain(engine, refetch);
        await engine.request('resume', { config });
      });
    },
  );
}

export function addWorker(program: Command): void {
  const command = program
    .command('worker')
    .description('crawl as one member of a fleet, whose queue and budgets are in Redis')
    .argument('[url...]', 'seeds to add; the first worker that has any founds the fleet')
    .requiredOption('--name <name>', 'the fleet')
    .requiredOption('--out <dir>', "this worker's own collection, made if need be");
  addCrawlFlags(command)
    .addHelpText(
      'after',
      `
Example:
  andante worker https://example.org --redis redis://queue:6379 --name example --out part-1
  andante worker --redis redis://queue:6379 --name example --out part-2`,
    )
    .action(async (urls: string[], { name, out, ...flags }: CrawlFlags & { name: string; out: string }) => {
      const { config, moreSeeds } = await configFrom(urls, flags);
      const { runCrawl } = await import('./run-crawl.ts');
      process.exitCode = await runCrawl({ dir: out, json: flags.json, moreSeeds }, (engine) =>
        engine.request('joinFleet', { dir: out, name, config }),
      );
    });
}
