import type { Lease, NewUrl, Release } from '../frontier/frontier.ts';
import {
  DEFERRAL_STEP,
  FRONT,
  type PendingRetry,
  type Progress,
  RANK,
  rankOf,
  requeued,
  type UrlEntry,
} from '../frontier/queue-rules.ts';
import type { UrlFlag } from '../protocol/families.ts';
import type { Database, SqlValue } from './database.ts';

// The column `errand` holds `robotsOrigin`.
const COLUMNS = `id, url, target, kind, depth, referrer_id AS referrerId, hops, is_seed AS isSeed, errand AS robotsOrigin,
  attempts, refusals, reread, family, deferral`;
const REFERRER = '(SELECT url FROM urls r WHERE r.id = urls.referrer_id) AS referrer';
const SELECT_ENTRIES = `SELECT ${COLUMNS}, state, reason, position FROM urls`;
const PENDING = `state IN ('queued', 'waiting', 'retrying')`;
/** Leaves out the leased ids by a search in text, because "NOT IN" builds a table for each query. */
const FROM_QUEUE = `FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = ? AND target = ?
  AND instr(?, ',' || id || ',') = 0`;
/** With a bare parameter as its limit, SQLite plans a statement anew each time, which triples the cost of a lease. */
const LIMIT = 'LIMIT ? + 0';
const SELECT_FRESH = `SELECT ${COLUMNS}, ${REFERRER} ${FROM_QUEUE} AND rank <= ? ORDER BY rank, position, id ${LIMIT}`;
const SELECT_RETRIES = `SELECT ${COLUMNS}, ${REFERRER}, position AS dueAtMs ${FROM_QUEUE} AND rank = ? ORDER BY position ${LIMIT}`;

function placeOf({ target, kind, depth, hops, referrerId, isSeed, family = null, deferral = 0 }: UrlEntry): SqlValue[] {
  return [target, kind, depth, hops, referrerId, Number(isSeed), family, deferral];
}

function withBooleans<Row extends Lease>(row: Row): Row {
  row.isSeed = Boolean(row.isSeed);
  row.reread = Boolean(row.reread);
  return row;
}

/** One run's queues in the table `urls`. What an entry becomes is decided in frontier/queue-rules.ts. */
export class UrlTable {
  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

