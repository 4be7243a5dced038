import type { Database } from '../../collection/database.ts';
import { UrlTable } from '../../collection/url-table.ts';
import {
  countsAsPage,
  type Frontier,
  type Lease,
  type LeaseRequest,
  type NewUrl,
  type Offer,
  type Outcome,
  WAITING_REASON,
} from '../../frontier/frontier.ts';
import {
  afterFoundAgain,
  afterLinkDropped,
  afterVisit,
  awaitsEarlierRound,
  isFresh,
  offerOf,
  outlivesVisit,
  positionOf,
  RANK,
  RetryMix,
  type UrlEntry,
} from '../../frontier/queue-rules.ts';
import { isOnOrigin, originOf } from '../../protocol/url.ts';
import { type SweepRules, Sweeps } from './sweeps.ts';

/** From this many seeds on, adding them in bulk is worth setting up. */
const BULK_SEEDS = 200;

/** Leases live in memory only: after a crash, whatever was in flight is simply still queued. */
export class SqliteFrontier implements Frontier {
  readonly table: UrlTable;
  readonly sweeps: Sweeps;
  private readonly leased = new Map<string, Map<number, Lease>>();
  private readonly mix = new RetryMix();

  constructor(
    private readonly db: Database,
    runId: number,
    private readonly rules: SweepRules,
  ) {
    this.table = new UrlTable(db, runId);
    this.sweeps = new Sweeps(db, runId, this.table, rules, (urls, changed) => {
      for (const url of urls) this.insert(url, changed);
    });
  }

  async add(urls: NewUrl[]): Promise<string[]> {
    return this.addNow(urls);
  }

  /** For a caller that is inside a transaction of its own. */
  addNow(urls: NewUrl[]): string[] {
    const changed = new Set<string>();
    this.db.durably(() => {
      for (const url of urls) this.insert(url, changed);
    });
    return [...changed];
  }

  /**
   * Like `addNow`, for the seeds that the user gave and their robots.txt requests. Freeing a row costs more than adding
   * it, so with `mayBeEarly` they are queued at once, behind their robots.txt, and wait only if its first try fails.
   * Each is checked against that file when it is leased.
   */
  addSeeds(urls: NewUrl[], mayBeEarly: boolean): void {
    if (urls.length < BULK_SEEDS && !mayBeEarly) return void this.addNow(urls);
    const { table } = this;
    const [changed, isUntried] = [new Set<string>(), new Map<string, boolean>()];
    let origin = ' ';
    const isEarly = (url: string): boolean => {
      if (!isOnOrigin(url, origin)) origin = originOf(url);
      if (!isUntried.has(origin)) isUntried.set(origin, table.find(`${origin}/robots.txt`, origin)?.state === 'queued');
      return isUntried.get(origin) === true;
    };
    const [queued, waiting, early]: [NewUrl[], NewUrl[], NewUrl[]] = [[], [], []];
    this.db.durably(() => {
      for (const url of urls) {
        if (!url.isSeed || !isFresh(url)) this.insert(url, changed);
        else if (url.state === 'queued') queued.push(url);
        else (mayBeEarly && isEarly(url.url) ? early : waiting).push(url);
      }
      for (const seeds of [queued, waiting, early]) {
        if (!seeds[0]) continue;
        const known = table.insertSeeds(seeds, positionOf(seeds[0], this.rules.settings), seeds === early);
        for (const seed of known) this.insert(seed, changed);
      }
    });
  }

  async lease(requests: LeaseRequest[], pagesInAll: number, nowMs: number): Promise<Offer[]> {
    let pagesLeft = pagesInAll;
    return requests.map((request) => {
      const offer = this.offer(request, Math.min(request.pages, pagesLeft), nowMs);
      pagesLeft -= offer.leases.filter(countsAsPage).length;
      return offer;
    });
  }

  async acknowledge(outcomes: Outcome[], alongside: () => void): Promise<string[]> {
    const changed = new Set<string>();
    this.db.transaction(() => {
      for (const outcome of outcomes) this.apply(outcome, changed);
      alongside();
    });
    for (const { lease, dropsLinks } of outcomes) {
      const ids = lease && !dropsLinks ? this.leased.get(lease.target) : undefined;
      if (lease && ids?.delete(lease.id) && ids.size === 0) this.leased.delete(lease.target);
    }
    return [...changed];
  }

  hasWaitingPages(origin: string, target: string): boolean {
    const { table, sweeps } = this;
    const hasEarlySeeds = table.earlySeeds(origin) || sweeps.isUnderWay({ type: 'hold-back', subject: origin });
    return Boolean(hasEarlySeeds) || table.hasWaitingPages(origin, target);
  }

  forget(target: string): void {
    this.mix.forget(target);
  }

