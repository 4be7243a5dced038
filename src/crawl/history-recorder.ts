import { addHistory, thinHistory, WHOLE_RUN } from '../collection/history.ts';
import type { HistoryPoint } from '../protocol/rows.ts';
import type { Run } from './run.ts';

const THIN_EVERY_MS = 60_000;

/** Samples the run, and each target that did something, once a second. */
export class HistoryRecorder {
  private active = new Set<string>();
  private previouslyActive = new Set<string>();
  private unsaved: [target: string, point: HistoryPoint][] = [];
  private thinnedAtMs = 0;

  constructor(private readonly run: Pick<Run, 'collection' | 'record' | 'statistics' | 'limiter' | 'queues'>) {}

  touch(target: string): void {
    this.active.add(target);
  }

  sample(atMs: number): void {
    const { statistics, limiter } = this.run;
    const { queued, done, failed } = this.run.queues.counts(null);
    const base = { atMs, seconds: 1, allowedRate: null, learnedLimit: null, queued: null, done: null };
    this.unsaved.push([WHOLE_RUN, { ...base, ...statistics.whole.takeSlice(), queued, done: done + failed }]);
    // The first quiet second is kept too, since it shows the hold that caused it.
    for (const target of new Set([...this.active, ...this.previouslyActive])) {
      const { allowedRate, learnedLimit } = limiter.view(target, atMs + 500);
      this.unsaved.push([target, { ...base, ...statistics.of(target).takeSlice(), allowedRate, learnedLimit }]);
    }
    this.previouslyActive = this.active;
    this.active = new Set();
  }

  /** Call inside a transaction. */
  save(): void {
    const { record } = this.run;
    const { db } = this.run.collection;
    const newestMs = this.unsaved.at(-1)?.[1].atMs ?? 0;
    for (const [target, point] of this.unsaved) addHistory(db, record.id, target, point);
    db.onCommit(() => this.unsaved.splice(0));
    if (newestMs - this.thinnedAtMs < THIN_EVERY_MS) return;
    this.thinnedAtMs = newestMs;
    thinHistory(db, newestMs);
  }
}
