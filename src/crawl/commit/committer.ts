import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Permits } from '../../capture/permits.ts';
import type { WarcWriter } from '../../collection/warc-writer.ts';
import { countsAsPage } from '../../frontier/frontier.ts';
import { type Run, saveRun } from '../run.ts';
import { type Commit, type Fetched, Outcomes } from './outcomes.ts';

/** Requests that may be past the network and not yet committed. */
export const MAX_UNCOMMITTED = 256;
/** While more results are on their way, a commit waits this long for them: a sync costs the same for many. */
const GROUPING_MS = 25;
/** It waits up to this many times as long while the crawl is held up by inspection, and not by the commit. */
const MAX_GROUPING_ROUNDS = 6;
const RETRY_MS = 2000;

interface CommitOptions {
  /** Runs inside each transaction. */
  saveProgress(): void;
  /** Runs after each transaction, for each result in it. */
  onCommitted(fetched: Fetched): void;
  hasInspectionBacklog(): boolean;
  /** True to try again in a moment, as after a full disk. */
  mayRetryWrite(error: unknown): boolean;
}

/** Syncs the WARC bytes, and only then indexes captures, finishes URLs and adds links in one transaction. */
export class Committer extends EventEmitter<{ commit: [changedTargets: string[]] }> {
  private readonly outcomes: Outcomes;
  private readonly underWay = new Set<Promise<void>>();
  private waiting: Fetched[] = [];
  private next: Promise<void> | null = null;
  private last: Promise<void> = Promise.resolve();
  private stopGrouping: (() => void) | null = null;

  constructor(
    private readonly run: Omit<Run, 'secrets'>,
    private readonly writer: WarcWriter,
    private readonly permits: Permits,
    private readonly options: CommitOptions,
  ) {
    super();
    this.outcomes = new Outcomes(run);
  }

  get uncommitted(): number {
    return this.underWay.size;
  }

  /** Takes the result while it is still to come, so that a group knows what is worth waiting for. */
  commit(fetching: Promise<Fetched>): Promise<void> {
    const committed = fetching
      .then((fetched) => {
        this.waiting.push(fetched);
        return this.flush();
      })
      .finally(() => this.underWay.delete(committed));
    this.underWay.add(committed);
    return committed;
  }

  /** Commits what has arrived, with the run's figures. */
  flush(): Promise<void> {
    if (!this.expectsMore()) this.stopGrouping?.();
    this.next ??= this.last.then(async () => {
      if (this.expectsMore()) await this.group();
      const batch = this.waiting;
      this.waiting = [];
      this.next = null;
      await this.write(batch);
    });
    this.last = this.next;
    return this.next;
  }

  async drain(): Promise<void> {
    while (this.underWay.size > 0) await Promise.allSettled(this.underWay);
  }

  private expectsMore(): boolean {
    return this.underWay.size > this.waiting.length && this.waiting.length < MAX_UNCOMMITTED / 4;
  }

  private async group(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.stopGrouping = resolve;
      let rounds = 0;
      timer = setInterval(() => {
        if (++rounds === MAX_GROUPING_ROUNDS || !this.options.hasInspectionBacklog()) resolve();
      }, GROUPING_MS);
    });
    clearInterval(timer);
    this.stopGrouping = null;
  }

  private async write(batch: Fetched[]): Promise<void> {
    const { run, writer, options } = this;
    // Never retried: after one failure, a second sync would pass for bytes that are gone.
    await writer.sync().catch((error: unknown) => {
      options.mayRetryWrite(error);
      throw error;
    });
    const decide = (): Commit => this.outcomes.decide(batch, run.clock.nowMs());
    const { outcomes, writes, reports, locations } = run.collection.db.transaction(decide, 'DEFERRED');
    for (const { lease } of batch)
      if (lease && countsAsPage(lease)) run.statistics.update(lease.target, (meter) => meter.pagesUncommitted--);
    // Crawl-delay has to be in force before the URLs that waited for it are released.
    for (const report of reports) await this.permits.report(report);
    const inTransaction = (): void => {
      for (const write of writes) write();
      writer.indexed(locations);
      saveRun(run);
      options.saveProgress();
    };
    for (;;) {
      try {
        this.emit('commit', await run.queues.frontier.acknowledge(outcomes, inTransaction));
        break;
      } catch (error) {
        if (!options.mayRetryWrite(error)) throw error;
        await sleep(RETRY_MS);
      }
    }
    for (const fetched of batch) options.onCommitted(fetched);
  }
}
