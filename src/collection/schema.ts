import type { Database } from './database.ts';

/** "Andt", so that another program's database is never mistaken for a collection. */
export const APPLICATION_ID = 0x416e6474;

// A statement that might fail halfway makes SQLite journal every page that it touches, which triples the cost of adding
// a URL. So the counts have no NOT NULL, no index on `urls` calls a function, and the frontier inserts with OR FAIL.
const countUrl = (row: string, change: number): string => `
  INSERT INTO url_counts VALUES (${row}.run_id, ${row}.target, ${row}.state, ${change})
  ON CONFLICT DO UPDATE SET count = count + ${change};
  INSERT INTO url_totals VALUES (${row}.run_id, ${row}.state, ${change}) ON CONFLICT DO UPDATE SET count = count + ${change};`;

const isQueued = (row: string): string =>
  `(${row}.state = 'queued' OR ${row}.state = 'waiting' OR ${row}.state = 'retrying')`;
const isHeld = (row: string): string =>
  `(${row}.state = 'skipped' AND ${row}.reason >= 'Held: ' AND ${row}.reason < 'Held:!')`;
const countInFamily = (row: string, sign: string): string => `
  INSERT INTO family_counts SELECT ${row}.run_id, ${row}.family, ${sign}${isQueued(row)}, ${sign}${isHeld(row)}
  WHERE ${row}.family IS NOT NULL ON CONFLICT DO UPDATE SET queued = queued + excluded.queued, held = held + excluded.held;`;

const isGivenSeed = (row: string): string => `${row}.is_seed = 1 AND ${row}.referrer_id IS NULL`;
export const originSql = (url: string): string => `substr(${url}, 1, instr(substr(${url}, 9), '/') + 7)`;
const NOTE_SEED_ORIGIN = `
  INSERT INTO seed_origins (run_id, origin) SELECT new.run_id, ${originSql('new.url')} WHERE ${isGivenSeed('new')} ON CONFLICT DO NOTHING;`;

