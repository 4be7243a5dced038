import type { Command } from 'commander';
import { attendJob } from './job.ts';

export function addReindex(program: Command): void {
  program
    .command('reindex')
    .description('rebuild the captures and their verdicts from the WARC files alone')
    .argument('<dir>', 'the collection; its database may be missing or damaged')
    .action(async (dir: string) => {
      await attendJob(dir, { type: 'reindex' });
    });
}
