import type { Lease, NewUrl, Release } from '../frontier/frontier.ts';
import { type PendingRetry, type Progress, RANK, rankOf, requeued, type UrlEntry } from '../frontier/queue-rules.ts';
import type { UrlFlag } from '../protocol/families.ts';
import { isOnOrigin, originOf } from '../protocol/url.ts';
import type { Database, SqlValue } from './database.ts';
import type { IdRange, Sweep } from './sweep-table.ts';

// The column `errand` holds `robotsOrigin`.
const COLUMNS = `id, url, target, kind, depth, referrer_id AS referrerId, hops, is_seed AS isSeed, errand AS robotsOrigin,
  attempts, refusals, reread, family, deferral`;
const REFERRER = '(SELECT url FROM urls r WHERE r.id = urls.referrer_id) AS referrer';
const SELECT_ENTRIES = `SELECT ${COLUMNS}, state, reason, position FROM urls`;
const PENDING = `state IN ('queued', 'waiting', 'retrying')`;
const UNFETCHED = `state NOT IN ('done', 'failed')`;
/** Leaves out the leased ids by a search in text, because "NOT IN" builds a table for each query. */
const FROM_QUEUE = `FROM urls INDEXED BY urls_by_queue WHERE run_id = ? AND state = ? AND target = ?
  AND instr(?, ',' || id || ',') = 0`;
/** With a bare parameter as its limit, SQLite plans a statement anew each time, which triples the cost of a lease. */
const LIMIT = 'LIMIT ? + 0';
const SELECT_FRESH = `SELECT ${COLUMNS}, ${REFERRER} ${FROM_QUEUE} AND rank <= ? ORDER BY rank, position, id ${LIMIT}`;
const SELECT_RETRIES = `SELECT ${COLUMNS}, ${REFERRER}, position AS dueAtMs ${FROM_QUEUE} AND rank = ? ORDER BY position ${LIMIT}`;

/** Where an origin's URLs begin and end in the index. "0" is the character after "/". */
const urlRange = (origin: string): [string, string] => [`${origin}/`, `${origin}0`];

