import { basename } from 'node:path';
import { describeProblem, type Problem } from '../archive/verify.ts';
import { writeWhole } from '../durable-files.ts';
import { eachUrl } from '../frontier/frontier-queries.ts';
import { changesCollection, type Job, type JobResult, type Task } from '../protocol/analysis.ts';
import { plural } from '../protocol/format.ts';
import { Collection } from '../store/collection.ts';
import { lastRun } from '../store/runs.ts';
import { csvHead, csvLine } from './csv.ts';
import { exportCollection } from './export/index.ts';
import { pacer } from './pacer.ts';
import { runReport } from './report/run-report.ts';
import { filesToImport, importFiles } from './upkeep/import.ts';
import { prune } from './upkeep/prune.ts';
import { reindex } from './upkeep/reindex.ts';
import { verifyPath } from './verify-path.ts';

const MAX_LISTED_PROBLEMS = 1000;

function listed(problems: Problem[]): string[] {
  return problems.slice(0, MAX_LISTED_PROBLEMS).map(describeProblem);
}

function writing<Result>(
  path: string,
  work: (write: (text: string) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  return writeWhole(path, (file) => work((text) => file.appendFile(text)));
}

async function exportUrls(
  { db }: Collection,
  { filter, path }: Job & { type: 'exportUrls' },
  task: Task,
): Promise<JobResult> {
  const pace = pacer(task);
  let count = 0;
  await writing(path, async (write) => {
    let text = csvHead(['url', 'target', 'kind', 'state', 'depth', 'referrer', 'attempts', 'reason']);
    for (const { url, target, kind, state, depth, referrer, attempts, reason } of filter.rows ??
      eachUrl(db, lastRun(db)?.id ?? 0, filter)) {
      text += csvLine([url, target, kind, state, depth, referrer, attempts, reason]);
      if (++count % 1000 !== 0) continue;
      await write(text);
      await pace();
      text = '';
    }
    await write(text);
  });
  return { message: `Saved ${plural(count, 'URL')} to ${basename(path)}.`, problems: [] };
}

async function perform(
  collection: Collection,
  job: Exclude<Job, { type: 'reindex' | 'verify' }>,
  task: Task,
): Promise<JobResult> {
  switch (job.type) {
    case 'extract': {
      // cheerio is loaded only for those who extract.
      const { runRecipe } = await import('./extract/index.ts');
      const format = /\.jsonl$/i.test(job.path) ? 'jsonl' : 'csv';
      const { rows, failed, errors, fill } = await writing(job.path, (write) =>
        runRecipe(collection, job.recipe, format, write, task),
      );
      const unread = failed > 0 ? ` ${plural(failed, 'page')} could not be read.` : '';
      const problems = errors.slice(0, MAX_LISTED_PROBLEMS).map(({ url, error }) => `${url}: ${error}`);
      return { message: `Saved ${plural(rows, 'row')} to ${basename(job.path)}.${unread}`, problems, fill };
    }
    case 'export': {
      const { captures, problems } = await exportCollection(collection, job.path, task);
      return {
        message: `Exported ${plural(captures, 'capture')} to ${basename(job.path)}.`,
        problems: problems.map((problem) => `Left out of the index: ${problem}`),
      };
    }
    case 'exportUrls':
      return exportUrls(collection, job, task);
    case 'report':
      await writing(job.path, (write) => write(runReport(collection)));
      return { message: `Saved the report to ${basename(job.path)}.`, problems: [] };
    case 'import': {
      const { captures, orphans, duplicates, torn, problems } = await importFiles(collection, job.paths, task);
      const notes = [
        problems.length > 0 && `Found ${plural(problems.length, 'problem')}; what is readable was kept.`,
        orphans > 0 && `${plural(orphans, 'revisit')} will replay once the original is imported too.`,
        duplicates > 0 && `Left out ${plural(duplicates, 'capture')} that the collection already has.`,
        torn > 0 && `Left out the unfinished last record of ${plural(torn, 'open file')}.`,
      ];
      return {
        message: [`Imported ${plural(captures, 'capture')}.`, ...notes].filter(Boolean).join(' '),
        problems: listed(problems),
      };
    }
    case 'prune': {
      const { message, problems } = await prune(collection, job.pruning, task);
      return { message, problems };
    }
  }
}

/** Long work on the collection in `dir`, for the window and the command line alike. */
export async function runJob(dir: string, job: Job, task: Task = {}): Promise<JobResult> {
  if (job.type === 'reindex') {
    const { files, captures, problems } = await reindex(dir, task);
    return {
      message: `Indexed ${plural(captures, 'capture')} in ${plural(files, 'file')}.`,
      problems: listed(problems),
    };
  }
  if (job.type === 'verify') {
    const { files, records, problems } = await verifyPath(dir, task);
    const finding = problems.length > 0 ? `found ${plural(problems.length, 'problem')}` : 'all are sound';
    return {
      message: `Checked ${plural(records, 'record')} in ${plural(files, 'file')}: ${finding}.`,
      problems: listed(problems),
    };
  }
  // Before the collection is made, so that a wrong path leaves nothing behind.
  const checked = job.type === 'import' ? { ...job, paths: filesToImport(job.paths) } : job;
  const collection = changesCollection(job)
    ? Collection.openForWriting(dir, { create: job.type === 'import' })
    : Collection.openForReading(dir);
  return perform(collection, checked, task).finally(() => collection.close());
}
