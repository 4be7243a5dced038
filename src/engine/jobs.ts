import { basename } from 'node:path';
import { csvHead, csvLine } from '../analysis/csv.ts';
import { exportShown } from '../analysis/export.ts';
import { linkCsvHead, linkCsvLine, listLinks, readGraph } from '../analysis/links/list-links.ts';
import { runReport } from '../analysis/report/report.ts';
import { verifyPath } from '../analysis/verify-path.ts';
import { describeWarcProblem, type WarcProblem } from '../archive/verify.ts';
import { Collection, hasDatabase, isCollection } from '../collection/collection.ts';
import { filesToImport, importFiles, requireRecords, retentionWarning } from '../collection/import.ts';
import { openEvenIfDamaged, reindexAll } from '../collection/indexing/reindex.ts';
import { Maintenance } from '../collection/maintenance.ts';
import { readMeta } from '../collection/meta.ts';
import { prune } from '../collection/prune/prune.ts';
import { compareFiles, indexWarnings, listFiles } from '../collection/repair.ts';
import { lastRun } from '../collection/runs.ts';
import { UrlQueries } from '../collection/urls.ts';
import { Recovery } from '../crawl/commit/recovery.ts';
import { changesCollection, formatOfPath, type Job, type JobResult, type Task } from '../protocol/analysis.ts';
import { describeCheck } from '../protocol/findings.ts';
import { plural } from '../protocol/format.ts';
import type { Decision } from '../protocol/views.ts';
import { writeAtomically } from '../system/files.ts';
import { createYielder } from '../system/threads.ts';
import { prepareToRead } from './reader.ts';

const MAX_LISTED_PROBLEMS = 1000;

function listed(problems: WarcProblem[]): string[] {
  return problems.slice(0, MAX_LISTED_PROBLEMS).map(describeWarcProblem);
}

function writing<Result>(
  path: string,
  work: (write: (data: string | Uint8Array) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  return writeAtomically(path, (file) => work((data) => file.appendFile(data)));
}

/** Returns how many rows it has written. */
function writeCsv<Row>(
  path: string,
  head: string,
  rows: Iterable<Row>,
  lineOf: (row: Row) => string,
  task: Task,
): Promise<number> {
  const yieldOrCancel = createYielder(task);
  return writing(path, async (write) => {
    let [text, count] = [head, 0];
    for (const row of rows) {
      text += lineOf(row);
      if (++count % 1000 !== 0) continue;
      await write(text);
      await yieldOrCancel();
      text = '';
    }
    await write(text);
    return count;
  });
}

async function exportLinks(
  collection: Collection,
  { filter, path }: Job & { type: 'exportLinks' },
  task: Task,
): Promise<JobResult> {
  const graph = await readGraph(collection, filter, task);
  const count = await writeCsv(path, linkCsvHead(), listLinks(graph, filter), linkCsvLine, task);
  const problems = graph.unreadable > 0 ? [`${plural(graph.unreadable, 'document')} could not be read.`] : [];
  return { message: `Saved ${plural(count, 'link')} to ${basename(path)}.`, problems };
}

async function exportUrls(
  { db }: Collection,
  { filter, path }: Job & { type: 'exportUrls' },
  task: Task,
): Promise<JobResult> {
  const columns = ['url', 'target', 'kind', 'state', 'depth', 'referrer', 'attempts', 'reason'] as const;
  const rows = filter.rows ?? new UrlQueries(db, lastRun(db)?.id ?? 0).each(filter);
  const count = await writeCsv(
    path,
    csvHead([...columns]),
    rows,
    (row) => csvLine(columns.map((name) => row[name])),
    task,
  );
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
      const { runRecipe } = await import('../analysis/extract/run.ts');
      const format = formatOfPath(job.path);
      const { rows, failed, truncated, errors, unreadable, fill } = await writing(job.path, (write) =>
        runRecipe(collection, job.recipe, format, write, task),
      );
      const unread = failed > 0 ? ` ${plural(failed, 'page')} could not be read.` : '';
      const cut = truncated > 0 ? ` ${plural(truncated, 'row')} came from truncated captures.` : '';
      const problems = errors
        .slice(0, MAX_LISTED_PROBLEMS)
        .map(({ url, error }) => `${url}: ${error}`)
        .concat(unreadable);
      return { message: `Saved ${plural(rows, 'row')} to ${basename(job.path)}.${unread}${cut}`, problems, fill };
    }
    case 'export': {
      const { captures, problems } = await exportShown(collection, job.path, task);
      return {
        message: `Exported ${plural(captures, 'capture')} to ${basename(job.path)}.`,
        problems: problems.map((problem) => `Left out of the index: ${problem}`),
      };
    }
    case 'exportMarkdown':
      return (await import('../analysis/content/export-markdown.ts')).exportMarkdown(
        collection,
        job.scope,
        job.path,
        task,
      );
    case 'checkReplay': {
      const { checkReplay } = await import('../analysis/replay/check.ts');
      const replay = await checkReplay(collection, { sample: job.pages, browser: null }, task);
      return { message: describeCheck(replay), problems: [], replay };
    }
    case 'exportUrls':
      return exportUrls(collection, job, task);
    case 'exportLinks':
      return exportLinks(collection, job, task);
    case 'report':
      await writing(job.path, async (write) => write(await runReport(collection, job)));
      return { message: `Saved the report to ${basename(job.path)}.`, problems: [] };
    case 'previewImport': {
      const warning = await retentionWarning(collection, filesToImport(job.paths), task);
      return { message: '', problems: warning ? [warning] : [] };
    }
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
    case 'prune':
      return prune(collection, job.pruning, task);
  }
}

