// How many pages a server works on at once. One that is busy makes a further request wait for those before it, and one
// with a worker to spare does not. So more go in flight only once that has been seen to cost no time.
import { formatDuration, plural } from '../protocol/format.ts';
import type { LogDecision } from './limiter.ts';
import type { SentRequest } from './send-log.ts';

/** Of a small server's time. The rest is for its visitors. */
const BUSY_SHARE = 0.55;
/** Pages that take less than this load no server, at any polite pace. */
const CHEAP_MS = 30;
/** Where quick pages all take the same time, the latency monitor sees strain sooner, and measures it better. */
const STEADY_CHEAP_MS = 150;
const BASELINE = { least: 3, enough: 12, kept: 24 };
/** One request in so many goes alone, to show how long that takes: at first, and once there are enough. */
const ALONE_EVERY = { early: 6, later: 150 };
/** Log likelihood ratios: the most that one answer counts for, and what decides. */
const EVIDENCE = { perAnswer: 1.7, decisive: 5 };
const RETRY_AFTER_MS = { first: 30_000, longest: 1_200_000 };
const MAX_WORKERS = 64;

interface Timing {
  isPage: boolean;
  /** The time to first byte, of which `roundTripMs` is the network's. */
  latencyMs: number;
  roundTripMs: number;
  isSteady: boolean;
}

interface Answered {
  sentAtMs: number;
  answeredAtMs: number;
  isPage: boolean;
}

export class ServerLoad {
  /** The pages that it has been seen to work on at once. A power of two. */
  workers = 1;
  /** One more has to wait. */
  isFull = false;
  /** It has been full at this number of workers, also if that is being tested again just now. */
  isKnown = false;
  /** The server's own time for a request of late. */
  private meanMs = 0;
  private aloneMs: number[] = [];
  private baseMs = 0;
  private isCheap = true;
  /** Above 1 where part of a page's time needs no worker. Only steady times can show that. */
  private speedUp = 1;
  private sinceAlone = 0;
  private answered: Answered[] = [];
  /** For each number of workers, how much speaks for there being no more. */
  private readonly evidence = new Map<number, number>();
  private untimedAtMs = -Infinity;
  private retryAtMs = 0;
  private retryAfterMs = RETRY_AFTER_MS.first;

  constructor(private readonly note: LogDecision) {}

  get slots(): number {
    if (this.isCheap || this.workers >= MAX_WORKERS) return Infinity;
    if (this.isFull) return this.workers;
    const { length } = this.aloneMs;
    const isAlonesTurn =
      this.sinceAlone >= (length < BASELINE.enough ? ALONE_EVERY.early : ALONE_EVERY.later * this.workers);
    return length < BASELINE.least || isAlonesTurn ? 1 : this.workers * 2;
  }

  /** The pace that leaves a full server its rest. `canTest`: the settings allow two requests at once. */
  capRate(canTest: boolean): number {
    const isFull = this.isFull || (!canTest && this.workers === 1);
    return isFull && !this.isCheap ? (BUSY_SHARE * this.workers * this.speedUp * 1000) / this.meanMs : Infinity;
  }

  /** The pace that even one worker could bear, where pages are costly. Otherwise 0. */
  get oneWorkerRate(): number {
    const isSure = this.baseMs >= STEADY_CHEAP_MS && this.aloneMs.length >= BASELINE.enough;
    return isSure ? (BUSY_SHARE * 1000) / this.baseMs : 0;
  }

  /** At this pace one worker would be too busy, but no two requests would overlap and show whether there are more. */
  needsPair(rate: number): boolean {
    const isUndecided = this.workers === 1 && this.slots === 2 && this.sinceAlone === 0;
    return isUndecided && (rate * this.meanMs) / 1000 > BUSY_SHARE * 1.1;
  }

  /** An answer that could not be timed would seem to have been overtaken by those that were sent meanwhile. */
  missTiming(nowMs: number): void {
    this.untimedAtMs = nowMs;
  }

