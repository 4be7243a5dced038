import { EventEmitter } from 'node:events';
import { isDiskFull } from '../collection/disk.ts';
import { formatBytes } from '../protocol/format.ts';
import type { Run } from './run.ts';

const LOW_DISK_RECHECK_MS = 3000;
const FULL_DISK_RECHECK_MS = 15_000;
/** A cause that keeps coming back within this time is logged once. */
const REPEAT_WINDOW_MS = 180_000;

/** Pauses a run for a fault on our side, such as a full disk, and tries again by itself. */
export class AutoPause extends EventEmitter<{ change: [] }> {
  private current: { reason: string; cancel(): void } | null = null;
  private last: { reason: string; atMs: number } | null = null;
  private isInLog = false;
  private isClosed = false;

  constructor(
    private readonly run: Pick<Run, 'settings' | 'log' | 'clock'>,
    private readonly freeBytes: () => number,
  ) {
    super();
  }

  get reason(): string | null {
    return this.current?.reason ?? null;
  }

  checkDisk(): void {
    const { minFreeBytes } = this.run.settings.current;
    if (this.freeBytes() >= minFreeBytes) return;
    const floor = `${formatBytes(minFreeBytes)} (minFreeBytes)`;
    this.pauseFor(`Low disk: under ${floor} is free. Make room and the crawl goes on`, LOW_DISK_RECHECK_MS);
  }

  /** False, with no pause, for an error that is not a full disk. */
  pauseIfDiskFull(error: unknown): boolean {
    const isFull = isDiskFull(error, this.freeBytes);
    if (isFull) this.pauseFor('The disk is full. Make room and the crawl goes on', FULL_DISK_RECHECK_MS);
    return isFull;
  }

  pauseFor(reason: string, waitMs: number): void {
    if (this.current || this.isClosed) return;
    const { clock, log } = this.run;
    const nowMs = clock.nowMs();
    if (this.last?.reason !== reason || nowMs - this.last.atMs > REPEAT_WINDOW_MS) {
      log.note('warning', `Paused. ${reason}.`);
      this.isInLog = true;
    }
    this.last = { reason, atMs: nowMs };
    this.current = { reason, cancel: clock.at(nowMs + waitMs, () => this.tryAgain()) };
    this.emit('change');
  }

  tryAgain(): void {
    this.current?.cancel();
    this.current = null;
    this.checkDisk();
    if (this.isInLog && !this.current) {
      this.run.log.note('run', 'Going on, to see whether the cause of the pause has passed.');
      this.isInLog = false;
    }
    this.emit('change');
  }

  close(): void {
    this.isClosed = true;
    this.current?.cancel();
  }
}
