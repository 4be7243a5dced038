// The audit's evidence. Each query reads an index or a bounded sample, so that none grows with the queues.
import type { UrlFlag } from '../protocol/families.ts';
import type { Config } from '../protocol/settings.ts';
import type { UrlKind, UrlState } from '../protocol/url.ts';
import { UrlQueries } from './urls.ts';

const SAMPLE_ROWS = 10_000;
/** A large run is sampled in stretches of neighbouring rows, which cost few reads from the disk. */
const STRETCHES = 200;
const FIRST_ROWS = 2000;

export interface AuditedUrl {
  url: string;
  target: string;
  kind: UrlKind;
  state: UrlState;
  reason: string | null;
  flag: UrlFlag | null;
  isSeed: number;
  referrer: string | null;
  referrerKind: UrlKind | null;
}

/** Some of a run's URLs. Each stands for `weight` like it, which is 1 when all are here. */
export class Sample {
  constructor(
    readonly rows: AuditedUrl[],
    readonly weight = 1,
  ) {}

  get count(): number {
    return Math.round(this.rows.length * this.weight);
  }

  where(test: (row: AuditedUrl) => unknown): Sample {
    return new Sample(this.rows.filter(test), this.weight);
  }

  /** The largest first. Rows whose key is null are left out. */
  groups(keyOf: (row: AuditedUrl) => string | null): [key: string, sample: Sample][] {
    const groups = new Map<string, Sample>();
    for (const row of this.rows) {
      const key = keyOf(row);
      if (key !== null && !groups.get(key)?.rows.push(row)) groups.set(key, new Sample([row], this.weight));
    }
    return [...groups].sort(([, a], [, b]) => b.rows.length - a.rows.length);
  }
}

/** One run's URLs as the audit reads them. It keeps what it has read, so each audit makes its own. */
export class AuditQueries extends UrlQueries {
  private readonly samples = new Map<UrlState, Sample>();
  private spreadRows: AuditedUrl[] | undefined;

  inState(state: UrlState): Sample {
    const known = this.samples.get(state);
    if (known) return known;
    const total = this.countByState()[state] ?? 0;
    const first = (): AuditedUrl[] => this.select('urls_by_queue', 'u.state = ?', SAMPLE_ROWS, state);
    const spread = total > SAMPLE_ROWS ? this.spread().filter((row) => row.state === state) : [];
    const rows = spread.length > 0 ? spread : first();
    const sample = new Sample(rows, total > SAMPLE_ROWS ? total / Math.max(1, rows.length) : 1);
    this.samples.set(state, sample);
    return sample;
  }

  flagged(flag: UrlFlag): Sample {
    return this.firstOf('urls_by_flag', 'u.flag = ?', flag);
  }

  /** The first seeds, with those that they redirect to. */
  seeds(): Sample {
    return new Sample(this.select('urls_seeds', 'u.is_seed = 1', FIRST_ROWS));
  }

  skippedSeeds(): Sample {
    return this.firstOf('urls_skipped_seeds', `u.is_seed = 1 AND u.state = 'skipped'`);
  }

  /** The sum of the targets' tallies, or one target's. */
  savedPages(target: string | null = null): number {
    const sql = `SELECT total(tally ->> 'saved') AS saved FROM tallies WHERE run_id = ?`;
    const row =
      target === null
        ? this.db.get<{ saved: number }>(sql, this.runId)
        : this.db.get<{ saved: number }>(`${sql} AND target = ?`, this.runId, target);
    return row?.saved ?? 0;
  }

  stateOf(url: string): UrlState | undefined {
    const sql = `SELECT state FROM urls WHERE run_id = ? AND url = ? AND errand = ''`;
    return this.db.get<{ state: UrlState }>(sql, this.runId, url)?.state;
  }

  newestCapture(url: string): { mime: string; title: string | null; digest: string | null } | undefined {
    const sql = `SELECT mime, title, digest FROM captures WHERE url = ? AND method = 'GET' ORDER BY time_ms DESC LIMIT 1`;
    return this.db.get(sql, url);
  }

  /** The targets that are parked for a reason that begins so. */
  parkedFor(start: string): { target: string; reason: string }[] {
    const sql = `SELECT target, memory ->> 'parkedReason' AS reason FROM pace_memories WHERE instr(memory, ?1) > 0 AND instr(memory ->> 'parkedReason', ?1) = 1`;
    return this.db.all(sql, start);
  }

  /** The run before this one, unless it chose its URLs by another version's rules. */
  previousRun(): { id: number; config: Config; urls: AuditQueries } | null {
    const sql = `SELECT id, config, rules_version = (SELECT rules_version FROM runs WHERE id = ?1) AS isAlike
      FROM runs WHERE id < ?1 ORDER BY id DESC LIMIT 1`;
    const row = this.db.get<{ id: number; config: string; isAlike: number }>(sql, this.runId);
    if (!row?.isAlike) return null;
    return { id: row.id, config: JSON.parse(row.config) as Config, urls: new AuditQueries(this.db, row.id) };
  }

  /** The first rows in a partial index, which is counted without a look at the table. */
  private firstOf(index: string, where: string, ...values: string[]): Sample {
    const rows = this.select(index, where, FIRST_ROWS, ...values);
    if (rows.length < FIRST_ROWS) return new Sample(rows);
    const sql = `SELECT count(*) AS count FROM urls u INDEXED BY ${index} WHERE u.run_id = ? AND ${where}`;
    return new Sample(rows, (this.db.get<{ count: number }>(sql, this.runId, ...values)?.count ?? 0) / rows.length);
  }

  /** Rows from all over the run, whose ids run from its first seed to the next run's. */
  private spread(): AuditedUrl[] {
    if (this.spreadRows) return this.spreadRows;
    const firstSeed = (run: string): string =>
      `(SELECT id FROM urls INDEXED BY urls_seeds WHERE run_id ${run} AND is_seed = 1 ORDER BY run_id, id LIMIT 1)`;
    const sql = `SELECT coalesce(${firstSeed('= ?1')}, 0) AS first,
      coalesce(${firstSeed('> ?1')}, (SELECT max(id) FROM urls)) AS last`;
    const { first = 0, last = 0 } = this.db.get<{ first: number; last: number }>(sql, this.runId) ?? {};
    const step = Math.ceil((last - first + 1) / STRETCHES);
    const length = Math.min(step, SAMPLE_ROWS / STRETCHES);
    this.spreadRows = Array.from({ length: STRETCHES }, (_, index) => first + index * step).flatMap((from) =>
      this.select(null, 'u.id >= ? AND u.id < ?', length, from, from + length),
    );
    return this.spreadRows;
  }

  private select(index: string | null, where: string, limit: number, ...values: (string | number)[]): AuditedUrl[] {
    const sql = `SELECT u.url, u.target, u.kind, u.state, u.reason, u.flag, u.is_seed AS isSeed, r.url AS referrer,
      r.kind AS referrerKind FROM urls u ${index ? `INDEXED BY ${index}` : 'NOT INDEXED'}
      LEFT JOIN urls r ON r.id = u.referrer_id WHERE u.run_id = ? AND u.errand = '' AND ${where} LIMIT ?`;
    return this.db.all(sql, this.runId, ...values, limit);
  }
}
