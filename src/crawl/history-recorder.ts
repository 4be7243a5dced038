import type { Database } from '../collection/database.ts';
import { addHistory, NO_GAUGES, relabelHistory, thinHistory, WHOLE_RUN } from '../collection/history.ts';
import type { HistoryPoint } from '../protocol/rows.ts';
import { noVerdicts, totalOf, type Verdict } from '../protocol/verdicts.ts';

const THIN_EVERY_MS = 60_000;

type Gauges = Partial<Pick<HistoryPoint, 'allowedRate' | 'learnedLimit' | 'queued' | 'done'>>;

/** What the charts draw. An answer counts in the second in which its request began, as the site's own log has it. */
export class HistoryRecorder {
  private active = new Set<string>();
  private previouslyActive = new Set<string>();
  /** By second and target. */
  private readonly unsaved = new Map<string, [target: string, point: HistoryPoint]>();
  private readonly relabelled: [target: string, atMs: number, from: Verdict, to: Verdict][] = [];
  private sampledAtMs = 0;
  private thinnedAtMs = 0;

  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

  /** Has the target's pace sampled. */
  touch(target: string): void {
    this.active.add(target);
  }

  countAnswer(target: string, atMs: number, verdict: Verdict, latencyMs: number | null): void {
    this.touch(target);
    for (const name of [target, WHOLE_RUN]) {
      const point = this.pointAt(name, atMs);
      point.verdicts[verdict]++;
      if (latencyMs === null) continue;
      point.latencyMs ??= latencyMs;
      point.latencyMs += (latencyMs - point.latencyMs) / totalOf(point.verdicts);
    }
  }

  relabel(target: string, atMs: number, from: Verdict, to: Verdict): void {
    this.relabelled.push([target, atMs, from, to], [WHOLE_RUN, atMs, from, to]);
  }

  /** Records the run's gauges, and those of each target that has done something since the last call. */
  sample(atMs: number, whole: Gauges, ofTarget: (target: string) => Gauges): void {
    Object.assign(this.pointAt(WHOLE_RUN, atMs), whole);
    // The first quiet second is kept too, since it shows the hold that caused it.
    for (const target of new Set([...this.active, ...this.previouslyActive]))
      Object.assign(this.pointAt(target, atMs), ofTarget(target));
    [this.previouslyActive, this.active, this.sampledAtMs] = [this.active, new Set(), atMs];
  }

  /** Call inside the transaction that saves the tallies, so that the two agree even after a crash. */
  save(): void {
    const { db, runId, sampledAtMs } = this;
    for (const [target, point] of this.unsaved.values()) addHistory(db, runId, target, point);
    for (const change of this.relabelled) relabelHistory(db, runId, ...change);
    db.onCommit(() => {
      this.unsaved.clear();
      this.relabelled.length = 0;
    });
    if (sampledAtMs - this.thinnedAtMs < THIN_EVERY_MS) return;
    // What is left over is taken up with the next sample.
    this.thinnedAtMs = thinHistory(db, runId, sampledAtMs) ? sampledAtMs : sampledAtMs - THIN_EVERY_MS + 1;
  }

  private pointAt(target: string, atMs: number): HistoryPoint {
    const key = `${Math.floor(atMs / 1000)} ${target}`;
    let entry = this.unsaved.get(key);
    if (!entry) {
      entry = [target, { ...NO_GAUGES, atMs, seconds: 1, verdicts: noVerdicts() }];
      this.unsaved.set(key, entry);
    }
    return entry[1];
  }
}
