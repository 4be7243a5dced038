import { formatDuration } from './format.ts';
import type { UrlRow } from './rows.ts';
import type { RunView, TargetView } from './views.ts';

/** When a retry will really go, as words to follow "again". Its own back-off is only one of the things that it waits for. */
export function nextTry(
  { dueAtMs }: Pick<UrlRow, 'dueAtMs'>,
  target: Pick<TargetView, 'state' | 'stateText' | 'untilMs'> | undefined,
  run: Pick<RunView, 'state'> | null,
  nowMs: number,
): string {
  const heldUntilMs = target?.state === 'holding' || target?.state === 'parked' ? target.untilMs : null;
  const waitMs = Math.max(dueAtMs ?? 0, heldUntilMs ?? 0) - nowMs;
  const cause = (heldUntilMs ?? 0) > Math.max(nowMs, dueAtMs ?? 0) ? ` (${target?.stateText})` : '';
  const wait = `in ${formatDuration(waitMs)}${cause}`;
  if (heldUntilMs === null && target && ['parked', 'paused', 'capped'].includes(target.state))
    return `once its target goes on (${target.stateText})`;
  if (run?.state !== 'crawling') return `once the crawl is resumed${waitMs > 0 ? `, at the earliest ${wait}` : ''}`;
  return waitMs > 0 ? wait : 'at its next turn';
}
