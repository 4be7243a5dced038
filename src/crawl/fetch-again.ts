// Sends URLs back to the queue of a local run, whatever has become of them.
import { capturesOf } from '../collection/capture-index.ts';
import { countsAsPage, type NewUrl, type UrlInfo } from '../frontier/frontier.ts';
import { FRONT, requeued, type UrlEntry } from '../frontier/queue-rules.ts';
import { SKIPPED } from '../protocol/families.ts';
import type { Settings } from '../protocol/settings.ts';
import { targetSettings } from '../settings/resolve.ts';
import type { Run } from './run.ts';

type Parts = Pick<Run, 'collection' | 'queues' | 'statistics' | 'clock'>;

export const NEVER_MET = 'The crawl has never met it. Add it as a seed to have it fetched';

/** Puts the entry at the front of its queue. A page that was tried gives back its share of the page limits. */
export function sendBack(
  { queues, statistics }: Pick<Run, 'queues' | 'statistics'>,
  entry: UrlEntry,
  change: Partial<Pick<UrlEntry, 'state' | 'reason'>>,
): void {
  const fresh = { ...requeued(entry, FRONT), reread: false, ...change };
  queues.localFrontier.table.update([entry], () => fresh);
  const wasTried = entry.state === 'done' || entry.state === 'failed' || entry.reread;
  if (wasTried && countsAsPage(fresh)) statistics.count(entry.target, ({ counts }) => counts.pagesTried--);
}

/** Call when the settings have replaced `before`, which may have had rendering off. */
export function sendBackEmptyPages(run: Pick<Run, 'queues' | 'statistics'>, before: Settings): void {
  const { settings, localFrontier } = run.queues;
  const renders = (by: Settings, target: string): boolean => targetSettings(by, target).render !== 'never';
  // The empty name has no override, and so stands for all such targets.
  const isNew = (target: string): boolean => renders(settings, target) && !renders(before, target);
  if (!['', ...Object.keys({ ...before.targets, ...settings.targets })].some(isNew)) return;
  for (const entry of localFrontier.table.emptyWithoutScripts()) if (isNew(entry.target)) sendBack(run, entry, {});
}

/** Returns null once the URL is queued, or else the reason why it cannot be: an exclusion, robots.txt, harm, or its address. */
export function fetchAgain(run: Parts, url: string): string | null {
  const { collection, queues, clock } = run;
  const { admission, localFrontier } = queues;
  const { table } = localFrontier;
  const known = table.find(url) ?? table.find(admission.asLink(url));
  const info = known ?? archivedInfo(run, url);
  if (!info) return NEVER_MET;
  // The link's text may be all that gave it away, and that is not kept.
  if (known?.reason?.startsWith(SKIPPED.harmful)) return known.reason;
  const privateReason = queues.privateReason(info.url);
  if (privateReason) return privateReason;
  const robotsRequests: NewUrl[] = [];
  // As a probe it meets neither scope nor depth, and so has no need to become a seed, which would widen the scope.
  const { state, reason } = admission.recheck({ ...info, kind: 'probe' }, clock.nowMs(), robotsRequests);
  if (state !== 'queued' && state !== 'waiting') return reason;
  collection.db.transaction(() => {
    localFrontier.addNow(known ? robotsRequests : [...robotsRequests, { ...info, state, reason }]);
    sendBack(run, known ?? (table.find(url) as UrlEntry), { state, reason });
  });
  return null;
}

/** For a URL that only another run, or an import, has captured. */
function archivedInfo({ collection, queues }: Parts, url: string): UrlInfo | null {
  const captures = capturesOf(collection.db, url);
  if (captures.length === 0) return null;
  const kind = captures.some((capture) => capture.kind === 'page') ? 'page' : 'requisite';
  return {
    url,
    target: queues.targetOf(url),
    kind,
    depth: 0,
    referrerId: null,
    hops: 0,
    isSeed: false,
    robotsOrigin: '',
  };
}
