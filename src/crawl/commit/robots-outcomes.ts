import type { Attempt } from '../../capture/request.ts';
import { type Lease, type Outcome, type Release, ROBOTS_DORMANT_ATTEMPTS } from '../../frontier/frontier.ts';
import type { RobotsFailure } from '../../frontier/robots-registry.ts';
import type { LimiterReport } from '../../pacing/limiter.ts';
import { isRefusal } from '../../protocol/verdicts.ts';
import type { Run } from '../run.ts';
import { backoffMs } from './retry-policy.ts';

export const MAX_ROBOTS_REDIRECTS = 8;
/** A host that does not answer at all is given up on sooner than one that answers with errors. */
const UNANSWERED_ATTEMPTS = 3;
const DORMANT_RETRY_MS = 600_000;

export interface Effects {
  writes: (() => void)[];
  reports: LimiterReport[];
}

/** Empty where the site has no such file, and null where it is unreachable. */
export function robotsBodyOf({ verdict, status, inspection }: Attempt): Uint8Array | null {
  if (verdict === 'network-error' || isRefusal(verdict) || (status ?? 0) >= 500) return null;
  return verdict === 'ok' ? (inspection?.robotsBody ?? null) : new Uint8Array();
}

/** Turns the answer to a robots.txt request into rules, following RFC 9309's table of fetch results. */
export class RobotsOutcomes {
  constructor(private readonly run: Pick<Run, 'queues' | 'log'>) {}

  afterAttempt(lease: Lease, attempt: Attempt, effects: Effects, nowMs: number): Outcome {
    const { verdict, status, inspection } = attempt;
    const redirectTo = verdict === 'redirect' ? inspection?.redirectTo : null;
    if (redirectTo && redirectTo !== lease.url && lease.hops < MAX_ROBOTS_REDIRECTS) {
      const next = this.run.queues.admission.robotsRequest(lease.robotsOrigin, redirectTo, lease.hops + 1, lease.id);
      return { ...done(lease), links: [next] };
    }
    const body = robotsBodyOf(attempt);
    return body ? this.learned(lease, status, body, effects, nowMs) : this.unreachable(lease, attempt, nowMs);
  }

  /** We refused to connect. Past a redirect that only makes the file unavailable. */
  afterForbidden(lease: Lease, reason: string, effects: Effects, nowMs: number): Outcome {
    if (lease.hops === 0) return this.giveUp(lease, { state: 'skipped', reason });
    const text = `Its robots.txt redirects to ${lease.url}, which was not fetched, so no rules apply. ${reason}`;
    this.run.log.note('warning', text, this.targetOf(lease));
    return this.learned(lease, null, new Uint8Array(), effects, nowMs);
  }

  private targetOf(lease: Lease): string {
    return this.run.queues.targetOf(lease.robotsOrigin);
  }

  private release(lease: Lease, file?: Release['file']): Outcome {
    return {
      ...done(lease),
      release: { origin: lease.robotsOrigin, target: this.targetOf(lease), state: 'queued', reason: null, file },
    };
  }

  private learned(lease: Lease, status: number | null, body: Uint8Array, effects: Effects, nowMs: number): Outcome {
    const { robots, admission } = this.run.queues;
    const [origin, target] = [lease.robotsOrigin, this.targetOf(lease)];
    const rules = robots.learn(origin, body, nowMs);
    effects.writes.push(() => robots.store.save(origin, target, status, body, nowMs));
    const seconds = admission.ignoresRobots(target) ? 0 : robots.crawlDelaySeconds(target, origin);
    effects.reports.push({ type: 'crawl-delay', target, seconds });
    const outcome = this.release(lease, { status, body });
    admission.admitSitemaps(origin, rules.sitemaps, lease.id, nowMs, outcome.links);
    return outcome;
  }

  private unreachable(lease: Lease, { reason, inspection, failure }: Attempt, nowMs: number): Outcome {
    const { robots, frontier } = this.run.queues;
    if (robots.keepOldCopy(lease.robotsOrigin, nowMs)) return this.release(lease);
    const target = this.targetOf(lease);
    const text = `robots.txt could not be read: ${reason?.replace(/\.$/, '') ?? 'its body cannot be decoded'}`;
    const attempts = lease.attempts + 1;
    const hasPages = frontier.hasWaitingPages(lease.robotsOrigin, target);
    const allowedAttempts = inspection && hasPages ? ROBOTS_DORMANT_ATTEMPTS : UNANSWERED_ATTEMPTS;
    const retry = { ...done(lease), state: 'retrying', reason: text, attempts } as const;
    if (attempts < allowedAttempts && failure?.kind !== 'permanent') {
      if (attempts === 1)
        this.run.log.note('hold', `Holding ${lease.robotsOrigin} with its queue intact. ${text}.`, target);
      return { ...retry, dueAtMs: nowMs + backoffMs(attempts) };
    }
    if (!hasPages) return this.giveUp(lease, { state: 'failed', reason: text });
    if (lease.attempts < ROBOTS_DORMANT_ATTEMPTS)
      this.run.log.note('park', `Parked ${lease.robotsOrigin}. ${text}.`, target);
    return { ...retry, attempts: Math.max(attempts, ROBOTS_DORMANT_ATTEMPTS), dueAtMs: nowMs + DORMANT_RETRY_MS };
  }

  private giveUp(lease: Lease, failure: RobotsFailure): Outcome {
    this.run.queues.robots.giveUp(lease.robotsOrigin, failure);
    return {
      ...done(lease),
      ...failure,
      release: { origin: lease.robotsOrigin, target: this.targetOf(lease), ...failure },
    };
  }
}

export function done(lease: Lease): Outcome {
  return { lease, state: 'done', reason: null, attempts: lease.attempts, refusals: lease.refusals, links: [] };
}
