import type { Family, FamilyStore } from '../frontier/families/families.ts';
import type { FamilyRow } from '../protocol/rows.ts';
import type { Database } from './database.ts';
import { readMeta, writeMeta } from './meta.ts';

/** What one run has learned of each family. Triggers on `urls` keep the counts of queued and held URLs. */
export class FamilyTable implements FamilyStore {
  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

  read(id: number): Family | undefined {
    const sql = 'SELECT id, pattern, target, fetched, new, barren, reason FROM families WHERE run_id = ? AND id = ?';
    return this.db.get(sql, this.runId, id);
  }

  save({ id, pattern, target, fetched, new: fresh, barren, reason }: Family): void {
    const sql = 'INSERT OR REPLACE INTO families VALUES (?, ?, ?, ?, ?, ?, ?, ?)';
    this.db.run(sql, this.runId, id, pattern, target, fetched, fresh, barren, reason);
  }

  readSeen(): Uint8Array | null {
    const seen = readMeta(this.db, 'seenHashes');
    return seen?.runId === this.runId ? Buffer.from(seen.base64, 'base64') : null;
  }

  saveSeen(packed: Uint8Array | null): void {
    writeMeta(this.db, 'seenHashes', packed && { runId: this.runId, base64: Buffer.from(packed).toString('base64') });
  }
}

/** The largest first. A null target means all targets. */
export function listFamilies(db: Database, runId: number, target: string | null, limit: number): FamilyRow[] {
  const sql = `SELECT pattern, target, queued, fetched, new, held, reason,
      (SELECT url FROM urls INDEXED BY urls_by_family WHERE family = id_ AND run_id = ?1 LIMIT 1) AS example
    FROM (SELECT id AS id_, pattern, target, fetched, new, reason, coalesce(queued, 0) AS queued, coalesce(held, 0) AS held
      FROM families LEFT JOIN family_counts USING (run_id, id) WHERE run_id = ?1 AND (?2 IS NULL OR target = ?2)
      ORDER BY fetched + coalesce(queued + held, 0) DESC, pattern LIMIT ?3)`;
  return db.all<FamilyRow>(sql, runId, target, limit).filter((row) => row.fetched + row.queued + row.held > 0);
}
