import { type Fit, fitLimit } from './limit-fit.ts';
import type { SendLog, SentRequest } from './send-log.ts';

/** Among the limits that fit the evidence, how far up to aim: lower where being wrong costs more. */
const QUANTILE = { first: 0.5, later: 0.3, costly: 0.3, costlyLater: 0.15 };
const REFIT_EVERY_MS = 1500;
/** A fit replays the whole log, so a longer log is fitted more rarely. Otherwise the cost of a request would grow. */
const SHORT_LOG_MS = 120_000;
const REFIT_SHARE_OF_LOG = 0.04;
const REFIT_FOR_MS = 90_000;
/** Where a refusal brings a long penalty, edging up is worth the risk only if the limit is likely this much higher. */
const WORTH_A_PENALTY_RATIO = 1.4;
/** A probe costs about one refusal, so it is due after a time and a number of requests, both doubling. */
const DWELL_MS = 40_000;
const DWELL_REQUESTS = 200;
const LONGEST_DWELL_MS = 420_000;
/** A limit that dropped tends to come back, and one learned from errors may be none at all. */
const DOUBTFUL_DWELL_MS = 12_000;
const OUTRUN_RATIO = 2.7;
const PENALTY_MS = { noticed: 3500, long: 7000, longest: 120_000 };

/** `stated`: a 429. `costly`: a challenge, which may bring a penalty. `doubtful`: errors. `none`: no limit is learned. */
export type EvidenceKind = 'stated' | 'costly' | 'doubtful' | 'none';

/** The first refusal after a success. */
interface FirstRefusal {
  send: SentRequest;
  /** The pace that drew it. */
  rate: number;
  evidence: EvidenceKind;
  /** When the probe that drew it began, if one did. */
  probingSinceMs: number | null;
}

/** What is believed about one target's limit, and how soon that belief is worth testing. */
export class LimitEstimate {
  private evidence: EvidenceKind = 'stated';
  private evidenceSinceMs = 0;
  private refusals = 0;
  private refusedRate = Infinity;
  private refusedAtMs: number | null = null;
  private fittedAtMs = 0;
  private failedProbes = 0;
  private highestLimit = 0;
  private longestPenaltyMs = 0;

  constructor(
    public limit: number | null,
    private readonly log: SendLog,
  ) {}

  get hasDropped(): boolean {
    return (this.limit ?? Infinity) < this.highestLimit * 0.68;
  }

  /** The limit before it dropped, which is where a probe should stop. */
  get formerLimit(): number | null {
    return this.hasDropped && this.evidence !== 'doubtful' ? this.highestLimit : null;
  }

  /** How long to cruise before trying above the limit. */
  get dwellMs(): number {
    const limit = this.limit ?? 1;
    const isDoubtful = this.hasDropped || (this.evidence === 'doubtful' && this.failedProbes === 0);
    const baseMs = isDoubtful
      ? Math.max(DOUBTFUL_DWELL_MS, (8 / limit) * 1000) * 1.35 ** this.failedProbes
      : Math.max(DWELL_MS, (DWELL_REQUESTS / limit) * 1000) * 2 ** this.failedProbes;
    // Where a refusal brings a penalty period, probing must stay a small share of the time.
    const penaltyMs = this.longestPenaltyMs > PENALTY_MS.noticed ? this.longestPenaltyMs : 0;
    const wantedMs = Math.max(baseMs, penaltyMs * (isDoubtful ? 4 : 20) * 2 ** this.failedProbes);
    return Math.min(wantedMs, Math.max(LONGEST_DWELL_MS, penaltyMs * 60));
  }

  learnFrom({ send, rate, evidence, probingSinceMs }: FirstRefusal, floor: number): void {
    const [previous, previousAtMs] = [this.limit, this.refusedAtMs];
    send.outcome = 'limit';
    this.evidence = evidence;
    this.refusals++;
    this.refusedRate = rate;
    this.refusedAtMs = send.atMs;
    this.fittedAtMs = send.atMs;
    // A probe that got this far has outrun any usual burst allowance, so the old evidence is in doubt.
    if (probingSinceMs !== null && rate > (previous ?? 0) * OUTRUN_RATIO) this.evidenceSinceMs = probingSinceMs;
    const limitAt = this.fitSince([
      this.evidenceSinceMs,
      ...(previousAtMs === null ? [] : [previousAtMs, previousAtMs + 1]),
    ]);
    if (!limitAt) this.evidenceSinceMs = send.atMs;
    const fitted = limitAt?.(this.quantile()) ?? rate * 0.75;
    const limit =
      probingSinceMs !== null && previous !== null
        ? this.afterProbe(fitted, previous, limitAt)
        : this.afterUnexpectedRefusal(fitted, previous, previousAtMs ?? send.atMs, send.atMs);
    this.limit = Math.max(floor, limit);
  }

