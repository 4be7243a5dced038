import type { Command } from 'commander';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';

export function addResume(program: Command): void {
  const command = program
    .command('resume')
    .description("continue a collection's last run; page and time limits cover the whole run")
    .argument('<dir>', 'the collection');
  addCrawlFlags(command).action(async (dir: string, flags: CrawlFlags) => {
    const { config, moreSeeds } = await configFrom([], flags, dir);
    const { attend } = await import('./attend.ts');
    process.exitCode = await attend({ dir, json: flags.json, moreSeeds }, async (engine) => {
      await engine.request('open', { dir });
      await engine.request('resume', { config });
    });
  });
}
