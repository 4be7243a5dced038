import pLimit from 'p-limit';
import type { Frontier, Lease, LeaseRequest, NewUrl, Offer, Outcome, UrlInfo } from '../../frontier/frontier.ts';
import { offerOf, RetryMix } from '../../frontier/queue-rules.ts';
import { targetSettings } from '../../settings/resolve.ts';
import { planBatch } from './batch-plan.ts';
import { nullIfUnavailable, RETRY_UNAVAILABLE_MS } from './connection.ts';
import type { FleetStore } from './fleet-store.ts';
import { commitScript, leaseScript, readScript } from './queue-scripts.ts';
import { type ReadRow, rowKey, URLS_PER_CALL, urlKey } from './rows.ts';

const NO_VISIT = { lease: null, state: 'done', reason: null, attempts: 0, refusals: 0 } as const;

interface Batch {
  /** The last fleet event that had been read when these URLs were admitted. */
  cursor: string;
  /** With `dueAtMs` as a delay, since Redis has a clock of its own. */
  outcomes: Outcome[];
  /** The rows whose leases it ends, as they were leased. */
  leased: Map<string, ReadRow>;
  urlCount: number;
}

/** A page that is found nearer a seed is fetched again and not reread, since its capture may be on another machine. */
function toLease({ row, referrer }: ReadRow): Lease {
  const { id, url, target, kind, depth, referrerId = null, hops, isSeed, attempts, refusals } = row;
  const info: UrlInfo = { url, target, kind, depth, referrerId, hops, isSeed, robotsOrigin: row.errand };
  return Object.assign(info, { id, attempts, refusals, reread: false, referrer });
}

