// What the database keeps of each run: its settings, decisions and figures.
import type { PaceMemory } from '../pacing/limiter.ts';
import { UsageError } from '../protocol/errors.ts';
import type { UrlRow } from '../protocol/rows.ts';
import type { Config } from '../protocol/settings.ts';
import type { VerdictCounts } from '../protocol/verdicts.ts';
import type { Decision, EndReason, RunSummary } from '../protocol/views.ts';
import { RULES_VERSION } from '../settings/resolve.ts';
import type { Database } from './database.ts';
import { trimDecisions } from './decision-trimming.ts';

export interface RunRecord {
  id: number;
  startedAtMs: number;
  activeMs: number;
  /** Null while it is running, and after a crash. */
  endReason: EndReason | null;
  /** Without the seeds, which are rows of the frontier. */
  config: Config;
  demoPort: number | null;
  /** 1 for a run begun by Andante 0.1, which keeps the defaults of that release. */
  rulesVersion: number;
}

export function createRun(db: Database, config: Config, demoPort: number | null): RunRecord {
  const startedAtMs = Date.now();
  const sql = 'INSERT INTO runs (started_at_ms, config, demo_port, rules_version) VALUES (?, ?, ?, ?)';
  const { id } = db.run(sql, startedAtMs, JSON.stringify(config), demoPort, RULES_VERSION);
  return { id, startedAtMs, activeMs: 0, endReason: null, config, demoPort, rulesVersion: RULES_VERSION };
}

export const lastRun = (db: Database): RunRecord | null => readRun(db, db.lastId('runs'));

export function readRun(db: Database, id: number): RunRecord | null {
  const row = db.get<Omit<RunRecord, 'config'> & { config: string }>(
    `SELECT id, started_at_ms AS startedAtMs, active_ms AS activeMs, end_reason AS endReason, config,
       demo_port AS demoPort, rules_version AS rulesVersion FROM runs WHERE id = ?`,
    id,
  );
  try {
    return row ? { ...row, config: JSON.parse(row.config) as Config } : null;
  } catch {
    throw db.damage(`the settings of run ${id} cannot be read`);
  }
}

/** The last that ended by itself with something saved. */
export function lastFinishedRun(db: Database): number | null {
  const sql = `SELECT id FROM runs WHERE end_reason NOT IN ('stopped', 'crashed')
    AND EXISTS (SELECT 1 FROM tallies WHERE run_id = runs.id AND tally ->> 'saved' > 0) ORDER BY id DESC LIMIT 1`;
  return db.get<{ id: number }>(sql)?.id ?? null;
}

export function saveProgress(db: Database, runId: number, activeMs: number, endReason: EndReason | null): void {
  db.run('UPDATE runs SET active_ms = ?, end_reason = ? WHERE id = ?', Math.round(activeMs), endReason, runId);
}

export function saveConfig(db: Database, runId: number, config: Config): void {
  db.run('UPDATE runs SET config = ? WHERE id = ?', JSON.stringify(config), runId);
}

