import type { Settings } from '../protocol/settings.ts';
import { type Admission, type AdmissionResult, TRAP_PREFIX } from './admission.ts';
import { type NewUrl, REMOVED_BY_USER, type UrlInfo } from './frontier.ts';

/** The settings that decide which URLs are fetched, and under which target, in a form that can be compared. */
export function admissionKey(settings: Settings): string {
  const { scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps } = settings;
  const grouping = Object.entries(settings.targets)
    .filter(([name, { ignoreRobots }]) => ignoreRobots || name.startsWith('*.'))
    .map(([name, { ignoreRobots }]) => [name, ignoreRobots]);
  const rules = [scope, include, exclude, maxDepth, maxUrlLength, maxSitemapDepth, requisites, holdTraps];
  return JSON.stringify([...rules, settings.allowPrivate, grouping]);
}

/** What changed rules make of a URL that has yet to be fetched: its target, and its state if that is new. */
export function readmit(
  row: UrlInfo & { state: string; reason: string | null },
  admission: Admission,
  holdTraps: boolean,
  nowMs: number,
  robotsRequests: NewUrl[],
): ({ target: string } & Partial<AdmissionResult>) | null {
  const staysSkipped =
    row.reason === REMOVED_BY_USER || row.url.endsWith('…') || (holdTraps && row.reason?.startsWith(TRAP_PREFIX));
  if (staysSkipped) return null;
  const target = admission.scope.targetOf(new URL(row.url));
  const moved = target === row.target ? null : { target };
  if (row.robotsOrigin !== '') return moved;
  const { state, reason } = admission.recheck({ ...row, target }, nowMs, robotsRequests);
  const isSame =
    state === row.state ? state !== 'skipped' || reason === row.reason : state === 'queued' && row.state === 'retrying';
  return isSame ? moved : { target, state, reason };
}
