// A proxy that cannot reach a site says much the same whether the site is down or its own way on is broken.
// So the request is tried again, by other exits where there are any, until one of the two has been shown.
import QuickLRU from 'quick-lru';
import type { ExitPath } from './path.ts';

const REMEMBERED = 10_000;
const MOST_EXITS_TRIED = 4;
/** A site that has answered before is given this many more free tries, which last about two minutes. */
const TRIES_FOR_A_KNOWN_SITE = 6;
const FIRST_WAIT_MS = 1000;

interface Outage {
  sinceMs: number;
  lastAtMs: number;
  tries: number;
  failures: Map<ExitPath, number>;
  isSiteFault: boolean;
}

export class TunnelFailures {
  /** By origin. `outage` is null while the site answers. */
  private readonly outages = new QuickLRU<string, { hasAnswered: boolean; outage: Outage | null }>({
    maxSize: REMEMBERED,
  });
  private readonly triesByUrl = new QuickLRU<string, number>({ maxSize: REMEMBERED });

  /** How long this path should wait before another free try. Null: the failure is the site's. */
  failed(url: string, path: ExitPath, exitCount: number, grantedAtMs: number, nowMs: number): number | null {
    const site = this.siteOf(url);
    site.outage ??= { sinceMs: nowMs, lastAtMs: -Infinity, tries: 0, failures: new Map(), isSiteFault: false };
    const { outage } = site;
    const earlier = outage.failures.get(path) ?? 0;
    // Requests that were under way together count as one try.
    const isAfterLastFailure = grantedAtMs >= outage.lastAtMs;
    if (isAfterLastFailure) {
      outage.tries++;
      outage.lastAtMs = nowMs;
    }
    const failures = Math.max(1, earlier + Number(isAfterLastFailure));
    outage.failures.set(path, failures);
    const urlTries = (this.triesByUrl.get(url) ?? 0) + 1;
    this.triesByUrl.set(url, urlTries);
    const freeTries = 1 + Math.min(exitCount, MOST_EXITS_TRIED) + (site.hasAnswered ? TRIES_FOR_A_KNOWN_SITE : 0);
    const reachesOthers = failures > 1 && path.exit.answeredAtMs > outage.sinceMs;
    if (reachesOthers || outage.tries > freeTries) outage.isSiteFault = true;
    return outage.isSiteFault || urlTries > freeTries ? null : FIRST_WAIT_MS * 2 ** Math.min(5, failures - 1);
  }

  /** The site has answered by this path. Returns the others, which failed to reach it although it is up. */
  answered(url: string, path: ExitPath, grantedAtMs: number): { path: ExitPath; reachesOthers: boolean }[] {
    const site = this.siteOf(url);
    const { outage } = site;
    site.hasAnswered = true;
    if (!outage || grantedAtMs < outage.sinceMs) return [];
    site.outage = null;
    const culprits = outage.isSiteFault ? [] : [...outage.failures.keys()].filter((other) => other !== path);
    return culprits.map((other) => ({ path: other, reachesOthers: other.exit.answeredAtMs > outage.lastAtMs }));
  }

  private siteOf(url: string): { hasAnswered: boolean; outage: Outage | null } {
    const { origin } = new URL(url);
    const known = this.outages.get(origin) ?? { hasAnswered: false, outage: null };
    this.outages.set(origin, known);
    return known;
  }
}