const notesOf = (notes: string[]): Pick<JobResult, 'notes'> => (notes.length > 0 ? { notes } : {});
const textsOf = (decisions: Decision[]): string[] => decisions.map(({ text }) => text);

async function withWriter<Result>(
  collection: Collection,
  task: Task,
  work: (maintenance: Maintenance) => Promise<Result>,
): Promise<Result> {
  return work(new Maintenance(collection, Recovery.of, task)).finally(() => collection.close());
}

export function repairCollection(dir: string): Promise<string[]> {
  return withWriter(Collection.openForWriting(dir, { create: false }), {}, async (maintenance) => {
    await maintenance.repair();
    return textsOf(maintenance.decisions);
  });
}

/** What an engine has done before it writes. `nowMs` is the time by which the retention policy goes. */
export function runMaintenance(dir: string, nowMs: number): Promise<Decision[]> {
  const collection = Collection.openForWriting(dir, { create: false });
  return withWriter(collection, {}, async (maintenance) => {
    await maintenance.repair();
    await maintenance.pruneOrWarn(nowMs);
    return maintenance.decisions;
  });
}

function reindex(dir: string, task: Task): Promise<JobResult> {
  const collection = openEvenIfDamaged(dir);
  return withWriter(collection, task, async (maintenance) => {
    await maintenance.placeFiles();
    // First, since recovering a crash's captures also brings the queue up to date.
    await maintenance.updateIndex();
    if (readMeta(collection.db, 'unwrittenVerdicts')) await maintenance.repair();
    const { missing } = compareFiles(collection);
    const { captures, problems } = await reindexAll(collection, task);
    await maintenance.repair();
    // At time 0 the policy takes nothing: only a deletion that was begun is finished.
    await maintenance.prunePending(0);
    const files = plural(listFiles(collection).length, 'file');
    return {
      message: `Indexed ${plural(captures, 'capture')} in ${files}.`,
      problems: listed(problems),
      notes: [
        ...textsOf(maintenance.decisions),
        ...missing.map(({ name }) => `${name} is missing, and its captures are no longer listed.`),
      ],
    };
  });
}

/** Long work on the collection in `dir`, for the window and the command line alike. */
export async function runJob(dir: string, job: Job, task: Task = {}): Promise<JobResult> {
  if (job.type === 'reindex') return reindex(dir, task);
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
  if (job.type === 'import' && !isCollection(dir)) await requireRecords(job.paths);
  if (changesCollection(job)) {
    const collection = Collection.openForWriting(dir, { create: job.type === 'import' });
    return withWriter(collection, task, async (maintenance) => {
      await maintenance.repair();
      // The policy's own first deletion is a prune job, and has to be reported as that.
      if (job.type === 'import' || readMeta(collection.db, 'pruning')) await maintenance.prunePending();
      const result = await perform(collection, checked, task);
      const gaps = job.type === 'import' ? await indexWarnings(collection) : [];
      return { ...result, ...notesOf([...textsOf(maintenance.decisions), ...gaps]) };
    });
  }
  if (job.type === 'previewImport' && !hasDatabase(dir)) await repairCollection(dir);
  using collection = Collection.openForReading(dir);
  if (job.type === 'previewImport') return await perform(collection, job, task);
  const { notes, gaps } = await prepareToRead(collection);
  const result = await perform(collection, checked, task);
  // These two stand for the whole collection, so a gap in them is a failure.
  if (job.type !== 'export' && job.type !== 'report')
    return { ...result, ...notesOf([...notes, ...gaps, ...(result.notes ?? [])]) };
  return { ...result, problems: [...gaps, ...result.problems], ...notesOf(notes) };
}
