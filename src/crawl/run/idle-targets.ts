import type { KeepsTargets, RunState } from '../state/run-state.ts';

const SWEEP_EVERY_MS = 15_000;

/** Lets go of targets that have had nothing to do for a minute, and of old links. The database has what they knew. */
export class IdleTargets {
  private sweptAtMs = 0;

  constructor(
    private readonly state: RunState,
    private readonly isBusy: (target: string) => boolean,
    private readonly keepers: KeepsTargets[],
  ) {}

  sweep(nowMs: number): void {
    if (nowMs - this.sweptAtMs < SWEEP_EVERY_MS) return;
    this.sweptAtMs = nowMs;
    const { admission, statistics, frontier, robots, limiter, shared } = this.state;
    const keepers = [...this.keepers, shared?.limiter, limiter, frontier, robots, statistics];
    admission.trimSeen();
    for (const target of statistics.quietTargets(nowMs)) {
      if (this.isBusy(target) || this.state.counts(target).queued > 0) continue;
      for (const keeper of keepers) keeper?.forget(target);
    }
  }
}
