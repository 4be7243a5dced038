import type { PaceMemory } from '../pacing/limiter.ts';
import type { Config } from '../protocol/settings.ts';
import type { Decision, EndReason, RunSummary } from '../protocol/views.ts';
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
  try {
    return row ? { ...row, config: JSON.parse(row.config) as Config } : null;
  } catch {
    throw db.damage("the last run's settings cannot be read");
  }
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

export function readPaceMemory(db: Database, target: string): PaceMemory {
  const row = db.get<{ memory: string }>('SELECT memory FROM pace_memories WHERE target = ?', target);
  return JSON.parse(row?.memory ?? '{}') as PaceMemory;
}

export function savePaceMemory(db: Database, target: string, memory: PaceMemory): void {
  db.run('INSERT OR REPLACE INTO pace_memories VALUES (?, ?)', target, JSON.stringify(memory));
}

export function unparkStoredTargets(db: Database): void {
  db.run(`UPDATE pace_memories SET memory = json_remove(memory, '$.parkedReason') WHERE memory LIKE '%parkedReason%'`);
}

export function addTrapCount(db: Database, runId: number, { pattern, reason, count }: RunSummary['traps'][0]): void {
  const sql = 'INSERT INTO traps VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count';
  db.run(sql, runId, pattern, reason, count);
}

/** Whether a seed's host was private when it was first resolved. The first call for a host decides that. */
export function wasSeedHostPrivate(db: Database, runId: number, host: string, isPrivateNow: boolean): boolean {
  const known = db.get<{ flag: number }>(
    'SELECT was_private AS flag FROM seed_hosts WHERE run_id = ? AND host = ?',
    runId,
    host,
  );
  if (!known) db.run('INSERT INTO seed_hosts VALUES (?, ?, ?)', runId, host, Number(isPrivateNow));
  return known ? known.flag === 1 : isPrivateNow;
}

export function hasUsedHttps(db: Database, runId: number, target: string): boolean {
  return (
    db.get(`SELECT 1 FROM robots WHERE run_id = ? AND target = ? AND origin LIKE 'https:%'`, runId, target) !==
    undefined
  );
}
