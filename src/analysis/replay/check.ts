// "Check replay": tries a sample of the pages offline, and says what they lack.
import { findBrowser } from '../../browser/find-browser.ts';
import { TabPool } from '../../browser/tab-pool.ts';
import { LATEST_MS } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { spreadPages } from '../../collection/replay-queries.ts';
import { lastRun } from '../../collection/runs.ts';
import { UrlQueries } from '../../collection/urls.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Finding, ReplayCheck } from '../../protocol/findings.ts';
import { plural } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { resolveSettings } from '../../settings/resolve.ts';
import { rankedCaptures } from '../choose-capture.ts';
import { type Trial, tryReplay } from './trial.ts';

const MAX_CANDIDATES = 5000;
const EXAMPLES = 5;
/** As many as one request to the engine can queue. */
const MAX_FETCHED = 1000;
const FETCH_FIX = 'andante audit DIR --fetch-missing';

export interface CheckOptions {
  /** How many pages to choose, or the URLs of those to try. */
  sample: number | string[];
  browser: string | null;
}

/** Pages that are built alike fail alike, so each kind of address gets a turn before any gets two. */
function choosePages({ db }: Collection, count: number): string[] {
  const kinds = new Map<string, Set<string>>();
  for (const { url, domDigest } of spreadPages(db, MAX_CANDIDATES)) {
    const { host, pathname, hash, searchParams } = new URL(url);
    const folders = (pathname + hash).split('/').slice(1, -1);
    const kind = [host, folders[0]?.replace(/\d+/g, ''), folders.length, [...searchParams.keys()], !domDigest].join();
    kinds.set(kind, (kinds.get(kind) ?? new Set()).add(url));
  }
  const turns = [...kinds.values()].flatMap((urls, order) =>
    // The first page leads, and then the kinds with the most pages.
    [...urls].map((url, turn) => ({ url, turn, size: order === 0 ? Infinity : urls.size })),
  );
  turns.sort((a, b) => a.turn - b.turn || b.size - a.size);
  return [...new Set(turns.map(({ url }) => url))].slice(0, count);
}

const listing = (urls: string[]): Pick<Finding, 'count' | 'isEstimate' | 'examples'> => ({
  count: urls.length,
  isEstimate: false,
  examples: urls.slice(0, EXAMPLES),
});

function conclude({ db }: Collection, trials: Trial[]): Pick<ReplayCheck, 'findings' | 'fetch' | 'complete'> {
  const run = lastRun(db);
  const known = run && new UrlQueries(db, run.id);
  const ruleAgainst = (url: string): string | null => {
    const row = known?.find(url)?.row;
    return row?.state === 'skipped' ? row.reason : null;
  };
  const missing = [...new Set(trials.flatMap((trial) => [...trial.missing]))];
  const [fetchable, barred] = [missing.filter((url) => !ruleAgainst(url)), missing.filter(ruleAgainst)];
  const asking = trials.filter(({ unanswered }) => unanswered.size > 0);
  const differing = trials.filter(({ difference }) => difference !== null);
  // Only a browser sends a page's queries, so a page that was rendered is fetched again for them.
  const pages = asking.flatMap(({ page }) => (page.domDigest ? page.url : []));
  const fetch = run ? { urls: fetchable.slice(0, MAX_FETCHED), pages } : { urls: [], pages: [] };
  const view = (url = ''): Finding['action'] => ({ type: 'view', label: 'Show the page', url });
  const byFetching: Pick<Finding, 'fix' | 'action'> = run
    ? { fix: FETCH_FIX, action: { type: 'fetch-missing', label: 'Fetch what is missing' } }
    : { fix: 'These captures were imported. Crawl the site into this collection.', action: view(trials[0]?.page.url) };
  const askedBy = (urls: string[]): string =>
    `${trials.filter((trial) => urls.some((url) => trial.missing.has(url))).length} of the ${plural(trials.length, 'page')} tried`;
  const findings: (Finding | false)[] = [
    fetchable.length > 0 && {
      kind: 'replay-missing',
      title: `Replay lacks ${plural(fetchable.length, 'file')}`,
      explanation: `${askedBy(fetchable)} asked for files of which the archive has no good capture.`,
      ...listing(fetchable),
      ...byFetching,
    },
    asking.length > 0 && {
      kind: 'replay-unanswered',
      title: `The queries of ${plural(asking.length, 'page')} have no archived answer`,
      explanation: `Scripts send requests such as a POST to ${[...(asking[0]?.unanswered ?? [])][0]}, which only rendering captures.`,
      ...listing(asking.map(({ page }) => page.url)),
      ...(pages.length > 0
        ? byFetching
        : { fix: 'andante crawl --out DIR --render always', action: view(asking[0]?.page.url) }),
    },
    differing.length > 0 && {
      kind: 'replay-differs',
      title: `${plural(differing.length, 'page')} did not replay as saved`,
      explanation: `${differing.length > 1 ? 'The first: ' : ''}${differing[0]?.difference}. With scripts off, replay shows what was saved.`,
      ...listing(differing.map(({ page }) => page.url)),
      fix: 'Fetch what is missing, if anything is. Otherwise replay these pages with scripts off.',
      action: view(differing[0]?.page.url),
    },
    barred.length > 0 && {
      kind: 'replay-barred',
      title: `A rule keeps ${plural(barred.length, 'file')} out of the archive`,
      explanation: `${askedBy(barred)} asked for them. The reason for the first: ${ruleAgainst(barred[0] as string)?.replace(/\.$/, '')}.`,
      ...listing(barred),
      fix: 'If you want them, change the setting that the reason names, and resume.',
      action: { type: 'view', label: 'Why?', url: barred[0] as string },
    },
  ];
  const isComplete = (trial: Trial): boolean => trial.missing.size + trial.unanswered.size === 0 && !trial.difference;
  return { findings: findings.filter((found) => found !== false), fetch, complete: trials.filter(isComplete).length };
}

export async function checkReplay(
  collection: Collection,
  options: CheckOptions,
  task: Task = {},
): Promise<ReplayCheck> {
  const { sample } = options;
  const urls = typeof sample === 'number' ? choosePages(collection, sample) : sample;
  const pages: CaptureRow[] = urls.flatMap((url) => rankedCaptures(collection, url, LATEST_MS).slice(0, 1));
  if (pages.length === 0) throw new UsageError('The collection has no saved page to replay. Crawl into it first.');
  // The limits are the run's, so that a list is scrolled as far as it was then. A collection never names the program.
  const limits = resolveSettings(lastRun(collection.db)?.config ?? {});
  const program = findBrowser(options.browser);
  let sandboxProblem: string | null = null;
  const pool = new TabPool(
    () => program,
    (browser) => {
      sandboxProblem = browser.sandboxProblem;
    },
  );
  const close = (): Promise<void> => pool.close();
  task.signal?.addEventListener('abort', close);
  let done = 0;
  const tryPage = async (page: CaptureRow): Promise<Trial> => {
    const trial = await pool.use(page.target, (tab) => tryReplay(collection, tab, page, limits));
    task.onProgress?.(++done, pages.length);
    return trial;
  };
  try {
    task.signal?.throwIfAborted();
    const trials = await Promise.all(pages.map(tryPage));
    task.signal?.throwIfAborted();
    const nearMatches = trials.reduce((sum, trial) => sum + trial.nearMatches, 0);
    return { pages: pages.map(({ url }) => url), nearMatches, sandboxProblem, ...conclude(collection, trials) };
  } finally {
    task.signal?.removeEventListener('abort', close);
    await close();
  }
}
