import type { StatedQuota } from './rate-headers.ts';

const LONGEST_WAIT_MS = 86_400_000;
const MAX_WINDOWS = 8;
/** From this size on, the last request of a window is kept back in case the server rounds its reset down. */
const RESERVE_FROM_SIZE = 20;

interface QuotaWindow {
  stated: number;
  /** Less what was sent after the request whose answer stated it. */
  remaining: number;
  resetAtMs: number;
  reserve: number;
}

/** Spreads what a server says is left of its quota over the time that is left. */
export class Quota {
  private windows = new Map<string, QuotaWindow>();
  private newestSerial = -1;
  ratePerSecond = Infinity;

  observe(quotas: StatedQuota[], serial: number, sentSince: number, nowMs: number): void {
    if (serial < this.newestSerial) return;
    for (const [name, window] of this.windows) if (window.resetAtMs <= nowMs) this.windows.delete(name);
    for (const quota of quotas.slice(0, MAX_WINDOWS)) {
      if (this.windows.size >= MAX_WINDOWS && !this.windows.has(quota.name)) continue;
      this.newestSerial = serial;
      this.windows.set(quota.name, this.updated(quota, sentSince, nowMs));
    }
    const rates = [...this.windows.values()].map(
      ({ remaining, reserve, resetAtMs }) => ((Math.max(0, remaining - reserve) + 1) / (resetAtMs - nowMs)) * 1000,
    );
    this.ratePerSecond = Math.min(...rates);
  }

  spend(count: number): void {
    for (const window of this.windows.values()) window.remaining -= count;
  }

  /** When the quota is used up, the time of its reset; otherwise 0. */
  spentUntilMs(): number {
    let untilMs = 0;
    for (const { remaining, reserve, resetAtMs } of this.windows.values()) {
      if (remaining <= reserve) untilMs = Math.max(untilMs, resetAtMs);
    }
    return untilMs;
  }

  /** Past a reset that no answer has confirmed yet, requests go one at a time. */
  isStale(nowMs: number): boolean {
    for (const window of this.windows.values()) if (window.resetAtMs <= nowMs) return true;
    return false;
  }

  private updated(quota: StatedQuota, sentSince: number, nowMs: number): QuotaWindow {
    const known = this.windows.get(quota.name);
    let resetAtMs = nowMs + Math.min(LONGEST_WAIT_MS, quota.resetInMs || 1000);
    // Resets come rounded to seconds, so within one window the earliest of them is nearest the truth.
    const sameWindow = known && quota.remaining < known.stated && resetAtMs - known.resetAtMs < 1100;
    if (sameWindow) resetAtMs = Math.min(resetAtMs, known.resetAtMs);
    const reserve = Math.max(quota.size ?? 0, quota.remaining) >= RESERVE_FROM_SIZE ? 1 : (known?.reserve ?? 0);
    return { stated: quota.remaining, remaining: quota.remaining - sentSince, resetAtMs, reserve };
  }
}