  observe(send: SentRequest, { isPage, latencyMs, roundTripMs, isSteady }: Timing, nowMs: number): void {
    const ownMs = Math.max(0, latencyMs - roundTripMs);
    this.meanMs += (ownMs - this.meanMs) * (this.meanMs === 0 ? 1 : 0.12);
    if (isPage && send.inFlight === 1) {
      this.aloneMs = [...this.aloneMs.slice(1 - BASELINE.kept), ownMs];
      this.baseMs = this.aloneMs.reduce((sum, ms) => sum + ms) / this.aloneMs.length;
      this.isCheap = this.baseMs < (isSteady && !this.isKnown ? STEADY_CHEAP_MS : CHEAP_MS);
      this.isKnown &&= !this.isCheap;
      this.sinceAlone = 0;
    } else if (isPage) {
      this.sinceAlone++;
      if (!this.isCheap && this.aloneMs.length >= BASELINE.least && !this.isFull)
        this.weigh(send, ownMs, roundTripMs, nowMs);
    }
    const answered = { sentAtMs: send.atMs, answeredAtMs: send.atMs + latencyMs, isPage };
    this.answered = this.isCheap ? [] : [...this.answered.slice(-4 * this.workers - 4), answered];
    if (this.isFull && nowMs > this.retryAtMs) {
      this.isFull = false;
      this.evidence.clear();
    }
  }

  private weigh(send: SentRequest, ownMs: number, roundTripMs: number, nowMs: number): void {
    if (send.atMs < this.untimedAtMs) return;
    const before = this.answered.filter(
      ({ sentAtMs, answeredAtMs }) => sentAtMs <= send.atMs && answeredAtMs > send.atMs,
    );
    const overtaken = Math.max(0, send.inFlight - 1 - before.length);
    // How long it would have had to wait for each page before it, the longest first.
    const waitsMs = before
      .filter(({ isPage }) => isPage)
      .map(({ answeredAtMs }) => Math.max(0, answeredAtMs - roundTripMs - send.atMs))
      .sort((a, b) => b - a);
    const { aloneMs, baseMs } = this;
    const spread = aloneMs.reduce((sum, ms) => sum + (ms - baseMs) ** 2, 0) / (aloneMs.length - 1);
    const variance = (spread + (baseMs * 0.1 + 3) ** 2) * (1 + 4 / aloneMs.length);
    for (let workers = 1; workers <= this.workers; workers *= 2) {
      const [waitMs, lateMs] = [waitsMs[workers - 1 - overtaken] ?? 0, ownMs - baseMs];
      // Far later than any wait explains, it is just a slow page.
      if (overtaken < workers && lateMs > 2 * waitMs + 3 * Math.sqrt(variance)) continue;
      const weight = overtaken >= workers ? -Infinity : (waitMs * (lateMs - waitMs / 2)) / variance;
      const sum =
        (this.evidence.get(workers) ?? 0) + Math.max(-EVIDENCE.perAnswer, Math.min(EVIDENCE.perAnswer, weight));
      this.evidence.set(workers, Math.max(sum, -3 * EVIDENCE.decisive));
      if (sum >= EVIDENCE.decisive) {
        this.speedUp = spread < (baseMs * 0.1) ** 2 ? Math.min(2, Math.max(1, baseMs / (ownMs - waitMs))) : 1;
        this.setFull(workers, nowMs);
        return;
      }
    }
    if ((this.evidence.get(this.workers) ?? 0) > -EVIDENCE.decisive) return;
    this.workers *= 2;
    this.isKnown = false;
  }

  private setFull(workers: number, nowMs: number): void {
    const isNews = workers !== this.workers || this.retryAtMs === 0;
    this.workers = workers;
    this.isFull = true;
    this.isKnown = true;
    this.retryAtMs = nowMs + this.retryAfterMs;
    this.retryAfterMs = Math.min(RETRY_AFTER_MS.longest, this.retryAfterMs * 4);
    const seen = `The server works on ${plural(workers, 'page')} at a time, for about ${formatDuration(this.baseMs)} each`;
    if (isNews) this.note('limit', `${seen}. Leaving nearly half of its time to its visitors.`);
  }
}
