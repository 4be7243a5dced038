import type { Command } from 'commander';
import { attendJob } from './job.ts';
import { tendCollection } from './reading.ts';

export function addReindex(program: Command): void {
  program
    .command('reindex')
    .description('rebuild the captures and their verdicts from the WARC files alone')
    .argument('<dir>', 'the collection; its database may be missing or damaged')
    .action(async (dir: string) => {
      // A crash is repaired first where the database allows it, since that also brings the queue up to date.
      await tendCollection(dir).catch(() => {});
      await attendJob(dir, { type: 'reindex' });
    });
}
