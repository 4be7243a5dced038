import type { Command } from 'commander';
import { isCollection } from '../collection/collection.ts';
import type { Engine } from '../engine/engine.ts';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';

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
      const { attend } = await import('./attend.ts');
      process.exitCode = await attend({ dir: out, json: flags.json, moreSeeds }, begin);
    });
}
