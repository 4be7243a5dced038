import { Mutex } from 'async-mutex';
import type { Frontier, Lease, LeaseRequest, NewUrl, Offer, Outcome } from '../../frontier/frontier.ts';
import { folderOf } from '../../frontier/scope.ts';
import { toLease } from '../../frontier/url-rows.ts';
import { targetSettings } from '../../settings/resolve.ts';
import { nullIfUnavailable, RETRY_UNAVAILABLE_MS } from './connection.ts';
import type { FleetStore } from './fleet-store.ts';
import { acknowledgeScript, leaseScript, type Settled, type StoredRow } from './queue-scripts.ts';
import { URLS_PER_CALL } from './rows-lua.ts';

const NO_VISIT = { lease: null, state: 'done', reason: null, attempts: 0, refusals: 0, dueInMs: 0 } as const;

interface Batch {
  cursor: string;
  outcomes: Settled[];
  leaseIds: number[];
  urlCount: number;
}

/** A page that is found nearer a seed is fetched again, since its capture may be on another machine. */
export function leaseOf(row: StoredRow): Lease {
  return toLease({ ...row, referrerId: row.referrerId ?? null, reread: false });
}

/** One seed for each folder is all that the other workers need to know the scope. */
function scopeSeeds(outcomes: Settled[]): Pick<NewUrl, 'url' | 'hops'>[] {
  const seeds = new Map<string, Pick<NewUrl, 'url' | 'hops'>>();
  for (const { url, hops, isSeed } of outcomes.flatMap(({ links }) => links)) {
    const folder = isSeed && new URL(url).origin + folderOf(new URL(url));
    if (folder) seeds.set(`${hops === 0} ${folder}`, { url: folder, hops });
  }
  return [...seeds.values()];
}

/** A fleet's queues. A lease expires unless it is renewed, so that a dead worker's URLs go to the others. */
export class RedisFrontier implements Frontier {
  /** The leases that Redis has yet to hear the end of. */
  readonly heldIds = new Set<number>();
  private readonly unsent: Batch[] = [];
  private readonly sinceRetry = new Map<string, number>();
  private readonly originsWithPages = new Set<string>();
  private readonly flushes = new Mutex();

  constructor(
    private readonly store: FleetStore,
    /** Commits to this worker's own collection. */
    private readonly commit: (outcomes: Outcome[], alongside: () => void) => void,
    private readonly nowMs: () => number,
  ) {}

  /** Throws if Redis has not taken them. */
  async add(urls: NewUrl[]): Promise<string[]> {
    this.queue({ ...NO_VISIT, links: urls });
    return this.flush();
  }

  async lease(requests: LeaseRequest[], pagesInAll: number, nowMs: number): Promise<Offer[]> {
    const { store } = this;
    const settings = store.settings();
    const finite = (count: number): number => Math.min(count, 1e12);
    const wanted = requests.map(({ target, count, pages }) => {
      const { maxTargetPages: maxPages, maxTargetBytes: maxBytes } = targetSettings(settings, target);
      return { target, count, pages: finite(pages), maxPages, maxBytes, sinceRetry: this.sinceRetry.get(target) ?? 0 };
    });
    const reply = await store
      .run(leaseScript, { requests: wanted, pages: finite(pagesInAll), maxPages: settings.maxPages })
      .catch(nullIfUnavailable);
    store.events.read(reply?.events ?? []);
    return requests.map(({ target }, index): Offer => {
      const offer = reply?.offers[index];
      if (!offer) return { target, leases: [], nextDueMs: nowMs + RETRY_UNAVAILABLE_MS, dormant: false };
      this.sinceRetry.set(target, offer.sinceRetry);
      for (const { id, robotsOrigin, hasWaitingPages } of offer.rows) {
        this.heldIds.add(id);
        if (hasWaitingPages) this.originsWithPages.add(robotsOrigin);
      }
      const nextDueMs = offer.dueInMs === undefined ? null : offer.dueInMs === 0 ? nowMs : this.nowMs() + offer.dueInMs;
      return { target, leases: offer.rows.map(leaseOf), nextDueMs, dormant: offer.dormant };
    });
  }

  /** While Redis is out of reach the outcomes wait here. If they never arrive, the URLs are fetched again. */
  async acknowledge(outcomes: Outcome[], alongside: () => void): Promise<string[]> {
    this.commit(outcomes, alongside);
    for (const { lease, release, dueAtMs = 0, ...outcome } of outcomes) {
      const file = release?.file && {
        status: release.file.status,
        base64: Buffer.from(release.file.body).toString('base64'),
      };
      const settled = {
        ...outcome,
        lease: lease && { url: lease.url, robotsOrigin: lease.robotsOrigin, depth: lease.depth },
        dueInMs: Math.max(0, Math.ceil(dueAtMs - this.nowMs())),
        release: release && { ...release, file },
      };
      this.queue(settled, outcome.dropsLinks ? undefined : lease?.id);
      if (lease) this.originsWithPages.delete(lease.robotsOrigin);
    }
    return (await this.flush().catch(nullIfUnavailable)) ?? [];
  }

  hasWaitingPages(origin: string): boolean {
    return this.originsWithPages.has(origin);
  }

  /** Sends what is waiting, in order, and returns the targets whose queues changed. */
  flush(): Promise<string[]> {
    return this.flushes.runExclusive(async () => {
      const changed = new Set<string>();
      for (let batch = this.unsent[0]; batch; batch = this.unsent[0]) {
        const { cursor, outcomes, leaseIds } = batch;
        // Nothing may join a batch that is on its way.
        batch.urlCount = Infinity;
        const targets = await this.store.run(acknowledgeScript, { cursor, outcomes, seeds: scopeSeeds(outcomes) });
        this.unsent.shift();
        for (const target of targets) changed.add(target);
        for (const id of leaseIds) this.heldIds.delete(id);
      }
      return [...changed];
    });
  }

  /** A page with very many links sends most of them ahead, so that it is never finished before they are in. */
  private queue(outcome: Settled, leaseId?: number): void {
    const { links } = outcome;
    let sent = 0;
    for (; links.length - sent > URLS_PER_CALL; sent += URLS_PER_CALL) {
      this.queue({ ...NO_VISIT, links: links.slice(sent, sent + URLS_PER_CALL) });
    }
    const [urlCount, { cursor }] = [links.length - sent + 1, this.store.events];
    let batch = this.unsent.at(-1);
    if (!batch || batch.cursor !== cursor || batch.urlCount + urlCount > URLS_PER_CALL) {
      batch = { cursor, outcomes: [], leaseIds: [], urlCount: 0 };
      this.unsent.push(batch);
    }
    batch.outcomes.push({ ...outcome, links: links.slice(sent) });
    batch.urlCount += urlCount;
    if (leaseId !== undefined) batch.leaseIds.push(leaseId);
  }
}