/** The rows that a sweep is for. No index may be used but one that is in the order of the ids. */
function conditionOf(sweep: Exclude<Sweep, { type: 'release' }>): [sql: string, ...values: SqlValue[]] {
  switch (sweep.type) {
    // A link that is only checked may have come into scope.
    case 'readmit':
      return [`(${sweep.subject === 'skipped' ? `+state = 'skipped'` : UNFETCHED} OR kind = 'link')`];
    case 'hold-back':
      return [`+state = 'queued' AND errand = '' AND url >= ? AND url < ?`, ...urlRange(sweep.subject)];
    case 'family':
      return [`family = ? AND ${UNFETCHED}`, sweep.subject];
    case 'reorder':
      return [`+state IN ('queued', 'waiting')`];
    case 'retry-failed':
      return [`+state = 'failed' AND errand = ''`];
    case 'retry-walled':
      return [`flag = 'login-wall' AND +state = 'failed' AND ? IN ('', target)`, sweep.subject];
    case 'give-up':
      return [`+target = ? AND +${PENDING} AND kind IN ('requisite', 'link')`, sweep.subject];
  }
}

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

  /**
   * For many seeds that the user gave, all in the first one's state, or with `isEarly`, queued ahead of their robots.txt.
   * Returns the known ones that `insert` may better.
   */
  insertSeeds(seeds: NewUrl[], position: number, isEarly: boolean): NewUrl[] {
    const { db, runId } = this;
    const first = seeds[0] as NewUrl;
    const { state, reason } = isEarly ? ({ state: 'queued', reason: null } as const) : first;
    const insert = `INSERT OR FAIL INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, is_seed, reason)
      SELECT ?, value, '', ?, 'page', ?, ?, ?, 0, 0, 1, ? FROM json_each(?) WHERE true ON CONFLICT DO NOTHING`;
    const selectWorse = `SELECT url FROM json_each(?) j CROSS JOIN urls ON run_id = ? AND url = j.value AND errand = ''
      WHERE state = 'skipped' OR depth > 0 OR NOT is_seed OR kind = 'link'`;
    const noteOrigin = `INSERT INTO seed_origins VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
      early_after_id = coalesce(early_after_id, excluded.early_after_id), early_last_id = coalesce(excluded.early_last_id, early_last_id)`;
    const worse = new Set<string>();
    const byTarget = new Map<string, string[]>();
    for (const { target, url } of seeds) if (!byTarget.get(target)?.push(url)) byTarget.set(target, [url]);
    this.withoutInsertTriggers(() => {
      for (const [target, urls] of byTarget) {
        const list = JSON.stringify(urls);
        const { changes, id } = db.run(insert, runId, target, state, rankOf(first), position, reason, list);
        this.addToCounts(target, state, changes);
        if (changes < urls.length)
          for (const { url } of db.all<{ url: string }>(selectWorse, list, runId)) worse.add(url);
        const early = isEarly && changes > 0 ? [id - changes, id] : [null, null];
        let origin = ' ';
        for (const url of urls) {
          if (isOnOrigin(url, origin)) continue;
          origin = originOf(url);
          db.run(noteOrigin, runId, origin, ...early);
        }
      }
    });
    return worse.size > 0 ? seeds.filter(({ url }) => worse.has(url)) : [];
  }

  /** Where the origin's early seeds are. */
  earlySeeds(origin: string): IdRange | undefined {
    const sql = `SELECT early_after_id AS afterId, early_last_id AS lastId FROM seed_origins
      WHERE run_id = ? AND origin = ? AND early_last_id IS NOT NULL`;
    return this.db.get(sql, this.runId, origin);
  }

  /** Makes ordinary queued URLs of one origin's early seeds, or of all. */
  settleEarlySeeds(origin: string | null): void {
    const sql = 'UPDATE seed_origins SET early_after_id = NULL, early_last_id = NULL WHERE run_id = ?';
    if (origin === null) this.db.run(`${sql} AND early_last_id IS NOT NULL`, this.runId);
    else this.db.run(`${sql} AND origin = ?`, this.runId, origin);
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

  /** The first `limit` entries that a sweep is for, among those with ids in a range. */
  sweptBy(sweep: Exclude<Sweep, { type: 'release' }>, afterId: number, lastId: number, limit: number): UrlEntry[] {
    const [condition, ...values] = conditionOf(sweep);
    const ofRun = sweep.type === 'retry-walled' ? 'run_id = ?' : '+run_id = ?';
    const where = `${ofRun} AND ${condition} AND id > ? AND id <= ? ORDER BY id ${LIMIT}`;
    return this.select(where, this.runId, ...values, afterId, lastId, limit);
  }

  /** The pages that were last seen to redirect to a URL that begins so. */
  redirectingTo(target: string, urlStart: string): UrlEntry[] {
    const where = `run_id = ? AND state = 'done' AND target = ? AND kind = 'page' AND instr(reason, ?) = 1`;
    return this.select(where, this.runId, target, `Redirects to ${urlStart}`);
  }

  hasWalled(): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND flag = 'login-wall' AND +state = 'failed' LIMIT 1`;
    return this.db.get(sql, this.runId) !== undefined;
  }

  /** The pages that were saved as an empty frame, since no browser ran their scripts. */
  emptyWithoutScripts(): UrlEntry[] {
    return this.select(`run_id = ? AND flag = 'needs-scripts' AND +state = 'done'`, this.runId);
  }

  hasWaiting(target: string): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND state = 'waiting' AND target = ? LIMIT 1`;
    return this.db.get(sql, this.runId, target) !== undefined;
  }

  /** By URL, so that the long queue of another of the target's origins costs nothing. */
  hasWaitingPages(origin: string, target: string): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND url >= ? AND url < ? AND +state = 'waiting' AND +target = ?
      AND kind = 'page' LIMIT 1`;
    return this.hasWaiting(target) && this.db.get(sql, this.runId, ...urlRange(origin), target) !== undefined;
  }

  /** Releases the origin's URLs among the first `limit` that wait in the target's queue. Returns how many those were. */
  releaseHead({ origin, target, state, reason }: Release, lastId: number, limit: number): number {
    const { db, runId } = this;
    const head = `SELECT id FROM urls INDEXED BY urls_by_queue WHERE run_id = ?1 AND state = 'waiting' AND target = ?2
      ORDER BY rank, position, id LIMIT ?3 + 0`;
    const selectSpan = `SELECT min(id) AS minId, max(id) AS maxId, max(id) - min(id) < 2 * count(*) AS isDense FROM (${head})`;
    const span = db.get<{ minId: number | null; maxId: number; isDense: number }>(selectSpan, runId, target, limit);
    if (!span?.minId) return 0;
    // Seeds lie side by side, and a range of rows is a quarter quicker than a list.
    const rows = span.isDense
      ? `+run_id = ?1 AND +state = 'waiting' AND +target = ?2 AND id`
      : `id IN (${head}) AND +id`;
    const update = `UPDATE OR FAIL urls SET state = ?4, reason = ?5
      WHERE ${rows} BETWEEN ?6 AND ?7 AND url >= ?8 AND url < ?9 AND errand = ''`;
    const ranges = [span.minId, Math.min(span.maxId, lastId), ...urlRange(origin)];
    return db.transaction(() => {
      // While this table has a row, the trigger that counts each change of state stands aside.
      db.run('INSERT INTO bulk_change VALUES (1)');
      const { changes } = db.run(update, runId, target, limit, state, reason, ...ranges);
      db.run('DELETE FROM bulk_change');
      this.addToCounts(target, 'waiting', -changes);
      this.addToCounts(target, state, changes);
      return changes;
    });
  }

  /** Releases among `limit` of the origin's URLs, from `fromUrl` on, whatever their target. */
  releaseByUrl(
    { origin, target, state, reason }: Release,
    lastId: number,
    fromUrl: string,
    limit: number,
  ): { count: number; nextUrl: string | null } {
    const { db, runId } = this;
    const [range, end] = ['run_id = ? AND url >= ? AND url < ?', urlRange(origin)[1]];
    const next = `SELECT url FROM urls WHERE ${range} ORDER BY url LIMIT 1 OFFSET ?`;
    const nextUrl = db.get<{ url: string }>(next, runId, fromUrl, end, limit)?.url ?? null;
    const update = `UPDATE urls SET state = ?, reason = ?, target = ? WHERE ${range} AND +state = 'waiting' AND +id <= ?`;
    return { count: db.run(update, state, reason, target, runId, fromUrl, nextUrl ?? end, lastId).changes, nextUrl };
  }

  /** Whether none of what the target has left is a page. */
  hasOnlyRequisites(target: string): boolean {
    const sql = `SELECT 1 FROM urls WHERE run_id = ? AND ${PENDING} AND target = ? AND kind NOT IN ('requisite', 'link') LIMIT 1`;
    return this.db.get(sql, this.runId, target) === undefined;
  }

  /** Even a trigger that does nothing doubles the cost of adding a row. No other connection sees that they were gone. */
  private withoutInsertTriggers(work: () => void): void {
    const { db } = this;
    const select = `SELECT name, sql FROM sqlite_schema WHERE name IN ('url_added', 'family_joined') ORDER BY name`;
    db.transaction(() => {
      const triggers = db.all<{ name: string; sql: string }>(select);
      for (const { name } of triggers) db.exec(`DROP TRIGGER ${name}`);
      work();
      for (const { sql } of triggers) db.exec(sql);
    });
  }

  private addToCounts(target: string, state: UrlEntry['state'], count: number): void {
    if (count === 0) return;
    const add = 'ON CONFLICT DO UPDATE SET count = count + excluded.count';
    this.db.run(`INSERT INTO url_counts VALUES (?, ?, ?, ?) ${add}`, this.runId, target, state, count);
    this.db.run(`INSERT INTO url_totals VALUES (?, ?, ?) ${add}`, this.runId, state, count);
  }

  private select(where: string, ...values: SqlValue[]): UrlEntry[] {
    return this.db.all<UrlEntry>(`${SELECT_ENTRIES} WHERE ${where}`, ...values).map(withBooleans);
  }

  private findWhere(where: string, ...values: SqlValue[]): UrlEntry | undefined {
    const sql = `SELECT ${COLUMNS}, ${REFERRER}, state, reason, position FROM urls WHERE run_id = ? AND url = ? AND ${where}`;
    return this.db.all<UrlEntry>(sql, this.runId, ...values).map(withBooleans)[0];
  }
}
