import FlatQueue from 'flatqueue';
import type { Frontier, Lease, LeaseRequest, Offer } from '../../frontier/frontier.ts';
import type { Grant, Limiter, LimiterReport, Permit } from '../../pacing/limiter.ts';
import type { Decision } from '../../protocol/views.ts';
import type { Clock } from '../../system/clock.ts';

const PERMITS_PER_TURN = 4;
/** In a line this long, a target's connection would be closed before its next turn. So it keeps its turn for a stint. */
const LONG_LINE_TARGETS = 256;
const REQUESTS_PER_STINT = 8;
const CONNECTION_WARM_MS = 2000;

/** The rest of the crawl, as the scheduler sees it. */
interface Work {
  /** Requests that we have the sockets and the backlog room to start. */
  freeSlots(): { free: number; total: number };
  /** The most URLs that one target may have between lease and commit. */
  unsettledLimit(target: string): number;
  /** Pages that a limit still allows, over all targets (null) or for one. */
  pagesLeft(target: string | null): number;
  /** True once the target is past a cap that stops even its requisites. */
  isCapped(target: string): boolean;
  canary(target: string): Lease | null;
  /** Resolves when the outcome is committed. */
  visit(lease: Lease, permit: Permit): Promise<void>;
  decided(decisions: Decision[]): void;
  /** Nothing is in flight, and only parked targets could ever have more. */
  drained(): void;
  failed(error: unknown): void;
}

type LaneState = 'ready' | 'paced' | 'retry-wait' | 'idle' | 'parked';

interface Lane {
  target: string;
  state: LaneState;
  dueAtMs: number | null;
  unsettled: number;
  /** Nothing else is sent while robots.txt is being read. */
  readingRobots: boolean;
  readySinceMs: number;
  /** Requests since it last waited in line, and the time of the last. */
  stint: number;
  sentAtMs: number;
}

/** Sleeps until the earliest target is due, then takes permits and leases for the due ones, in turn. */
export class Scheduler {
  private readonly lanes = new Map<string, Lane>();
  /** In order of arrival, which is what keeps the scheduling fair. */
  private readonly ready = new Set<Lane>();
  /** Those of `ready` that are in the middle of a stint. */
  private readonly warm = new Set<Lane>();
  private readonly sleepers = new FlatQueue<Lane>();
  /** Lanes that may yet send something. */
  private readonly alive = new Set<Lane>();
  private timer: { atMs: number; cancel(): void } | null = null;
  private unsettled = 0;
  private running = false;
  private turning = false;
  private turnAgain = false;

  constructor(
    private readonly clock: Clock,
    private readonly frontier: Pick<Frontier, 'lease'>,
    private readonly limiter: Limiter,
    private readonly work: Work,
  ) {}

  start(): void {
    this.running = true;
    this.nudge();
  }

  pause(): void {
    this.running = false;
    this.timer?.cancel();
    this.timer = null;
  }

  /** These targets may have new work or a new pace. */
  wake(targets: Iterable<string>): void {
    for (const target of targets) {
      let lane = this.lanes.get(target);
      if (!lane) {
        lane = {
          target,
          state: 'idle',
          dueAtMs: null,
          unsettled: 0,
          readingRobots: false,
          readySinceMs: 0,
          stint: 0,
          sentAtMs: 0,
        };
        this.lanes.set(target, lane);
      }
      this.setState(lane, 'ready', null);
    }
    this.nudge();
  }

  wakeAll(): void {
    this.wake([...this.lanes.keys()]);
  }

  hasParked(): boolean {
    return [...this.lanes.values()].some(({ state }) => state === 'parked');
  }

  /** It may yet send something, or has yet to commit something. */
  isBusy(target: string): boolean {
    const lane = this.lanes.get(target);
    return lane !== undefined && (lane.state !== 'idle' || lane.unsettled > 0 || this.turning);
  }

  forget(target: string): void {
    const lane = this.lanes.get(target);
    // An entry that is still in the heap must not bring it back.
    if (lane) lane.dueAtMs = null;
    this.lanes.delete(target);
  }

  laneOf(target: string): Readonly<Lane> | undefined {
    return this.lanes.get(target);
  }

  async report(report: LimiterReport): Promise<void> {
    const decisions = await this.limiter.report([report], this.clock.nowMs());
    if (decisions.length > 0) this.work.decided(decisions);
    const target = 'permit' in report ? report.permit.target : report.target;
    const state = this.lanes.get(target)?.state;
    if (report.type !== 'answered' && (state === 'paced' || state === 'parked' || this.turning)) this.wake([target]);
    else this.nudge();
  }

  private nudge(): void {
    if (this.turning) this.turnAgain = true;
    else this.armTimer(this.clock.nowMs());
  }

  private armTimer(atMs: number): void {
    if (!this.running || (this.timer && this.timer.atMs <= atMs)) return;
    this.timer?.cancel();
    const cancel = this.clock.at(atMs, () => {
      this.timer = null;
      this.turn().catch((error: unknown) => this.work.failed(error));
    });
    this.timer = { atMs, cancel };
  }

