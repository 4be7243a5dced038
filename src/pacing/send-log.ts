export interface Send {
  atMs: number;
  /** `limit` is a refusal that followed a success; `refused` is any later one, which may be a mere penalty. */
  outcome: 'accepted' | 'limit' | 'refused';
}

const MAX_SENDS = 3000;

/** A target's recent requests. One still in flight counts as accepted. */
export class SendLog {
  sends: Send[] = [];

  add(nowMs: number, keepMs: number): Send {
    const send: Send = { atMs: nowMs, outcome: 'accepted' };
    this.sends.push(send);
    if (this.sends.length % 64 === 0 && (this.sends[63] as Send).atMs < nowMs - keepMs) this.sends.splice(0, 63);
    if (this.sends.length > MAX_SENDS) this.sends.splice(0, MAX_SENDS / 4);
    return send;
  }

  remove(send: Send): void {
    const index = this.sends.lastIndexOf(send);
    if (index >= 0) this.sends.splice(index, 1);
  }

  /** The pace of the last `count` requests, or null when there are too few to tell. */
  recentRate(count: number): number | null {
    const recent = this.sends.slice(-count - 1);
    const [first, last] = [recent[0], recent.at(-1)];
    if (!first || !last || first === last) return null;
    return ((recent.length - 1) / Math.max(recent.length, last.atMs - first.atMs)) * 1000;
  }

  acceptedRate(fromMs: number, toMs: number): number {
    const accepted = this.sends.filter(({ atMs, outcome }) => outcome === 'accepted' && atMs > fromMs && atMs <= toMs);
    return (accepted.length / Math.max(1, toMs - fromMs)) * 1000;
  }
}
