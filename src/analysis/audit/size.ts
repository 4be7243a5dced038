// Checks of whether the run is far larger or smaller than it should be.
import { listFamilies } from '../../collection/family-table.ts';
import { readHistory, WHOLE_RUN } from '../../collection/history.ts';
import { THOUGH_NEW } from '../../protocol/families.ts';
import type { Finding } from '../../protocol/findings.ts';
import { formatCount, plural } from '../../protocol/format.ts';
import type { FamilyRow } from '../../protocol/rows.ts';
import { resolveSettings } from '../../settings/resolve.ts';
import { byEdit, type Evidence, listing, RETRY } from './evidence.ts';

const LARGEST_FAMILIES = 100;
const BLAMED_FAMILIES = 5;
const LEAST_QUEUE = 100;
const LEAST_SAMPLES = 5;
/** With any of these changed, fewer pages may be just what the user wanted. */
const CHOOSING_KEYS = ['scope', 'include', 'exclude', 'maxDepth', 'sitemaps', 'everything', 'families'] as const;

export function* growingQueue({ db, run, settings, saved, queued }: Evidence): Generator<Finding> {
  if (queued < Math.max(LEAST_QUEUE, saved)) return;
  const history = readHistory(db, run.id, WHOLE_RUN, { lastMs: null, maxPoints: 10 });
  if ((history[Math.floor((history.length - 1) / 2)]?.queued ?? 0) > queued) return;
  // Any large site has a long queue at first, so the length alone counts only in a run that no limit will end.
  const hasLimit = (settings.maxPages ?? settings.duration ?? settings.maxTargetPages) !== null;
  const isToBlame = ({ pattern, queued: waiting, fetched, new: fresh }: FamilyRow): boolean => {
    const isBarren = fresh < fetched / 2;
    const isCombinatorial = fetched >= 20 && pattern.split('=*').length > 3;
    const isEndless = !hasLimit && fetched >= 1000 && waiting >= fetched * 10;
    return waiting > 0 && settings.families[pattern] !== 'release' && (isBarren || isCombinatorial || isEndless);
  };
  // Families that have yet to be sampled speak neither for nor against.
  const sampled = listFamilies(db, run.id, null, LARGEST_FAMILIES).filter(({ fetched }) => fetched >= LEAST_SAMPLES);
  const all = sampled.filter(isToBlame);
  const sum = (families: FamilyRow[]): number => families.reduce((total, family) => total + family.queued, 0);
  if (sum(all) < Math.max(LEAST_QUEUE, sum(sampled) / 2, queued / 10)) return;
  const blamed = all.sort((a, b) => b.queued - a.queued).slice(0, BLAMED_FAMILIES);
  const figures = blamed.map(
    (family) => `${family.pattern} (${formatCount(family.queued)} queued, ${family.new} of ${family.fetched} new)`,
  );
  yield {
    kind: 'growing-queue',
    title: 'The queue outgrows the crawl',
    explanation: `${plural(queued, 'URL')} are queued and ${formatCount(saved)} saved, so it may never end. To blame: ${figures.join(', ')}.`,
    count: sum(blamed),
    isEstimate: false,
    examples: blamed.flatMap(({ example }) => example ?? []),
    ...byChoice(
      'hold',
      blamed.map(({ pattern }) => pattern),
    ),
  };
}

/** Families that are held only because the site says `noindex`. */
export function* heldContent({ db, run, settings }: Evidence): Generator<Finding> {
  const doubtful = listFamilies(db, run.id, null, LARGEST_FAMILIES).filter(
    ({ pattern, held, reason }) => held > 0 && reason?.endsWith(THOUGH_NEW) && !settings.families[pattern],
  );
  if (doubtful.length === 0) return;
  const patterns = doubtful.slice(0, BLAMED_FAMILIES).map(({ pattern }) => pattern);
  const count = doubtful.reduce((total, { held }) => total + held, 0);
  yield {
    kind: 'held-content',
    title: `${plural(count, 'held URL')} may be content`,
    explanation: `The samples of ${patterns.join(', ')} ask not to be indexed, ${THOUGH_NEW}.`,
    count,
    isEstimate: false,
    examples: doubtful.slice(0, BLAMED_FAMILIES).flatMap(({ example }) => example ?? []),
    ...byChoice('release', patterns),
  };
}

function byChoice(choice: 'hold' | 'release', patterns: string[]): ReturnType<typeof byEdit> {
  return byEdit(
    `${choice === 'hold' ? 'Hold' : 'Release'} ${patterns.length === 1 ? 'this family' : 'these families'}`,
    { families: Object.fromEntries(patterns.map((pattern) => [pattern, choice])) },
    `Resume with ${patterns.map((pattern) => `--${choice}-family '${pattern.replaceAll("'", "'\\''")}'`).join(' ')}`,
  );
}

export function* fewerPages({ urls, seeds, settings, saved, queued }: Evidence): Generator<Finding> {
  const previous = queued === 0 ? urls.previousRun() : null;
  const savedBefore = previous?.urls.savedPages() ?? 0;
  if (!previous || saved > savedBefore / 2 || savedBefore - saved < 5) return;
  const before = resolveSettings(previous.config);
  if (CHOOSING_KEYS.some((key) => JSON.stringify(before[key]) !== JSON.stringify(settings[key]))) return;
  const given = previous.urls.seeds().where(({ referrer }) => referrer === null);
  const seedsNow = new Set(seeds.rows.map(({ url }) => url));
  if (given.rows.some(({ url }) => !seedsNow.has(url))) return;
  const gone = previous.urls.inState('done').where(({ kind, url }) => kind === 'page' && urls.stateOf(url) !== 'done');
  const compare = '"andante diff DIR" lists what is gone.';
  yield {
    kind: 'fewer-pages',
    title: 'Far fewer pages than the last run',
    explanation: `This run saved ${formatCount(saved)}, and run ${previous.id} saved ${formatCount(savedBefore)} from the same seeds. The earlier captures are still in the collection.`,
    ...listing(gone),
    count: savedBefore - saved,
    isEstimate: false,
    ...(urls.counts(null).failed > 0
      ? { ...RETRY, fix: `${compare} ${RETRY.fix}` }
      : {
          fix: `${compare} If the site was unwell, crawl again later: andante crawl --out DIR`,
          action: { type: 'crawl-again', label: 'Crawl again' },
        }),
  };
}
