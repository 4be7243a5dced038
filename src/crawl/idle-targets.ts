import type { Run } from './run.ts';

const SWEEP_EVERY_MS = 15_000;

export interface TargetCache {
  /** Drops what it keeps in memory for a target that has nothing queued and nothing under way. */
  forget(target: string): void;
}

/** Lets go of targets that have had nothing to do for a minute, and of old links. The database has what they knew. */
export class IdleTargets {
  private sweptAtMs = 0;

  constructor(
    private readonly run: Pick<Run, 'queues' | 'statistics' | 'limiter'>,
    private readonly scheduler: { isBusy(target: string): boolean },
    private readonly caches: TargetCache[],
  ) {}

  sweep(nowMs: number): void {
    if (nowMs - this.sweptAtMs < SWEEP_EVERY_MS) return;
    this.sweptAtMs = nowMs;
    const { queues, statistics, limiter } = this.run;
    queues.admission.trimSeen();
    for (const target of statistics.quietTargets(nowMs)) {
      if (this.scheduler.isBusy(target) || queues.counts(target).queued > 0) continue;
      for (const cache of [...this.caches, limiter, queues, statistics]) cache.forget(target);
    }
  }
}
