// A bare 403 or 503 may be a firewall's refusal, or just what one URL always gives, or chance. What the same URL gets
// next, and what a canary gets, tells which.
import type { Feedback } from './limiter.ts';
import type { SentRequest } from './send-log.ts';

/** Statuses that firewalls and limiters give, and that have an innocent meaning too. */
export function mayBeRefusal(status: number | null | undefined): boolean {
  if (!status) return false;
  return (
    [403, 405, 406, 409, 412, 418, 423, 503, 509, 999].includes(status) ||
    (status > 431 && status < 500 && status !== 451)
  );
}

/** A URL that is throttled so often, while the site answers others in between, is throttled at any pace. */
export const ALWAYS_THROTTLED_TIMES = 3;

/** So many errors that passed by themselves show a site that fails at any pace. */
const CHANCE_ERRORS = 2;
/** With the canary's own, that is no more than the usual budget, should a block follow a private section. */
const EXCUSED_PER_CANARY = 3;
/** A slow limiter may have room for one request by chance, but not for two at once. */
const DECIDING_CANARIES = 2;

/** What an answer has shown. `sends` are the requests that this is about, the last being the newest. */
export type Finding =
  /** `isCertain`: it cannot be withdrawn. `isOver`: the site answers again already. */
  | { type: 'refused'; sends: SentRequest[]; isCertain: boolean; isOver?: boolean; isRepeat?: boolean }
  | { type: 'withdrawn'; sends: SentRequest[] }
  /** Nothing so far: treat it as any error or success. */
  | { type: 'open' }
  /** The canary works. The URL's next try has to come after a rest, or a limiter would refuse that too. */
  | { type: 'retry' }
  /** It is about its URL alone. */
  | { type: 'private' };

export class Doubts {
  hasServedPage = false;
  /** Taken for refusals until shown otherwise. */
  private presumed: SentRequest[] = [];
  /** Came on top of those, and are counted only once they prove to be refusals. */
  private uncounted: SentRequest[] = [];
  /** What has followed the first of `presumed`. Those that were in flight with it say nothing about their URLs. */
  private sequel: 'nothing' | 'success' | 'success, then doubt' = 'nothing';
  /** Taken for private pages until shown otherwise, since the last success. */
  private excused: SentRequest[] = [];
  private lastExcused: SentRequest | null = null;
  /** Statuses that this site gives for single URLs. */
  private readonly innocent = new Set<number>();
  private presumedStatus = 0;
  private decidingCanaries = 0;
  private isShut = false;
  private awaitsCanary = false;
  private chanceErrors = 0;
  private areUnexplained = false;
  private unexplained503s = 0;
  /** Bare 503s that were taken for refusals, as long as nothing else has been. */
  private doubted503s = 0;
  /** The refusals of the URL that was throttled last. */
  private throttled: SentRequest[] = [];

  get wantsCanary(): boolean {
    return this.isShut || this.awaitsCanary || (this.hasServedPage && this.excused.length >= EXCUSED_PER_CANARY);
  }

  /** The canary works, so the URL's own second try tells most. */
  get wantsRetry(): boolean {
    return this.sequel === 'success';
  }

  /** The next canary decides. It has to follow at once, before a slow limiter could have room again. */
  get isDeciding(): boolean {
    return this.awaitsCanary && !this.isShut && this.sequel === 'success, then doubt';
  }

  get failsByChance(): boolean {
    return this.chanceErrors >= CHANCE_ERRORS || this.areUnexplained;
  }

  /** The site has turned out to fail by chance, after 503s that were taken for refusals. */
  get hasMistaken503s(): boolean {
    return this.failsByChance && this.doubted503s > 0;
  }

  /** `isBare503`: and nothing but such answers has been learned from. */
  countRefusal(isBare503: boolean): void {
    this.doubted503s = isBare503 ? this.doubted503s + 1 : 0;
  }

  /** Counts a 503 that the known limit does not explain, and tells whether such 503s have to be chance. */
  showsChance(isUnexplained: boolean, isLastOfBudget: boolean): boolean {
    this.unexplained503s += Number(isUnexplained);
    return this.unexplained503s >= (isLastOfBudget ? 1 : CHANCE_ERRORS);
  }

  /** No limiter would explain its 503s. Returns how many of them were taken for refusals. */
  putDownToChance(): number {
    const mistaken = Math.max(this.unexplained503s, this.doubted503s);
    [this.areUnexplained, this.unexplained503s, this.doubted503s] = [true, 0, 0];
    this.settle();
    return mistaken;
  }

