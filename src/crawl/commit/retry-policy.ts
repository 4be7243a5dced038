import type { Attempt } from '../../capture/request.ts';
import type { Lease, Outcome } from '../../frontier/frontier.ts';
import { mayBeRefusal } from '../../pacing/doubts.ts';
import { isRefusal } from '../../protocol/verdicts.ts';

/** Bounds the failures that cost a URL no attempt, so that none is tried for ever. */
const MAX_FREE_FAILURES = 25;
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 300_000;

type Retry = Pick<Outcome, 'state' | 'reason' | 'attempts' | 'refusals' | 'dueAtMs'>;

export function backoffMs(failures: number): number {
  return Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (failures - 1)) * (1 + Math.random() / 2);
}

function isTemporary({ verdict, failure, status: given, targetWasFailing, mayPass, inspection }: Attempt): boolean {
  const status = given ?? 0;
  if (verdict === 'network-error') return failure?.kind !== 'permanent';
  if (verdict === 'server-error')
    return Boolean(inspection?.standIn) || (status >= 500 && status !== 501 && status !== 505);
  return (
    isRefusal(verdict) || status === 408 || status === 425 || (mayBeRefusal(status) && (targetWasFailing || mayPass))
  );
}

export function isThrottled({ verdict, status }: Attempt): boolean {
  return verdict === 'throttled' || status === 429;
}

/** What happens to a URL after a failed attempt. */
export function retryOrFail(lease: Lease, attempt: Attempt, maxAttempts: number, nowMs: number): Retry {
  const { reason } = attempt;
  // A failure while the whole target is failing says nothing about this URL.
  const isFree = isThrottled(attempt) || attempt.targetWasFailing;
  const attempts = lease.attempts + Number(!isFree);
  const refusals = lease.refusals + Number(isFree);
  if (!isTemporary(attempt)) return { state: 'failed', reason, attempts: lease.attempts + 1, refusals };
  if (attempts >= maxAttempts || refusals >= MAX_FREE_FAILURES || attempt.isAlwaysThrottled) {
    return {
      state: 'failed',
      reason: `${reason?.replace(/\.$/, '')} (tried ${attempts + refusals} times)`,
      attempts,
      refusals,
    };
  }
  return { state: 'retrying', reason, attempts, refusals, dueAtMs: nowMs + (isFree ? 0 : backoffMs(attempts)) };
}
