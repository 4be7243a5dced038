import type { SentRequest } from './send-log.ts';

/** A verdict that takes longer than this is a large body's, or a dead process's. */
export const LONGEST_VERDICT_MS = 5000;
const STALL_NOTICED_MS = 8;
const MEDIAN_STEP_SHARE = 0.1;

/** A target's requests that have no verdict yet. Each may turn out to be a refusal. */
export class OpenRequests {
  private readonly sends = new Set<SentRequest>();
  /** Those whose status looks like one. */
  private readonly doubtful = new Set<SentRequest>();
  /** From a request to its verdict, of late. */
  private meanMs = 0;
  /** Those that have no head yet. */
  private readonly unanswered = new Set<SentRequest>();
  /** From a request to its head. The usual time follows the median, which stalls do not move. */
  private headMs: { quickest: number; usual: number } | null = null;
  private stalledAtMs = -Infinity;

  add(send: SentRequest): void {
    for (const old of this.sends) {
      if (old.atMs > send.atMs - LONGEST_VERDICT_MS) break;
      this.sends.delete(old);
      this.doubtful.delete(old);
      this.unanswered.delete(old);
    }
    this.sends.add(send);
    this.unanswered.add(send);
  }

  /** Returns how late its head is, against the quickest and against the usual. The request may have arrived that late. */
  answered(send: SentRequest, nowMs: number, isError = false): { atMostMs: number; probablyMs: number } {
    const tookMs = nowMs - send.atMs;
    const lateness = {
      atMostMs: Math.max(0, tookMs - (this.headMs?.quickest ?? 0)),
      probablyMs: this.unusualMs(send, nowMs),
    };
    // An error takes a time of its own, which is no sign of a stall.
    if (!this.unanswered.delete(send) || isError) return lateness;
    if (lateness.probablyMs > STALL_NOTICED_MS) this.stalledAtMs = nowMs;
    const { quickest, usual } = this.headMs ?? { quickest: tookMs, usual: tookMs };
    const stepMs = usual * MEDIAN_STEP_SHARE + 0.1;
    this.headMs = {
      quickest: Math.min(quickest, tookMs),
      usual: usual + Math.max(-stepMs, Math.min(stepMs, tookMs - usual)),
    };
    return lateness;
  }

  doubt(send: SentRequest): void {
    if (this.sends.has(send)) this.doubtful.add(send);
  }

  /** Without `nowMs`, it was never sent. */
  close(send: SentRequest, nowMs?: number): void {
    this.doubtful.delete(send);
    if (nowMs === undefined) this.unanswered.delete(send);
    else this.answered(send, nowMs);
    if (!this.sends.delete(send) || nowMs === undefined) return;
    this.meanMs += (nowMs - send.atMs - this.meanMs) * 0.2;
  }

  /** Whether a request was held up after `sinceMs`, so that the server may have got it together with the next. */
  hasStalled(sinceMs: number, nowMs: number): boolean {
    return this.stalledAtMs > sinceMs || this.overdueSinceMs(nowMs) !== null;
  }

  /** When the oldest request went, if its head should have come by now. */
  overdueSinceMs(nowMs: number): number | null {
    const [oldest] = this.unanswered;
    return oldest && this.unusualMs(oldest, nowMs) > STALL_NOTICED_MS ? oldest.atMs : null;
  }

  private unusualMs(send: SentRequest, nowMs: number): number {
    return Math.max(0, nowMs - send.atMs - (this.headMs?.usual ?? 0) * 1.15);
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