  /** False if the URL is known. */
  insert(url: Omit<NewUrl, 'state'> & Pick<UrlEntry, 'state'>, position: number, attempts = 0): boolean {
    const { changes } = this.db.run(
      `INSERT OR FAIL INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, referrer_id,
         is_seed, reason, attempts, family, deferral) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
      ...[this.runId, url.url, url.robotsOrigin, url.target, url.kind, url.state, rankOf(url, attempts), position],
      ...[
        url.depth,
        url.hops,
        url.referrerId,
        Number(url.isSeed),
        url.reason,
        attempts,
        url.family ?? null,
        url.deferral ?? 0,
      ],
    );
    return changes > 0;
  }

  /** Stores what `change` makes of each entry, and returns how many it has changed. */
  update(entries: Iterable<UrlEntry>, change: (entry: UrlEntry) => UrlEntry): number {
    const sql = `UPDATE urls SET target = ?, kind = ?, depth = ?, hops = ?, referrer_id = ?, is_seed = ?, family = ?,
      deferral = ? WHERE id = ?`;
    return this.db.transaction(() => {
      let count = 0;
      for (const before of entries) {
        const entry = change(before);
        if (entry === before) continue;
        const [place, placeBefore] = [placeOf(entry), placeOf(before)];
        if (place.some((value, index) => value !== placeBefore[index])) this.db.run(sql, ...place, entry.id);
        this.saveProgress(entry, entry);
        count++;
      }
      return count;
    });
  }

  /** Without `flag`, the URL keeps the one that it has. */
  saveProgress(lease: Lease, progress: Progress, flag?: UrlFlag | null): void {
    const { state, reason, attempts, refusals, position, reread } = progress;
    this.db.run(
      `UPDATE urls SET state = ?, reason = ?, attempts = ?, refusals = ?, rank = ?, position = ?, reread = ?,
         flag = iif(?, flag, ?) WHERE id = ?`,
      ...[state, reason, attempts, refusals, rankOf(lease, attempts, reread), position, Number(reread)],
      ...[Number(flag === undefined), flag ?? null, lease.id],
    );
  }

  saveFlag(id: number, flag: UrlFlag | null): void {
    this.db.run('UPDATE urls SET flag = ?1 WHERE id = ?2 AND flag IS NOT ?1', flag, id);
  }

  requeue(url: string): void {
    const entry = this.find(url);
    if (entry) this.update([entry], requeued);
  }

  delete(url: string, robotsOrigin: string): void {
    this.db.run('DELETE FROM urls WHERE run_id = ? AND url = ? AND errand = ?', this.runId, url, robotsOrigin);
  }

  find(url: string, robotsOrigin = ''): UrlEntry | undefined {
    return this.findWhere('errand = ?', url, robotsOrigin);
  }

  /** The entry that is waiting for this URL's response, be it as a robots.txt or as a page. */
  findPending(url: string): UrlEntry | undefined {
    return this.findWhere(`${PENDING} ORDER BY rank LIMIT 1`, url);
  }

  depthOf(id: number): number | undefined {
    return this.db.get<{ depth: number }>('SELECT depth FROM urls WHERE id = ?', id)?.depth;
  }

  /** The short cut that `afterFoundAgain` allows. */
  hasAsGoodAs(found: Pick<NewUrl, 'url' | 'robotsOrigin' | 'kind' | 'hops' | 'depth' | 'isSeed'>): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND url = ? AND errand = ?
      AND state != 'skipped' AND depth <= ? AND rank <= ? AND is_seed >= ? AND (kind != 'link' OR ? = 'link')`;
    const { url, robotsOrigin, kind, depth, isSeed } = found;
    return this.db.get(sql, this.runId, url, robotsOrigin, depth, rankOf(found), Number(isSeed), kind) !== undefined;
  }

  /** The first `limit` fresh URLs of a target, and as many retries of each rank, soonest first. */
  heads(
    target: string,
    lastRank: number,
    limit: number,
    leasedIds: Iterable<number>,
  ): { fresh: Lease[]; retries: (Lease & PendingRetry)[] } {
    const { db, runId } = this;
    const leased = `,${[...leasedIds].join()},`;
    const fresh = db.all<Lease>(SELECT_FRESH, runId, 'queued', target, leased, lastRank, limit);
    const retries: (Lease & PendingRetry)[] = [];
    if (db.get(`SELECT 1 FROM urls WHERE run_id = ? AND state = 'retrying' AND target = ? LIMIT 1`, runId, target)) {
      for (let rank = RANK.robots; rank <= lastRank; rank++) {
        retries.push(...db.all<Lease & PendingRetry>(SELECT_RETRIES, runId, 'retrying', target, leased, rank, limit));
      }
    }
    return { fresh: fresh.map(withBooleans), retries: retries.map(withBooleans).sort((a, b) => a.dueAtMs - b.dueAtMs) };
  }

  withIds(ids: number[]): UrlEntry[] {
    return this.select('id IN (SELECT value FROM json_each(?)) AND +run_id = ?', JSON.stringify(ids), this.runId);
  }

  /** A thin page's few links were added moments ago, so only the newest rows are searched. */
  recentLinksOf(id: number): UrlEntry[] {
    return this.select('id > (SELECT max(id) FROM urls) - 100000 AND referrer_id = ?', id);
  }

  retryingRobots(target: string | null): UrlEntry[] {
    const where = `run_id = ? AND state = 'retrying' AND rank = ${RANK.robots}`;
    return target === null
      ? this.select(where, this.runId)
      : this.select(`${where} AND target = ?`, this.runId, target);
  }

  failed(): Iterable<UrlEntry> {
    return this.each(`state = 'failed' AND errand = ''`);
  }

  /** With the links that were only checked. */
  unfetched(): Iterable<UrlEntry> {
    return this.each(`(state NOT IN ('done', 'failed') OR kind = 'link')`);
  }

  /** With the links that are only checked. */
  skipped(): Iterable<UrlEntry> {
    return this.each(`(state = 'skipped' OR kind = 'link')`);
  }

  unfetchedOfFamily(family: number): Iterable<UrlEntry> {
    return this.each(`family = ${family} AND state NOT IN ('done', 'failed')`);
  }

  /** The pages that were last seen to redirect to a URL that begins so. */
  redirectingTo(target: string, urlStart: string): UrlEntry[] {
    const where = `run_id = ? AND state = 'done' AND target = ? AND kind = 'page' AND instr(reason, ?) = 1`;
    return this.select(where, this.runId, target, `Redirects to ${urlStart}`);
  }

  /** Those that have failed at a login wall. */
  walled(target: string | null): UrlEntry[] {
    const where = `run_id = ?1 AND flag = 'login-wall' AND +state = 'failed' AND (?2 IS NULL OR target = ?2)`;
    return this.select(where, this.runId, target);
  }

  /** The pages that were saved as an empty frame, since no browser ran their scripts. */
  emptyWithoutScripts(): UrlEntry[] {
    return this.select(`run_id = ? AND flag = 'needs-scripts' AND +state = 'done'`, this.runId);
  }

  hasWaitingPages(origin: string, target: string): boolean {
    const sql = `SELECT 1 FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = 'waiting' AND target = ?
      AND kind = 'page' AND substr(url, 1, ?) = ? LIMIT 1`;
    return this.db.get(sql, this.runId, target, origin.length + 1, `${origin}/`) !== undefined;
  }

  release({ origin, target, state, reason }: Release): void {
    // A seed's redirect may have made the host part of a domain's target while its URLs waited.
    this.db.run(
      `UPDATE urls INDEXED BY urls_by_queue SET state = ?, reason = ?, target = ?
       WHERE run_id = ? AND state = 'waiting' AND target IN (?, ?) AND substr(url, 1, ?) = ?`,
      ...[state, reason, target, this.runId, target, new URL(origin).hostname, origin.length + 1, `${origin}/`],
    );
  }

  /** Releases among `count` of the origin's URLs, from the URL `from` on. Returns where to go on, or null at the end. */
  releaseSlice({ origin, target, state, reason }: Release, from: string, count: number): string | null {
    // By URL, so that the target's other origins cost nothing. "0" is the character after "/".
    const [range, end] = ['run_id = ? AND url >= ? AND url < ?', `${origin}0`];
    const next = `SELECT url FROM urls WHERE ${range} ORDER BY url LIMIT 1 OFFSET ?`;
    const to = this.db.get<{ url: string }>(next, this.runId, from, end, count)?.url ?? null;
    const update = `UPDATE urls SET state = ?, reason = ?, target = ? WHERE ${range} AND +state = 'waiting'`;
    this.db.run(update, state, reason, target, this.runId, from, to ?? end);
    return to;
  }

  /** Fails all that a target has left, unless any of it is a page. */
  failIfOnlyRequisites(target: string, reason: string): boolean {
    const where = `WHERE run_id = ? AND ${PENDING} AND target = ?`;
    if (this.db.get(`SELECT 1 FROM urls ${where} AND kind NOT IN ('requisite', 'link') LIMIT 1`, this.runId, target))
      return false;
    this.db.run(`UPDATE urls SET state = 'failed', reason = ? ${where}`, reason, this.runId, target);
    return true;
  }

  /** Turns breadth first into depth first or back, in one statement, since it touches every queued URL. */
  reverseOrder(): void {
    const sql = `UPDATE urls SET position = 2 * deferral * ${DEFERRAL_STEP} - position
      WHERE run_id = ? AND state IN ('queued', 'waiting') AND position > ${FRONT}`;
    this.db.run(sql, this.runId);
  }

  private select(where: string, ...values: SqlValue[]): UrlEntry[] {
    return this.db.all<UrlEntry>(`${SELECT_ENTRIES} WHERE ${where}`, ...values).map(withBooleans);
  }

  private *each(where: string): Generator<UrlEntry> {
    for (const row of this.db.each<UrlEntry>(`${SELECT_ENTRIES} WHERE +run_id = ? AND ${where}`, this.runId)) {
      yield withBooleans(row);
    }
  }

  private findWhere(where: string, ...values: SqlValue[]): UrlEntry | undefined {
    const sql = `SELECT ${COLUMNS}, ${REFERRER}, state, reason, position FROM urls WHERE run_id = ? AND url = ? AND ${where}`;
    return this.db.all<UrlEntry>(sql, this.runId, ...values).map(withBooleans)[0];
  }
}
