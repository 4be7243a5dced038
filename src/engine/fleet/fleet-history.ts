import { addHistory, NO_GAUGES, relabelHistory, thinHistory, WHOLE_RUN } from '../../collection/history.ts';
import type { Run } from '../../crawl/run.ts';
import { noVerdicts, VERDICTS, type VerdictCounts } from '../../protocol/verdicts.ts';
import type { TargetView } from '../../protocol/views.ts';
import type { Board } from '../views/board.ts';

/** A fleet's charts, from the moment that the monitor attached: each second, what the running totals have gained. */
export class FleetHistory {
  private readonly counted = new Map<string, VerdictCounts>();
  private readonly active = new Set<string>();
  private lastSecond = 0;
  private thinAtSecond = 0;

  constructor(
    private readonly run: Pick<Run, 'collection' | 'record' | 'queues'>,
    private readonly board: Board,
  ) {
    this.counted.set(WHOLE_RUN, board.runView().totals.verdicts);
    for (const target of run.queues.targets()) this.counted.set(target, board.targetView(target).verdicts);
  }

  sample(changed: Iterable<string>, hasWorkers: boolean, nowMs: number): void {
    const { collection, record, queues } = this.run;
    const { db } = collection;
    for (const target of changed) this.active.add(target);
    const second = Math.floor(nowMs / 1000);
    if (second === this.lastSecond || (this.active.size === 0 && !hasWorkers)) return;
    this.lastSecond = second;
    const blank = { ...NO_GAUGES, atMs: nowMs - 1000, seconds: 1 };
    const { queued, done, failed } = queues.counts(null);
    db.transaction(() => {
      const latencies: number[] = [];
      for (const target of this.active) {
        const view = this.board.targetView(target);
        const { latencyMs, allowedRate, learnedLimit, rate } = view;
        addHistory(db, record.id, target, {
          ...blank,
          verdicts: this.gain(target, view, nowMs),
          latencyMs,
          allowedRate,
          learnedLimit,
        });
        if (latencyMs !== null && rate > 0) latencies.push(latencyMs);
      }
      const latencyMs = latencies.length > 0 ? latencies.reduce((sum, one) => sum + one) / latencies.length : null;
      const verdicts = this.gain(WHOLE_RUN, this.board.runView().totals, nowMs);
      addHistory(db, record.id, WHOLE_RUN, { ...blank, verdicts, latencyMs, queued, done: done + failed });
      if (second >= this.thinAtSecond) this.thinAtSecond = second + (thinHistory(db, record.id, nowMs) ? 60 : 1);
    });
    this.active.clear();
  }

  private gain(target: string, { verdicts }: Pick<TargetView, 'verdicts'>, nowMs: number): VerdictCounts {
    const [gained, { collection, record }] = [noVerdicts(), this.run];
    for (const name of VERDICTS) {
      const change = verdicts[name] - (this.counted.get(target)?.[name] ?? 0);
      gained[name] = Math.max(0, change);
      // A total falls when answers are relabelled.
      for (let lost = 0; lost < -change; lost++) relabelHistory(collection.db, record.id, target, nowMs, name, null);
    }
    this.counted.set(target, verdicts);
    return gained;
  }
}
