import type { RobotsFile, RobotsStore } from '../frontier/robots-registry.ts';
import type { Database } from './database.ts';

/** The robots.txt files that one run has read. Their bytes are stored as Latin-1 text. */
export class RobotsTable implements RobotsStore {
  constructor(
    private readonly db: Database,
    private readonly runId: number,
  ) {}

  save(origin: string, target: string, status: number | null, body: Uint8Array, nowMs: number): void {
    const values = [this.runId, origin, target, Math.round(nowMs), status, Buffer.from(body).toString('latin1')];
    this.db.run('INSERT OR REPLACE INTO robots VALUES (?, ?, ?, ?, ?, ?)', ...values);
  }

  load(origin: string): RobotsFile | undefined {
    const sql = 'SELECT fetched_at_ms AS fetchedAtMs, body FROM robots WHERE run_id = ? AND origin = ?';
    const row = this.db.get<{ fetchedAtMs: number; body: string }>(sql, this.runId, origin);
    return row && { fetchedAtMs: row.fetchedAtMs, body: Buffer.from(row.body, 'latin1') };
  }

  origins(target: string | null): string[] {
    const sql = 'SELECT origin FROM robots WHERE run_id = ?';
    const rows =
      target === null
        ? this.db.all<{ origin: string }>(sql, this.runId)
        : this.db.all<{ origin: string }>(`${sql} AND target = ? LIMIT 1000`, this.runId, target);
    return rows.map(({ origin }) => origin);
  }
}
