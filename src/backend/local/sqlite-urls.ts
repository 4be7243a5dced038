import type { Database } from '../../collection/database.ts';
import { UrlQueries } from '../../collection/urls.ts';
import { admissionKey } from '../../frontier/admission.ts';
import { afterEdit, requeued, type UrlAction } from '../../frontier/queue-rules.ts';
import type { RunRules, RunUrls } from '../../frontier/run-urls.ts';
import type { Settings } from '../../protocol/settings.ts';
import type { SqliteFrontier } from './sqlite-frontier.ts';

/** The URLs of a run in its own collection. Nothing here waits: what concerns whole queues is left to a sweep. */
export class SqliteUrls extends UrlQueries implements RunUrls {
  constructor(
    db: Database,
    runId: number,
    private readonly frontier: SqliteFrontier,
  ) {
    super(db, runId);
  }

  edit(action: UrlAction, ids: number[] | null): number {
    const { table, sweeps } = this.frontier;
    if (ids !== null || action !== 'retry')
      return table.update(table.withIds(ids ?? []), (entry) => afterEdit(entry, action));
    const { failed } = this.counts(null);
    sweeps.begin({ type: 'retry-failed', subject: '' });
    return failed;
  }

  retryRobots(target: string | null): void {
    const { table } = this.frontier;
    table.update(table.retryingRobots(target), requeued);
  }

  applySettings(before: Settings, now: RunRules): void {
    const { frontier } = this;
    const [{ sweeps }, { settings }] = [frontier, now];
    if (before.order !== settings.order) sweeps.begin({ type: 'reorder', subject: '' });
    if (settings.sitemaps && !before.sitemaps) frontier.addNow(now.admission.admitKnownSitemaps(Date.now()));
    if (admissionKey(before) !== admissionKey(settings)) sweeps.begin({ type: 'readmit', subject: 'unfetched' });
  }
}
