import type { Feedback, Hold, LimiterReport, PaceMemory, Permit } from '../../pacing/limiter.ts';
import type { LocalLimiter } from '../../pacing/local-limiter.ts';
import type { TargetPace } from '../../pacing/target-pace.ts';
import { type PaceEvent, type PaceReply, type PaceUpdate, type SharedHold, UNPACED } from './permit-script.ts';

/** Only these leave the process: others may hold cookies. */
const RATE_HEADER = /rate-?limit|api-call-limit$|^retry-after$/i;
const MAX_UNSENT_EVENTS = 500;

const finite = (rate: number): number => Math.min(rate, UNPACED);
const unbounded = (rate: number): number => (rate >= UNPACED ? Infinity : rate);

/**
 * One process's side of one shared target. Its own controller is fed every process's requests and answers, since a
 * limit that is estimated from a share of the traffic would be wrong.
 */
export class SharedTarget {
  /** The ids of its own requests that hold a slot. */
  readonly heldIds = new Set<string>();
  private cursor: number | null = null;
  /** The controller's rate when it last agreed with Redis. */
  private agreedRate: number | null = null;
  private readonly othersPermits = new Map<string, Permit>();
  private events: PaceEvent[] = [];
  private freed: string[] = [];
  private hasSent = false;
  private clearCount = 0;

  constructor(
    readonly name: string,
    private readonly local: LocalLimiter,
  ) {}

  /** After a failed call or a new connection, the place in the log is not to be trusted. */
  resetCursor(unanswered?: PaceUpdate): void {
    this.cursor = null;
    if (unanswered) this.freed.push(...unanswered.freed);
  }

  noteSending(): void {
    this.hasSent = true;
  }

  /** Queues what the others need to know of a report. False if that is nothing. */
  record(report: LimiterReport, id: string): boolean {
    if (report.type === 'crawl-delay') return false;
    if (report.type === 'answered') return this.recordAnswer(report, id);
    if (this.heldIds.delete(id)) this.freed.push(id);
    if (report.type === 'unused') this.queue({ type: 'unused', id });
    else if (report.type === 'judged') this.queue({ type: 'judged', id, judgement: report.feedback });
    else if (report.type === 'false-alarm') this.queue({ type: 'false-alarm' });
    return true;
  }

  request(wanted: string[] | null, renews: boolean, nowMs: number): PaceUpdate {
    const pace = this.local.paceOf(this.name, nowMs);
    const { controller, rest, clearCount } = pace.health;
    const { limit, connections, spent, refusedAtMs } = pace.memory(nowMs);
    const [rate, agreedRate] = [controller.rate, this.agreedRate ?? controller.rate];
    const hasUpdates = this.events.length > 0 || this.cursor === null;
    const left = ({ untilMs, reason }: Hold): SharedHold | null =>
      hasUpdates && untilMs > nowMs ? { leftMs: Math.ceil(untilMs - nowMs), reason } : null;
    const { ceiling, ...claim } = pace.claim(nowMs);
    const request: PaceUpdate = {
      target: this.name,
      cursor: this.cursor,
      claim: { ...claim, ceiling: finite(ceiling) },
      rate: finite(rate),
      move: rate < agreedRate ? 'cut' : rate > agreedRate ? 'raise' : null,
      memory:
        hasUpdates && (limit ?? spent ?? refusedAtMs)
          ? JSON.stringify({ limit, connections, spent, refusedAtMs })
          : null,
      asked: left(pace.stated.hold),
      rest: left(rest),
      endsRest: clearCount > this.clearCount,
      sentAgoMs: this.hasSent ? Math.max(0, Math.floor(nowMs - pace.lastSentAtMs)) : null,
      events: this.events.splice(0),
      freed: this.freed.splice(0),
      renewed: renews ? [...this.heldIds] : [],
      wanted: wanted && pace.countsRequests ? wanted.slice(0, 1) : wanted,
      mustBeCurrent: pace.countsRequests,
    };
    this.agreedRate = rate;
    this.clearCount = clearCount;
    this.hasSent = false;
    return request;
  }

