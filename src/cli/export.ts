import type { Command } from 'commander';
import { attendJob } from './job.ts';

export function addExport(program: Command): void {
  program
    .command('export')
    .description('write the collection as one WACZ file, or its index as CDXJ')
    .argument('<dir>', 'the collection')
    .argument('<file>', 'a name that ends in .wacz or .cdxj')
    .action(async (dir: string, path: string) => {
      await attendJob(dir, { type: 'export', path });
    });
}
