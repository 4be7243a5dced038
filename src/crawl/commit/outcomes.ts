import QuickLRU from 'quick-lru';
import type { Attempt, Capture, CaptureRequest, CaptureResult } from '../../capture/request.ts';
import { SUSPECT } from '../../capture/suspect-pages.ts';
import type { WrittenRendering } from '../../capture/warc-archive.ts';
import { indexCapture, relabelCapture } from '../../collection/capture-index.ts';
import type { Location } from '../../collection/warc-writer.ts';
import type { Candidate } from '../../frontier/admission.ts';
import { COMPARISON_DEPTH, countsAsPage, type Lease, type NewUrl, type Outcome } from '../../frontier/frontier.ts';
import { isFresh } from '../../frontier/queue-rules.ts';
import type { Inspection } from '../../inspect/job.ts';
import type { UrlFlag } from '../../protocol/families.ts';
import { faviconOf } from '../../protocol/url.ts';
import { isRefusal, isValid } from '../../protocol/verdicts.ts';
import type { Run } from '../run.ts';
import { isSideView, LoginWalls } from './login-walls.ts';
import { backoffMs, isThrottled, retryOrFail } from './retry-policy.ts';
import { done, type Effects, RobotsOutcomes } from './robots-outcomes.ts';

/** A site may send a visitor round once or twice to set a cookie. More than that is a loop. */
const COOKIE_ROUND_HOPS = 4;

/** What became of one request. Without a lease it came from outside the queues, and is only indexed and counted. */
export interface Fetched {
  lease?: Lease;
  /** `reread`: no request was needed, since the links were read from the archive. */
  result: CaptureResult | { type: 'reread'; inspection: Inspection | null };
  /** The result's capture is committed already, and its verdict and links are now those of the DOM. */
  rendered?: Rendered;
}

/** All is left out for a page that did not need the browser. */
export interface Rendered {
  written?: WrittenRendering;
  /** Of the DOM. */
  digest?: string;
  /** Why the DOM may lack something, or why there is none. */
  shortfall?: string | null;
  /** It is next to empty for want of a request that may yet work. */
  mayImprove?: boolean;
}

export interface Commit extends Effects {
  outcomes: Outcome[];
  locations: Location[];
}

export function requestFor(lease: Lease): CaptureRequest & { lease: Lease } {
  const { url, target, kind, referrer, depth, attempts } = lease;
  return {
    url,
    target,
    purpose: kind,
    parent: referrer,
    depth,
    isRetry: attempts > 0,
    isSample: Boolean(lease.deferral),
    lease,
  };
}

/** The lease behind a request that `requestFor` made. */
export const leaseBehind = (request?: CaptureRequest & { lease?: Lease }): Lease | undefined => request?.lease;

/** A request on a connection that the server had already closed never reached it. */
const triedPage = (attempt: Attempt, lease?: Lease): boolean =>
  lease !== undefined && countsAsPage(lease) && !isThrottled(attempt) && attempt.failure?.kind !== 'stale';

/** For a file that is asked for unprompted, such as robots.txt, "not here" is a valid answer. It must not mar a site's success rate. */
function isAbsentByRight({ request: { purpose, url, depth }, verdict }: Attempt): boolean {
  if (verdict !== 'client-error') return false;
  if (purpose === 'sitemap') return depth === COMPARISON_DEPTH;
  return purpose === 'robots' || (purpose === 'requisite' && url === faviconOf(url));
}

/** Decides what each result means for its URL, the index and the figures. It writes nothing itself. */
export class Outcomes {
  private readonly robots: RobotsOutcomes;
  private readonly walls: LoginWalls;
  private readonly redirects = new QuickLRU<string, string>({ maxSize: 20_000 });

  constructor(private readonly run: Omit<Run, 'secrets'>) {
    this.robots = new RobotsOutcomes(run);
    this.walls = new LoginWalls(run);
  }

  decide(batch: Fetched[], nowMs: number): Commit {
    const commit: Commit = { outcomes: [], locations: [], writes: [], reports: [] };
    for (const { lease, result, rendered } of batch) {
      if (result.type === 'unsent' && result.failedExit) this.run.exitStatistics.countFailure(result.failedExit);
      if (result.type === 'attempt' && rendered) this.recordRendering(result, lease, rendered, commit);
      else if (result.type === 'attempt') {
        for (const capture of result.relabelled) this.relabel(capture, commit, nowMs);
        this.record(result, lease, commit);
      }
      if (!lease || lease.kind === 'probe') continue;
      const outcome = this.outcomeOf(lease, result, commit, nowMs);
      if (result.type === 'attempt') {
        outcome.spent = { isPage: triedPage(result, lease), bytes: result.capture?.row.bytes ?? 0 };
        if (lease.kind === 'page') outcome.flag = this.learnFrom(lease, result, outcome, commit, rendered?.digest);
        if (rendered?.shortfall && outcome.state === 'done') this.noteShortfall(lease, outcome, rendered, nowMs);
      }
      commit.outcomes.push(outcome);
    }
    return commit;
  }

