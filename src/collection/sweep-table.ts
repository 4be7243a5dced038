import type { Release } from '../frontier/frontier.ts';
import type { Database } from './database.ts';

/** A change to any number of a run's URLs. A newer one takes the place of one with the same type and subject. */
export type Sweep =
  /** The URLs that have waited for the robots.txt of the origin `subject`. */
  | ({ type: 'release'; subject: string } & Pick<Release, 'target' | 'state' | 'reason'>)
  /** The early seeds of the origin `subject`, whose robots.txt was not read at the first try. */
  | { type: 'hold-back'; subject: string; state: 'waiting' | 'failed' | 'skipped'; reason: string | null }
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

export interface IdRange {
  afterId: number;
  lastId: number;
}

/** A sweep ends at the URL that was newest when it began. Later ones have met the change on their way in. */
interface SweepProgress extends IdRange {
  /** For a release, which goes by URL and not by id. */
  fromUrl?: string;
}

export type SweepName = Pick<Sweep, 'type' | 'subject'>;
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

  deleteAll(type: Sweep['type']): void {
    this.db.run('DELETE FROM sweeps WHERE run_id = ? AND type = ?', this.runId, type);
  }

  delete({ type, subject }: SweepName): void {
    this.db.run('DELETE FROM sweeps WHERE run_id = ? AND type = ? AND subject = ?', this.runId, type, subject);
  }

  has({ type, subject }: SweepName): boolean {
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
