// What the audit's checks share: the facts of the run, and the fix that goes with each reason for a missing URL.
import type { AuditedUrl, AuditQueries, Sample } from '../../collection/audit-queries.ts';
import type { Database } from '../../collection/database.ts';
import type { RunRecord } from '../../collection/runs.ts';
import { SKIPPED } from '../../protocol/families.ts';
import type { Finding } from '../../protocol/findings.ts';
import { plural } from '../../protocol/format.ts';
import type { Config, Settings } from '../../protocol/settings.ts';

const EXAMPLES = 5;

export interface Evidence {
  db: Database;
  run: RunRecord;
  settings: Settings;
  urls: AuditQueries;
  seeds: Sample;
  saved: number;
  queued: number;
}

export type Remedy = Pick<Finding, 'fix' | 'action'>;

export const FORBIDDEN = 'robots.txt says';

export const startsWith = (prefix: string) => (row: AuditedUrl) => Boolean(row.reason?.startsWith(prefix));

export const isBrokenLink = ({ reason }: AuditedUrl): boolean => /^The server answered (404|410)\b/.test(reason ?? '');

/** A few of anything are normal on a real site. */
export const isNotable = (count: number, total: number, share: number): boolean => count >= 3 && count >= total * share;

/** Such as "3 pages are", or "About 1,200 pages are" for a count from a sample. */
export function counted({ count, weight }: Sample, noun: string, one = '', many = one): string {
  return `${weight === 1 ? '' : 'About '}${plural(count, noun)} ${count === 1 ? one : many}`.trim();
}

export function listing({ rows, count, weight }: Sample): Pick<Finding, 'count' | 'isEstimate' | 'examples'> {
  return { count, isEstimate: weight !== 1, examples: rows.slice(0, EXAMPLES).map(({ url }) => url) };
}

/** The URLs that share the commonest reason, and a sentence that gives it. */
export function commonestReason(sample: Sample): { text: string; alike: Sample } {
  const [reason = '', alike = sample] = sample.groups((row) => row.reason)[0] ?? [];
  const lead = alike.rows.length === sample.rows.length ? 'The reason' : 'The commonest reason';
  return {
    text: `${lead}: ${reason.replace(/^[A-Z](?=[a-z]* )/, (first) => first.toLowerCase()).replace(/\.$/, '')}.`,
    alike,
  };
}

export const byEdit = (label: string, config: Config, fix: string): Remedy => ({
  fix,
  action: { type: 'edit', label, config },
});

export const bySeed = (url: string, fix: string): Remedy => ({
  fix,
  action: { type: 'add-seed', label: `Crawl all of ${new URL(url).host}`, url },
});

export const byViewing = ({ rows }: Sample, fix: string): Remedy => ({
  fix,
  action: { type: 'view', label: 'Show what came', url: rows[0]?.url ?? '' },
});

export const RETRY: Remedy = {
  fix: 'Once the cause is gone, resume with --retry-failed.',
  action: { type: 'retry', label: 'Try again' },
};

/** What would bring in URLs that failed or were skipped, going by the first of them. */
export function remedyFor(sample: Sample): Remedy {
  const { state, reason, target } = sample.rows[0] as AuditedUrl;
  if (state !== 'skipped') return RETRY;
  if (reason?.startsWith(FORBIDDEN)) {
    // One site at a time, since each has to give its own permission.
    return byEdit(
      `I have permission: ignore robots.txt on ${target}`,
      { targets: { [target]: { ignoreRobots: true } } },
      `Ask the site's owner. With their permission, set ignoreRobots for ${target} in a settings file, and resume with --config FILE.`,
    );
  }
  if (reason?.startsWith('Private address'))
    return byEdit('Allow private addresses', { allowPrivate: true }, 'If you trust them, resume with --allow-private.');
  if (reason?.startsWith(SKIPPED.held))
    return byEdit('Fetch everything', { everything: true }, 'Resume with --everything, or --release-family PATTERN.');
  if (reason?.startsWith('Trap: '))
    return byEdit('Stop holding traps', { holdTraps: false }, 'Set holdTraps to false, and resume with --config FILE.');
  if (reason?.startsWith('Matches no include'))
    return byEdit('Drop the include patterns', { include: [] }, 'Resume with an --include that matches them.');
  if (reason?.startsWith('Excluded by'))
    return byEdit('Drop the exclusions', { exclude: [] }, 'Resume with an --exclude that spares them.');
  return byViewing(sample, 'Change the setting that the reason names, and resume with --config FILE.');
}