  /** `skewMs` turns the server's time into ours. */
  applyReply(answer: PaceReply, skewMs: number, nowMs: number): void {
    const pace = this.local.paceOf(this.name, nowMs);
    const { controller } = pace.health;
    // A cut of our own that was made while this answer was on its way has yet to be sent.
    const unsentRate = controller.rate < (this.agreedRate ?? 0) ? controller.rate : Infinity;
    if (answer.isLost) this.catchUp(pace, answer, nowMs);
    for (const entry of answer.missed) {
      const { atMs, events } = JSON.parse(entry) as { atMs: number; events: PaceEvent[] };
      for (const event of Object.values(events)) this.replay(event, Math.min(nowMs, atMs + skewMs));
    }
    const hold = (shared: SharedHold | undefined): Hold | null =>
      shared ? { untilMs: nowMs + shared.leftMs, reason: shared.reason } : null;
    const rate = answer.rate === undefined ? controller.rate : Math.min(unsentRate, unbounded(answer.rate));
    pace.follow(
      { rate, othersCeiling: unbounded(answer.othersCeiling), asked: hold(answer.asked), rest: hold(answer.rest) },
      nowMs,
    );
    if (answer.isSlotBound) pace.waitedForSlot();
    if (unsentRate === Infinity) this.agreedRate = controller.rate;
    this.cursor = answer.cursor;
  }

  private recordAnswer({ status, headers }: Extract<LimiterReport, { type: 'answered' }>, id: string): boolean {
    this.hasSent = true;
    if (status !== 429 && !headers.some(([name]) => RATE_HEADER.test(name))) return false;
    // Times are read against the Date header, and a quota from a cache is out of date.
    const told = headers.filter(([name]) => RATE_HEADER.test(name) || /^(date|age)$/i.test(name));
    this.queue({ type: 'answered', id, status, headers: told });
    return true;
  }

  private queue(event: PaceEvent): void {
    if (this.events.push(event) > MAX_UNSENT_EVENTS) this.events.shift();
  }

  private catchUp(pace: TargetPace, { memory = '{}', sentSinceMemory = 0 }: PaceReply, nowMs: number): void {
    const { limit, connections = Infinity, spent, refusedAtMs = [] } = JSON.parse(memory) as PaceMemory;
    for (const permit of this.othersPermits.values())
      this.local.apply({ type: 'judged', permit, feedback: null }, nowMs);
    this.othersPermits.clear();
    if (limit !== undefined) pace.health.controller.adoptLimit(limit, connections, nowMs);
    pace.health.budget.adopt(refusedAtMs, nowMs);
    if (spent) pace.stated.budget.minutes.splice(0, Infinity, ...spent);
    if (pace.hasBudget) pace.stated.budget.spend(sentSinceMemory, nowMs);
  }

  private replay(event: PaceEvent, atMs: number): void {
    const { local, name, othersPermits } = this;
    if (event.type === 'false-alarm') {
      local.apply({ type: 'false-alarm', target: name }, atMs);
      return;
    }
    if (event.type === 'sent') {
      const permit = local.issue(name, atMs, event.wasPaced, event.inFlight);
      // Redis counts the slots, and also ends those of a process that has died.
      local.apply({ type: 'received', permit }, atMs);
      othersPermits.set(event.id, permit);
      return;
    }
    const permit = othersPermits.get(event.id);
    if (!permit) return;
    if (event.type !== 'answered') othersPermits.delete(event.id);
    if (event.type === 'answered') local.apply({ ...event, permit, headers: Object.values(event.headers) }, atMs);
    else if (event.type === 'unused') local.apply({ type: 'unused', permit }, atMs);
    else {
      // Nulls are left out on the way.
      const nulls: Partial<Feedback> = { status: null, latencyMs: null };
      local.apply(
        { type: 'judged', permit, feedback: event.judgement ? { ...nulls, ...event.judgement } : null },
        atMs,
      );
    }
  }
}