  /** The first request accepted after a refusal shows how long the site stays shut. */
  reopened(atMs: number): void {
    const shutMs = Math.min(PENALTY_MS.longest, atMs - (this.refusedAtMs ?? atMs));
    this.longestPenaltyMs = Math.max(this.longestPenaltyMs, shutMs);
  }

  /** Each accepted request rules out the lowest explanations of the last refusal. */
  refine(nowMs: number): void {
    const loggedMs = nowMs - this.log.firstAtMs;
    const everyMs = Math.max(REFIT_EVERY_MS, (loggedMs - SHORT_LOG_MS) * REFIT_SHARE_OF_LOG);
    const isDue = nowMs - this.fittedAtMs > everyMs && nowMs - (this.refusedAtMs ?? -Infinity) < REFIT_FOR_MS;
    if (!isDue || this.limit === null || this.failedProbes > 0) return;
    this.fittedAtMs = nowMs;
    const limitAt = fitLimit(this.log.all(), this.evidenceSinceMs, this.refusedRate * 0.95);
    if (!limitAt || (this.longestPenaltyMs > PENALTY_MS.long && limitAt(0.5) < this.limit * WORTH_A_PENALTY_RATIO))
      return;
    this.limit = Math.max(this.limit, limitAt(this.quantile()));
  }

  /** Drops the evidence from before `sinceMs`, and takes `limit` on trust. */
  restart(limit: number | null, sinceMs: number): void {
    this.limit = limit;
    this.refusedAtMs = null;
    this.failedProbes = 0;
    this.refusals = 0;
    this.highestLimit = 0;
    this.evidenceSinceMs = sinceMs;
  }

  private afterProbe(fitted: number, previous: number, limitAt: Fit | null): number {
    const stillFits = this.failedProbes > 0 && !this.hasDropped && previous > (limitAt?.(0) ?? 0);
    if (fitted < previous * 1.15 || stillFits) {
      this.failedProbes++;
      return Math.max(previous, Math.min(fitted, previous * 1.03));
    }
    this.failedProbes = 0;
    this.highestLimit = Math.min(this.highestLimit, this.refusedRate);
    return fitted;
  }

  /** A refusal at a pace that was thought safe: the first of all, or the limit has fallen. */
  private afterUnexpectedRefusal(fitted: number, previous: number | null, previousAtMs: number, atMs: number): number {
    const limit = Math.min(fitted, this.refusedRate * 0.98);
    if (limit < (previous ?? 0) * 0.8) this.failedProbes = 0;
    // What was accepted between two refusals far apart is a pace that the site has really allowed.
    const provenRate = atMs - previousAtMs > DOUBTFUL_DWELL_MS ? this.log.acceptedRate(previousAtMs, atMs) : 0;
    this.highestLimit = Math.max(
      this.highestLimit,
      Math.min(previous ?? 0, provenRate * 1.25),
      Math.min(limit, previous ?? limit) * 0.8,
    );
    return limit;
  }

  /** Gives up older evidence only as far as it must, which is how a moving limit is followed. */
  private fitSince(startsMs: number[]): Fit | null {
    const sends = this.log.all();
    for (const sinceMs of startsMs) {
      const limitAt = fitLimit(sends, sinceMs, this.refusedRate);
      if (!limitAt) continue;
      this.evidenceSinceMs = sinceMs;
      return limitAt;
    }
    return null;
  }

  private quantile(): number {
    const isCostly = this.evidence === 'costly' || this.longestPenaltyMs > PENALTY_MS.long;
    if (isCostly) return this.refusals > 1 ? QUANTILE.costlyLater : QUANTILE.costly;
    return this.refusals > 1 ? QUANTILE.later : QUANTILE.first;
  }
}
