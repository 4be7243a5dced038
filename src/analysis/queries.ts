import { capturesByRequest } from '../collection/capture-index.ts';
import { distinctValues, listCaptures, recentHtmlPages } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { listFamilies } from '../collection/family-table.ts';
import { readHistory, WHOLE_RUN } from '../collection/history.ts';
import { previewPruning, retentionDays } from '../collection/prune/retention.ts';
import { inspectStored } from '../collection/read-capture.ts';
import {
  lastRun,
  listDecisions,
  listExitDecisions,
  listRobotsFiles,
  listRuns,
  readExitTallies,
} from '../collection/runs.ts';
import { updateSearchIndex } from '../collection/search/search-index.ts';
import { listTraps, seedBatches, UrlQueries } from '../collection/urls.ts';
import { previewExclusion } from '../frontier/run-urls.ts';
import { inspect } from '../inspect/inspect.ts';
import { ruleProblem } from '../inspect/rules.ts';
import type { PageChange } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Handlers, Input, querySchemas, RawRequest } from '../protocol/requests.ts';
import type { RuleTrial } from '../protocol/rows.ts';
import { costOf } from '../protocol/status.ts';
import { resolveSettings } from '../settings/resolve.ts';
import { audit } from './audit/audit.ts';
import { changeQueries } from './changes/queries.ts';
import { requireCapture } from './choose-capture.ts';
import { describeCapture, readPicture } from './describe-capture.ts';
import { diffCaptures, diffSides } from './diff.ts';
import { linkHandlers } from './links/link-handlers.ts';
import { answerFromArchive } from './replay/answer.ts';
import { searchCaptures } from './search.ts';

const TRIAL_CAPTURES = 100;
const ROBOTS_FILES = 20;
const PREVIEW_ROWS = 50;
const TIMELINE_CAPTURES = 500;
const INDEXING_SLICE_MS = 400;

export interface QueryCall {
  dir: string;
  request: RawRequest;
}

async function tryRules(collection: Collection, { target, rules }: Input<'tryRules'>): Promise<RuleTrial[]> {
  for (const rule of rules) {
    const problem = await ruleProblem(rule);
    if (problem) throw new UsageError(problem);
  }
  const settings = resolveSettings({ ...lastRun(collection.db)?.config, targets: { [target]: { rules } } });
  const trials: RuleTrial[] = [];
  for (const capture of recentHtmlPages(collection.db, target, TRIAL_CAPTURES)) {
    const { verdict, reason } = (await inspectStored(collection.dir, capture, capture, settings, inspect)).inspection;
    trials.push({ capture, verdict, reason });
  }
  return trials;
}

export function queryHandlers(collection: Collection): Handlers<typeof querySchemas> {
  const { db } = collection;
  const runId = (): number => db.lastId('runs');
  const urls = (): UrlQueries => new UrlQueries(db, runId());
  // Kept, since scrolling asks for one page of it after another.
  let changes: { key: string; rows: Promise<PageChange[]> } | null = null;
  return {
    ...linkHandlers(collection),
    history: ({ target, ...range }) => readHistory(db, runId(), target ?? WHOLE_RUN, range),
    decisions: ({ target, limit }) => listDecisions(db, runId(), target, limit),
    exitCosts: () => [...readExitTallies(db, runId())].map(([label, tally]) => ({ label, cost: costOf(tally) })),
    exitDecisions: ({ limit }) => listExitDecisions(db, runId(), limit),
    urls: (filter) => urls().list(filter, filter.offset, filter.limit),
    seeds({ limit }) {
      const seeds: string[] = [];
      for (const batch of seedBatches(db, runId(), true)) if (seeds.push(...batch) >= limit) break;
      return seeds.slice(0, limit);
    },
    urlCounts: () => urls().countByState(),
    previewExclusion: ({ pattern }) => previewExclusion(pattern, (filter) => urls().each(filter)),
    traps: () => listTraps(db, runId()),
    families: ({ target, limit }) => listFamilies(db, runId(), target, limit),
    findings: () => audit(db),
    robots: ({ target }) =>
      listRobotsFiles(db, runId(), target, ROBOTS_FILES).map(({ body, ...file }) => ({
        ...file,
        text: body.toString(),
      })),
    facets: () => ({
      targets: distinctValues(db, 'target'),
      exits: distinctValues(db, 'exit'),
      countries: distinctValues(db, 'country'),
      runs: listRuns(db),
      retentionDays: retentionDays(collection),
    }),
    captures: (input) => listCaptures(db, input),
    async search({ text, filter, offset, limit }) {
      const indexed = await updateSearchIndex(collection, { budgetMs: INDEXING_SLICE_MS });
      return { ...(await searchCaptures(collection, text, filter, offset, limit)), indexed };
    },
    capture({ id }) {
      const capture = requireCapture(collection, id);
      const all = capturesByRequest(db, capture.method, capture.url).filter(
        ({ requestDigest }) => requestDigest === capture.requestDigest,
      );
      const from = Math.max(0, all.findIndex((other) => other.id === id) - TIMELINE_CAPTURES / 2);
      return { capture, timeline: all.slice(from, from + TIMELINE_CAPTURES) };
    },
    inspectCapture: ({ id }) => describeCapture(collection, id),
    picture: (input) => readPicture(collection, input),
    async changes({ offset, limit, ...sides }) {
      // A run's end, a relabelling and a deletion each change the list without adding a capture.
      const key = JSON.stringify([sides, db.revision(), collection.visibleSql]);
      if (changes?.key !== key) changes = { key, rows: diffSides(collection, sides) };
      const rows = await changes.rows;
      return { total: rows.length, rows: rows.slice(offset, offset + limit) };
    },
    ...changeQueries(collection),
    compare: ({ beforeId, afterId }) => diffCaptures(collection, beforeId, afterId),
    // cheerio is loaded only for those who extract.
    previewRecipe: async ({ recipe }) =>
      (await import('./extract/preview.ts')).previewRecipe(collection, recipe, PREVIEW_ROWS),
    offerRecipes: async (input) => (await import('./extract/propose.ts')).offerRecipes(collection, input),
    proposeForElement: async (input) => (await import('./extract/propose.ts')).proposeForElement(collection, input),
    markdown: async ({ id }) =>
      (await import('./content/export-markdown.ts')).pageMarkdown(collection.dir, requireCapture(collection, id)),
    previewPruning: (pruning) => previewPruning(db, pruning),
    tryRules: (input) => tryRules(collection, input),
    replay: (input) => answerFromArchive(collection, input),
  };
}
