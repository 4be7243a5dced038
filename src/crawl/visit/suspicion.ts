import type { CaptureIdentity } from '../../archive/records.ts';
import type { NewCapture } from '../../collection/capture-index.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { LookAlikes } from '../../inspect/look-alikes.ts';
import type { Inspection } from '../../inspect/types.ts';
import type { LimiterReport } from '../../pacing/limiter.ts';
import type { RunState } from '../state/run-state.ts';

export const SUSPECT = {
  verdict: 'suspect',
  reason: 'Different URLs suddenly returned nearly the same thin page',
} as const;

export interface JudgedPage {
  lease: Lease;
  capture: NewCapture;
  identity: CaptureIdentity;
}

/** Compares each target's pages with those before them, and remembers one that is known to be good. */
export class Suspicion {
  private readonly lookAlikes = new Map<string, LookAlikes<JudgedPage>>();
  private readonly lastGood = new Map<string, Lease>();

  constructor(
    private readonly state: RunState,
    private readonly report: (report: LimiterReport) => Promise<void>,
  ) {}

  canary(target: string): Lease | null {
    const lease = this.lastGood.get(target);
    return lease ? { ...lease, id: -1, kind: 'probe', isSeed: false, attempts: 0, refusals: 0 } : null;
  }

  forget(target: string): void {
    this.lookAlikes.delete(target);
    this.lastGood.delete(target);
  }

  forgetCanary(target: string): void {
    this.lastGood.delete(target);
  }

  /** May turn the capture's verdict to `suspect`, and returns the earlier pages that follow it there. */
  compare(page: JudgedPage, { thin, mime }: Inspection): JudgedPage[] {
    const { lease, capture } = page;
    const { kind, target } = lease;
    if (capture.verdict !== 'ok' || (kind !== 'page' && kind !== 'probe') || !mime.includes('html')) return [];
    const lookAlikes = this.lookAlikes.get(target) ?? new LookAlikes(this.state.statistics.of(target).counts.saved);
    this.lookAlikes.set(target, lookAlikes);
    // A page that an earlier run accepted, and that has not changed since, is no sudden gate.
    const likeness = lookAlikes.judge(lease.url, capture.payloadId ? null : thin, kind === 'probe', page);
    if (likeness.type === 'false-alarm') {
      this.state.note('limit', 'The look-alike pages stay the same while others work, so they are real.', target);
      void this.report({ type: 'false-alarm', target });
    }
    if (likeness.type === 'suspect') {
      Object.assign(capture, SUSPECT);
      return likeness.earlier;
    }
    // A thin page may yet prove suspect, so it serves as the known good one only for want of any other.
    if (!capture.truncated && (!thin || !this.lastGood.has(target))) this.lastGood.set(target, lease);
    return [];
  }
}
