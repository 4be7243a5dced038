import { type CountsByState, toUrlCounts, type UrlCounts, type UrlFilter } from '../frontier/run-urls.ts';
import type { UrlRow } from '../protocol/rows.ts';
import type { UrlState } from '../protocol/url.ts';
import type { RunSummary } from '../protocol/views.ts';
import type { Database } from './database.ts';
import { originSql } from './schema.ts';

type StateCount = { state: UrlState; count: number };

const SELECT_URLS = `SELECT u.id, u.url, u.target, u.kind, u.state, u.depth, r.url AS referrer, u.attempts, u.reason,
  iif(u.state = 'retrying', u.position, NULL) AS dueAtMs FROM urls u LEFT JOIN urls r ON r.id = u.referrer_id`;

function whereOf({ state, target, search }: UrlFilter, runId: number): [sql: string, ...values: (string | number)[]] {
  const sql = `WHERE u.run_id = ? AND u.state = ? AND u.errand = '' AND (? = '' OR instr(lower(u.url), ?) > 0)`;
  const values = [runId, state, search, search.toLowerCase()];
  return target === null ? [sql, ...values] : [`${sql} AND u.target = ?`, ...values, target];
}

/** Counts, lists and finds one run's URLs. A null target means all targets. */
export class UrlQueries {
  constructor(
    protected readonly db: Database,
    protected readonly runId: number,
  ) {}

  /** The counts are kept by triggers, so this never scans the queues. */
  countByState(target: string | null = null): CountsByState {
    const { db, runId } = this;
    const rows =
      target === null
        ? db.all<StateCount>('SELECT state, count FROM url_totals WHERE run_id = ?', runId)
        : db.all<StateCount>('SELECT state, count FROM url_counts WHERE run_id = ? AND target = ?', runId, target);
    return Object.fromEntries(rows.map(({ state, count }) => [state, count]));
  }

  counts(target: string | null): UrlCounts {
    return toUrlCounts(this.countByState(target));
  }

  /** Every target that has more than skipped URLs. */
  targets(): string[] {
    const sql = `SELECT target FROM url_counts WHERE run_id = ?1 AND state != 'skipped' AND count > 0
      UNION SELECT target FROM tallies WHERE run_id = ?1
      UNION SELECT target FROM urls INDEXED BY urls_robots WHERE run_id = ?1 AND state IN ('queued', 'retrying') AND errand != ''`;
    return this.db.all<{ target: string }>(sql, this.runId).map(({ target }) => target);
  }

  /** By target, and within each in the order in which they would be fetched. */
  list(filter: UrlFilter, offset: number, limit: number): { total: number; rows: UrlRow[] } {
    const [where, ...values] = whereOf(filter, this.runId);
    const total =
      filter.search === ''
        ? this.countByState(filter.target)[filter.state]
        : this.db.get<{ count: number }>(`SELECT count(*) AS count FROM urls u ${where}`, ...values)?.count;
    const order = 'ORDER BY u.target, u.rank, u.position, u.id';
    const sql = `${SELECT_URLS} WHERE u.id IN (SELECT u.id FROM urls u ${where} ${order} LIMIT ? OFFSET ?) ${order}`;
    return { total: total ?? 0, rows: this.db.all(sql, ...values, limit, offset) };
  }

  /** In the order in which they were found, read a page at a time so that memory stays flat. */
  *each(filter: UrlFilter): Generator<UrlRow> {
    const [where, ...values] = whereOf(filter, this.runId);
    const sql = `${SELECT_URLS.replace('FROM urls u', 'FROM urls u NOT INDEXED')} ${where} AND u.id > ? ORDER BY u.id LIMIT 5000`;
    for (let afterId: number | undefined = 0; afterId !== undefined; ) {
      const rows: UrlRow[] = this.db.all(sql, ...values, afterId);
      yield* rows;
      afterId = rows.at(-1)?.id;
    }
  }

  lookUp(urls: string[]): Map<string, Pick<UrlRow, 'state' | 'reason'>> {
    // One value for all, since the driver takes longer to make a row than SQLite to find it.
    const sql = `SELECT json_group_array(json_array(j.key, state, reason)) AS found
      FROM json_each(?) j CROSS JOIN urls ON run_id = ? AND url = j.value AND errand = ''`;
    const { found = '[]' } = this.db.get<{ found: string }>(sql, JSON.stringify(urls), this.runId) ?? {};
    const rows = JSON.parse(found) as [index: number, state: UrlState, reason: string | null][];
    return new Map(rows.map(([index, state, reason]) => [urls[index] as string, { state, reason }]));
  }

