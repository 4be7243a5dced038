import type { Database } from '../../collection/database.ts';
import type { Trap } from '../../frontier/traps/trap.ts';

const MAX_REPORTED_TRAPS = 1000;

/** Counts the URLs that each trap has held back, and warns of each trap once. */
export class TrapLog {
  private readonly unsaved = new Map<string, Trap & { count: number }>();
  private readonly reported = new Set<string>();

  constructor(private readonly warn: (text: string) => void) {}

  add(trap: Trap): void {
    this.unsaved.set(trap.pattern, { ...trap, count: (this.unsaved.get(trap.pattern)?.count ?? 0) + 1 });
    if (this.reported.size > MAX_REPORTED_TRAPS || this.reported.has(trap.pattern)) return;
    this.reported.add(trap.pattern);
    this.warn(`Holding back a trap. ${trap.reason} To exclude it: ${trap.pattern}`);
  }

  /** Call inside a transaction. */
  save(db: Database, runId: number): void {
    for (const { pattern, reason, count } of this.unsaved.values()) {
      const sql = 'INSERT INTO traps VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count';
      db.run(sql, runId, pattern, reason, count);
    }
    db.onCommit(() => this.unsaved.clear());
  }
}
