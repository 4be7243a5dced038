import type { Database } from '../../collection/database.ts';
import { UrlTable } from '../../collection/url-table.ts';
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
import type { NewUrl } from '../../frontier/frontier.ts';
import { afterEdit, requeued } from '../../frontier/queue-rules.ts';
import { admissionKey, readmit } from '../../frontier/readmit.ts';
import type { CountsByState, RunRules, RunUrls, UrlAction, UrlCounts, UrlFilter } from '../../frontier/run-urls.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { SqliteFrontier } from './sqlite-frontier.ts';

/** The URLs of a run in its own collection. Nothing here waits, so a caller's transaction can span any call. */
export class SqliteUrls implements RunUrls {
  private readonly table: UrlTable;

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly frontier: SqliteFrontier,
  ) {
    this.table = new UrlTable(db, runId);
  }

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
    const { table } = this;
    if (ids === null && action === 'retry') return table.update(table.failed(), requeued);
    return table.update(table.withIds(ids ?? []), (entry) => afterEdit(entry, action));
  }

  retryRobots(target: string | null): void {
    this.table.update(this.table.retryingRobots(target), requeued);
  }

  applySettings(before: Settings, now: RunRules): void {
    const [{ table, frontier }, { settings }, nowMs] = [this, now, Date.now()];
    if (before.order !== settings.order) table.reverseOrder();
    if (settings.sitemaps && !before.sitemaps) frontier.addNow(now.admission.admitKnownSitemaps(nowMs));
    if (admissionKey(before) === admissionKey(settings)) return;
    const robotsRequests: NewUrl[] = [];
    table.update(table.unfetched(), (entry) => readmit(entry, now, nowMs, robotsRequests));
    frontier.addNow(robotsRequests);
  }

  requeueUrl(url: string): void {
    const entry = this.table.find(url, '');
    if (entry) this.table.update([entry], requeued);
  }

  failIfOnlyRequisites(target: string, reason: string): boolean {
    return this.table.failIfOnlyRequisites(target, reason);
  }
}
