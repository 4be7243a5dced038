// A collection's watch: its settings, its history and the alerts that wait to be sent. It has a database of its own,
// since no WARC file can bring it back, and since it is edited while a crawl holds the writer's lock.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Channel, Check, Delivery, WatchSettings } from '../protocol/watch.ts';
import { Database } from './database.ts';
import type { Checkpoint } from './page-selection.ts';

export const WATCH_NAME = 'watch.sqlite';
export const WATCH_LOCK_NAME = 'watch.lock';
/** Older ones stay only while an alert of theirs waits. */
const KEPT_CHECKS = 1000;
const FORMAT = 1;

const SCHEMA = `
CREATE TABLE IF NOT EXISTS watch (id INTEGER PRIMARY KEY CHECK (id = 1), state TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS checks (
  id INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, run INTEGER, compared_with INTEGER, outcome TEXT NOT NULL,
  text TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS deliveries (
  id INTEGER PRIMARY KEY, check_id INTEGER NOT NULL, alert_id TEXT NOT NULL, channel TEXT NOT NULL,
  state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, due_at_ms INTEGER NOT NULL, error TEXT,
  alert TEXT -- null once it no longer waits, so that no page's text outlives the page's deletion
);
CREATE INDEX IF NOT EXISTS deliveries_by_check ON deliveries (check_id);
CREATE INDEX IF NOT EXISTS deliveries_waiting ON deliveries (channel) WHERE state = 'waiting';
PRAGMA user_version = ${FORMAT}`;

export interface WatchState {
  settings: WatchSettings;
  isOn: boolean;
  /** Where the collection was when the watch was last saved. */
  folder: string;
  dueAtMs: number;
  /** The user has asked for a run, whatever the hour. */
  isRequested: boolean;
  pendingRun: number | null;
  baselineRun: number | null;
  /** At the baseline or before it, so that a comparison does not read all the runs. */
  checkpoint?: Checkpoint;
  /** The last run whose frontier has been trimmed. */
  trimmedRun: number;
}

export interface WaitingDelivery<Alert> {
  id: number;
  attempts: number;
  alert: Alert;
}

export const hasWatch = (dir: string): boolean => existsSync(join(dir, WATCH_NAME));

export class WatchStore {
  private readonly db: Database;

  /** Makes the file if need be. */
  constructor(dir: string) {
    const path = join(dir, WATCH_NAME);
    if (!existsSync(path)) writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    this.db = new Database(path, false, 'Delete it, and set up the watch again.');
    try {
      this.db.exec('PRAGMA busy_timeout = 10000; PRAGMA secure_delete = ON');
      const format = this.db.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
      if (format > FORMAT) throw new Error(`${path} was written by a newer Andante. Upgrade; nothing was changed.`);
      if (format === 0) this.db.transaction(() => this.db.exec(SCHEMA));
    } catch (error) {
      this.db.close();
      throw error;
    }
  }

  read(): WatchState | null {
    const row = this.db.get<{ state: string }>('SELECT state FROM watch');
    return row ? (JSON.parse(row.state) as WatchState) : null;
  }

  /** `change` sees what other processes have written. */
  write(change: (state: WatchState | null) => WatchState | null): void {
    this.db.transaction(() => {
      const state = change(this.read());
      if (state) this.db.run('INSERT OR REPLACE INTO watch VALUES (1, ?)', JSON.stringify(state));
    });
  }

  update(change: Partial<WatchState>): void {
    this.write((state) => state && { ...state, ...change });
  }

  /** In one transaction, so that a kill neither loses a run's alerts nor makes them twice. */
  record(
    { atMs, run, comparedWith, outcome, text }: Omit<Check, 'deliveries'>,
    alerts: { id: string }[],
    channels: Channel[],
    change: Partial<WatchState>,
  ): void {
    const { db } = this;
    db.transaction(() => {
      const values = [Math.round(atMs), run, comparedWith, outcome, text];
      const { id } = db.run('INSERT INTO checks VALUES (NULL, ?, ?, ?, ?, ?)', ...values);
      const sql = `INSERT INTO deliveries (check_id, alert_id, channel, state, due_at_ms, alert) VALUES (?, ?, ?, 'waiting', 0, ?)`;
      for (const alert of alerts)
        for (const channel of channels) db.run(sql, id, alert.id, channel, JSON.stringify(alert));
      const isOld = `id <= ? AND id NOT IN (SELECT check_id FROM deliveries WHERE state = 'waiting')`;
      db.run(`DELETE FROM deliveries WHERE check_id IN (SELECT id FROM checks WHERE ${isOld})`, id - KEPT_CHECKS);
      db.run(`DELETE FROM checks WHERE ${isOld}`, id - KEPT_CHECKS);
      this.update(change);
    });
  }

  /** The newest first. */
  history(limit: number): Check[] {
    const checks = `SELECT id, at_ms AS atMs, run, compared_with AS comparedWith, outcome, text FROM checks ORDER BY id DESC LIMIT ?`;
    const deliveries = 'SELECT alert_id AS alertId, channel, state, attempts, error FROM deliveries WHERE check_id = ?';
    return this.db.all<Omit<Check, 'deliveries'> & { id: number }>(checks, limit).map(({ id, ...check }) => ({
      ...check,
      deliveries: this.db.all<Delivery>(deliveries, id).map((row) => ({ ...row })),
    }));
  }

  /** The runs that the watch has made, after this one. */
  runsAfter(run: number): number[] {
    const sql = 'SELECT DISTINCT run FROM checks WHERE run > ? ORDER BY run';
    return this.db.all<{ run: number }>(sql, run).map((row) => row.run);
  }

  /** The oldest that waits and is due. */
  nextDue<Alert>(channel: Channel, nowMs: number): WaitingDelivery<Alert> | undefined {
    const sql = `SELECT id, attempts, alert FROM deliveries WHERE state = 'waiting' AND channel = ? AND due_at_ms <= ? ORDER BY id LIMIT 1`;
    const row = this.db.get<WaitingDelivery<string>>(sql, channel, nowMs);
    return row && { ...row, alert: JSON.parse(row.alert) as Alert };
  }

  /** False if another process has settled it first. */
  settle(id: number, state: 'sent' | 'abandoned', error: string | null = null): boolean {
    const sql = `UPDATE deliveries SET state = ?, error = ?, attempts = attempts + 1, alert = NULL WHERE id = ? AND state = 'waiting'`;
    return this.db.run(sql, state, error, id).changes > 0;
  }

  postpone(id: number, dueAtMs: number, error: string): void {
    const sql = 'UPDATE deliveries SET attempts = attempts + 1, due_at_ms = ?, error = ? WHERE id = ?';
    this.db.run(sql, Math.round(dueAtMs), error, id);
  }

  /** For when whatever held them up may have been put right. */
  makeAllDue(): void {
    this.db.run(`UPDATE deliveries SET due_at_ms = 0 WHERE state = 'waiting' AND due_at_ms > 0`);
  }

  [Symbol.dispose](): void {
    this.db.close();
  }
}
