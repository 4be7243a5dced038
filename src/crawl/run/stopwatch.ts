import { systemClock } from '../../system/clock.ts';
import type { RunState } from '../state/run-state.ts';

interface StopwatchHooks {
  /** Called on each whole second of the clock. */
  tick(): void;
  /** The run has crawled for as long as its settings allow. */
  timeIsUp(): void;
}

/** Counts the time that a run spends crawling. While it stands it has no timers, so a paused run costs nothing. */
export class Stopwatch {
  private startedAtMs: number | null = null;
  private cancelTick: () => void = () => {};
  private cancelDeadline: () => void = () => {};

  constructor(
    private readonly state: RunState,
    private readonly hooks: StopwatchHooks,
  ) {}

  get isRunning(): boolean {
    return this.startedAtMs !== null;
  }

  get activeMs(): number {
    return this.state.record.activeMs + (this.startedAtMs === null ? 0 : systemClock.nowMs() - this.startedAtMs);
  }

  setRunning(isRunning: boolean): void {
    this.state.record.activeMs = this.activeMs;
    this.startedAtMs = isRunning ? systemClock.nowMs() : null;
    this.cancelTick();
    this.armDeadline();
    if (isRunning) this.armTick();
  }

  /** Call again when the settings have changed. */
  armDeadline(): void {
    this.cancelDeadline();
    const { duration } = this.state.settings;
    if (duration === null || !this.isRunning) return;
    this.cancelDeadline = systemClock.at(systemClock.nowMs() + duration * 1000 - this.activeMs, this.hooks.timeIsUp);
  }

  private armTick(): void {
    this.cancelTick = systemClock.at((Math.floor(systemClock.nowMs() / 1000) + 1) * 1000, () => {
      this.armTick();
      this.hooks.tick();
    });
  }
}
