import { EventEmitter } from 'node:events';
import FlatQueue from 'flatqueue';
import type { Permits } from '../capture/permits.ts';
import type { Frontier, Lease, LeaseRequest, Offer } from '../frontier/frontier.ts';
import type { Grant, Permit } from '../pacing/limiter.ts';
import type { Clock } from '../system/clock.ts';
import type { CrawlLimits } from './crawl-limits.ts';

const PERMITS_PER_TURN = 4;
/** In a line this long, a target's connection would be closed before its next turn. So it sends several in a row. */
const LONG_LINE_TARGETS = 256;
const REQUESTS_IN_A_ROW = 8;
const CONNECTION_WARM_MS = 2000;

/** The crawler, as the scheduler sees it. */
export interface Fetching {
  /** Requests that we have the sockets and the backlog room to start. */
  freeSlots(): { free: number; total: number };
  /** A page of the target's that has worked, to fetch again. */
  canary(target: string): Lease | null;
  /** Resolves when the outcome is committed. */
  fetch(lease: Lease, permit: Permit): Promise<void>;
}

type TargetStatus = 'ready' | 'paced' | 'retry-wait' | 'idle' | 'parked';

/** One target's place in the schedule. */
interface ScheduledTarget {
  target: string;
  state: TargetStatus;
  dueAtMs: number | null;
  uncommitted: number;
  /** Nothing else is sent while robots.txt is being read. */
  readingRobots: boolean;
  readySinceMs: number;
  /** Requests since it last waited in line, and the time of the last. */
  sentInARow: number;
  sentAtMs: number;
}

