import type { Database } from '../collection/database.ts';
import { type ExitTally, readExitTallies, saveExitTally } from '../collection/runs.ts';
import { DIRECT, type Exit, namedProxies } from '../pacing/exits/exit.ts';
import type { Settings } from '../protocol/settings.ts';
import { costOf } from '../protocol/status.ts';
import { noVerdicts, totalOf, type Verdict } from '../protocol/verdicts.ts';
import type { RunSettings } from '../settings/resolve.ts';

/** Each exit's figures for a run, and what they have cost. */
export class ExitStatistics {
  private readonly tallies: Map<string, ExitTally>;
  private readonly unsaved = new Set<string>();
  private settings: Settings | null = null;
  private labels: string[] = [];
  private spentSoFar = 0;

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly runSettings: RunSettings,
  ) {
    this.tallies = readExitTallies(db, runId);
  }

  /** The exits that the settings name now. */
  get current(): [label: string, tally: ExitTally][] {
    this.syncWithSettings();
    return this.labels.map((label) => [label, this.tallies.get(label) as ExitTally]);
  }

  /** The exits that were used, and that the settings no longer name. */
  get removed(): [label: string, tally: ExitTally][] {
    const named = new Map(this.current);
    return [...this.tallies].filter(
      ([label, { verdicts, failures, bytes }]) => !named.has(label) && totalOf(verdicts) + failures + bytes > 0,
    );
  }

  /** Over all exits, including those that have been removed. */
  get spent(): number {
    this.syncWithSettings();
    return this.spentSoFar;
  }

  get isOverCap(): boolean {
    return this.spent >= (this.runSettings.current.maxSpend ?? Infinity);
  }

  countBytes(label: string, bytes: number): void {
    const tally = this.changed(label);
    if (!tally) return;
    tally.bytes += bytes;
    this.spentSoFar += (bytes / 1e9) * (tally.pricePerGb ?? 0);
  }

  countFailure(label: string): void {
    const tally = this.changed(label);
    if (tally) tally.failures++;
  }

  countAnswer(label: string, verdict: Verdict, latencyMs: number | null): void {
    const tally = this.changed(label);
    if (!tally) return;
    tally.verdicts[verdict]++;
    if (latencyMs !== null) tally.latencyMs = (tally.latencyMs ?? latencyMs) * 0.8 + latencyMs * 0.2;
  }

  relabel(label: string, from: Verdict, to: Verdict): void {
    const tally = this.changed(label);
    // An index that was rebuilt has captures, but no exit's figures.
    if (!tally?.verdicts[from]) return;
    tally.verdicts[from]--;
    tally.verdicts[to]++;
  }

  /** Keeps what the limiter has found of each exit, for when the run has ended. */
  recordHealth(exits: Exit[]): void {
    for (const { label, failures, cause, answeredAtMs } of exits) {
      const [isTried, downCause] = [failures > 0 || answeredAtMs > -Infinity, failures > 0 ? cause : undefined];
      const tally = isTried && this.tallies.get(label)?.downCause !== downCause && this.changed(label);
      if (tally) tally.downCause = downCause;
    }
  }

  /** Call inside a transaction. */
  save(): void {
    const { db, runId } = this;
    for (const label of this.unsaved) saveExitTally(db, runId, label, this.tallies.get(label) as ExitTally);
    db.onCommit(() => this.unsaved.clear());
  }

  private changed(label: string): ExitTally | undefined {
    this.syncWithSettings();
    if (this.tallies.has(label)) this.unsaved.add(label);
    return this.tallies.get(label);
  }

  private syncWithSettings(): void {
    const settings = this.runSettings.current;
    if (settings === this.settings) return;
    this.settings = settings;
    const proxies = namedProxies(settings.proxies).map(({ label, address, country = null, pricePerGb }) => {
      return { label, address, country, pricePerGb: pricePerGb ?? settings.pricePerGb };
    });
    const exits = proxies.length > 0 ? proxies : [{ label: DIRECT, address: '', country: null, pricePerGb: null }];
    for (const { label, ...facts } of exits) {
      const known = this.tallies.get(label);
      const figures = known ?? { verdicts: noVerdicts(), failures: 0, bytes: 0, latencyMs: null };
      const downCause = known?.address === facts.address ? known.downCause : undefined;
      this.tallies.set(label, { ...figures, ...facts, downCause });
    }
    this.labels = exits.map(({ label }) => label);
    this.spentSoFar = [...this.tallies.values()].reduce((sum, tally) => sum + (costOf(tally) ?? 0), 0);
  }
}