  private record(attempt: Attempt, lease: Lease | undefined, commit: Commit): void {
    const { collection, statistics } = this.run;
    const { request, latencyMs, exit, startedAtMs: timeMs } = attempt;
    const row = attempt.capture?.row;
    const verdict = isAbsentByRight(attempt) ? 'ok' : attempt.verdict;
    statistics.countAnswer({ target: request.target, exit, timeMs }, verdict, latencyMs);
    statistics.count(request.target, (meter) => {
      meter.counts.bytes += row?.bytes ?? 0;
      if (triedPage(attempt, lease)) meter.counts.pagesTried++;
    });
    if (!row) return;
    if (row.verdict === 'ok' && row.kind === 'page') statistics.countSaved(row, 1);
    commit.locations.push(row.location);
    commit.writes.push(() => indexCapture(collection.db, row));
  }

  private recordRendering(attempt: Attempt, lease: Lease | undefined, { written }: Rendered, commit: Commit): void {
    const { collection, statistics } = this.run;
    const { request, capture, verdict, reason } = attempt;
    if (triedPage(attempt, lease)) statistics.count(request.target, ({ counts }) => counts.pagesTried++);
    if (written) {
      if (written.route?.verdict === 'ok') statistics.countSaved(written.route, 1);
      commit.locations.push(...written.locations);
      commit.writes.push(() => written.index(collection.db));
    }
    if (verdict === 'ok' || !capture || written) return;
    commit.writes.push(() => relabelCapture(collection.db, capture.row.location, verdict, reason ?? ''));
    statistics.relabel(capture.row, 'ok', verdict);
    statistics.countSaved(capture.row, -1);
  }

  private noteShortfall(
    lease: Lease,
    outcome: Outcome,
    { shortfall = null, mayImprove }: Rendered,
    nowMs: number,
  ): void {
    const attempts = lease.attempts + 1;
    Object.assign(outcome, { reason: shortfall, flag: 'rendered-in-part' });
    if (mayImprove && attempts < this.run.settings.current.maxAttempts)
      Object.assign(outcome, { state: 'retrying', attempts, dueAtMs: nowMs + backoffMs(attempts) });
  }

  /** A page that was taken for good has turned out to be suspect, and is fetched again. */
  private relabel({ request, row }: Capture, commit: Commit, nowMs: number): void {
    const { collection, statistics, queues } = this.run;
    const [lease, { verdict, reason }] = [leaseBehind(request), SUSPECT];
    commit.writes.push(() => relabelCapture(collection.db, row.location, verdict, reason));
    statistics.relabel(row, 'ok', verdict);
    if (request.purpose === 'probe') return;
    statistics.countSaved(row, -1);
    queues.admission.forgetSeen();
    if (lease)
      commit.outcomes.push({
        ...done(lease),
        state: 'retrying',
        reason,
        dueAtMs: nowMs + backoffMs(1),
        dropsLinks: true,
      });
  }

  private outcomeOf(lease: Lease, result: Fetched['result'], commit: Commit, nowMs: number): Outcome {
    const { queues, log } = this.run;
    const isRobots = lease.kind === 'robots';
    switch (result.type) {
      case 'unsent': {
        const links: NewUrl[] = [];
        // As a probe it does not meet the scope again, which the user may have overruled by asking for it.
        return {
          ...done(lease),
          ...(isRobots ? { state: 'queued' } : queues.admission.recheck({ ...lease, kind: 'probe' }, nowMs, links)),
          links,
        };
      }
      case 'forbidden':
        if (isRobots) return this.robots.afterForbidden(lease, result.reason, commit, nowMs);
        return { ...done(lease), state: 'skipped', reason: result.reason };
      case 'reread': {
        const { inspection } = result;
        if (!inspection || (lease.kind === 'requisite' && lease.url === faviconOf(lease.url))) return done(lease);
        if (inspection.verdict === 'client-error')
          return { ...done(lease), state: 'failed', reason: inspection.reason };
        return this.follow(lease, inspection, false, nowMs);
      }
      case 'attempt':
        if (isRobots) return this.robots.afterAttempt(lease, result, commit, nowMs);
        if (isAbsentByRight(result)) return { ...done(lease), reason: result.reason };
        // Some sites answer any path with their home page.
        if (result.verdict === 'ok' && lease.kind === 'requisite' && lease.url === faviconOf(lease.url))
          return done(lease);
        if (!result.inspection || !isValid(result.verdict)) return this.afterFailure(lease, result, commit, nowMs);
        this.walls.afterGoodPage(lease, result);
        if (result.reason) log.note('warning', `${lease.url}: ${result.reason}`, lease.target);
        return this.follow(lease, result.inspection, result.redirectHasCookies, nowMs, result.reason);
    }
  }

