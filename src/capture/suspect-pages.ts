import { EventEmitter } from 'node:events';
import type { Inspection } from '../inspect/job.ts';
import { LookAlikes } from '../inspect/look-alikes.ts';
import type { Attempt, Capture, CaptureRequest } from './request.ts';

export const SUSPECT = {
  verdict: 'suspect',
  reason: 'Different URLs suddenly returned nearly the same thin page',
} as const;

/** Compares each target's pages with those before them, and remembers one that works as its canary. */
export class SuspectPages extends EventEmitter<{ falseAlarm: [target: string] }> {
  private readonly lookAlikes = new Map<string, LookAlikes<Capture>>();
  private readonly canaries = new Map<string, CaptureRequest>();

  constructor(private readonly savedPages: (target: string) => number) {
    super();
  }

  canary(target: string): CaptureRequest | undefined {
    return this.canaries.get(target);
  }

  forgetCanary(target: string): void {
    this.canaries.delete(target);
  }

  forget(target: string): void {
    this.lookAlikes.delete(target);
    this.canaries.delete(target);
  }

  /** May turn this attempt's verdict to `suspect`, and returns the earlier captures that follow it there. */
  check(attempt: Attempt, capture: Capture, { thin, mime }: Inspection): Capture[] {
    const { request, row } = capture;
    const { purpose, target, url } = request;
    if (row.verdict !== 'ok' || (purpose !== 'page' && purpose !== 'probe') || !mime.includes('html')) return [];
    const lookAlikes = this.lookAlikes.get(target) ?? new LookAlikes(this.savedPages(target));
    this.lookAlikes.set(target, lookAlikes);
    // A page that an earlier run accepted, and that has not changed since, is no sudden interstitial.
    const likeness = lookAlikes.judge(url, row.payloadId ? null : thin, purpose === 'probe', capture);
    if (likeness.type === 'false-alarm') this.emit('falseAlarm', target);
    if (likeness.type === 'suspect') {
      for (const judged of [attempt, row]) Object.assign(judged, SUSPECT);
      return likeness.earlier.map((earlier) => ({ ...earlier, row: { ...earlier.row, ...SUSPECT } }));
    }
    // A thin page may yet prove suspect, so it serves as the canary only for want of any other.
    if (!row.truncated && (!thin || !this.canaries.has(target))) this.canaries.set(target, request);
    return [];
  }
}
