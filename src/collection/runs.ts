import type { Config } from '../protocol/settings.ts';
import type { Decision, EndReason } from '../protocol/views.ts';
import type { Database } from './database.ts';

export interface RunRecord {
  id: number;
  startedAtMs: number;
  activeMs: number;
  /** Null while it is running, and after a crash. */
  endReason: EndReason | null;
  /** Without the seeds, which are rows of the frontier. */
  config: Config;
  demoPort: number | null;
}

export function createRun(db: Database, config: Config, demoPort: number | null): RunRecord {
  const startedAtMs = Date.now();
  const sql = 'INSERT INTO runs (started_at_ms, config, demo_port) VALUES (?, ?, ?)';
  const { id } = db.run(sql, startedAtMs, JSON.stringify(config), demoPort);
  return { id, startedAtMs, activeMs: 0, endReason: null, config, demoPort };
}

export function lastRun(db: Database): RunRecord | null {
  const row = db.get<Omit<RunRecord, 'config'> & { config: string }>(
    `SELECT id, started_at_ms AS startedAtMs, active_ms AS activeMs, end_reason AS endReason, config,
       demo_port AS demoPort FROM runs ORDER BY id DESC LIMIT 1`,
  );
  return row ? { ...row, config: JSON.parse(row.config) as Config } : null;
}

export function saveProgress(db: Database, runId: number, activeMs: number, endReason: EndReason | null): void {
  db.run('UPDATE runs SET active_ms = ?, end_reason = ? WHERE id = ?', Math.round(activeMs), endReason, runId);
}

export function saveConfig(db: Database, runId: number, config: Config): void {
  db.run('UPDATE runs SET config = ? WHERE id = ?', JSON.stringify(config), runId);
}

export function saveDecision(db: Database, runId: number, { atMs, target, kind, text, rate, limit }: Decision): void {
  db.run(
    'INSERT INTO decisions (run_id, at_ms, target, kind, text, rate, learned_limit) VALUES (?, ?, ?, ?, ?, ?, ?)',
    ...[runId, Math.round(atMs), target, kind, text, rate, limit],
  );
}

const SELECT_DECISIONS = 'SELECT at_ms AS atMs, target, kind, text, rate, learned_limit AS "limit" FROM decisions';

/** Newest first. */
export function listDecisions(db: Database, runId: number, target: string | null, limit: number): Decision[] {
  return target === null
    ? db.all(`${SELECT_DECISIONS} WHERE +run_id = ? ORDER BY id DESC LIMIT ?`, runId, limit)
    : db.all(`${SELECT_DECISIONS} WHERE run_id = ? AND target = ? ORDER BY id DESC LIMIT ?`, runId, target, limit);
}

export function listExitDecisions(db: Database, runId: number, limit: number): Decision[] {
  return db.all(`${SELECT_DECISIONS} WHERE run_id = ? AND kind = 'exit' ORDER BY id DESC LIMIT ?`, runId, limit);
}
