import { AuditQueries } from '../../collection/audit-queries.ts';
import type { Database } from '../../collection/database.ts';
import { readMeta } from '../../collection/meta.ts';
import { lastRun } from '../../collection/runs.ts';
import type { Finding } from '../../protocol/findings.ts';
import { resolveSettings } from '../../settings/resolve.ts';
import { emptyWithoutScripts, failedPages, loginWalls, missingRequisites, sameContent, standIns } from './content.ts';
import type { Evidence } from './evidence.ts';
import { deadEnds, redirectedSeeds, scopeTooNarrow, unfetchedSeeds, unreachedSitemapEntries } from './reach.ts';
import { renderedInPart } from './rendering.ts';
import { fewerPages, growingQueue, heldContent } from './size.ts';

/** Of one kind, as when many targets each have a login. */
const MAX_ALIKE = 10;

const CONTENT_CHECKS = [
  loginWalls,
  emptyWithoutScripts,
  renderedInPart,
  standIns,
  sameContent,
  failedPages,
  missingRequisites,
];
const ALL_CHECKS = [
  ...[unfetchedSeeds, redirectedSeeds, scopeTooNarrow, deadEnds],
  ...CONTENT_CHECKS,
  ...[unreachedSitemapEntries, heldContent, growingQueue, fewerPages],
];

/** Each of these says why a seed led nowhere, and has the better fix. */
const EXPLAIN_A_DEAD_END: Finding['kind'][] = [
  'seed-redirected',
  'out-of-scope',
  'session-lost',
  'login-wall',
  'soft-404',
  'holding-page',
  'blank',
  'sitemap-unreached',
];

/** What may be wrong with a run's result, whether it has ended or not. */
export function audit(db: Database, run = lastRun(db)): Finding[] {
  if (!run) return [];
  const urls = new AuditQueries(db, run.id);
  const evidence: Evidence = {
    db,
    run,
    settings: resolveSettings(run.config),
    urls,
    seeds: urls.seeds(),
    saved: urls.savedPages(),
    queued: urls.counts(null).queued,
  };
  // A fleet's worker holds only its own part of the run.
  const checks = readMeta(db, 'enlistment')?.runId === run.id ? CONTENT_CHECKS : ALL_CHECKS;
  const findings = checks.flatMap((check) => [...check(evidence)].slice(0, MAX_ALIKE));
  const isExplained = evidence.saved === 1 && findings.some(({ kind }) => EXPLAIN_A_DEAD_END.includes(kind));
  return findings.filter(({ kind }) => kind !== 'seed-led-nowhere' || !isExplained);
}
