import type { Command } from 'commander';
import { attendJob } from './job.ts';

export function addReport(program: Command): void {
  program
    .command('report')
    .description("write the last run's charts, figures, settings and conduct as one HTML file")
    .argument('<dir>', 'the collection')
    .argument('<file>', 'the HTML file to write')
    .action(async (dir: string, path: string) => {
      await attendJob(dir, { type: 'report', path });
    });
}
