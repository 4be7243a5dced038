import type { Settings } from '../protocol/settings.ts';
import { TRAP_PREFIX } from './admission.ts';
import { type NewUrl, REMOVED_BY_USER } from './frontier.ts';
import { repositioned, type UrlEntry } from './queue-rules.ts';
import type { RunRules } from './run-urls.ts';

/** The settings that decide which URLs are fetched, and under which target, in a form that can be compared. */
export function admissionKey(settings: Settings): string {
  const { scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps } = settings;
  const grouping = Object.entries(settings.targets)
    .filter(([name, { ignoreRobots }]) => ignoreRobots || name.startsWith('*.'))
    .map(([name, { ignoreRobots }]) => [name, ignoreRobots]);
  const rules = [scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps];
  return JSON.stringify([...rules, settings.allowPrivate, grouping]);
}

/**
 * What changed rules make of a URL that has yet to be fetched: perhaps another target, perhaps another state. Returns
 * `entry` itself if nothing changes. The robots.txt requests that this needs are added to `robotsRequests`.
 */
export function readmit<Entry extends UrlEntry>(
  entry: Entry,
  { admission, settings }: RunRules,
  nowMs: number,
  robotsRequests: NewUrl[],
): Entry {
  const isTrapped = settings.holdTraps && entry.reason?.startsWith(TRAP_PREFIX);
  if (isTrapped || entry.reason === REMOVED_BY_USER || entry.url.endsWith('…')) return entry;
  const target = admission.scope.targetOf(new URL(entry.url));
  const moved = target === entry.target ? entry : { ...entry, target };
  if (entry.robotsOrigin !== '') return moved;
  const { state, reason } = admission.recheck(moved, nowMs, robotsRequests);
  const isSame =
    state === entry.state
      ? state !== 'skipped' || reason === entry.reason
      : state === 'queued' && entry.state === 'retrying';
  return isSame ? moved : repositioned({ ...moved, state, reason }, settings);
}