/** A fleet's queues. A lease expires unless it is renewed, so that a dead worker's URLs go to the others. */
export class RedisFrontier implements Frontier {
  /** The leases whose end Redis has yet to confirm, by `urlKey`. */
  private readonly held = new Map<string, ReadRow>();
  private readonly unsent: Batch[] = [];
  private readonly mix = new RetryMix();
  private readonly originsWithPages = new Set<string>();
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly store: FleetStore,
    /** Commits to this worker's own collection. */
    private readonly commit: (outcomes: Outcome[], alongside: () => void) => void,
    private readonly nowMs: () => number,
  ) {}

  /** The leases to renew. */
  get heldIds(): number[] {
    return [...this.held.values()].map(({ row }) => row.id);
  }

  /** Throws if Redis has not taken them. */
  async add(urls: NewUrl[]): Promise<string[]> {
    this.queue({ ...NO_VISIT, links: urls });
    return this.flush();
  }

  async lease(requests: LeaseRequest[], pagesInAll: number, nowMs: number): Promise<Offer[]> {
    const { store, mix } = this;
    const settings = store.settings();
    const finite = (count: number): number => Math.min(count, 1e12);
    const orders = requests.map((request) => {
      const { target, pages } = request;
      const { maxTargetPages: maxPages, maxTargetBytes: maxBytes } = targetSettings(settings, target);
      return { target, retryTurns: mix.turns(request), pages: finite(pages), maxPages, maxBytes };
    });
    const reply = await store
      .run(leaseScript, { requests: orders, pages: finite(pagesInAll), maxPages: settings.maxPages })
      .catch(nullIfUnavailable);
    store.readEvents(reply?.events ?? []);
    return requests.map(({ target }, index): Offer => {
      const offer = reply?.offers[index];
      if (!offer) return { target, leases: [], nextDueMs: nowMs + RETRY_UNAVAILABLE_MS, dormant: false };
      const leases = offer.rows.map((read) => {
        const lease = toLease(read);
        this.held.set(urlKey(lease), read);
        mix.record(target, read.row.state === 'retrying');
        if (read.hasWaitingPages) this.originsWithPages.add(lease.robotsOrigin);
        return lease;
      });
      const retries = offer.retries.map(({ kind, attempts, position }) => {
        const dueInMs = position - reply.nowMs;
        return { kind, attempts, dueAtMs: dueInMs > 0 ? this.nowMs() + dueInMs : nowMs };
      });
      return offerOf(target, leases, offer.hasFresh, retries, nowMs);
    });
  }

  /** While Redis is out of reach the outcomes wait here. If they never arrive, the URLs are fetched again. */
  async acknowledge(outcomes: Outcome[], alongside: () => void): Promise<string[]> {
    this.commit(outcomes, alongside);
    for (const outcome of outcomes) {
      this.queue({ ...outcome, dueAtMs: Math.max(0, (outcome.dueAtMs ?? 0) - this.nowMs()) });
      if (outcome.lease) this.originsWithPages.delete(outcome.lease.robotsOrigin);
    }
    return (await this.flush().catch(nullIfUnavailable)) ?? [];
  }

  hasWaitingPages(origin: string): boolean {
    return this.originsWithPages.has(origin);
  }

  /** Sends what is waiting, in order, and returns the targets whose queues changed. */
  flush(): Promise<string[]> {
    return this.inTurn(async () => {
      const changed = new Set<string>();
      for (let batch = this.unsent[0]; batch; batch = this.unsent[0]) {
        // Nothing may join a batch that is on its way.
        batch.urlCount = Infinity;
        await this.send(batch, changed);
        this.unsent.shift();
        for (const [key, read] of batch.leased) if (this.held.get(key) === read) this.held.delete(key);
      }
      return [...changed];
    });
  }

  /** One round trip, unless a leased row has changed or a link betters a known URL: those are planned again. */
  private async send({ cursor, outcomes, leased }: Batch, changed: Set<string>): Promise<void> {
    const { store } = this;
    const known = new Map([...leased, ...(await this.readUnleased(outcomes, leased))]);
    const stored = new Set<string>();
    for (;;) {
      const commit = planBatch(outcomes, known, store.process, store.settings());
      const writes = commit.writes.filter(({ row }) => !stored.has(rowKey(row)));
      const reply = await store.run(commitScript, { ...commit, writes }, cursor);
      for (const target of reply.changed) changed.add(target);
      if (reply.conflicts.length === 0) return;
      for (const { row, version, endsVisit } of writes) if (version && !endsVisit) stored.add(rowKey(row));
      for (const { key, current } of reply.conflicts) {
        stored.delete(key);
        if (current) known.set(key, current);
        else known.delete(key);
      }
    }
  }

  /** The rows of outcomes that come after their lease has ended, and the links that these may drop. */
  private async readUnleased(outcomes: Outcome[], leased: Batch['leased']): Promise<[string, ReadRow][]> {
    const keys = outcomes.flatMap(({ lease }) => (lease && !leased.has(urlKey(lease)) ? [urlKey(lease)] : []));
    if (keys.length === 0) return [];
    const { rows } = await this.store.run(readScript, { keys });
    for (const { row } of [...rows]) {
      const { firstLinkId = 1, lastLinkId = 0 } = row;
      const ids = Array.from({ length: lastLinkId - firstLinkId + 1 }, (_, index) => firstLinkId + index);
      if (ids.length > 0) rows.push(...(await this.store.run(readScript, { ids })).rows);
    }
    return rows.map((read) => [rowKey(read.row), read]);
  }

  /** A page with very many links sends most of them ahead, so that it is never finished before they are in. */
  private queue(outcome: Outcome): void {
    const { lease, links, dropsLinks } = outcome;
    let sent = 0;
    for (; links.length - sent > URLS_PER_CALL; sent += URLS_PER_CALL) {
      this.queue({ ...NO_VISIT, links: links.slice(sent, sent + URLS_PER_CALL) });
    }
    const [urlCount, { cursor }] = [links.length - sent + 1, this.store];
    let batch = this.unsent.at(-1);
    // Links can be dropped only once they are in Redis.
    if (!batch || batch.cursor !== cursor || batch.urlCount + urlCount > URLS_PER_CALL || dropsLinks) {
      batch = { cursor, outcomes: [], leased: new Map(), urlCount: 0 };
      this.unsent.push(batch);
    }
    batch.outcomes.push({ ...outcome, links: links.slice(sent) });
    batch.urlCount += urlCount;
    const read = lease && !dropsLinks && this.held.get(urlKey(lease));
    if (read) batch.leased.set(urlKey(lease), read);
  }
}