  private afterFailure(lease: Lease, attempt: Attempt, commit: Commit, nowMs: number): Outcome {
    const { verdict, inspection } = attempt;
    // Another try would only spend the refusals that its site allows.
    if (lease.kind === 'link' && isRefusal(verdict) && !isThrottled(attempt))
      return { ...done(lease), state: 'failed', reason: attempt.reason };
    const retry = retryOrFail(lease, attempt, this.run.settings.current.maxAttempts, nowMs);
    if (inspection?.standIn === 'login-wall') {
      // Some sites send every new visitor through their login address and straight back.
      const mayReturn = inspection.redirectTo !== null && !isSideView(lease);
      const links = mayReturn ? this.follow(lease, inspection, attempt.redirectHasCookies, nowMs).links : [];
      return { ...done(lease), ...retry, links, ...this.walls.afterWall(lease, attempt, commit, nowMs) };
    }
    // A browser shows what came of a page that always breaks off, so its links are followed.
    const isLastFragment = retry.state === 'failed' && verdict === 'network-error' && inspection;
    return { ...(isLastFragment ? this.follow(lease, inspection, false, nowMs) : done(lease)), ...retry };
  }

  /** Tells the URL's family what the visit has brought, and returns what the audit should know of it. */
  private learnFrom(
    lease: Lease,
    attempt: Attempt,
    { state, links }: Outcome,
    commit: Commit,
    domDigest?: string,
  ): UrlFlag | null {
    const { queues } = this.run;
    const { inspection, verdict, capture } = attempt;
    const standIn = inspection?.standIn && !isSideView(lease) ? inspection.standIn : null;
    if (state === 'retrying' || (verdict !== 'client-error' && !isValid(verdict))) return standIn;
    const destination = inspection?.redirectTo && verdict !== 'client-error' ? links.at(-1) : undefined;
    const admitted = links.filter(isFresh);
    const { changedFamily, isCopy } = queues.families.learn({
      lease,
      inspection,
      digest: domDigest ?? capture?.row.digest ?? null,
      links,
      redirectsToKnown: destination !== undefined && queues.isKnownElsewhere(lease.url, destination),
    });
    for (const link of admitted) if (!isFresh(link)) queues.admission.forgetLink(link);
    if (changedFamily !== null) commit.writes.push(() => queues.reviewFamily(changedFamily));
    const isEmpty = inspection?.signs?.needsScripts && inspection.redirectTo === null;
    return standIn ?? (isEmpty ? (domDigest ? 'rendered-in-part' : 'needs-scripts') : isCopy ? 'same-content' : null);
  }

  private follow(
    lease: Lease,
    { links, redirectTo, signs, mime }: Inspection,
    hasCookies: boolean,
    nowMs: number,
    reason: string | null = null,
  ): Outcome {
    const { admission, settings } = this.run.queues;
    const found = lease.kind === 'link' ? { pages: [], requisites: [], sitemaps: [] } : links;
    const outcome = done(lease);
    outcome.reason = reason;
    const linkSigns = signs?.links.size ? signs.links : undefined;
    const admit = (urls: string[], facts: Pick<Candidate, 'kind' | 'depth' | 'hops'>, isSeed = false): void => {
      for (const url of urls)
        admission.admit(
          {
            url,
            kind: facts.kind,
            depth: facts.depth,
            hops: facts.hops,
            referrerId: lease.id,
            isSeed,
            sign: linkSigns?.get(url),
          },
          lease.url,
          nowMs,
          outcome.links,
        );
    };
    const { kind, depth, hops } = lease;
    // With `sitemaps` off, a sitemap that robots.txt names only shows what the links have missed.
    const isComparing = kind === 'sitemap' && depth === COMPARISON_DEPTH;
    if (settings.requisites && !isComparing)
      admit(found.requisites, { kind: 'requisite', depth, hops: kind === 'requisite' ? hops + 1 : 0 });
    // A browser asks for this by itself, when a page names no icon.
    if (settings.requisites && lease.isSeed && redirectTo === null && mime.includes('html') && signs && !signs.hasIcon)
      admit([faviconOf(lease.url)], { kind: 'requisite', depth, hops: 0 });
    const asPage = { kind: 'page', depth: isComparing ? 1 : depth + 1, hops: 0 } as const;
    if (isComparing && !settings.sitemaps) {
      for (const url of found.pages)
        admission.admitUnlinked({ ...asPage, url, referrerId: lease.id, isSeed: false }, nowMs, outcome.links);
    } else if (kind === 'link' || !(signs?.nofollow && settings.obeyNofollow && !settings.everything))
      admit(found.pages, asPage);
    else outcome.reason ??= 'It says nofollow, so its links were not followed (obeyNofollow)';
    admit(isComparing ? admission.sitemapsToRead(hops < 2 ? found.sitemaps : []) : found.sitemaps, {
      kind: 'sitemap',
      depth,
      hops: hops + 1,
    });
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
