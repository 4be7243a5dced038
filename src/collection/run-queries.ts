// The queries on runs that the window's lists and the report make.
import { UsageError } from '../protocol/errors.ts';
import type { Database } from './database.ts';

export function listRuns(db: Database): { id: number; startedAtMs: number }[] {
  return db.all('SELECT id, started_at_ms AS startedAtMs FROM runs ORDER BY id');
}

export function requireRun(db: Database, run: number): void {
  if (db.get('SELECT 1 FROM runs WHERE id = ?', run)) return;
  if (db.get('SELECT 1 FROM captures WHERE run_id = ? LIMIT 1', run)) return;
  const last = db.lastId('runs');
  throw new UsageError(
    `There is no run ${run}. ${last ? `The last run is ${last}.` : 'Crawl into the collection first.'}`,
  );
}

/** The robots.txt files that a run read for a target. */
export function listRobotsFiles(
  db: Database,
  runId: number,
  target: string,
  limit: number,
): { origin: string; status: number | null; body: Buffer }[] {
  const sql = 'SELECT origin, status, body FROM robots WHERE run_id = ? AND target = ? LIMIT ?';
  const rows = db.all<{ origin: string; status: number | null; body: string }>(sql, runId, target, limit);
  return rows.map((row) => ({ ...row, body: Buffer.from(row.body, 'latin1') }));
}

/** How often a run held back for one target, and the first of the decisions by which it did. */
export function politenessLog(
  db: Database,
  runId: number,
  target: string,
  maxEvents: number,
): { disallowed: number; slowdowns: number; retryAfters: number; events: { atMs: number; text: string }[] } {
  const ofTarget = 'WHERE run_id = ? AND target = ?';
  const count = (table: string, where: string): number =>
    db.get<{ count: number }>(`SELECT count(*) AS count FROM ${table} ${ofTarget} AND ${where}`, runId, target)
      ?.count ?? 0;
  const eventsSql = `SELECT at_ms AS atMs, text FROM decisions ${ofTarget}
    AND kind IN ('cut', 'hold', 'park', 'user') ORDER BY id LIMIT ?`;
  return {
    disallowed: count('urls', `state = 'skipped' AND reason LIKE 'robots.txt says%'`),
    slowdowns: count('decisions', `kind = 'cut'`),
    retryAfters: count('decisions', `text LIKE '%Retry-After%'`),
    events: db.all(eventsSql, runId, target, maxEvents),
  };
}
