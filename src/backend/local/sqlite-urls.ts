import type { Database } from '../../collection/database.ts';
import {
  countByState,
  countMatching,
  countUrls,
  eachUrl,
  listTargets,
  listUrls,
  referrerChain,
  urlRow,
} from '../../collection/urls.ts';
import type { Admission } from '../../frontier/admission.ts';
import { type Lease, type NewUrl, REMOVED_BY_USER } from '../../frontier/frontier.ts';
import { admissionKey, readmit } from '../../frontier/readmit.ts';
import type { CountsByState, RunRules, RunUrls, UrlAction, UrlCounts, UrlFilter } from '../../frontier/run-urls.ts';
import { LEASE_COLUMNS, RANK, toLease } from '../../frontier/url-rows.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { SqliteFrontier } from './sqlite-frontier.ts';

export const FRONT = -1_000_000_000;
const PENDING = `state IN ('queued', 'waiting', 'retrying')`;
const IN_IDS = 'id IN (SELECT value FROM json_each(?))';
const REQUEUE = `UPDATE urls SET state = 'queued', reason = NULL, attempts = 0, refusals = 0, position = ?`;

/** The URLs of a run in its own collection. Nothing here waits, so a caller's transaction can span any call. */
export class SqliteUrls implements RunUrls {
  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly frontier: SqliteFrontier,
  ) {}

  counts(target: string | null): UrlCounts {
    return countUrls(this.db, this.runId, target);
  }

  countByState(): CountsByState {
    return countByState(this.db, this.runId, null);
  }

  targets(): string[] {
    return listTargets(this.db, this.runId);
  }

  list(filter: UrlFilter, offset: number, limit: number): { total: number; rows: UrlRow[] } {
    const { db, runId } = this;
    return { total: countMatching(db, runId, filter), rows: listUrls(db, runId, filter, offset, limit) };
  }

  each(filter: UrlFilter): Iterable<UrlRow> {
    return eachUrl(this.db, this.runId, filter);
  }

  find(url: string): { row: UrlRow; referrers: string[] } | null {
    const row = urlRow(this.db, this.runId, url);
    return row ? { row, referrers: referrerChain(this.db, this.runId, url) } : null;
  }

  countNew(urls: string[]): number {
    return urls.filter((url) => (this.frontier.find(url)?.state ?? 'skipped') === 'skipped').length;
  }

  edit(action: UrlAction, ids: number[] | null): number {
    return action === 'retry'
      ? this.retry(ids)
      : action === 'front'
        ? this.moveToFront(ids ?? [])
        : this.remove(ids ?? []);
  }

  applySettings(before: Settings, now: RunRules): void {
    const { settings } = now;
    if (before.order !== settings.order) this.reverseOrder();
    if (settings.sitemaps && !before.sitemaps) this.frontier.addNow(now.admission.admitKnownSitemaps(Date.now()));
    if (admissionKey(before) === admissionKey(settings)) return;
    this.frontier.addNow(this.readmitAll(now.admission, settings.holdTraps, settings.order === 'dfs', Date.now()));
  }

  moveToFront(ids: number[]): number {
    const sql = `UPDATE urls SET position = ?, state = iif(state = 'retrying', 'queued', state)
      WHERE ${IN_IDS} AND +run_id = ? AND ${PENDING}`;
    return this.db.run(sql, FRONT, JSON.stringify(ids), this.runId).changes;
  }

  remove(ids: number[]): number {
    const sql = `UPDATE urls SET state = 'skipped', reason = ? WHERE ${IN_IDS} AND +run_id = ? AND errand = '' AND ${PENDING}`;
    return this.db.run(sql, REMOVED_BY_USER, JSON.stringify(ids), this.runId).changes;
  }

  /** Null means every failed URL. robots.txt and exclusions still apply when their turn comes. */
  retry(ids: number[] | null): number {
    if (ids === null)
      return this.db.run(`${REQUEUE} WHERE run_id = ? AND state = 'failed' AND errand = ''`, 0, this.runId).changes;
    const sql = `${REQUEUE} WHERE ${IN_IDS} AND +run_id = ? AND state IN ('failed', 'retrying', 'skipped')`;
    return this.db.run(sql, FRONT, JSON.stringify(ids), this.runId).changes;
  }

  requeueUrl(url: string): void {
    this.db.run(`${REQUEUE} WHERE run_id = ? AND url = ? AND errand = ''`, 0, this.runId, url);
  }

  /** Gives each unreachable robots.txt, of one target or of all, a fresh set of tries. */
  retryRobots(target: string | null): void {
    const where = `WHERE run_id = ? AND state = 'retrying' AND rank = ${RANK.robots}`;
    if (target === null) this.db.run(`${REQUEUE} ${where}`, 0, this.runId);
    else this.db.run(`${REQUEUE} ${where} AND target = ?`, 0, this.runId, target);
  }

  /** Fails all that a target has left, unless any of it is a page. */
  failIfOnlyRequisites(target: string, reason: string): boolean {
    const where = `WHERE run_id = ? AND ${PENDING} AND target = ?`;
    if (this.db.get(`SELECT 1 FROM urls ${where} AND kind != 'requisite' LIMIT 1`, this.runId, target)) return false;
    this.db.run(`UPDATE urls SET state = 'failed', reason = ? ${where}`, reason, this.runId, target);
    return true;
  }

  reverseOrder(): void {
    const sql = `UPDATE urls SET position = -position WHERE run_id = ? AND state IN ('queued', 'waiting') AND position > ${FRONT}`;
    this.db.run(sql, this.runId);
  }

  /** Puts every URL not yet fetched before changed rules. Returns the robots.txt requests that this needs. */
  readmitAll(admission: Admission, holdTraps: boolean, dfs: boolean, nowMs: number): NewUrl[] {
    const requests: NewUrl[] = [];
    for (let afterId = 0; ; ) {
      const rows = this.db.all<Lease & { state: string; reason: string | null }>(
        `SELECT ${LEASE_COLUMNS}, state, reason FROM urls WHERE id > ? AND +run_id = ? AND state NOT IN ('done', 'failed')
         ORDER BY id LIMIT 5000`,
        ...[afterId, this.runId],
      );
      for (const row of rows) {
        afterId = row.id;
        const ruling = readmit({ ...row, ...toLease(row) }, admission, holdTraps, nowMs, requests);
        if (!ruling) continue;
        this.db.run('UPDATE urls SET target = ? WHERE id = ?', ruling.target, row.id);
        if (!ruling.state) continue;
        const sql = 'UPDATE urls SET state = ?, reason = ?, position = ? WHERE id = ?';
        this.db.run(sql, ruling.state, ruling.reason ?? null, dfs ? -row.depth : row.depth, row.id);
      }
      if (rows.length === 0) return requests;
    }
  }
}
