import { EventEmitter } from 'node:events';
import type { Database } from '../collection/database.ts';
import { addTrapCount, saveDecision } from '../collection/runs.ts';
import type { Trap } from '../frontier/traps/trap.ts';
import type { Decision } from '../protocol/views.ts';
import type { Clock } from '../system/clock.ts';

const MAX_REPORTED_TRAPS = 1000;

/** What a run has decided, and why. Listeners hear at once, and the database with the next commit. */
export class DecisionLog extends EventEmitter<{ decision: [Decision] }> {
  private readonly unsaved: Decision[] = [];
  private readonly unsavedTraps = new Map<string, Trap & { count: number }>();
  private readonly reportedTraps = new Set<string>();

  constructor(
    private readonly db: Database,
    private readonly runId: number,
    private readonly clock: Clock,
  ) {
    super();
  }

  add(decision: Decision): void {
    this.unsaved.push(decision);
    this.emit('decision', decision);
  }

  note(kind: Decision['kind'], text: string, target: string | null = null): void {
    this.add({ atMs: this.clock.nowMs(), target, kind, text, rate: null, limit: null });
  }

  /** Counts a URL that a trap has held back, and warns of each trap once. */
  addTrapped(trap: Trap): void {
    const { pattern, reason } = trap;
    this.unsavedTraps.set(pattern, { ...trap, count: (this.unsavedTraps.get(pattern)?.count ?? 0) + 1 });
    if (this.reportedTraps.size > MAX_REPORTED_TRAPS || this.reportedTraps.has(pattern)) return;
    this.reportedTraps.add(pattern);
    this.note('warning', `Holding back a trap. ${reason} To exclude it: ${pattern}`);
  }

  /** Call inside a transaction. */
  save(): void {
    const { db, runId, unsaved, unsavedTraps } = this;
    const savedCount = unsaved.length;
    for (const decision of unsaved) saveDecision(db, runId, decision);
    for (const trap of unsavedTraps.values()) addTrapCount(db, runId, trap);
    db.onCommit(() => {
      unsaved.splice(0, savedCount);
      unsavedTraps.clear();
    });
  }
}
