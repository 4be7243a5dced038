import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { ExitLimiter } from '../pacing/exits/exit-limiter.ts';
import type { Grant, LimiterReport, Permit, PermitRequest } from '../pacing/limiter.ts';
import type { Decision } from '../protocol/views.ts';
import type { Clock } from '../system/clock.ts';
import { FetchError } from '../transport/fetch-error.ts';
import { isDenial } from '../transport/proxy.ts';
import type { Exchange } from '../transport/transport.ts';
import { OverdueRequests } from './overdue-requests.ts';

interface Waiter {
  wake(): void;
}

export class ParkedError extends Error {}

/** Eight letters and digits, which is what the strictest gateways accept. */
export const newSessionId = (): string => randomBytes(4).toString('hex');

/** Hands out a run's permits, in batches to the scheduler and one at a time to whoever awaits one. */
export class Permits extends EventEmitter<{
  decision: [Decision];
  /** The target may be able to send sooner than it was told. */
  freed: [target: string];
  /** The limiter has thrown. Not every report is awaited, so this is how its owner hears. */
  error: [unknown];
}> {
  private readonly waiters = new Map<string, Waiter[]>();
  private readonly overdue: OverdueRequests;
  private isPaused = false;

  constructor(
    private readonly limiter: ExitLimiter,
    private readonly clock: Clock,
  ) {
    super();
    this.overdue = new OverdueRequests(clock, (permit) => void this.passOn({ type: 'received', permit }));
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.wakeWaiters();
  }

  /** Call when the settings have changed, or a target has been unparked. */
  wakeWaiters(): void {
    for (const [first] of this.waiters.values()) first?.wake();
  }

  /** One grant for each request. A target that is awaited gives nothing here, or a full queue would starve the waiter. */
  async acquire(requests: PermitRequest[], nowMs: number): Promise<Grant[]> {
    if (this.waiters.size === 0) return this.grant(requests, nowMs);
    const open = requests.filter(({ target }) => !this.waiters.has(target));
    const granted = new Map((await this.grant(open, nowMs)).map((grant) => [grant.target, grant]));
    return requests.map(({ target }) => granted.get(target) ?? { target, permits: [], retryAtMs: null, parked: false });
  }

  /** Waiters for one target are served in order. Rejects when the signal aborts, or the target is parked. */
  async wait(target: string, signal: AbortSignal): Promise<Permit> {
    const waiter: Waiter = { wake() {} };
    const line = this.waiters.get(target) ?? [];
    const wake = (): void => waiter.wake();
    line.push(waiter);
    this.waiters.set(target, line);
    signal.addEventListener('abort', wake);
    try {
      for (;;) {
        signal.throwIfAborted();
        const woken = new Promise<void>((resolve) => Object.assign(waiter, { wake: resolve }));
        const mayAsk = line[0] === waiter && !this.isPaused;
        const [grant] = mayAsk ? await this.grant([{ target, count: 1 }], this.clock.nowMs()) : [];
        if (grant?.permits[0]) return grant.permits[0];
        if (grant?.parked) throw new ParkedError(`${target} is parked`);
        const cancelTimer = grant?.retryAtMs ? this.clock.at(grant.retryAtMs, wake) : null;
        await woken;
        cancelTimer?.();
      }
    } finally {
      signal.removeEventListener('abort', wake);
      line.splice(line.indexOf(waiter), 1);
      if (line.length === 0) this.waiters.delete(target);
      this.free(target);
    }
  }

  /** False once a hold or a pause has begun since the permit was granted. */
  async isValid(permit: Permit): Promise<boolean> {
    return !this.isPaused && this.limiter.isPermitValid(permit, this.clock.nowMs());
  }

  /** Tells the limiter how a permit was used, or what was learned of a target. */
  report(report: LimiterReport): Promise<void> {
    if ('permit' in report) this.overdue.end(report.permit, report.type === 'answered');
    return this.passOn(report);
  }

  private async passOn(report: LimiterReport): Promise<void> {
    try {
      for (const decision of await this.limiter.report([report], this.clock.nowMs())) this.emit('decision', decision);
    } catch (error) {
      this.emit('error', error);
    }
    if (report.type !== 'answered') this.free('permit' in report ? report.permit.target : report.target);
  }

  /** For permits that found no work. Their targets are not woken, since they would only ask again. */
  async giveBack(permits: Permit[], nowMs: number): Promise<void> {
    for (const permit of permits) this.overdue.end(permit, false);
    // The newest first, since each restores what was before it.
    const reports = permits.toReversed().map((permit): LimiterReport => ({ type: 'unused', permit }));
    for (const decision of await this.limiter.report(reports, nowMs)) this.emit('decision', decision);
    for (const { target } of permits) this.waiters.get(target)?.[0]?.wake();
  }

  /** Whether a failure is the exit's, and so costs the site and the URL nothing. If not, it is made the site's. */
  blamesExit(permit: Permit, url: string, exchange: Exchange): boolean {
    const { failure, head } = exchange;
    const nowMs = this.clock.nowMs();
    if (failure?.kind !== 'exit' && failure?.kind !== 'tunnel') {
      if (head) this.limiter.reached(permit, url, nowMs);
      return false;
    }
    const kind = isDenial(failure) ? 'denied' : failure.kind;
    if (this.limiter.failed(permit, url, kind, failure.message, nowMs)) return true;
    const cause = kind === 'denied' ? 'The proxy turns this site down, though it serves others' : failure.message;
    Object.assign(exchange, { failure: new FetchError('network', cause), wasReached: true });
    return false;
  }

  /** Whether a 403 may be meant for this permit's exit, and not for the URL. */
  mayBeBlocked(permit: Permit, isRetry: boolean): boolean {
    return this.limiter.mayBeBlocked(permit, isRetry);
  }

  /** Why nothing can be sent, while every exit is down. */
  get outage(): string | null {
    const { exits } = this.limiter;
    const [first] = exits;
    if (!first || exits.some(({ failures }) => failures === 0)) return null;
    return `All exits are down, and nothing goes direct. ${first.label}: ${first.cause}`;
  }

  private async grant(requests: PermitRequest[], nowMs: number): Promise<Grant[]> {
    const grants = await this.limiter.acquire(requests, nowMs);
    for (const { target, permits } of grants) {
      const exits = permits[0]?.session && this.limiter.stateOf(target);
      if (exits) for (const permit of permits) this.overdue.watch(permit, exits);
    }
    return grants;
  }

  private free(target: string): void {
    this.waiters.get(target)?.[0]?.wake();
    this.emit('freed', target);
  }
}
