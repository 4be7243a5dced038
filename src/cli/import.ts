import type { Command } from 'commander';
import { isCollection } from '../collection/collection.ts';
import { warn } from '../system/terminal.ts';
import { attendJob, confirmed } from './job.ts';

export function addImport(program: Command): void {
  program
    .command('import')
    .description(
      "add WARC or WACZ files, or workers' collections, to a collection; of a damaged file, what is readable",
    )
    .argument('<dir>', 'the collection, made if need be')
    .argument('<path...>', 'files, or folders of WARC files')
    .option('-y, --yes', 'do not ask about captures that the retention policy would delete')
    .action(async (dir: string, paths: string[], { yes }: { yes?: boolean }) => {
      const { runJob } = await import('../engine/jobs.ts');
      const [warning] = isCollection(dir) ? (await runJob(dir, { type: 'previewImport', paths })).problems : [];
      if (warning) warn(warning);
      // A script goes ahead, since the originals are left as they are.
      if (warning && !yes && process.stdin.isTTY && !(await confirmed('Import all the same?'))) return;
      await attendJob(dir, { type: 'import', paths });
    });
}
