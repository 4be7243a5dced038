import type { Release } from '../frontier/frontier.ts';
import type { Database } from './database.ts';

/** A change to any number of a run's URLs. A newer one takes the place of one with the same type and subject. */
export type Sweep =
  /** The URLs that have waited for the robots.txt of the origin `subject`. */
  | ({ type: 'release'; subject: string } & Pick<Release, 'target' | 'state' | 'reason'>)
  /** Puts URLs to the rules again: all that are not fetched yet, or only the skipped ones. */
  | { type: 'readmit'; subject: 'unfetched' | 'skipped' }
  /** The same for one family. */
  | { type: 'family'; subject: number }
  | { type: 'reorder'; subject: '' }
  | { type: 'retry-failed'; subject: '' }
  /** Those that have failed at a login wall, on the target `subject`, or if that is empty, on any. */
  | { type: 'retry-walled'; subject: string }
  /** Fails all that the target `subject` has left. */
  | { type: 'give-up'; subject: string; reason: string };

export interface SweepProgress {
  afterId: number;
  /** The newest URL when the sweep began. Later ones have met the change on their way in. */
  lastId: number;
  /** For a release, which goes by URL and not by id. */
  fromUrl?: string;
}

export type UnfinishedSweep = Sweep & SweepProgress;

/** One run's sweeps that have more to do, in the order of their next turns. */
export class SweepTable {
  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

  /** Puts it at the back of the line. */
  save(sweep: UnfinishedSweep): void {
    const { type, subject } = sweep;
    this.db.run('INSERT OR REPLACE INTO sweeps VALUES (?, ?, ?, ?)', this.runId, type, subject, JSON.stringify(sweep));
  }

  delete({ type, subject }: Sweep): void {
    this.db.run('DELETE FROM sweeps WHERE run_id = ? AND type = ? AND subject = ?', this.runId, type, subject);
  }

  has({ type, subject }: Sweep): boolean {
    return this.select('run_id = ? AND type = ? AND subject = ?', type, subject).length > 0;
  }

  next(): UnfinishedSweep | undefined {
    return this.select('+run_id = ? ORDER BY rowid LIMIT 1')[0];
  }

  /** Those that may yet take a URL out of its queue. */
  excluding(): UnfinishedSweep[] {
    return this.select(`run_id = ? AND type IN ('readmit', 'family')`);
  }

  private select(where: string, ...values: (string | number)[]): UnfinishedSweep[] {
    const rows = this.db.all<{ sweep: string }>(`SELECT sweep FROM sweeps WHERE ${where}`, this.runId, ...values);
    return rows.map(({ sweep }) => JSON.parse(sweep) as UnfinishedSweep);
  }
}
