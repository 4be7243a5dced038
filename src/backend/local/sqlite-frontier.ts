import type { Database } from '../../collection/database.ts';
import {
  countsAsPage,
  type Frontier,
  type Lease,
  type LeaseRequest,
  type NewUrl,
  type Offer,
  type Outcome,
  REMOVED_BY_USER,
  ROBOTS_DORMANT_ATTEMPTS,
} from '../../frontier/frontier.ts';
import { LEASE_COLUMNS, RANK, rankOf, toLease } from '../../frontier/url-rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import { releaseAll, releaseBulk } from './release.ts';

/** While fresh URLs wait, retries get at most one request in this many. */
export const RETRY_EVERY = 5;

const INSERT = `INSERT OR FAIL INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, referrer_id, is_seed, reason)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;

/** With a bare parameter as its limit, SQLite plans a statement anew each time, which triples the cost of a lease. */
const LIMIT = 'LIMIT ? + 0';

/** Leases live in memory only: after a crash, whatever was in flight is simply still queued. */
export class SqliteFrontier implements Frontier {
  private readonly leased = new Map<string, Set<number>>();
  private readonly freshSinceRetry = new Map<string, number>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly settings: () => Pick<Settings, 'order' | 'maxDepth'>,
  ) {}

  async add(urls: NewUrl[]): Promise<string[]> {
    return this.addNow(urls);
  }

  /** For a caller that is inside a transaction of its own. */
  addNow(urls: NewUrl[]): string[] {
    const changed = new Set<string>();
    this.db.durably(() => {
      for (const url of urls) this.insert(url, changed);
    });
    return [...changed];
  }

  async lease(requests: LeaseRequest[], pagesInAll: number, nowMs: number): Promise<Offer[]> {
    let pagesLeft = pagesInAll;
    return requests.map((request) => {
      const offer = this.offer(request, Math.min(request.pages, pagesLeft), nowMs);
      pagesLeft -= offer.leases.filter(countsAsPage).length;
      return offer;
    });
  }

  async acknowledge(outcomes: Outcome[], alongside: () => void): Promise<string[]> {
    for (const { release } of outcomes) if (release) await releaseBulk(this.db, this.runId, release);
    const changed = new Set<string>();
    this.db.transaction(() => {
      for (const outcome of outcomes) this.apply(outcome, changed);
      alongside();
    });
    for (const { lease, dropsLinks } of outcomes) {
      const ids = lease && !dropsLinks ? this.leased.get(lease.target) : undefined;
      if (lease && ids?.delete(lease.id) && ids.size === 0) this.leased.delete(lease.target);
    }
    return [...changed];
  }

  forget(target: string): void {
    this.freshSinceRetry.delete(target);
  }

  find(url: string, robotsOrigin = ''): (Lease & { state: string; reason: string | null }) | undefined {
    const sql = `SELECT ${LEASE_COLUMNS}, state, reason FROM urls WHERE run_id = ? AND url = ? AND errand = ?`;
    const row = this.db.get<Lease & { state: string; reason: string | null }>(sql, this.runId, url, robotsOrigin);
    return row && Object.assign(toLease(row), { state: row.state, reason: row.reason });
  }

  /** Whether one more link of this kind and depth would change nothing. */
  hasAlready(url: string, kind: NewUrl['kind'], depth: number): boolean {
    return this.hasAsGoodAs({ url, robotsOrigin: '', depth, isSeed: false }, rankOf({ kind, hops: 0 }, 0, false));
  }

  /** Notes how a URL of another frontier has ended here, so that the collection can account for its own work. */
  record({ lease, state, reason, attempts, dueAtMs = 0 }: Outcome): void {
    if (!lease) return;
    this.db.run(
      'DELETE FROM urls WHERE run_id = ? AND url = ? AND errand = ?',
      this.runId,
      lease.url,
      lease.robotsOrigin,
    );
    if (state !== 'done' && state !== 'failed' && !(state === 'retrying' && lease.kind === 'robots')) return;
    const { id } = this.db.run(
      INSERT,
      ...[
        this.runId,
        lease.url,
        lease.robotsOrigin,
        lease.target,
        lease.kind,
        state,
        rankOf(lease, attempts, false),
        Math.ceil(dueAtMs),
      ],
      ...[lease.depth, lease.hops, null, 0, reason],
    );
    this.db.run('UPDATE urls SET attempts = ? WHERE id = ?', attempts, id);
  }

  hasWaitingPages(origin: string, target: string): boolean {
    const sql = `SELECT 1 FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = 'waiting' AND target = ?
      AND kind = 'page' AND substr(url, 1, ?) = ? LIMIT 1`;
    return this.db.get(sql, this.runId, target, origin.length + 1, `${origin}/`) !== undefined;
  }

  private positionOf(depth: number): number {
    return this.settings().order === 'dfs' ? -depth : depth;
  }

  private offer({ target, count }: LeaseRequest, pages: number, nowMs: number): Offer {
    const ids = this.leased.get(target) ?? new Set();
    // A search in text, because "NOT IN" builds a table for each query.
    const taken = `,${[...ids].join()},`;
    const where = `FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = ? AND target = ?
      AND instr(?, ',' || id || ',') = 0`;
    const lastRank = pages > 0 ? RANK.page : RANK.completing;
    const fresh = this.db.all<Lease>(
      `SELECT ${LEASE_COLUMNS} ${where} AND rank <= ? ORDER BY rank, position, id ${LIMIT}`,
      ...[this.runId, 'queued', target, taken, lastRank, count + 1],
    );
    const retries: (Lease & { dueAtMs: number })[] = [];
    const anyRetry = `SELECT 1 FROM urls WHERE run_id = ? AND state = 'retrying' AND target = ? LIMIT 1`;
    for (let rank = this.db.get(anyRetry, this.runId, target) ? 0 : Infinity; rank <= lastRank; rank++) {
      const sql = `SELECT ${LEASE_COLUMNS}, position AS dueAtMs ${where} AND rank = ? ORDER BY position ${LIMIT}`;
      retries.push(...this.db.all<(typeof retries)[0]>(sql, this.runId, 'retrying', target, taken, rank, count + 1));
    }
    retries.sort((a, b) => a.dueAtMs - b.dueAtMs);

    const leases: Lease[] = [];
    let sinceRetry = this.freshSinceRetry.get(target) ?? 0;
    let pagesLeft = pages;
    while (leases.length < count && leases[0]?.kind !== 'robots') {
      const retryIsDue = (retries[0]?.dueAtMs ?? Infinity) <= nowMs;
      const retryGoes =
        retryIsDue && (fresh.length === 0 || (sinceRetry >= RETRY_EVERY - 1 && fresh[0]?.kind !== 'robots'));
      const next = retryGoes ? retries.shift() : fresh.shift();
      if (!next) break;
      if (countsAsPage(next) && pagesLeft-- <= 0) continue;
      sinceRetry = retryGoes ? 0 : sinceRetry + 1;
      leases.push(toLease(next));
      this.leased.set(target, ids.add(next.id));
    }
    this.freshSinceRetry.set(target, sinceRetry);
    const nextDueMs = fresh.length > 0 ? nowMs : (retries[0]?.dueAtMs ?? null);
    const dormant = retries.every(({ kind, attempts }) => kind === 'robots' && attempts >= ROBOTS_DORMANT_ATTEMPTS);
    return { target, leases, nextDueMs, dormant: dormant && fresh.length === 0 };
  }

  private insert(url: NewUrl, changed: Set<string>): void {
    const rank = rankOf(url, 0, false);
    const { changes } = this.db.run(
      INSERT,
      ...[this.runId, url.url, url.robotsOrigin, url.target, url.kind, url.state, rank, this.positionOf(url.depth)],
      ...[url.depth, url.hops, url.referrerId, Number(url.isSeed), url.reason],
    );
    const isWanted = url.state === 'queued' || url.state === 'waiting';
    if (changes === 0 && isWanted) this.meetAgain(url, rank, changed);
    else if (changes > 0 && url.state !== 'skipped') changed.add(url.target);
  }

  /** The URL is known, was not skipped, and has a claim that is no worse than this one. */
  private hasAsGoodAs(claim: Pick<NewUrl, 'url' | 'robotsOrigin' | 'depth' | 'isSeed'>, rank: number): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND url = ? AND errand = ?
      AND state != 'skipped' AND depth <= ? AND rank <= ? AND is_seed >= ?`;
    return (
      this.db.get(sql, this.runId, claim.url, claim.robotsOrigin, claim.depth, rank, Number(claim.isSeed)) !== undefined
    );
  }

  /** A known URL has been found again, perhaps with a better claim: nearer a seed, or needed by a page. */
  private meetAgain(url: NewUrl, rank: number, changed: Set<string>): void {
    const { db } = this;
    // Mostly it has none, and finding that out is far cheaper than reading the row.
    if (!url.again && this.hasAsGoodAs(url, rank)) return;
    const known = this.find(url.url, url.robotsOrigin);
    if (!known) return;
    const position = this.positionOf(url.depth);
    if (url.isSeed && !known.isSeed) {
      db.run('UPDATE urls SET is_seed = 1, referrer_id = ? WHERE id = ?', url.referrerId, known.id);
    }
    const isOver = known.state === 'done' || known.state === 'failed' || known.state === 'skipped';
    if ((known.state === 'skipped' && known.reason !== REMOVED_BY_USER) || (isOver && url.again)) {
      db.run(
        `UPDATE urls SET state = ?, reason = ?, kind = ?, target = ?, rank = ?, position = ?, depth = ?, hops = ?,
           referrer_id = coalesce(?, referrer_id), attempts = 0, refusals = 0, reread = 0 WHERE id = ?`,
        ...[url.state, url.reason, url.kind, url.target, rank, position, url.depth, url.hops],
        ...[known.state === 'skipped' ? url.referrerId : null, known.id],
      );
      changed.add(url.target);
      return;
    }
    const isQueued = known.state === 'queued' || known.state === 'waiting';
    // A seed stays a page, even when another page embeds it.
    if (isQueued && rank < rankOf(known, known.attempts, known.reread) && (url.kind === 'page' || !known.isSeed)) {
      db.run('UPDATE urls SET kind = ?, hops = ?, rank = ? WHERE id = ?', url.kind, url.hops, rank, known.id);
      changed.add(known.target);
    }
    if (url.depth >= known.depth || url.kind !== 'page') return;
    db.run(
      'UPDATE urls SET depth = ?, referrer_id = ?, position = iif(?, ?, position) WHERE id = ?',
      ...[url.depth, url.referrerId, Number(isQueued), position, known.id],
    );
    if (known.state === 'done') this.queueReread(known.id, known.depth);
    changed.add(known.target);
  }

  /** Links that were too deep may now be within the limit. */
  private queueReread(id: number, ifDepthBelow: number): void {
    if (this.settings().maxDepth === null) return;
    const sql = `UPDATE urls SET state = 'queued', reread = 1, rank = ${RANK.completing} WHERE id = ? AND depth < ?`;
    this.db.run(sql, id, ifDepthBelow);
  }

  private apply(outcome: Outcome, changed: Set<string>): void {
    const { lease, state, reason, attempts, refusals, release } = outcome;
    if (lease) {
      const position = state === 'retrying' ? Math.ceil(outcome.dueAtMs ?? 0) : this.positionOf(lease.depth);
      this.db.run(
        'UPDATE urls SET state = ?, reason = ?, attempts = ?, refusals = ?, rank = ?, position = ?, reread = ? WHERE id = ?',
        ...[state, reason, attempts, refusals, rankOf(lease, attempts, lease.reread), position],
        ...[Number(lease.reread && state !== 'done'), lease.id],
      );
      if (state === 'done') this.queueReread(lease.id, lease.depth);
      changed.add(lease.target);
    }
    if (lease && outcome.dropsLinks) {
      // A thin page's few links were added moments ago, so only the newest rows are searched.
      this.db.run(
        `UPDATE urls SET state = 'skipped', reason = 'Linked only from a suspect page'
         WHERE id > (SELECT max(id) FROM urls) - 100000 AND referrer_id = ? AND state IN ('queued', 'waiting') AND errand = ''`,
        lease.id,
      );
    }
    if (release) {
      releaseAll(this.db, this.runId, release);
      changed.add(release.target);
    }
    for (const link of outcome.links) this.insert(link, changed);
  }
}
