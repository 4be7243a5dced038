import type { Command } from 'commander';
import { verifyPath } from '../analysis/verify-path.ts';
import { describeWarcProblem } from '../archive/verify.ts';
import { OPEN_SUFFIX } from '../collection/warc-files.ts';
import { plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { EXIT, toJson, writeLines } from './output.ts';

export function addVerify(program: Command): void {
  program
    .command('verify')
    .description('check every record; exit 1 names the file and offset of any damage')
    .argument('<path>', 'a collection, or a WARC, ARC or WACZ file')
    .option('--json', 'print the findings as JSON')
    .action(async (path: string, { json }: { json?: boolean }) => {
      const result = await verifyPath(path);
      const { files, records, problems } = result;
      const lines = problems.map((problem) => printable(describeWarcProblem(problem)));
      const checked = `${plural(records, 'record')} in ${plural(files, 'file')}`;
      const verdict =
        problems.length === 0
          ? `OK: ${checked}.`
          : `Damaged: ${plural(problems.length, 'problem')}; ${checked} could be read.`;
      await writeLines(json ? [toJson(result)] : [...lines, verdict]);
      if (problems.length === 0) return;
      warn(`Verification failed. The first problem: ${lines[0]}`);
      if (problems.some(({ file }) => file.endsWith(OPEN_SUFFIX))) {
        warn(
          'A crawl that was killed leaves its last file open. "andante resume" or "reindex" on its folder repairs it.',
        );
      }
      process.exitCode = EXIT.failed;
    });
}