/** Sleeps until the earliest target is due, then takes permits and leases for the due ones, in turn. */
export class Scheduler extends EventEmitter<{
  /** Nothing is in flight, and only parked targets could ever have more. */
  drained: [];
  error: [unknown];
}> {
  private readonly entries = new Map<string, ScheduledTarget>();
  /** In order of arrival, which is what keeps the scheduling fair. */
  private readonly ready = new Set<ScheduledTarget>();
  /** Those of `ready` that are sending several in a row. */
  private readonly warm = new Set<ScheduledTarget>();
  private readonly sleepers = new FlatQueue<ScheduledTarget>();
  /** Targets that may yet send something. */
  private readonly alive = new Set<ScheduledTarget>();
  private timer: { atMs: number; cancel(): void } | null = null;
  private uncommitted = 0;
  private running = false;
  private turning = false;
  private turnAgain = false;

  constructor(
    private readonly clock: Clock,
    private readonly frontier: Pick<Frontier, 'lease'>,
    private readonly permits: Permits,
    private readonly limits: Pick<CrawlLimits, 'pagesLeft' | 'isOutOfBytes' | 'maxUncommitted'>,
    private readonly crawler: Fetching,
  ) {
    super();
    permits.on('freed', (target) => {
      const state = this.entries.get(target)?.state;
      if (state === 'paced' || state === 'parked' || this.turning) this.wake([target]);
      else this.requestTurn();
    });
  }

  start(): void {
    this.running = true;
    this.requestTurn();
  }

  pause(): void {
    this.running = false;
    this.timer?.cancel();
    this.timer = null;
  }

  /** These targets may have new work or a new pace. */
  wake(targets: Iterable<string>): void {
    for (const target of targets) {
      let entry = this.entries.get(target);
      if (!entry) {
        entry = {
          target,
          state: 'idle',
          dueAtMs: null,
          uncommitted: 0,
          readingRobots: false,
          readySinceMs: 0,
          sentInARow: 0,
          sentAtMs: 0,
        };
        this.entries.set(target, entry);
      }
      this.setState(entry, 'ready', null);
    }
    this.requestTurn();
  }

  wakeAll(): void {
    this.wake([...this.entries.keys()]);
  }

  hasParked(): boolean {
    return [...this.entries.values()].some(({ state }) => state === 'parked');
  }

  /** It may yet send something, or has yet to commit something. */
  isBusy(target: string): boolean {
    const entry = this.entries.get(target);
    return entry !== undefined && (entry.state !== 'idle' || entry.uncommitted > 0 || this.turning);
  }

  forget(target: string): void {
    const entry = this.entries.get(target);
    // A wake-up that is still in the heap must not bring it back.
    if (entry) entry.dueAtMs = null;
    this.entries.delete(target);
  }

  entryOf(target: string): Readonly<ScheduledTarget> | undefined {
    return this.entries.get(target);
  }

  private requestTurn(): void {
    if (this.turning) this.turnAgain = true;
    else this.armTimer(this.clock.nowMs());
  }

  private armTimer(atMs: number): void {
    if (!this.running || (this.timer && this.timer.atMs <= atMs)) return;
    this.timer?.cancel();
    const cancel = this.clock.at(atMs, () => {
      this.timer = null;
      this.turn().catch((error: unknown) => this.emit('error', error));
    });
    this.timer = { atMs, cancel };
  }

  private setState(entry: ScheduledTarget, state: TargetStatus, dueAtMs: number | null): void {
    if (state === 'ready') {
      this.lineUp(entry);
    } else if (dueAtMs !== null && (entry.dueAtMs === null || dueAtMs < entry.dueAtMs)) {
      // An earlier wake-up is left to wake the target, so that the heap holds about one for each.
      entry.dueAtMs = dueAtMs;
      this.sleepers.push(entry, dueAtMs);
    }
    entry.state = state;
    if (state === 'idle' || state === 'parked') this.alive.delete(entry);
    else this.alive.add(entry);
  }

  private lineUp(entry: ScheduledTarget): void {
    const nowMs = this.clock.nowMs();
    if (!this.ready.has(entry)) entry.readySinceMs = nowMs;
    this.ready.add(entry);
    if (entry.sentInARow >= REQUESTS_IN_A_ROW || nowMs - entry.sentAtMs > CONNECTION_WARM_MS) entry.sentInARow = 0;
    // Only with nothing in flight, or it would open one more connection and not use the one that it has.
    if (entry.sentInARow > 0 && entry.uncommitted === 0 && this.ready.size > LONG_LINE_TARGETS) this.warm.add(entry);
  }

  private *inOrder(): Generator<ScheduledTarget> {
    yield* this.warm;
    yield* this.ready;
  }

  private async turn(): Promise<void> {
    this.turning = true;
    this.turnAgain = false;
    const nowMs = this.clock.nowMs();
    while ((this.sleepers.peekValue() ?? Infinity) <= nowMs) {
      const [dueAtMs, entry] = [this.sleepers.peekValue(), this.sleepers.pop() as ScheduledTarget];
      if (entry.dueAtMs !== dueAtMs) continue;
      entry.dueAtMs = null;

      this.setState(entry, 'ready', null);
    }
    const wants = this.choosePermitRequests();
    if (wants.length > 0) await this.dispatch(await this.permits.acquire(wants, nowMs), nowMs);
    this.turning = false;
    if (!this.running) return;
    if (this.alive.size === 0 && this.uncommitted === 0) this.emit('drained');
    else if (this.turnAgain || (this.ready.size > 0 && this.crawler.freeSlots().free > 0)) this.requestTurn();
    else if (this.sleepers.length > 0) this.armTimer(this.sleepers.peekValue() as number);
  }

  private choosePermitRequests(): { target: string; count: number }[] {
    const wants = [];
    let { free, total } = this.crawler.freeSlots();
    const share = Math.max(1, Math.min(PERMITS_PER_TURN, Math.floor(free / this.ready.size)));
    for (const entry of this.inOrder()) {
      if (free <= 0) break;
      this.ready.delete(entry);
      this.warm.delete(entry);
      // The last quarter of the slots is kept for targets with nothing in flight, so slow ones cannot take all.
      const limit = entry.readingRobots ? 0 : free < total / 4 ? 1 : this.limits.maxUncommitted(entry.target);
      const count = Math.min(share, free, limit - entry.uncommitted);
      if (this.limits.isOutOfBytes(entry.target)) this.setState(entry, 'idle', null);
      else if (count <= 0) this.setState(entry, 'paced', null);
      else {
        wants.push({ target: entry.target, count });
        free -= count;
      }
    }
    return wants;
  }

  private async dispatch(grants: Grant[], nowMs: number): Promise<void> {
    const probes = grants.map(({ target, permits }) => (permits[0]?.wantsCanary ? this.crawler.canary(target) : null));
    // Asking for nothing still tells whether there is work, so that a hold never delays the end of a crawl.
    const requests = grants.map(({ target, permits }, index): LeaseRequest => {
      const count = probes[index] ? 0 : permits.length;
      return { target, count, pages: this.limits.pagesLeft(target), prefers: permits[0]?.prefers };
    });
    const offers = await this.frontier.lease(requests, this.limits.pagesLeft(null), nowMs);
    const unused: Permit[] = [];
    for (const [index, grant] of grants.entries()) {
      const entry = this.entries.get(grant.target) as ScheduledTarget;
      const [offer, canary, permits] = [offers[index] as Offer, probes[index], [...grant.permits]];
      const hasMore = offer.nextDueMs !== null && offer.nextDueMs <= nowMs;
      for (const lease of canary && offer.nextDueMs !== null ? [canary] : offer.leases) {
        this.startFetch(entry, lease, permits.shift() as Permit);
      }
      // A target that is at its rate goes to the back of the line: sent in bursts, it would seem to bear more than it does.
      if ((grant.retryAtMs ?? 0) > nowMs) entry.sentInARow = 0;
      unused.push(...permits);

      if (this.ready.has(entry)) continue;
      if (offer.nextDueMs === null) this.setState(entry, 'idle', null);
      else if (grant.parked) this.setState(entry, 'parked', grant.retryAtMs);
      else if (!hasMore) this.setState(entry, offer.dormant ? 'parked' : 'retry-wait', offer.nextDueMs);
      else this.setState(entry, grant.retryAtMs === nowMs ? 'ready' : 'paced', grant.retryAtMs);
    }
    if (unused.length > 0) await this.permits.giveBack(unused, nowMs);
  }

  private startFetch(entry: ScheduledTarget, lease: Lease, permit: Permit): void {
    entry.uncommitted++;
    entry.sentInARow++;
    entry.sentAtMs = this.clock.nowMs();
    this.uncommitted++;
    if (lease.kind === 'robots') entry.readingRobots = true;
    this.crawler
      .fetch(lease, permit)
      .then(() => {
        entry.uncommitted--;
        this.uncommitted--;
        if (lease.kind === 'robots') entry.readingRobots = false;
        this.wake([entry.target]);
      })
      .catch((error: unknown) => this.emit('error', error));
  }
}