  /** They have come thick and fast, so a limiter may be behind them after all. */
  reconsiderChance(): void {
    this.areUnexplained = false;
  }

  /** Returns the refusals that have turned out to be about one URL, if they have. */
  afterThrottle(send: SentRequest, { kind, previousStatus, timesThrottled }: Feedback): SentRequest[] {
    // With no other URL to try, only a canary can show that the site is open.
    if (previousStatus !== undefined || kind === 'probe') this.awaitsCanary = true;
    if (timesThrottled)
      this.throttled = timesThrottled > 1 ? [...this.throttled.slice(1 - timesThrottled), send] : [send];
    if (timesThrottled !== ALWAYS_THROTTLED_TIMES) return [];
    this.awaitsCanary = false;
    return this.throttled.splice(0);
  }

  /** `hasRefused`: the site has refused of late, if perhaps before a resume. */
  afterDoubt(send: SentRequest, { status, kind }: Feedback, hasRefused: boolean): Finding {
    if (kind === 'probe' || this.isShut || (hasRefused && !this.hasServedPage)) {
      const sends = [...this.excused.splice(0).slice(-EXCUSED_PER_CANARY), ...this.settle(), send];
      this.isShut = true;
      this.innocent.delete(status ?? 0);
      return { type: 'refused', sends, isCertain: true };
    }
    if (status === 503 && this.failsByChance) return { type: 'open' };
    if (this.hasServedPage && !this.innocent.has(status ?? 0)) {
      if (this.sequel === 'success') this.sequel = 'success, then doubt';
      this.awaitsCanary = true;
      // A doubt must not use up the budget, or no canary could be asked.
      if (this.presumed.length > 1) {
        this.uncounted = [...this.uncounted.slice(-63), send];
        return { type: this.sequel === 'nothing' ? 'open' : 'private' };
      }
      this.presumed.push(send);
      this.presumedStatus = status ?? 0;
      return { type: 'refused', sends: [send], isCertain: false, isRepeat: this.presumed.length > 1 };
    }
    this.lastExcused = send;
    this.excused = [...this.excused.slice(-63), send];
    return { type: this.hasServedPage ? 'private' : 'open' };
  }

  afterSuccess(send: SentRequest, { kind, verdict, previousStatus }: Feedback): Finding {
    const { presumed, lastExcused } = this;
    this.hasServedPage ||= kind === 'page' && verdict === 'ok';
    // An answer that was on its way meanwhile proves nothing.
    if (send.atMs < ((this.uncounted.at(-1) ?? presumed.at(-1) ?? this.excused.at(-1))?.atMs ?? 0))
      return { type: 'open' };
    const wasShut = this.isShut;
    [this.isShut, this.awaitsCanary, this.excused] = [false, false, []];
    if (previousStatus === 500 || previousStatus === 502) this.chanceErrors++;
    const hasPassed = mayBeRefusal(previousStatus) && !(previousStatus === 503 && this.failsByChance);
    if (this.sequel === 'success, then doubt' && !hasPassed) {
      this.awaitsCanary = ++this.decidingCanaries < DECIDING_CANARIES;
      if (this.awaitsCanary) return { type: 'open' };
      this.innocent.add(this.presumedStatus);
      this.doubted503s = Math.max(0, this.doubted503s - 1);
      this.settle();
      return { type: 'withdrawn', sends: presumed };
    }
    const isFirstSuccess = presumed.length > 0 && this.sequel === 'nothing';
    if (presumed.length > 0) this.sequel = 'success';
    if (!hasPassed) return { type: isFirstSuccess && kind === 'probe' ? 'retry' : 'open' };
    this.lastExcused = null;
    const uncounted = this.settle();
    if (uncounted.length > 0) return { type: 'refused', sends: uncounted, isCertain: true, isRepeat: true };
    if (!lastExcused || presumed.length > 0 || wasShut) return { type: 'open' };
    this.innocent.delete(previousStatus ?? 0);
    return { type: 'refused', sends: [lastExcused], isCertain: true, isOver: true };
  }

  /** Ends the present doubt, and returns the answers in it that were never counted. */
  private settle(): SentRequest[] {
    [this.presumed, this.sequel, this.decidingCanaries] = [[], 'nothing', 0];
    return this.uncounted.splice(0);
  }
}
