import type { SentRequest } from './send-log.ts';

/** A verdict that takes longer than this is a large body's, or a dead process's. */
export const LONGEST_VERDICT_MS = 5000;
const STALL_NOTICED_MS = 8;

/** A target's requests that have no verdict yet. Each may turn out to be a refusal. */
export class OpenRequests {
  private readonly sends = new Set<SentRequest>();
  /** Those whose status looks like one. */
  private readonly doubtful = new Set<SentRequest>();
  /** From a request to its verdict, of late. */
  private meanMs = 0;
  private stalledAtMs = -Infinity;

  add(send: SentRequest): void {
    for (const old of this.sends) {
      if (old.atMs > send.atMs - LONGEST_VERDICT_MS) break;
      this.sends.delete(old);
      this.doubtful.delete(old);
    }
    this.sends.add(send);
  }

  doubt(send: SentRequest): void {
    if (this.sends.has(send)) this.doubtful.add(send);
  }

  /** Without `nowMs`, it was never sent. */
  close(send: SentRequest, nowMs?: number): void {
    this.doubtful.delete(send);
    if (!this.sends.delete(send) || nowMs === undefined) return;
    if (this.unusualMs(send, nowMs) > STALL_NOTICED_MS) this.stalledAtMs = nowMs;
    this.meanMs += (nowMs - send.atMs - this.meanMs) * 0.2;
  }

  /** Whether a request was held up after `sinceMs`, so that the server may have got it together with the next. */
  hasStalled(sinceMs: number, nowMs: number): boolean {
    const [oldest] = this.sends;
    return this.stalledAtMs > sinceMs || (oldest !== undefined && this.unusualMs(oldest, nowMs) > STALL_NOTICED_MS);
  }

  /** By how much this request has taken longer than they usually do. */
  unusualMs(send: SentRequest, nowMs: number): number {
    return Math.max(0, nowMs - send.atMs - this.meanMs * 1.15);
  }

  /** How many it takes to keep this pace. More would only be a bunch behind a stall. */
  neededFor(ratePerSecond: number): number {
    return Math.ceil((ratePerSecond * this.meanMs * 1.4) / 1000 + 0.2);
  }

  /** When fewer than `count` are left, if each is taken to have been let in after `patienceMs`. */
  fewerAtMs(count: number, patienceMs: number): number {
    return this.sends.size < count ? 0 : ([...this.sends].at(-count) as SentRequest).atMs + patienceMs;
  }

  get doubtEndsAtMs(): number {
    return Math.max(0, ...[...this.doubtful].map(({ atMs }) => atMs + LONGEST_VERDICT_MS));
  }
}
