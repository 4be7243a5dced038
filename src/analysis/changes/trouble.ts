// Whether a run saw the site well enough for its changes to be believed.
import { AuditQueries } from '../../collection/audit-queries.ts';
import { hasFinished, obstacleTo } from '../../collection/comparison-queries.ts';
import type { Database } from '../../collection/database.ts';
import { readTallies } from '../../collection/runs.ts';
import type { Trouble } from '../../protocol/changes.ts';
import { LOGIN_FAILED, SESSION_LOST } from '../../protocol/families.ts';
import { formatCount, plural } from '../../protocol/format.ts';
import type { PagePair } from './page-pairs.ts';

const LEAST_MISSED_SHARE = 0.2;
const LEAST_MOSTLY_GONE = 5;

export interface RunReview {
  trouble: Trouble | null;
  notes: string[];
  /** The pages that the later run should have read, and did not. */
  missed: string[];
}

function lostLogin(db: Database, run: number): string | undefined {
  // What is parked is known of the last run only.
  if (run !== db.lastId('runs')) return undefined;
  const [parked] = [SESSION_LOST, LOGIN_FAILED].flatMap((start) => new AuditQueries(db, run).parkedFor(start));
  return parked && `${parked.target}: ${parked.reason.replace(/\.$/, '')}`;
}

export function reviewRun(db: Database, run: number, pairs: PagePair[]): RunReview {
  const isWhole = hasFinished(db, run);
  const failed = pairs.flatMap(({ url, after }) => {
    const obstacle = after && after.run !== run && obstacleTo(db, { url, run: after.run }, run);
    return obstacle ? [{ ...obstacle, missed: url }] : [];
  });
  const missed = failed.map((page) => page.missed);
  const read = pairs.filter(({ after }) => after?.run === run).length;
  const notes = isWhole ? [] : [`Run ${run} has not read the whole site, so more may have changed.`];
  if (missed.length > 0)
    notes.push(`${plural(missed.length, 'page')} could not be read, such as ${missed[0]}, and count as unchanged.`);

  const tallies = [...readTallies(db, run).values()];
  const refusals = tallies.reduce((sum, { verdicts: v }) => sum + v.challenge + v.blocked + v.throttled, 0);
  const isEmpty = isWhole && tallies.every(({ saved }) => saved === 0);
  const walled = failed.filter(({ cause }) => cause === 'login');
  const refused = failed.filter(({ cause }) => cause === 'refusal');
  const isSevere = isEmpty || missed.length > (missed.length + read) * LEAST_MISSED_SHARE;
  const extent = isEmpty
    ? 'No page could be read'
    : `${formatCount(missed.length)} of ${plural(missed.length + read, 'page')} could not be read`;
  const found = (kind: Trouble['kind'], cause: string, example = failed.find(({ reason }) => reason)): RunReview => {
    const evidence = example?.reason ? ` ${example.url}: ${example.reason.replace(/\.$/, '')}.` : '';
    return { trouble: { kind, text: `${cause}. ${extent}.${evidence}`, isInconclusive: false }, notes, missed };
  };
  const parked = lostLogin(db, run);
  if (parked || walled.length > (isSevere ? 0 : 1))
    return found('login-lost', parked ?? 'The site asks for a login', walled[0]);
  if (refused.length > (isSevere ? 0 : 1) || (isSevere && refusals > 0))
    return found('blocked', 'The site blocked the crawl', refused[0]);
  return isSevere ? found('incomplete', 'The crawl is incomplete') : { trouble: null, notes, missed };
}

/** A site that is unwell looks just like one that has lost most of its content. */
export function mostlyGone(noun: string, before: number, after: number, known: Trouble | null): Trouble | null {
  if (after >= before / 2 || (after > 0 && before - after < LEAST_MOSTLY_GONE)) return known;
  const text = `The site gave ${plural(after, noun)}, where it had ${formatCount(before)}. It may be unwell.`;
  return { kind: 'incomplete', text, ...known, isInconclusive: true };
}