  find(url: string): { row: UrlRow; referrers: string[] } | null {
    const { db, runId } = this;
    const row = db.get<UrlRow>(`${SELECT_URLS} WHERE u.run_id = ? AND u.url = ? AND u.errand = ''`, runId, url);
    return row ? { row, referrers: referrerChain(db, runId, url) } : null;
  }
}

/** Why the target's robots.txt has not been read yet, and when it is tried next. */
export function robotsTrouble(
  db: Database,
  runId: number,
  target: string,
): { reason: string; dueAtMs: number } | undefined {
  const sql = `SELECT reason, position AS dueAtMs FROM urls WHERE run_id = ? AND state = 'retrying' AND target = ? AND rank = 0 LIMIT 1`;
  return db.get(sql, runId, target);
}

export function listTraps(db: Database, runId: number): RunSummary['traps'] {
  return db.all('SELECT pattern, reason, count FROM traps WHERE run_id = ? ORDER BY count DESC LIMIT 100', runId);
}

/** The run itself or, where its frontier has been trimmed of the URL ?2, the next that has it. */
const RUN_WITH_URL = `SELECT coalesce((SELECT id FROM runs WHERE id >= ?1
  AND EXISTS (SELECT 1 FROM urls WHERE run_id = runs.id AND url = ?2) ORDER BY id LIMIT 1), ?1)`;

/** The page on which a URL was first found. A seed has none. */
export function referrerOf(db: Database, runId: number, url: string): string | undefined {
  const sql = `SELECT r.url FROM urls u JOIN urls r ON r.id = u.referrer_id
    WHERE u.run_id = (${RUN_WITH_URL}) AND u.url = ?2 AND NOT u.is_seed ORDER BY u.errand LIMIT 1`;
  return db.get<{ url: string }>(sql, runId, url)?.url;
}

/** From the page that linked to it back to the seed. */
export function referrerChain(db: Database, runId: number, url: string): string[] {
  const sql = `WITH RECURSIVE chain(url, next, step) AS (
    SELECT url, referrer_id, 0 FROM urls WHERE run_id = (${RUN_WITH_URL}) AND url = ?2 AND errand = '' UNION ALL
    SELECT u.url, u.referrer_id, step + 1 FROM urls u JOIN chain ON u.id = next WHERE step < 50)
    SELECT url FROM chain WHERE step > 0`;
  return [...new Set(db.all<{ url: string }>(sql, runId, url).map((row) => row.url))];
}

/** In batches, so that memory stays flat. `wasGiven`: by the user, and not by another seed's redirect. */
export function* seedBatches(db: Database, runId: number, wasGiven: boolean): Generator<string[], undefined> {
  const sql = `SELECT id, url FROM urls INDEXED BY urls_seeds
    WHERE run_id = ? AND is_seed = 1 AND (referrer_id IS NULL) = ? AND id > ? ORDER BY id LIMIT 10000`;
  for (let afterId: number | undefined = 0; afterId !== undefined; ) {
    const rows: { id: number; url: string }[] = db.all(sql, runId, Number(wasGiven), afterId);
    if (rows.length > 0) yield rows.map(({ url }) => url);
    afterId = rows.at(-1)?.id;
  }
}

/** The cost is by origins and not by seeds. */
export function seedOrigins(db: Database, runId: number, wasGiven: boolean): string[] {
  // Hops from one origin to the next in the index. "0" is the character after "/", so it is past all of an origin's URLs.
  const next = `SELECT ${originSql('url')} FROM urls INDEXED BY urls_seed_redirects
    WHERE run_id = ?1 AND is_seed = 1 AND referrer_id IS NOT NULL AND url >= origin || '0' ORDER BY url LIMIT 1`;
  const sql = wasGiven
    ? 'SELECT origin FROM seed_origins WHERE run_id = ? ORDER BY origin'
    : `WITH RECURSIVE origins(origin) AS (SELECT '' UNION ALL SELECT (${next}) FROM origins WHERE origin IS NOT NULL)
       SELECT origin FROM origins WHERE origin != ''`;
  return db.all<{ origin: string }>(sql, runId).map(({ origin }) => origin);
}

/** Where seeds have redirected to on one origin, and from where, in the order in which they did. */
export function seedRedirects(
  db: Database,
  runId: number,
  origin: string,
): { id: number; url: string; source: string }[] {
  const sql = `SELECT u.id, u.url, r.url AS source FROM urls u INDEXED BY urls_seed_redirects JOIN urls r ON r.id = u.referrer_id
    WHERE u.run_id = ?1 AND u.is_seed = 1 AND u.referrer_id IS NOT NULL AND u.url >= ?2 || '/' AND u.url < ?2 || '0'
    LIMIT 100000`;
  return db.all(sql, runId, origin);
}
