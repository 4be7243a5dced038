export interface SentRequest {
  atMs: number;
  /** `limit` is a refusal that followed a success, and `shut` any later one, which may be a mere penalty. */
  outcome: 'accepted' | 'limit' | 'shut' | 'failed';
  /** The pace that was allowed. */
  rate: number;
  /** With itself. */
  inFlight: number;
}

/** A failure that comes later than this after its request says nothing about a rate limit. */
export const OPEN_MS = 70_000;
const SHORTEST_REST_MS = 1000;
const MAX_SENDS = 3000;
const SETTLED_AT_ONCE = 63;
const NO_TIMES = new Float64Array();

/** A target's recent requests. One still in flight counts as accepted. */
export class SendLog {
  /** Those whose outcome may yet change. */
  private readonly open: SentRequest[] = [];
  /** Of an older one that was accepted only the time is kept, in a seventh of the memory. */
  private acceptedAtMs = NO_TIMES;
  private refusals: SentRequest[] = [];

  get size(): number {
    return this.acceptedAtMs.length + this.refusals.length + this.open.length;
  }

  add(send: SentRequest, keepMs: number): void {
    const [{ open }, nowMs] = [this, send.atMs];
    open.push(send);
    if ((open[SETTLED_AT_ONCE]?.atMs ?? nowMs) < nowMs - OPEN_MS && open.length > SETTLED_AT_ONCE * 2) {
      this.settle(open.splice(0, SETTLED_AT_ONCE), nowMs - keepMs);
    }
    if (this.size > MAX_SENDS) this.dropOldest(MAX_SENDS / 4);
  }

  remove(send: SentRequest): void {
    const index = this.open.lastIndexOf(send);
    if (index >= 0) this.open.splice(index, 1);
  }

  /** Oldest first, up to `last`. */
  all(last?: SentRequest): SentRequest[] {
    const accepted = Array.from(
      this.acceptedAtMs,
      (atMs): SentRequest => ({ atMs, outcome: 'accepted', rate: 0, inFlight: 0 }),
    );
    const all = [...accepted, ...this.refusals, ...this.open].sort((a, b) => a.atMs - b.atMs);
    return last ? all.slice(0, all.lastIndexOf(last) + 1) : all;
  }

  /** The pace of the last `count` requests, less the rests after refusals. Null when there are too few to tell. */
  recentRate(count: number): number | null {
    let [gaps, spanMs] = [0, 0];
    for (let index = Math.max(1, this.open.length - count); index < this.open.length; index++) {
      const [before, send] = [this.open[index - 1], this.open[index]] as [SentRequest, SentRequest];
      if ((before.outcome === 'limit' || before.outcome === 'shut') && send.atMs - before.atMs > SHORTEST_REST_MS)
        continue;
      gaps++;
      spanMs += send.atMs - before.atMs;
    }
    return gaps === 0 ? null : (gaps / Math.max(gaps + 1, spanMs)) * 1000;
  }

  acceptedRate(fromMs: number, toMs: number): number {
    let count = 0;
    for (const atMs of this.acceptedAtMs) if (atMs > fromMs && atMs <= toMs) count++;
    for (const { atMs, outcome } of this.open) if (outcome === 'accepted' && atMs > fromMs && atMs <= toMs) count++;
    return (count / Math.max(1, toMs - fromMs)) * 1000;
  }

  private settle(sends: SentRequest[], keepFromMs: number): void {
    const times = sends.filter(({ outcome }) => outcome === 'accepted').map(({ atMs }) => atMs);
    const kept = [...this.acceptedAtMs, ...times].filter((atMs) => atMs >= keepFromMs);
    this.acceptedAtMs = kept.length > 0 ? Float64Array.from(kept) : NO_TIMES;
    this.refusals = [...this.refusals, ...sends].filter(
      ({ atMs, outcome }) => outcome !== 'accepted' && atMs >= keepFromMs,
    );
  }

  private dropOldest(count: number): void {
    const settledCount = this.size - this.open.length;
    this.open.splice(0, Math.max(0, count - settledCount));
    if (settledCount > 0) this.settle([], count < settledCount ? (this.all()[count] as SentRequest).atMs : Infinity);
  }
}
