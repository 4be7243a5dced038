import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from '../../collection/database.ts';
import {
  type IdRange,
  type Sweep,
  type SweepName,
  SweepTable,
  type UnfinishedSweep,
} from '../../collection/sweep-table.ts';
import type { UrlTable } from '../../collection/url-table.ts';
import type { NewUrl } from '../../frontier/frontier.ts';
import { isPending, repositioned, requeued, type UrlEntry } from '../../frontier/queue-rules.ts';
import type { RunRules } from '../../frontier/run-urls.ts';
import { hasCredentials } from '../../settings/secrets.ts';

/** A release is done in SQL, at about 4 µs a row. The others pass each row through the rules, at about 25 µs. */
const RELEASED_PER_SLICE = 4000;
const ENTRIES_PER_SLICE = 1000;
/** Bounds the search for a slice, where few rows are concerned. */
const IDS_PER_SLICE = 50_000;
/** One commit may begin hundreds of sweeps. Past this many full slices' worth, their first slices wait too. */
const SLICES_PER_TRANSACTION = 4;

type EntrySweep = Exclude<UnfinishedSweep, { type: 'release' }>;

export interface SweepRules extends RunRules {
  nowMs(): number;
}

/**
 * Makes changes to whole queues a slice at a time, so that a long queue holds up no commit. The first slice, which for
 * most is all, is part of the caller's transaction. So is the note of what is left, which a kill therefore cannot lose.
 */
