import QuickLRU from 'quick-lru';
import type { Database } from '../collection/database.ts';
import { PRODUCT_TOKEN } from '../system/process.ts';
import { parseRobots, type RobotsRules } from './robots-rules.ts';

const FRESH_MS = 86_400_000;
const RETRY_STALE_AFTER_MS = 3_600_000;

export interface Closure {
  state: 'failed' | 'skipped';
  reason: string;
}

interface Known {
  rules: RobotsRules;
  freshUntilMs: number;
}

/** What each origin's robots.txt says, for one run. */
export class RobotsRegistry {
  private readonly known = new QuickLRU<string, Known | null>({ maxSize: 20_000 });
  private readonly requested = new Set<string>();
  /** Origins that we gave up on, whose requisites fail at once. */
  readonly closed = new Map<string, Closure>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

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
    this.closed.delete(origin);
    return rules;
  }

  save(origin: string, target: string, status: number | null, body: Uint8Array, nowMs: number): void {
    const values = [this.runId, origin, target, Math.round(nowMs), status, Buffer.from(body).toString('latin1')];
    this.db.run('INSERT OR REPLACE INTO robots VALUES (?, ?, ?, ?, ?, ?)', ...values);
  }

  /** RFC 9309 lets an old copy stand while the file is unreachable. False when there is none. */
  keepOldCopy(origin: string, nowMs: number): boolean {
    const known = this.load(origin);
    if (!known) return false;
    known.freshUntilMs = nowMs + RETRY_STALE_AFTER_MS;
    this.requested.delete(origin);
    return true;
  }

  close(origin: string, closure: Closure): void {
    this.closed.set(origin, closure);
    this.requested.delete(origin);
  }

  /** The sitemaps that each robots.txt read so far has named. */
  sitemapsByOrigin(): [origin: string, sitemaps: string[]][] {
    const rows = this.db.all<{ origin: string }>('SELECT origin FROM robots WHERE run_id = ?', this.runId);
    return rows.map(({ origin }) => [origin, this.load(origin)?.rules.sitemaps ?? []]);
  }

  /** The longest that any of the target's origins asks for. */
  crawlDelaySeconds(target: string, ...alsoOrigins: string[]): number {
    const origins = [...this.originsOf(target), ...alsoOrigins];
    return Math.max(0, ...origins.map((origin) => this.load(origin)?.rules.crawlDelaySeconds ?? 0));
  }

  forget(target: string): void {
    for (const origin of this.originsOf(target)) this.known.delete(origin);
  }

  private originsOf(target: string): string[] {
    const sql = 'SELECT origin FROM robots WHERE run_id = ? AND target = ? LIMIT 1000';
    return this.db.all<{ origin: string }>(sql, this.runId, target).map(({ origin }) => origin);
  }

  private load(origin: string): Known | null {
    let known = this.known.get(origin);
    if (known !== undefined) return known;
    const sql = 'SELECT fetched_at_ms AS atMs, body FROM robots WHERE run_id = ? AND origin = ?';
    const row = this.db.get<{ atMs: number; body: string }>(sql, this.runId, origin);
    known = row
      ? { rules: parseRobots(Buffer.from(row.body, 'latin1'), PRODUCT_TOKEN), freshUntilMs: row.atMs + FRESH_MS }
      : null;
    this.known.set(origin, known);
    return known;
  }
}
