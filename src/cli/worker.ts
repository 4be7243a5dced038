import type { Command } from 'commander';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';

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
      const { attend } = await import('./attend.ts');
      process.exitCode = await attend({ dir: out, json: flags.json, moreSeeds }, (engine) =>
        engine.request('joinFleet', { dir: out, name, config }),
      );
    });
}