export class Sweeps extends EventEmitter<{
  /** Somebody has to call `step`. */
  unfinished: [];
}> {
  private readonly stored: SweepTable;
  private slicesInTransaction = 0;
  /** False spares each lease a query. */
  private mayHaveUnfinished = true;

  /** `add` queues the robots.txt requests that readmitted URLs need. */
  constructor(
    private readonly db: Database,
    runId: number,
    private readonly table: UrlTable,
    private readonly rules: SweepRules,
    private readonly add: (urls: NewUrl[], changed: Set<string>) => void,
  ) {
    super();
    this.stored = new SweepTable(db, runId);
  }

  /** The targets whose queues change at once are added to `changed`. */
  begin(sweep: Sweep, changed = new Set<string>(), ids?: IdRange): void {
    const { db, stored } = this;
    db.transaction(() => {
      const whole = { ...sweep, afterId: 0, lastId: db.lastId('urls'), ...ids };
      if (sweep.type === 'release') stored.delete({ type: 'hold-back', subject: sweep.subject });
      if (sweep.type === 'readmit' && sweep.subject === 'unfetched') {
        // The new rules decide which URLs wait, and may no longer ask for robots.txt.
        stored.deleteAll('hold-back');
        this.table.settleEarlySeeds(null);
      }
      const rest = this.slicesInTransaction < SLICES_PER_TRANSACTION ? this.slice(whole, changed) : whole;
      db.onCommit(() => {
        this.slicesInTransaction = 0;
        if (rest) this.emit('unfinished');
      });
      if (!rest) return stored.delete(sweep);
      stored.save(rest);
      this.mayHaveUnfinished = true;
    });
  }

  isUnderWay(sweep: SweepName): boolean {
    return this.mayHaveUnfinished && this.stored.has(sweep);
  }

  /** Does about one slice's worth, and returns the targets whose queues have changed. Null when no sweep is left. */
  step(): string[] | null {
    const { db, stored } = this;
    let sweep = stored.next();
    this.mayHaveUnfinished = sweep !== undefined;
    if (!sweep) return null;
    const changed = new Set<string>();
    this.slicesInTransaction = 0;
    db.transaction(() => {
      for (; sweep && this.slicesInTransaction < 1; sweep = stored.next()) {
        const rest = this.slice(sweep, changed);
        if (rest) stored.save(rest);
        else stored.delete(sweep);
        // The search costs something too.
        this.slicesInTransaction += 0.1;
      }
    });
    this.slicesInTransaction = 0;
    return [...changed];
  }

  /** For a run that has no crawler to take the steps. */
  async finish(): Promise<void> {
    while (this.step()) await nextTurn();
  }

  /** Has URLs that are about to be leased meet the rules that a sweep has yet to bring to them. True if any has changed. */
  bringForward(heads: { id: number }[]): boolean {
    if (!this.mayHaveUnfinished) return false;
    let count = 0;
    for (const sweep of this.stored.excluding() as EntrySweep[]) {
      for (const { id } of heads.filter(({ id }) => id > sweep.afterId && id <= sweep.lastId))
        count += this.change(sweep, this.table.sweptBy(sweep, id - 1, id, 1), new Set());
    }
    return count > 0;
  }

  /** Returns what is left of the sweep. */
  private slice(sweep: UnfinishedSweep, changed: Set<string>): UnfinishedSweep | null {
    if (sweep.type === 'release') return this.releaseSlice(sweep, changed);
    const untilId = Math.min(sweep.lastId, sweep.afterId + IDS_PER_SLICE);
    const entries = this.table.sweptBy(sweep, sweep.afterId, untilId, ENTRIES_PER_SLICE);
    this.change(sweep, entries, changed);
    this.slicesInTransaction += entries.length / ENTRIES_PER_SLICE;
    const afterId = entries[ENTRIES_PER_SLICE - 1]?.id ?? untilId;
    return afterId < sweep.lastId ? { ...sweep, afterId } : null;
  }

  /**
   * From the head of the queue, so that the crawl can begin on it in the right order. Where that is mostly other
   * origins' URLs, which would be read again for each slice, it goes by URL instead.
   */
  private releaseSlice(sweep: UnfinishedSweep & { type: 'release' }, changed: Set<string>): UnfinishedSweep | null {
    const { table } = this;
    const release = { ...sweep, origin: sweep.subject };
    changed.add(sweep.target);
    const count = table.releaseHead(release, sweep.lastId, RELEASED_PER_SLICE);
    this.slicesInTransaction += count / RELEASED_PER_SLICE;
    // A seed's redirect may have made the host part of a domain's target while its URLs waited.
    if (![sweep.target, new URL(release.origin).hostname].some((target) => table.hasWaiting(target))) return null;
    if (count >= RELEASED_PER_SLICE / 4) return sweep;
    const byUrl = table.releaseByUrl(release, sweep.lastId, sweep.fromUrl ?? `${release.origin}/`, ENTRIES_PER_SLICE);
    this.slicesInTransaction += byUrl.count / ENTRIES_PER_SLICE;
    return byUrl.nextUrl === null ? null : { ...sweep, fromUrl: byUrl.nextUrl };
  }

  private change(sweep: EntrySweep, entries: UrlEntry[], changed: Set<string>): number {
    if (entries.length === 0) return 0;
    const robotsRequests: NewUrl[] = [];
    return this.db.transaction(() => {
      const count = this.table.update(entries, (before) => {
        const entry = this.after(sweep, before, robotsRequests);
        if (entry !== before) for (const state of [before, entry]) if (isPending(state)) changed.add(state.target);
        return entry;
      });
      this.add(robotsRequests, changed);
      return count;
    });
  }

  private after(sweep: EntrySweep, entry: UrlEntry, robotsRequests: NewUrl[]): UrlEntry {
    const { rules } = this;
    switch (sweep.type) {
      case 'readmit':
      case 'family':
        return rules.admission.readmit(entry, rules.nowMs(), robotsRequests);
      case 'reorder': {
        const moved = repositioned(entry, rules.settings);
        return moved.position === entry.position ? entry : moved;
      }
      case 'retry-failed':
        return requeued(entry);
      case 'retry-walled':
        return hasCredentials(rules.settings, entry.target) ? { ...requeued(entry), attempts: entry.attempts } : entry;
      case 'hold-back':
        return { ...entry, state: sweep.state, reason: sweep.reason };
      case 'give-up':
        return { ...entry, state: 'failed', reason: sweep.reason };
    }
  }
}
