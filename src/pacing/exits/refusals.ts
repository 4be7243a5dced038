// A 403 or a block page may be about the page and not the address. What becomes of the same URL elsewhere tells which.
import type { ExitPath } from './path.ts';

const FORBIDDEN_IN_A_ROW = 3;
const REMEMBERED_URLS = 50;

/** The refusals that one exit has had since the target last served it. */
interface RefusalStreak {
  urls: Set<string>;
  sinceMs: number;
  lastAtMs: number;
  /** Another exit has been given one of these URLs. */
  isProven: boolean;
}

/** One target's refusals, by exit. */
export class ExitRefusals {
  private readonly streaks = new Map<ExitPath, RefusalStreak>();
  private readonly servedAtMs = new Map<ExitPath, number>();
  private hasPrivatePages = false;

  refused(path: ExitPath, url: string, nowMs: number): void {
    const streak = this.streaks.get(path) ?? { urls: new Set(), sinceMs: nowMs, lastAtMs: nowMs, isProven: false };
    if (streak.urls.size < REMEMBERED_URLS) streak.urls.add(url);
    this.streaks.set(path, Object.assign(streak, { lastAtMs: nowMs }));
  }

  /** Returns the other paths that this answer clears: they were refused only what this one was refused too. */
  served(path: ExitPath, url: string, grantedAtMs: number, nowMs: number): ExitPath[] {
    const own = this.streaks.get(path);
    if (own && grantedAtMs < own.lastAtMs) return [];
    this.servedAtMs.set(path, nowMs);
    this.streaks.delete(path);
    if (own) this.hasPrivatePages = true;
    const cleared: ExitPath[] = [];
    for (const [other, streak] of this.streaks) {
      if (streak.urls.has(url)) streak.isProven = true;
      for (const privateUrl of own?.urls ?? []) streak.urls.delete(privateUrl);
      if (streak.urls.size > 0) continue;
      this.streaks.delete(other);
      cleared.push(other);
    }
    return cleared;
  }

  wasRefusedElsewhere(path: ExitPath, url: string): boolean {
    return [...this.streaks].some(([other, { urls }]) => other !== path && urls.has(url));
  }

  /** One 403 is a private page. A run of them is a block only if other exits are being served meanwhile. */
  isForbidden(path: ExitPath): boolean {
    const streak = this.streaks.get(path);
    if (!streak || path.forbidden < FORBIDDEN_IN_A_ROW) return false;
    // Where pages are private, such runs come by chance.
    if (this.hasPrivatePages) return streak.isProven;
    return [...this.servedAtMs].some(([other, atMs]) => atMs >= streak.sinceMs && !this.streaks.has(other));
  }

  forget(path: ExitPath): void {
    this.streaks.delete(path);
    this.servedAtMs.delete(path);
  }
}