export function saveDecision(db: Database, runId: number, { atMs, target, kind, text, rate, limit }: Decision): void {
  const { id } = db.run(
    'INSERT INTO decisions (run_id, at_ms, target, kind, text, rate, learned_limit) VALUES (?, ?, ?, ?, ?, ?, ?)',
    ...[runId, Math.round(atMs), target, kind, text, rate, limit],
  );
  trimDecisions(db, runId, target, id);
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

/** Those that are parked for `keptReason` stay so. */
export function unparkStoredTargets(db: Database, keptReason = ''): void {
  const sql = `UPDATE pace_memories SET memory = json_remove(memory, '$.parkedReason')
    WHERE memory LIKE '%parkedReason%' AND memory ->> '$.parkedReason' != ?`;
  db.run(sql, keptReason);
}

export function addTrapCount(db: Database, runId: number, { pattern, reason, count }: RunSummary['traps'][0]): void {
  const sql = 'INSERT INTO traps VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count';
  db.run(sql, runId, pattern, reason, count);
}

/** Whether a seed's host was private when it was first resolved. The first call for a host decides that. */
export function wasSeedHostPrivate(db: Database, runId: number, host: string, isPrivateNow: boolean): boolean {
  const sql = 'SELECT was_private AS flag FROM seed_hosts WHERE run_id = ? AND host = ?';
  const known = db.get<{ flag: number }>(sql, runId, host);
  if (!known) db.run('INSERT INTO seed_hosts VALUES (?, ?, ?)', runId, host, Number(isPrivateNow));
  return known ? known.flag === 1 : isPrivateNow;
}

export function hasUsedHttps(db: Database, runId: number, target: string): boolean {
  const sql = `SELECT 1 FROM robots WHERE run_id = ? AND target = ? AND origin LIKE 'https:%'`;
  return db.get(sql, runId, target) !== undefined;
}

export function listRuns(db: Database): { id: number; startedAtMs: number }[] {
  return db.all('SELECT id, started_at_ms AS startedAtMs FROM runs ORDER BY id');
}

export function lastTwoRuns(db: Database): [before: number, after: number] {
  const [after, before] = listRuns(db).reverse();
  if (before && after) return [before.id, after.id];
  throw new Error(`This collection has ${after ? 'only one run' : 'no runs'}. Crawl into it again, then compare.`);
}

export function requireRunId(db: Database, run: number): void {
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

/** One target's figures for one run. */
export interface Counts {
  verdicts: VerdictCounts;
  saved: number;
  /** Of those saved, the images, videos, sounds and fonts that were linked as pages. */
  savedMedia?: number;
  bytes: number;
  pagesTried: number;
  /** The most requests sent within any 1,000 ms. Andante 0.1 counted by seconds of the clock. */
  peakPerSecond?: number;
  /** The URLs that robots.txt kept it from, once the run's list of URLs is no longer kept. */
  disallowed?: number;
}

export function readTallies(db: Database, runId: number): Map<string, Counts> {
  const rows = db.all<{ target: string; tally: string }>('SELECT target, tally FROM tallies WHERE run_id = ?', runId);
  return new Map(rows.map(({ target, tally }) => [target, JSON.parse(tally) as Counts]));
}

export function readTally(db: Database, runId: number, target: string): Counts | undefined {
  const row = db.get<{ tally: string }>('SELECT tally FROM tallies WHERE run_id = ? AND target = ?', runId, target);
  return row && (JSON.parse(row.tally) as Counts);
}

export function saveTally(db: Database, runId: number, target: string, counts: Counts): void {
  db.run('INSERT OR REPLACE INTO tallies VALUES (?, ?, ?)', runId, target, JSON.stringify(counts));
}

/** One exit's figures for one run. */
export interface ExitTally {
  address: string;
  country: string | null;
  verdicts: VerdictCounts;
  failures: number;
  bytes: number;
  latencyMs: number | null;
  /** The last price that it had, so that what it cost still counts once it is removed. */
  pricePerGb: number | null;
  /** Why it failed, if it did when it was last tried. */
  downCause?: string;
}

export function readExitTallies(db: Database, runId: number): Map<string, ExitTally> {
  const rows = db.all<{ exit: string; tally: string }>('SELECT exit, tally FROM exit_tallies WHERE run_id = ?', runId);
  return new Map(rows.map(({ exit, tally }) => [exit, JSON.parse(tally) as ExitTally]));
}

export function saveExitTally(db: Database, runId: number, label: string, tally: ExitTally): void {
  db.run('INSERT OR REPLACE INTO exit_tallies VALUES (?, ?, ?)', runId, label, JSON.stringify(tally));
}

// The queries below are behind a run's summary. Each uses a small index, so that none grows with the queues.

/** The size of all WARC files, as far as they are indexed. */
export function indexedBytes(db: Database): number {
  return db.get<{ bytes: number }>('SELECT total(indexed_bytes) AS bytes FROM files')?.bytes ?? 0;
}

/** A seed that only redirects has not been fetched until its destination has. */
export function hasFetchedSeed(db: Database, runId: number): boolean {
  const sql = `SELECT 1 FROM urls INDEXED BY urls_seeds WHERE run_id = ? AND is_seed = 1
    AND (reread = 1 OR state = 'done' AND coalesce(reason, '') NOT LIKE 'Redirects to %') LIMIT 1`;
  return db.get(sql, runId) !== undefined;
}

export const UNFETCHED_SEEDS_LISTED = 100;

/** The first that were skipped, or wait for robots.txt. */
export function unfetchedSeeds(db: Database, runId: number): Pick<UrlRow, 'url' | 'target' | 'state' | 'reason'>[] {
  const sql = `SELECT url, target, state, reason FROM urls INDEXED BY urls_skipped_seeds
    WHERE run_id = ?1 AND is_seed = 1 AND state = 'skipped'
    UNION ALL SELECT url, target, state, reason FROM urls INDEXED BY urls_by_queue
    WHERE run_id = ?1 AND is_seed = 1 AND state = 'waiting' LIMIT ${UNFETCHED_SEEDS_LISTED}`;
  return db.all(sql, runId);
}

/** Every target that may be parked, without a look at the thousands that cannot be. */
export function possiblyParkedTargets(db: Database, runId: number): string[] {
  const sql = `SELECT target FROM pace_memories WHERE memory LIKE '%parkedReason%' OR memory LIKE '%"hold"%'
    UNION SELECT target FROM urls INDEXED BY urls_robots WHERE run_id = ? AND state = 'retrying' AND errand != ''`;
  return db.all<{ target: string }>(sql, runId).map(({ target }) => target);
}
