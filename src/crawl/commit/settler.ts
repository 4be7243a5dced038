import QuickLRU from 'quick-lru';
import { indexCapture, relabelCapture } from '../../collection/capture-index.ts';
import type { Location } from '../../collection/warc-writer.ts';
import type { Candidate } from '../../frontier/admission.ts';
import { countsAsPage, type Lease, type NewUrl, type Outcome } from '../../frontier/frontier.ts';
import type { Inspection } from '../../inspect/types.ts';
import { isValid } from '../../protocol/verdicts.ts';
import type { RunState } from '../state/run-state.ts';
import type { Attempt, Visit } from '../visit/visit.ts';
import { backoffMs, fateAfterFailure, isThrottled } from './retry-policy.ts';
import { done, type Effects, RobotsSettler } from './robots-settler.ts';

/** A site may send a visitor round once or twice to set a cookie. More than that is a loop. */
const COOKIE_ROUND_HOPS = 4;

interface Settlement extends Effects {
  outcomes: Outcome[];
  locations: Location[];
}

/** A request on a connection that the server had already closed never reached it. */
const triedPage = (attempt: Attempt): boolean =>
  countsAsPage(attempt.lease) && !isThrottled(attempt) && attempt.failure?.kind !== 'stale';

/** Decides what each visit means for its URL, the index and the figures. It writes nothing itself. */
export class Settler {
  private readonly robots: RobotsSettler;
  private readonly redirects = new QuickLRU<string, string>({ maxSize: 20_000 });

  constructor(private readonly state: RunState) {
    this.robots = new RobotsSettler(state);
  }

  settle(visits: Visit[], nowMs: number): Settlement {
    const settlement: Settlement = { outcomes: [], locations: [], writes: [], reports: [] };
    for (const visit of visits) {
      if (visit.type === 'attempt') this.record(visit, settlement);
      if (visit.lease.kind === 'probe') continue;
      const outcome = this.outcomeOf(visit, settlement, nowMs);
      if (visit.type === 'attempt')
        outcome.spent = { isPage: triedPage(visit), bytes: visit.response?.capture.bytes ?? 0 };
      settlement.outcomes.push(outcome);
    }
    return settlement;
  }

  private record(attempt: Attempt, settlement: Settlement): void {
    const { lease, verdict } = attempt;
    const capture = attempt.response?.capture;
    this.state.statistics.count(lease.target, (meter) => {
      // Having no robots.txt is a valid answer, and must not mar a site's success rate.
      meter.answered(
        lease.kind === 'robots' && verdict === 'client-error' ? 'ok' : verdict,
        capture?.latencyMs ?? null,
      );
      meter.counts.bytes += capture?.bytes ?? 0;
      if (verdict === 'ok' && capture?.kind === 'page') meter.counts.saved++;
      if (triedPage(attempt)) meter.counts.pagesTried++;
    });
    if (!capture) return;
    settlement.locations.push(capture.location);
    settlement.writes.push(() => indexCapture(this.state.db, capture));
  }

  private outcomeOf(visit: Visit, settlement: Settlement, nowMs: number): Outcome {
    const { lease } = visit;
    const { admission, statistics, db } = this.state;
    const isRobots = lease.kind === 'robots';
    switch (visit.type) {
      case 'returned': {
        const links: NewUrl[] = [];
        return { ...done(lease), ...(isRobots ? { state: 'queued' } : admission.recheck(lease, nowMs, links)), links };
      }
      case 'refused':
        if (isRobots) return this.robots.refused(lease, visit.reason, settlement, nowMs);
        return { ...done(lease), state: 'skipped', reason: visit.reason };
      case 'reread':
        return visit.inspection ? this.follow(lease, visit.inspection, false, nowMs) : done(lease);
      case 'relabelled':
        settlement.writes.push(() => relabelCapture(db, visit.capture.location, 'suspect', visit.reason));
        statistics.count(lease.target, ({ counts }) => {
          counts.verdicts.ok--;
          counts.verdicts.suspect++;
          counts.saved--;
        });
        admission.forgetSeen();
        return {
          ...done(lease),
          state: 'retrying',
          reason: visit.reason,
          dueAtMs: nowMs + backoffMs(1),
          dropsLinks: true,
        };
      case 'attempt':
        if (isRobots) return this.robots.settle(visit, settlement, nowMs);
        if (!visit.response || !isValid(visit.verdict)) return this.afterFailure(visit, nowMs);
        if (visit.reason) this.state.note('warning', `${lease.url}: ${visit.reason}`, lease.target);
        return this.follow(lease, visit.response.inspection, visit.redirectHasCookies, nowMs, visit.reason);
    }
  }

  private afterFailure(attempt: Attempt, nowMs: number): Outcome {
    const { lease, verdict, response } = attempt;
    const fate = fateAfterFailure(attempt, this.state.settings.maxAttempts, nowMs);
    // A browser shows what came of a page that always breaks off, so its links are followed.
    const isLastFragment = fate.state === 'failed' && verdict === 'network-error' && response;
    return { ...(isLastFragment ? this.follow(lease, response.inspection, false, nowMs) : done(lease)), ...fate };
  }

  private follow(
    lease: Lease,
    { links: found, redirectTo }: Inspection,
    hasCookies: boolean,
    nowMs: number,
    reason: string | null = null,
  ): Outcome {
    const { admission, settings } = this.state;
    const outcome = done(lease);
    outcome.reason = reason;
    const admit = (urls: string[], facts: Pick<Candidate, 'kind' | 'depth' | 'hops'>, isSeed = false): void => {
      for (const url of urls)
        admission.admit(
          { url, kind: facts.kind, depth: facts.depth, hops: facts.hops, referrerId: lease.id, isSeed },
          lease.url,
          nowMs,
          outcome.links,
        );
    };
    const { kind, depth, hops } = lease;
    if (settings.requisites)
      admit(found.requisites, { kind: 'requisite', depth, hops: kind === 'requisite' ? hops + 1 : 0 });
    admit(found.pages, { kind: 'page', depth: depth + 1, hops: 0 });
    admit(found.sitemaps, { kind: 'sitemap', depth, hops: hops + 1 });
    if (redirectTo === null) return outcome;

    this.redirects.set(lease.url, redirectTo);
    const loops = this.leadsBack(lease.url);
    if (loops && !(hasCookies && hops < COOKIE_ROUND_HOPS)) {
      return { ...outcome, state: 'failed', reason: `Redirect loop: ${redirectTo} leads back here` };
    }
    if (hops >= settings.maxRedirects) {
      return {
        ...outcome,
        state: 'failed',
        reason: `More than ${settings.maxRedirects} redirects in a row (maxRedirects)`,
      };
    }
    admit([redirectTo], { kind, depth, hops: hops + 1 }, lease.isSeed);
    const destination = outcome.links.at(-1);
    if (loops && destination) destination.again = true;
    return { ...outcome, reason: `Redirects to ${redirectTo}` };
  }

  private leadsBack(url: string): boolean {
    let next = this.redirects.get(url);
    for (let hop = 0; next !== undefined && next !== url && hop < 100; hop++) next = this.redirects.get(next);
    return next === url;
  }
}