  private setState(lane: Lane, state: LaneState, dueAtMs: number | null): void {
    if (state === 'ready') {
      this.lineUp(lane);
    } else if (dueAtMs !== null && (lane.dueAtMs === null || dueAtMs < lane.dueAtMs)) {
      // An earlier entry is left to wake the lane, so that the heap holds about one for each.
      lane.dueAtMs = dueAtMs;
      this.sleepers.push(lane, dueAtMs);
    }
    lane.state = state;
    if (state === 'idle' || state === 'parked') this.alive.delete(lane);
    else this.alive.add(lane);
  }

  private lineUp(lane: Lane): void {
    const nowMs = this.clock.nowMs();
    if (!this.ready.has(lane)) lane.readySinceMs = nowMs;
    this.ready.add(lane);
    if (lane.stint >= REQUESTS_PER_STINT || nowMs - lane.sentAtMs > CONNECTION_WARM_MS) lane.stint = 0;
    // Only with nothing in flight, or it would open one more connection and not use the one that it has.
    if (lane.stint > 0 && lane.unsettled === 0 && this.ready.size > LONG_LINE_TARGETS) this.warm.add(lane);
  }

  private *inOrder(): Generator<Lane> {
    yield* this.warm;
    yield* this.ready;
  }

  private async turn(): Promise<void> {
    this.turning = true;
    this.turnAgain = false;
    const nowMs = this.clock.nowMs();
    while ((this.sleepers.peekValue() ?? Infinity) <= nowMs) {
      const [dueAtMs, lane] = [this.sleepers.peekValue(), this.sleepers.pop() as Lane];
      if (lane.dueAtMs !== dueAtMs) continue;
      lane.dueAtMs = null;

      this.setState(lane, 'ready', null);
    }
    const wants = this.chooseWants();
    if (wants.length > 0) await this.dispatch(await this.limiter.acquire(wants, nowMs), nowMs);
    this.turning = false;
    if (!this.running) return;
    if (this.alive.size === 0 && this.unsettled === 0) this.work.drained();
    else if (this.turnAgain || (this.ready.size > 0 && this.work.freeSlots().free > 0)) this.nudge();
    else if (this.sleepers.length > 0) this.armTimer(this.sleepers.peekValue() as number);
  }

  private chooseWants(): { target: string; count: number }[] {
    const wants = [];
    let { free, total } = this.work.freeSlots();
    const share = Math.max(1, Math.min(PERMITS_PER_TURN, Math.floor(free / this.ready.size)));
    for (const lane of this.inOrder()) {
      if (free <= 0) break;
      this.ready.delete(lane);
      this.warm.delete(lane);
      // The last quarter of the slots is kept for targets with nothing in flight, so slow ones cannot take all.
      const limit = lane.readingRobots ? 0 : free < total / 4 ? 1 : this.work.unsettledLimit(lane.target);
      const count = Math.min(share, free, limit - lane.unsettled);
      if (this.work.isCapped(lane.target)) this.setState(lane, 'idle', null);
      else if (count <= 0) this.setState(lane, 'paced', null);
      else {
        wants.push({ target: lane.target, count });
        free -= count;
      }
    }
    return wants;
  }

  private async dispatch(grants: Grant[], nowMs: number): Promise<void> {
    const probes = grants.map(({ target, permits }) => (permits[0]?.wantsCanary ? this.work.canary(target) : null));
    // Asking for nothing still tells whether there is work, so that a hold never delays the end of a crawl.
    const requests = grants.map(({ target, permits }, index): LeaseRequest => {
      return { target, count: probes[index] ? 0 : permits.length, pages: this.work.pagesLeft(target) };
    });
    const offers = await this.frontier.lease(requests, this.work.pagesLeft(null), nowMs);
    const unused: LimiterReport[] = [];
    for (const [index, grant] of grants.entries()) {
      const lane = this.lanes.get(grant.target) as Lane;
      const [offer, canary, permits] = [offers[index] as Offer, probes[index], [...grant.permits]];
      const hasMore = offer.nextDueMs !== null && offer.nextDueMs <= nowMs;
      for (const lease of canary && offer.nextDueMs !== null ? [canary] : offer.leases) {
        this.startVisit(lane, lease, permits.shift() as Permit);
      }
      // One that has to wait for its pace gets no head start, or its rate would climb on bursts that prove nothing.
      if ((grant.retryAtMs ?? 0) > nowMs) lane.stint = 0;
      unused.push(...permits.map((permit): LimiterReport => ({ type: 'unused', permit })));

      if (this.ready.has(lane)) continue;
      if (offer.nextDueMs === null) this.setState(lane, 'idle', null);
      else if (grant.parked) this.setState(lane, 'parked', grant.retryAtMs);
      else if (!hasMore) this.setState(lane, offer.dormant ? 'parked' : 'retry-wait', offer.nextDueMs);
      else this.setState(lane, grant.retryAtMs === nowMs ? 'ready' : 'paced', grant.retryAtMs);
    }
    if (unused.length > 0) this.work.decided(await this.limiter.report(unused, nowMs));
  }

  private startVisit(lane: Lane, lease: Lease, permit: Permit): void {
    lane.unsettled++;
    lane.stint++;
    lane.sentAtMs = this.clock.nowMs();
    this.unsettled++;
    if (lease.kind === 'robots') lane.readingRobots = true;
    this.work
      .visit(lease, permit)
      .then(() => {
        lane.unsettled--;
        this.unsettled--;
        if (lease.kind === 'robots') lane.readingRobots = false;
        this.wake([lane.target]);
      })
      .catch((error: unknown) => this.work.failed(error));
  }
}
