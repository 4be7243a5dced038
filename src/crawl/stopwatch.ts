import { EventEmitter } from 'node:events';
import type { Run } from './run.ts';

/** Counts the time that a run spends crawling. While it stands it has no timers, so a paused run costs nothing. */
export class Stopwatch extends EventEmitter<{
  /** Each whole second of the clock. */
  tick: [];
  /** The run has crawled for as long as its settings allow. */
  timeUp: [];
}> {
  private startedAtMs: number | null = null;
  private cancelTick: () => void = () => {};
  private cancelDeadline: () => void = () => {};

  constructor(private readonly run: Pick<Run, 'record' | 'settings' | 'clock'>) {
    super();
  }

  get isRunning(): boolean {
    return this.startedAtMs !== null;
  }

  get activeMs(): number {
    return this.run.record.activeMs + (this.startedAtMs === null ? 0 : this.run.clock.nowMs() - this.startedAtMs);
  }

  setRunning(isRunning: boolean): void {
    this.run.record.activeMs = this.activeMs;
    this.startedAtMs = isRunning ? this.run.clock.nowMs() : null;
    this.cancelTick();
    this.armDeadline();
    if (isRunning) this.armTick();
  }

  /** Call again when the settings have changed. */
  armDeadline(): void {
    this.cancelDeadline();
    const { duration } = this.run.settings.current;
    if (duration === null || !this.isRunning) return;
    this.cancelDeadline = this.run.clock.at(this.run.clock.nowMs() + duration * 1000 - this.activeMs, () =>
      this.emit('timeUp'),
    );
  }

  private armTick(): void {
    this.cancelTick = this.run.clock.at((Math.floor(this.run.clock.nowMs() / 1000) + 1) * 1000, () => {
      this.armTick();
      this.emit('tick');
    });
  }
}
