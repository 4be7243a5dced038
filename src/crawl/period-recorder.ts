import type { Database } from '../collection/database.ts';
import { type Conduct, listPeriods, type Period, savePeriod } from '../collection/periods.ts';
import type { Settings } from '../protocol/settings.ts';
import { type RunSettings, userAgentOf } from '../settings/resolve.ts';

function conductOf(settings: RunSettings, target: string): Conduct {
  const { ignoreRobots, mode, maxRate, concurrency, refusalBudget } = settings.paceSettings(target);
  return { userAgent: userAgentOf(settings.current), ignoreRobots, mode, maxRate, concurrency, refusalBudget };
}

/** Counts each request into its target's period. Only a request begins one, so settings that sent nothing leave no trace. */
export class PeriodRecorder {
  private readonly newest = new Map<string, { period: Period; settings: Settings }>();
  private readonly unsaved = new Map<Period, string>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly settings: RunSettings,
  ) {}

  /** `inLastSecond` includes this request. `hasAnswered`: the target has done so before, in this run. */
  countSent(target: string, nowMs: number, inLastSecond: number, hasAnswered: boolean): void {
    const period = this.periodOf(target, Math.round(nowMs), hasAnswered);
    period.toMs = Math.round(nowMs);
    period.requests++;
    period.peakPerSecond = Math.max(period.peakPerSecond, Math.min(inLastSecond, period.requests));
    this.unsaved.set(period, target);
  }

  forget(target: string): void {
    this.newest.delete(target);
  }

  /** Call inside a transaction. */
  save(): void {
    for (const [period, target] of this.unsaved) savePeriod(this.db, this.runId, target, period);
    this.db.onCommit(() => this.unsaved.clear());
  }

  private periodOf(target: string, nowMs: number, hasAnswered: boolean): Period {
    const [settings, known] = [this.settings.current, this.newest.get(target)];
    if (known?.settings === settings) return known.period;
    const conduct = conductOf(this.settings, target);
    let period = known?.period ?? listPeriods(this.db, this.runId, target, 1)[0];
    if (!period || JSON.stringify(period.conduct) !== JSON.stringify(conduct)) {
      const [serial, followsUnrecorded] = [(period?.serial ?? -1) + 1, !period && hasAnswered];
      period = { serial, fromMs: nowMs, toMs: nowMs, requests: 0, peakPerSecond: 0, conduct, followsUnrecorded };
    }
    this.newest.set(target, { period, settings });
    return period;
  }
}
