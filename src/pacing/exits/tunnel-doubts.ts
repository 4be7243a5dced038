// A proxy that cannot reach a site says much the same whether the site is down or its own way on is broken.
// So the request is tried again, by other exits where there are any, until one of the two has been shown.
import QuickLRU from 'quick-lru';
import type { Path } from './path.ts';

const REMEMBERED = 10_000;
const MOST_EXITS_TRIED = 4;
/** A site that has answered before is given this many more free tries, which last about two minutes. */
const TRIES_FOR_A_KNOWN_SITE = 6;
const FIRST_WAIT_MS = 1000;

interface Doubt {
  sinceMs: number;
  lastAtMs: number;
  tries: number;
  failures: Map<Path, number>;
  isTheSites: boolean;
}

export class TunnelDoubts {
  /** By origin. Null for one that answers. */
  private readonly doubts = new QuickLRU<string, { hasAnswered: boolean; doubt: Doubt | null }>({
    maxSize: REMEMBERED,
  });
  private readonly triesByUrl = new QuickLRU<string, number>({ maxSize: REMEMBERED });

  /** How long this path should wait before another free try. Null: the failure is the site's. */
  failed(url: string, path: Path, exitCount: number, grantedAtMs: number, nowMs: number): number | null {
    const site = this.siteOf(url);
    site.doubt ??= { sinceMs: nowMs, lastAtMs: -Infinity, tries: 0, failures: new Map(), isTheSites: false };
    const { doubt } = site;
    const earlier = doubt.failures.get(path) ?? 0;
    // Requests that were under way together count as one try.
    const isNews = grantedAtMs >= doubt.lastAtMs;
    if (isNews) {
      doubt.tries++;
      doubt.lastAtMs = nowMs;
    }
    const failures = Math.max(1, earlier + Number(isNews));
    doubt.failures.set(path, failures);
    const urlTries = (this.triesByUrl.get(url) ?? 0) + 1;
    this.triesByUrl.set(url, urlTries);
    const freeTries = 1 + Math.min(exitCount, MOST_EXITS_TRIED) + (site.hasAnswered ? TRIES_FOR_A_KNOWN_SITE : 0);
    const reachesOthers = failures > 1 && path.exit.answeredAtMs > doubt.sinceMs;
    if (reachesOthers || doubt.tries > freeTries) doubt.isTheSites = true;
    return doubt.isTheSites || urlTries > freeTries ? null : FIRST_WAIT_MS * 2 ** Math.min(5, failures - 1);
  }

  /** The site has answered by this path. Returns the others, which failed to reach it although it is up. */
  answered(url: string, path: Path, grantedAtMs: number): { path: Path; reachesOthers: boolean }[] {
    const site = this.siteOf(url);
    const { doubt } = site;
    site.hasAnswered = true;
    if (!doubt || grantedAtMs < doubt.sinceMs) return [];
    site.doubt = null;
    const culprits = doubt.isTheSites ? [] : [...doubt.failures.keys()].filter((other) => other !== path);
    return culprits.map((other) => ({ path: other, reachesOthers: other.exit.answeredAtMs > doubt.lastAtMs }));
  }

  private siteOf(url: string): { hasAnswered: boolean; doubt: Doubt | null } {
    const { origin } = new URL(url);
    const known = this.doubts.get(origin) ?? { hasAnswered: false, doubt: null };
    this.doubts.set(origin, known);
    return known;
  }
}
