import { formatBytes } from '../../protocol/format.ts';
import { systemClock } from '../../system/clock.ts';
import type { RunState } from '../state/run-state.ts';

const LOW_DISK_RECHECK_MS = 3000;
const FULL_DISK_RECHECK_MS = 15_000;
/** An obstacle that keeps coming back within this time is logged once. */
const SAME_SPELL_MS = 180_000;

/** Troubles of this machine, such as a full disk, for which a run pauses and then tries again by itself. */
export class Obstacles {
  private current: { reason: string; cancel(): void } | null = null;
  private last: { reason: string; atMs: number } | null = null;
  private isClosed = false;

  constructor(
    private readonly state: RunState,
    private readonly freeBytesAt: (dir: string) => number,
    private readonly onChange: () => void,
  ) {}

  get reason(): string | null {
    return this.current?.reason ?? null;
  }

  checkDisk(): void {
    const { settings, collection } = this.state;
    if (this.freeBytesAt(collection.dir) >= settings.minFreeBytes) return;
    const floor = `${formatBytes(settings.minFreeBytes)} (minFreeBytes)`;
    this.waitOut(`Low disk: under ${floor} is free. Make room and the crawl goes on`, LOW_DISK_RECHECK_MS);
  }

  diskFilled(): void {
    this.waitOut('The disk is full. Make room and the crawl goes on', FULL_DISK_RECHECK_MS);
  }

  waitOut(reason: string, waitMs: number): void {
    if (this.current || this.isClosed) return;
    const nowMs = systemClock.nowMs();
    if (this.last?.reason !== reason || nowMs - this.last.atMs > SAME_SPELL_MS) {
      this.state.note('warning', `Paused. ${reason}.`);
    }
    this.last = { reason, atMs: nowMs };
    this.current = { reason, cancel: systemClock.at(nowMs + waitMs, () => this.tryAgain()) };
    this.onChange();
  }

  tryAgain(): void {
    this.current?.cancel();
    this.current = null;
    this.checkDisk();
    this.onChange();
  }

  close(): void {
    this.isClosed = true;
    this.current?.cancel();
  }
}
