// A 403 or a block page may be about the page and not the address. What becomes of the same URL elsewhere tells which.
import type { Path } from './path.ts';

const FORBIDDEN_IN_A_ROW = 3;
const REMEMBERED_URLS = 50;

/** The refusals that one exit has had since the target last served it. */
interface Run {
  urls: Set<string>;
  sinceMs: number;
  lastAtMs: number;
  /** Another exit has been given one of these URLs. */
  isProven: boolean;
}

/** One target's refusals, by exit. */
export class Refusals {
  private readonly runs = new Map<Path, Run>();
  private readonly servedAtMs = new Map<Path, number>();
  private hasPrivatePages = false;

  refused(path: Path, url: string, nowMs: number): void {
    const run = this.runs.get(path) ?? { urls: new Set(), sinceMs: nowMs, lastAtMs: nowMs, isProven: false };
    if (run.urls.size < REMEMBERED_URLS) run.urls.add(url);
    this.runs.set(path, Object.assign(run, { lastAtMs: nowMs }));
  }

  /** Returns the other paths that this answer clears: they were refused only what this one was refused too. */
  served(path: Path, url: string, grantedAtMs: number, nowMs: number): Path[] {
    const own = this.runs.get(path);
    if (own && grantedAtMs < own.lastAtMs) return [];
    this.servedAtMs.set(path, nowMs);
    this.runs.delete(path);
    if (own) this.hasPrivatePages = true;
    const cleared: Path[] = [];
    for (const [other, run] of this.runs) {
      if (run.urls.has(url)) run.isProven = true;
      for (const privateUrl of own?.urls ?? []) run.urls.delete(privateUrl);
      if (run.urls.size > 0) continue;
      this.runs.delete(other);
      cleared.push(other);
    }
    return cleared;
  }

  wasRefusedElsewhere(path: Path, url: string): boolean {
    return [...this.runs].some(([other, { urls }]) => other !== path && urls.has(url));
  }

  /** One 403 is a private page. A run of them is a block only if other exits are being served meanwhile. */
  isForbidden(path: Path): boolean {
    const run = this.runs.get(path);
    if (!run || path.forbidden < FORBIDDEN_IN_A_ROW) return false;
    // Where pages are private, such runs come by chance.
    if (this.hasPrivatePages) return run.isProven;
    return [...this.servedAtMs].some(([other, atMs]) => atMs >= run.sinceMs && !this.runs.has(other));
  }

  forget(path: Path): void {
    this.runs.delete(path);
    this.servedAtMs.delete(path);
  }
}
