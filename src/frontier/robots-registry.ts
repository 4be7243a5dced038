import QuickLRU from 'quick-lru';
import { PRODUCT_TOKEN } from '../system/process.ts';
import { parseRobots, type RobotsRules } from './robots-rules.ts';

const FRESH_MS = 86_400_000;
const RETRY_STALE_AFTER_MS = 3_600_000;

/** What becomes of an origin's URLs when we give up on its robots.txt. */
export interface RobotsFailure {
  state: 'failed' | 'skipped';
  reason: string;
}

export interface RobotsFile {
  fetchedAtMs: number;
  body: Uint8Array;
}

export interface RobotsStore {
  save(origin: string, target: string, status: number | null, body: Uint8Array, nowMs: number): void;
  load(origin: string): RobotsFile | undefined;
  /** Those with a saved file, of one target or of all. */
  origins(target: string | null): string[];
}

interface CachedRules {
  rules: RobotsRules;
  freshUntilMs: number;
}

/** What each origin's robots.txt says, for one run. */
export class RobotsRegistry {
  private readonly known = new QuickLRU<string, CachedRules | null>({ maxSize: 20_000 });
  private readonly requested = new Set<string>();
  /** Origins that we gave up on, whose requisites fail at once. */
  readonly givenUp = new Map<string, RobotsFailure>();

  constructor(readonly store: RobotsStore) {}

  /** Null when it has to be fetched first. */
  rulesFor(origin: string, nowMs: number): RobotsRules | null {
    const known = this.load(origin);
    return known && known.freshUntilMs > nowMs ? known.rules : null;
  }

  /** True for the first caller, who queues the request. */
  claimRequest(origin: string): boolean {
    return !this.requested.has(origin) && Boolean(this.requested.add(origin));
  }

  learn(origin: string, body: Uint8Array, nowMs: number): RobotsRules {
    const rules = parseRobots(body, PRODUCT_TOKEN);
    this.known.set(origin, { rules, freshUntilMs: nowMs + FRESH_MS });
    this.requested.delete(origin);
    this.givenUp.delete(origin);
    return rules;
  }

  /** RFC 9309 lets an old copy stand while the file is unreachable. False when there is none. */
  keepOldCopy(origin: string, nowMs: number): boolean {
    const known = this.load(origin);
    if (!known) return false;
    known.freshUntilMs = nowMs + RETRY_STALE_AFTER_MS;
    this.requested.delete(origin);
    return true;
  }

  giveUp(origin: string, failure: RobotsFailure): void {
    this.givenUp.set(origin, failure);
    this.requested.delete(origin);
  }

  /** The sitemaps that each robots.txt read so far has named. */
  sitemapsByOrigin(): [origin: string, sitemaps: string[]][] {
    return this.store.origins(null).map((origin) => [origin, this.load(origin)?.rules.sitemaps ?? []]);
  }

  /** The longest that any of the target's origins asks for. */
  crawlDelaySeconds(target: string, ...alsoOrigins: string[]): number {
    const origins = [...this.store.origins(target), ...alsoOrigins];
    return Math.max(0, ...origins.map((origin) => this.load(origin)?.rules.crawlDelaySeconds ?? 0));
  }

  forget(target: string): void {
    for (const origin of this.store.origins(target)) this.known.delete(origin);
  }

  private load(origin: string): CachedRules | null {
    let known = this.known.get(origin);
    if (known !== undefined) return known;
    const file = this.store.load(origin);
    known = file ? { rules: parseRobots(file.body, PRODUCT_TOKEN), freshUntilMs: file.fetchedAtMs + FRESH_MS } : null;
    this.known.set(origin, known);
    return known;
  }
}