/** Step N turns format N - 1 into format N. A released step never changes. */
export const MIGRATIONS: string[] = [
  `
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  started_at_ms INTEGER NOT NULL,
  active_ms INTEGER NOT NULL DEFAULT 0,
  end_reason TEXT,
  config TEXT NOT NULL,
  demo_port INTEGER
);
CREATE TABLE pace_memories (target TEXT PRIMARY KEY, memory TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE tallies (run_id INTEGER, target TEXT, tally TEXT NOT NULL, PRIMARY KEY (run_id, target)) WITHOUT ROWID;
CREATE TABLE exit_tallies (run_id INTEGER, exit TEXT, tally TEXT NOT NULL, PRIMARY KEY (run_id, exit)) WITHOUT ROWID;
CREATE TABLE seed_hosts (run_id INTEGER, host TEXT, was_private INTEGER NOT NULL, PRIMARY KEY (run_id, host)) WITHOUT ROWID;
CREATE TABLE robots (
  run_id INTEGER, origin TEXT, target TEXT NOT NULL, fetched_at_ms INTEGER NOT NULL, status INTEGER,
  body TEXT NOT NULL, -- the bytes, as Latin-1
  PRIMARY KEY (run_id, origin)
);
CREATE INDEX robots_by_target ON robots (run_id, target);

CREATE TABLE urls (
  id INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL,
  url TEXT NOT NULL,
  errand TEXT NOT NULL,
  target TEXT NOT NULL,
  kind TEXT NOT NULL,
  state TEXT NOT NULL,
  rank INTEGER NOT NULL,
  position INTEGER NOT NULL, -- the order in a queue, or for a retry the time at which it is due
  depth INTEGER NOT NULL,
  hops INTEGER NOT NULL,
  referrer_id INTEGER,
  is_seed INTEGER NOT NULL,
  attempts INTEGER NOT NULL DEFAULT 0,
  refusals INTEGER NOT NULL DEFAULT 0,
  reread INTEGER NOT NULL DEFAULT 0,
  reason TEXT,
  UNIQUE (run_id, url, errand)
);
CREATE INDEX urls_by_queue ON urls (run_id, state, target, rank, position);
CREATE INDEX urls_seeds ON urls (run_id) WHERE is_seed = 1;
CREATE INDEX urls_seed_origins ON urls (run_id, referrer_id IS NULL, url) WHERE is_seed = 1;
CREATE INDEX urls_skipped_seeds ON urls (run_id) WHERE is_seed = 1 AND state = 'skipped';
CREATE INDEX urls_robots ON urls (run_id, state, target) WHERE errand != '';
CREATE TABLE url_totals (run_id INTEGER, state TEXT, count INTEGER, PRIMARY KEY (run_id, state)) WITHOUT ROWID;
CREATE TABLE url_counts (
  run_id INTEGER, target TEXT, state TEXT, count INTEGER, PRIMARY KEY (run_id, target, state)
) WITHOUT ROWID;
CREATE TRIGGER url_added AFTER INSERT ON urls WHEN new.errand = '' BEGIN ${countUrl('new', 1)} END;
CREATE TRIGGER url_removed AFTER DELETE ON urls WHEN old.errand = '' BEGIN ${countUrl('old', -1)} END;
CREATE TRIGGER url_moved AFTER UPDATE OF state, target ON urls
  WHEN new.errand = '' AND (old.state != new.state OR old.target != new.target)
  BEGIN ${countUrl('old', -1)} ${countUrl('new', 1)} END;
CREATE TABLE traps (
  run_id INTEGER, pattern TEXT, reason TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (run_id, pattern)
) WITHOUT ROWID;

CREATE TABLE files (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  run_id INTEGER,
  indexed_bytes INTEGER NOT NULL DEFAULT 0 -- everything before this offset is synced and indexed
);
CREATE TABLE captures (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  run_id INTEGER,
  url TEXT NOT NULL,
  target TEXT NOT NULL,
  kind TEXT NOT NULL,
  time_ms INTEGER NOT NULL,
  status INTEGER NOT NULL,
  verdict TEXT NOT NULL,
  reason TEXT,
  mime TEXT NOT NULL,
  title TEXT,
  bytes INTEGER NOT NULL,
  digest TEXT,
  truncated TEXT,
  latency_ms INTEGER,
  exit TEXT,
  country TEXT COLLATE NOCASE,
  payload_id INTEGER, -- for a revisit, the capture that holds its body; 0 while that is not in the collection
  file_id INTEGER NOT NULL,
  offset INTEGER NOT NULL,
  length INTEGER NOT NULL,
  UNIQUE (file_id, offset)
);
CREATE INDEX captures_by_url ON captures (url, time_ms);
CREATE INDEX captures_by_time ON captures (time_ms);
CREATE INDEX captures_by_target ON captures (target);
CREATE INDEX captures_by_exit ON captures (exit) WHERE exit IS NOT NULL;
CREATE INDEX captures_by_country ON captures (country) WHERE country IS NOT NULL;
CREATE INDEX captures_in_trouble ON captures (verdict) WHERE verdict != 'ok';
CREATE TABLE orphans (capture_id INTEGER PRIMARY KEY, reference TEXT NOT NULL);

CREATE TABLE decisions (
  id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL, at_ms INTEGER NOT NULL, target TEXT, kind TEXT NOT NULL,
  text TEXT NOT NULL, rate REAL, learned_limit REAL
);
CREATE INDEX decisions_by_target ON decisions (run_id, target);
CREATE INDEX decisions_on_exits ON decisions (run_id) WHERE kind = 'exit';
CREATE TABLE history (
  run_id INTEGER, target TEXT, second INTEGER, seconds INTEGER NOT NULL,
  ok INTEGER, redirect INTEGER, throttled INTEGER, challenge INTEGER, blocked INTEGER, suspect INTEGER,
  client_error INTEGER, server_error INTEGER, network_error INTEGER,
  latency_ms REAL, allowed_rate REAL, learned_limit REAL, queued INTEGER, done INTEGER,
  PRIMARY KEY (run_id, target, second)
) WITHOUT ROWID;
CREATE INDEX history_by_age ON history (seconds, second);
`,
  `
ALTER TABLE runs ADD COLUMN rules_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE urls ADD COLUMN family INTEGER; -- null for a URL that no family can hold, such as a seed
ALTER TABLE urls ADD COLUMN deferral INTEGER DEFAULT 0;
ALTER TABLE urls ADD COLUMN flag TEXT;
CREATE INDEX urls_by_family ON urls (family) WHERE family IS NOT NULL;
CREATE INDEX urls_by_flag ON urls (run_id, flag) WHERE flag IS NOT NULL;
CREATE TABLE families (
  run_id INTEGER, id INTEGER, pattern TEXT NOT NULL, target TEXT NOT NULL,
  fetched INTEGER NOT NULL, new INTEGER NOT NULL, barren INTEGER NOT NULL, reason TEXT, PRIMARY KEY (run_id, id)
) WITHOUT ROWID;
CREATE TABLE family_counts (run_id INTEGER, id INTEGER, queued INTEGER, held INTEGER, PRIMARY KEY (run_id, id)) WITHOUT ROWID;
CREATE TRIGGER family_joined AFTER INSERT ON urls WHEN new.family IS NOT NULL BEGIN ${countInFamily('new', '+')} END;
CREATE TRIGGER family_left AFTER DELETE ON urls WHEN old.family IS NOT NULL BEGIN ${countInFamily('old', '-')} END;
CREATE TRIGGER family_changed AFTER UPDATE OF family ON urls WHEN old.family IS NOT new.family
  BEGIN ${countInFamily('old', '-')} ${countInFamily('new', '+')} END;
CREATE TRIGGER family_progressed AFTER UPDATE OF state, reason ON urls WHEN old.family = new.family BEGIN
  UPDATE family_counts SET queued = queued + ${isQueued('new')} - ${isQueued('old')}, held = held + ${isHeld('new')} - ${isHeld('old')}
  WHERE run_id = new.run_id AND id = new.family; END;
`,
  `
ALTER TABLE captures ADD COLUMN method TEXT NOT NULL DEFAULT 'GET';
ALTER TABLE captures ADD COLUMN request_digest TEXT; -- of the archived request's body; null for a GET
UPDATE captures SET method = rtrim(substr(reason, 49), '.'), kind = 'requisite', reason = NULL, verdict = CASE
    WHEN payload_id = 0 THEN 'network-error' WHEN status = 429 THEN 'throttled' WHEN status >= 500 THEN 'server-error'
    WHEN status >= 400 THEN 'client-error' WHEN status >= 300 THEN 'redirect' ELSE 'ok' END
  WHERE verdict != 'ok' AND reason GLOB 'Not the page itself: the answer to a request by *';
CREATE TABLE rendering_parts (
  part_id INTEGER PRIMARY KEY AUTOINCREMENT,
  page_url TEXT NOT NULL, -- with page_ms, the capture. Its id would change whenever its file is indexed again
  page_ms INTEGER NOT NULL,
  part TEXT NOT NULL,
  document_ms INTEGER NOT NULL,
  dom_digest TEXT,
  dom_title TEXT,
  part_file_id INTEGER NOT NULL,
  part_offset INTEGER NOT NULL,
  part_length INTEGER NOT NULL,
  UNIQUE (page_url, page_ms, part),
  UNIQUE (part_file_id, part_offset)
);
CREATE TABLE periods (
  run_id INTEGER, target TEXT, serial INTEGER, period TEXT NOT NULL, PRIMARY KEY (run_id, target, serial)
) WITHOUT ROWID;
CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN DELETE FROM rendering_parts WHERE part_file_id = old.id; END;

CREATE TABLE seed_origins (
  run_id INTEGER, origin TEXT,
  early_after_id INTEGER, early_last_id INTEGER, -- its seeds that are queued although its robots.txt is yet to be tried
  PRIMARY KEY (run_id, origin)
) WITHOUT ROWID;
INSERT INTO seed_origins (run_id, origin) SELECT DISTINCT run_id, ${originSql('url')} FROM urls WHERE ${isGivenSeed('urls')};
DROP INDEX urls_seed_origins;
CREATE INDEX urls_seed_redirects ON urls (run_id, url) WHERE is_seed = 1 AND referrer_id IS NOT NULL;
CREATE TRIGGER seed_given AFTER UPDATE OF is_seed, referrer_id ON urls WHEN ${isGivenSeed('new')} BEGIN ${NOTE_SEED_ORIGIN} END;
CREATE TABLE bulk_change (is_under_way INTEGER); -- never committed with a row
DROP TRIGGER url_added;
CREATE TRIGGER url_added AFTER INSERT ON urls WHEN new.errand = '' BEGIN ${countUrl('new', 1)} ${NOTE_SEED_ORIGIN} END;
DROP TRIGGER url_moved;
CREATE TRIGGER url_moved AFTER UPDATE OF state, target ON urls
  WHEN new.errand = '' AND (old.state != new.state OR old.target != new.target) AND NOT EXISTS (SELECT 1 FROM bulk_change)
  BEGIN ${countUrl('old', -1)} ${countUrl('new', 1)} END;
CREATE TABLE sweeps (run_id INTEGER, type TEXT, subject, sweep TEXT NOT NULL, UNIQUE (run_id, type, subject));
CREATE TABLE dropped_decisions (
  run_id INTEGER, target TEXT, topic TEXT, count INTEGER NOT NULL, PRIMARY KEY (run_id, target, topic)
) WITHOUT ROWID;
`,
];

export function formatVersion(db: Database): number {
  return db.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
}

/** Each step commits with its version number, so a kill midway leaves a whole older format. */
export function migrate(db: Database, steps: string[] = MIGRATIONS): void {
  for (let format = formatVersion(db); format < steps.length; format++) {
    db.durably(() => {
      db.exec(steps[format] as string);
      db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${format + 1}`);
    });
  }
}

const JSON_COLUMNS = {
  meta: 'value',
  runs: 'config',
  pace_memories: 'memory',
  tallies: 'tally',
  exit_tallies: 'tally',
  periods: 'period',
  sweeps: 'sweep',
  orphans: 'reference',
};

/** Throws a DamagedDatabaseError, also for a changed byte inside a value, which SQLite's own check passes. */
export function checkDatabase(db: Database): void {
  db.checkIntegrity();
  for (const [table, column] of Object.entries(JSON_COLUMNS))
    if (db.get(`SELECT 1 FROM ${table} WHERE NOT json_valid(${column}) LIMIT 1`))
      throw db.damage(`${table} cannot be read`);
}
