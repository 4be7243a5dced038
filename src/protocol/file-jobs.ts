import type { Job, JobResult } from './analysis.ts';
import type { desktopSchemas } from './desktop.ts';
import type { Handlers } from './requests.ts';
import type { UrlRow } from './rows.ts';

/** File kinds by name, each with its extensions. */
export type FileTypes = Record<string, string[]>;

export const SETTINGS_FILE_TYPES: FileTypes = { 'YAML or JSON': ['yaml', 'yml', 'json'] };
export const ARCHIVE_FILE_TYPES: FileTypes = { 'Web archives': ['warc', 'arc', 'gz', 'zst', 'wacz'] };

/** Runs the job into a file that is named after the collection and `suffix`. Null when the user backs out. */
export type RunFileJob = (
  suffix: string,
  fileTypes: FileTypes,
  jobFor: (path: string) => Job,
) => Promise<JobResult | null>;

const WINDOWS_DEVICE = /^(con|prn|aux|nul|(?:com|lpt)\d)(?=\.|$)/i;

export function safeFileName(name: string): string {
  return name
    .replace(/[^\p{L}\p{N}._-]+/gu, '-')
    .replace(/^[.-]+|\.+$/g, '')
    .replace(WINDOWS_DEVICE, '$1_');
}

/** The requests that end in a file, whether a dialog names it or a browser downloads it. */
export function fileJobs(
  runFileJob: RunFileJob,
  inFlight: () => Promise<UrlRow[]>,
): Pick<
  Handlers<typeof desktopSchemas>,
  'runRecipe' | 'exportMarkdown' | 'exportUrls' | 'exportLinks' | 'exportArchive' | 'saveReport'
> {
  return {
    runRecipe: ({ recipe, format }) =>
      runFileJob('', { [format.toUpperCase()]: [format] }, (path) => ({ type: 'extract', recipe, path })),
    exportMarkdown: ({ scope, format }) =>
      runFileJob('-markdown', { [format.toUpperCase()]: [format] }, (path) => ({
        type: 'exportMarkdown',
        scope,
        path,
      })),
    async exportUrls(filter) {
      const rows = filter.state === 'in-flight' ? await inFlight() : undefined;
      return runFileJob(`-${filter.state}`, { CSV: ['csv'] }, (path) => ({
        type: 'exportUrls',
        filter: { ...filter, rows },
        path,
      }));
    },
    exportLinks: (filter) => runFileJob('-links', { CSV: ['csv'] }, (path) => ({ type: 'exportLinks', filter, path })),
    exportArchive: () => runFileJob('', { WACZ: ['wacz'], CDXJ: ['cdxj'] }, (path) => ({ type: 'export', path })),
    saveReport(choice) {
      const suffix = ['', choice.target, choice.run && `run-${choice.run}`, 'report'].filter(
        (part) => part !== undefined,
      );
      return runFileJob(suffix.join('-').replace(/[^\w.-]/g, ''), { HTML: ['html'] }, (path) => ({
        ...choice,
        type: 'report',
        path,
      }));
    },
  };
}

/** Imports the files, but asks first if the retention policy would delete some of their captures. */
export async function importAfterWarning(
  paths: string[],
  runJob: (job: Job) => Promise<JobResult>,
  confirm: (title: string, text: string, action: string) => Promise<boolean>,
): Promise<JobResult | null> {
  const preview = await runJob({ type: 'previewImport', paths });
  // A preview has a message only if it was cancelled.
  if (preview.message) return preview;
  const [warning] = preview.problems;
  const isWanted = warning === undefined || (await confirm('Import these captures?', warning, 'Import all the same'));
  return isWanted ? runJob({ type: 'import', paths }) : null;
}
