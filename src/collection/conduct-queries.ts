// What a report says of a run's conduct towards one target, apart from its periods.
import type { Decision } from '../protocol/views.ts';
import type { Database } from './database.ts';
import { countDecisions, IS_PAUSE } from './decision-trimming.ts';

export type LoggedEvent = Pick<Decision, 'atMs' | 'kind' | 'text'>;

const OF_TARGET = 'WHERE run_id = ? AND target = ?';

export class ConductQueries {
  private readonly key: [runId: number, target: string];

  constructor(
    private readonly db: Database,
    runId: number,
    target: string,
  ) {
    this.key = [runId, target];
  }

  /** The URLs that robots.txt has kept the run from. */
  leftAlone(): number {
    return this.count(`urls ${OF_TARGET} AND state = 'skipped' AND reason LIKE 'robots.txt says%'`);
  }

  slowdowns(): number {
    return countDecisions(this.db, ...this.key, 'slowdown');
  }

  retryAfters(): number {
    return countDecisions(this.db, ...this.key, 'retry-after');
  }

  hasSwitchedRobots(): boolean {
    return countDecisions(this.db, ...this.key, 'robots-switch') > 0;
  }

  /** Oldest first. */
  events(kinds: Decision['kind'][], limit: number): LoggedEvent[] {
    const sql = `SELECT at_ms AS atMs, kind, text FROM decisions ${OF_TARGET}
      AND kind IN (SELECT value FROM json_each(?)) ORDER BY id LIMIT ?`;
    return this.db.all(sql, ...this.key, JSON.stringify(kinds), limit);
  }

  robotsFiles(): { origin: string; fetchedAtMs: number; body: Buffer }[] {
    const sql = `SELECT origin, fetched_at_ms AS fetchedAtMs, body FROM robots ${OF_TARGET}`;
    const rows = this.db.all<{ origin: string; fetchedAtMs: number; body: string }>(sql, ...this.key);
    return rows.map((row) => ({ ...row, body: Buffer.from(row.body, 'latin1') }));
  }

  captures(): Iterable<{ url: string; timeMs: number }> {
    const sql = `SELECT id, url, time_ms AS timeMs FROM captures ${OF_TARGET} AND kind != 'robots'`;
    return this.db.each<{ id: number; url: string; timeMs: number }>(sql, ...this.key);
  }

  /** About `count` captures, evenly spread, with the first and the last. */
  sampleIds(count: number): number[] {
    const sql = `SELECT id FROM (SELECT id, row_number() OVER (ORDER BY id) AS place, count(*) OVER () AS total
      FROM captures ${OF_TARGET}) WHERE (place - 1) % (total / ${count} + 1) = 0 OR place = total`;
    return this.db.all<{ id: number }>(sql, ...this.key).map(({ id }) => id);
  }

  /** The most archived requests that began within any 1,000 ms. */
  peakPerSecond(): number {
    return this.count(`captures ${OF_TARGET}`, 'OVER (ORDER BY time_ms RANGE 999 PRECEDING)');
  }

  private count(from: string, window = ''): number {
    const sql = `SELECT max(count) AS count FROM (SELECT count(*) ${window} AS count FROM ${from})`;
    return this.db.get<{ count: number | null }>(sql, ...this.key)?.count ?? 0;
  }
}

/** The pauses, resumes and changes that were for all targets, oldest first. */
export function runEvents(db: Database, runId: number, limit: number): LoggedEvent[] {
  const sql = `SELECT at_ms AS atMs, kind, text FROM decisions WHERE run_id = ? AND target IS NULL
    AND (kind IN ('user', 'run') OR ${IS_PAUSE}) ORDER BY id LIMIT ?`;
  return db.all(sql, runId, limit);
}

/** False once a run's list of URLs has been deleted. */
export function hasUrls(db: Database, runId: number): boolean {
  return db.get('SELECT 1 FROM urls WHERE run_id = ? LIMIT 1', runId) !== undefined;
}
