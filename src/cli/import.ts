import type { Command } from 'commander';
import { isCollection } from '../store/collection.ts';
import { attendJob } from './job.ts';
import { tendCollection } from './reading.ts';

export function addImport(program: Command): void {
  program
    .command('import')
    .description(
      "add WARC or WACZ files, or workers' collections, to a collection; of a damaged file, what is readable",
    )
    .argument('<dir>', 'the collection, made if need be')
    .argument('<path...>', 'files, or folders of WARC files')
    .action(async (dir: string, paths: string[]) => {
      if (isCollection(dir)) await tendCollection(dir);
      await attendJob(dir, { type: 'import', paths });
    });
}
