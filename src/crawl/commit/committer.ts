import { setTimeout as sleep } from 'node:timers/promises';
import type { WarcWriter } from '../../collection/warc-writer.ts';
import { countsAsPage } from '../../frontier/frontier.ts';
import type { LimiterReport } from '../../pacing/limiter.ts';
import { systemClock } from '../../system/clock.ts';
import type { RunState } from '../state/run-state.ts';
import type { Visit } from '../visit/visit.ts';
import { Settler } from './settler.ts';

/** While more results are on their way, a commit waits this long for them: a sync costs the same for many. */
const GROUPING_MS = 25;
const RETRY_MS = 2000;

interface CommitHooks {
  /** Whether other visits will soon want a commit too. */
  expectsMore(waitingCount: number): boolean;
  report(report: LimiterReport): Promise<void>;
  /** Runs inside the transaction. */
  alongside(): void;
  committed(changedTargets: string[]): void;
  /** True to try again in a moment, as after a full disk. */
  failed(error: unknown): boolean;
}

/** Syncs the WARC bytes, and only then indexes captures, finishes URLs and adds links in one transaction. */
export class Committer {
  private readonly settler: Settler;
  private waiting: Visit[] = [];
  private next: Promise<void> | null = null;
  private last: Promise<void> = Promise.resolve();
  private stopGrouping: (() => void) | null = null;

  constructor(
    private readonly state: RunState,
    private readonly writer: WarcWriter,
    private readonly hooks: CommitHooks,
  ) {
    this.settler = new Settler(state);
  }

  commit(visits: Visit[]): Promise<void> {
    this.waiting.push(...visits);
    if (!this.hooks.expectsMore(this.waiting.length)) this.stopGrouping?.();
    this.next ??= this.last.then(async () => {
      if (this.hooks.expectsMore(this.waiting.length)) await this.group();
      const batch = this.waiting;
      this.waiting = [];
      this.next = null;
      await this.write(batch);
    });
    this.last = this.next;
    return this.next;
  }

  private async group(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.stopGrouping = resolve;
      timer = setTimeout(resolve, GROUPING_MS);
    });
    clearTimeout(timer);
    this.stopGrouping = null;
  }

  private async write(batch: Visit[]): Promise<void> {
    const { state, writer, hooks } = this;
    await writer.sync().catch((error: unknown) => {
      hooks.failed(error);
      throw error;
    });
    const { outcomes, writes, reports, locations } = this.settler.settle(batch, systemClock.nowMs());
    for (const { type, lease } of batch) {
      if (type !== 'relabelled' && countsAsPage(lease))
        state.statistics.update(lease.target, (meter) => meter.pagesUnsettled--);
    }
    // Crawl-delay has to be in force before the URLs that waited for it are released.
    for (const report of reports) await hooks.report(report);
    const changed = await this.persistently(() =>
      state.queues.acknowledge(outcomes, () => {
        for (const write of writes) write();
        writer.indexed(locations);
        state.save();
        hooks.alongside();
      }),
    );
    hooks.committed(changed);
  }

  private async persistently<Result>(step: () => Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        return await step();
      } catch (error) {
        if (!this.hooks.failed(error)) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