  /** Whether one more link of this kind and depth would change nothing. */
  hasAlready(url: string, kind: NewUrl['kind'], depth: number): boolean {
    return this.table.hasAsGoodAs({ url, robotsOrigin: '', kind, hops: 0, depth, isSeed: false });
  }

  /** Notes how a URL of a fleet's frontier has ended here, so that the collection can account for its own work. */
  record({ lease, state, reason, attempts, flag, dueAtMs = 0 }: Outcome): void {
    if (!lease) return;
    this.table.delete(lease.url, lease.robotsOrigin);
    if (state !== 'done' && state !== 'failed' && !(state === 'retrying' && lease.kind === 'robots')) return;
    this.table.insert({ ...lease, state, reason, referrerId: null, isSeed: false }, Math.ceil(dueAtMs), attempts);
    if (flag) this.table.saveFlag(this.table.find(lease.url)?.id ?? 0, flag);
  }

  private offer(request: LeaseRequest, pages: number, nowMs: number): Offer {
    const { target, count } = request;
    const leased = this.leased.get(target) ?? new Map<number, Lease>();
    const { fresh, retries } = this.table.heads(
      target,
      pages > 0 ? RANK.page : RANK.completing,
      count + 1,
      leased.keys(),
    );
    if (this.sweeps.bringForward([...fresh, ...retries]))
      return { target, leases: [], nextDueMs: nowMs, dormant: false };
    const retryTurns = this.mix.turns(request);
    const leases: Lease[] = [];
    // robots.txt goes first, and alone.
    for (let pagesLeft = pages; leases.length < count && leases[0]?.kind !== 'robots'; ) {
      // The target is asked again with the next commit.
      if (fresh[0] && awaitsEarlierRound(fresh[0], leased.values())) fresh.length = 0;
      const isRetrysTurn = !fresh[0] || (retryTurns[leases.length] === true && fresh[0].kind !== 'robots');
      const isRetry = isRetrysTurn && (retries[0]?.dueAtMs ?? Infinity) <= nowMs;
      const next = isRetry ? retries.shift() : fresh.shift();
      if (!next) break;
      if (countsAsPage(next) && pagesLeft-- <= 0) continue;
      this.mix.record(target, isRetry);
      leases.push(next);
      this.leased.set(target, leased.set(next.id, next));
    }
    return offerOf(target, leases, fresh.length > 0, retries, nowMs);
  }

  private insert(found: NewUrl, changed: Set<string>): void {
    const { table } = this;
    if (table.insert(found, positionOf(found, this.rules.settings))) {
      if (found.state !== 'skipped') changed.add(found.target);
      return;
    }
    if (!isFresh(found) || (!found.again && table.hasAsGoodAs(found))) return;
    const known = table.find(found.url, found.robotsOrigin) as UrlEntry;
    const entry = afterFoundAgain(known, found, this.rules.settings);
    if (table.update([known], () => entry) > 0) changed.add(entry.target);
  }

  private apply(outcome: Outcome, changed: Set<string>): void {
    const { lease, release } = outcome;
    const [table, settings] = [this.table, this.rules.settings];
    if (lease) {
      // That it has come nearer a seed meanwhile is worth a query only under a depth limit.
      const depth = (settings.maxDepth === null ? undefined : table.depthOf(lease.id)) ?? lease.depth;
      const { deferral, reread } = lease;
      if (!outlivesVisit(lease, () => table.find(lease.url)))
        table.saveProgress(
          lease,
          afterVisit({ depth, deferral, reread }, lease.depth, outcome, settings),
          outcome.flag,
        );
      if (outcome.dropsLinks) table.update(table.recentLinksOf(lease.id), afterLinkDropped);
      changed.add(lease.target);
    }
    if (release) {
      const { origin, target, state, reason } = release;
      this.sweeps.begin({ type: 'release', subject: origin, target, state, reason }, changed);
      changed.add(release.target);
    }
    if (lease?.kind === 'robots') this.settleEarlySeeds(lease, outcome, changed);
    for (const link of outcome.links) this.insert(link, changed);
  }

  private settleEarlySeeds(robots: Lease, { state, links, release }: Outcome, changed: Set<string>): void {
    const origin = robots.robotsOrigin;
    const ids = this.table.earlySeeds(origin);
    // It was not sent, or has redirected within its target, and so is still ahead of them.
    const isStillAhead =
      state === 'queued' || links.some(({ kind, target }) => kind === 'robots' && target === robots.target);
    if (!ids || (isStillAhead && !release)) return;
    this.table.settleEarlySeeds(origin);
    const fate = release ?? ({ state: 'waiting', reason: WAITING_REASON } as const);
    if (fate.state !== 'queued')
      this.sweeps.begin({ type: 'hold-back', subject: origin, state: fate.state, reason: fate.reason }, changed, ids);
  }
}
