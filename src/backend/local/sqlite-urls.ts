import type { Database } from '../../collection/database.ts';
import { UrlQueries } from '../../collection/urls.ts';
import { type Admission, admissionKey } from '../../frontier/admission.ts';
import type { NewUrl } from '../../frontier/frontier.ts';
import { afterEdit, requeued, type UrlAction, type UrlEntry } from '../../frontier/queue-rules.ts';
import type { RunRules, RunUrls } from '../../frontier/run-urls.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { SqliteFrontier } from './sqlite-frontier.ts';

/** The URLs of a run in its own collection. Nothing here waits, so a caller's transaction can span any call. */
export class SqliteUrls extends UrlQueries implements RunUrls {
  constructor(
    db: Database,
    runId: number,
    private readonly frontier: SqliteFrontier,
  ) {
    super(db, runId);
  }

  lookUp(urls: string[]): Map<string, UrlEntry> {
    return new Map(urls.flatMap((url) => this.frontier.table.find(url) ?? []).map((entry) => [entry.url, entry]));
  }

  edit(action: UrlAction, ids: number[] | null): number {
    const { table } = this.frontier;
    if (ids === null && action === 'retry') return table.update(table.failed(), requeued);
    return table.update(table.withIds(ids ?? []), (entry) => afterEdit(entry, action));
  }

  retryRobots(target: string | null): void {
    const { table } = this.frontier;
    table.update(table.retryingRobots(target), requeued);
  }

  applySettings(before: Settings, now: RunRules): void {
    const { frontier } = this;
    const [{ table }, { settings }, nowMs] = [frontier, now, Date.now()];
    if (before.order !== settings.order) table.reverseOrder();
    if (settings.sitemaps && !before.sitemaps) frontier.addNow(now.admission.admitKnownSitemaps(nowMs));
    if (admissionKey(before) !== admissionKey(settings)) this.readmit(table.unfetched(), now.admission, nowMs);
  }

  /** Puts these URLs to the rules again. */
  readmit(entries: Iterable<UrlEntry>, admission: Admission, nowMs: number): void {
    const robotsRequests: NewUrl[] = [];
    this.frontier.table.update(entries, (entry) => admission.readmit(entry, nowMs, robotsRequests));
    this.frontier.addNow(robotsRequests);
  }
}
