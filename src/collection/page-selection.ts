import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Recipe } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { compileUrlPattern, type UrlPattern } from '../settings/pattern.ts';
import { capturesByIds, goodPageSql } from './capture-index.ts';
import { checkExitFilter, exitFilterSql } from './capture-queries.ts';
import { isUnlinked, lastOutcome } from './comparison-queries.ts';
import type { Database } from './database.ts';
import { goodPdfSql } from './read-capture.ts';
import { requireRunId } from './runs.ts';

const WINDOW_IDS = 5000;
const MAX_OUTCOMES = 20;
const MAX_CARRIED_URLS = 1000;

const htmlSql = (c: string): string => `${goodPageSql(c)} AND ${c}.mime LIKE '%html%'`;
/** What a rendered page asked of an API is a requisite. */
const jsonSql = (c: string): string => `${c}.verdict = 'ok' AND ${c}.mime LIKE '%json%'
  AND ${c}.kind IN ('page', 'requisite') AND ${c}.method IN ('GET', 'POST')`;

/** What can be selected, as conditions on the captures table under an alias. */
const TYPE_SQL = {
  any: goodPageSql,
  html: htmlSql,
  pdf: goodPdfSql,
  json: jsonSql,
  'may-hold-json': (c: string) =>
    `(${htmlSql(c)} OR ${jsonSql(c)} OR ${goodPageSql(c)} AND (${c}.mime = 'text/plain' OR ${c}.mime LIKE '%javascript'))`,
};

/** Lets a selection as of `run`, or a later one, skip the earlier runs: of their pages, only those at `urls` still count. */
export interface Checkpoint {
  run: number;
  urls: string[];
}

export type PageScope = Partial<Omit<Recipe, 'fields'>> & { since?: Checkpoint };
type SavedPage = Pick<CaptureRow, 'id' | 'run' | 'url' | 'timeMs' | 'target' | 'kind' | 'requestDigest'>;

/** A good page within the scope. It is not chosen when a newer capture supersedes it, or it is known to have gone. */
interface MatchingPage extends SavedPage {
  isChosen: 0 | 1;
}

/** Imported captures belong to no run, and count by their time. */
function knownByRunSql(alias: string, run: number | undefined): string {
  if (run === undefined) return '1';
  const number = Math.trunc(run);
  return `coalesce(${alias}.run_id <= ${number}, ${alias}.time_ms <= (SELECT started_at_ms FROM runs WHERE id = ${number}))`;
}

/** Whether a finished run that rendered pages did not make a request that an earlier run's pages made. */
function isNoLongerRequested(db: Database, url: string, requestDigest: string | null, run: number): boolean {
  const sql = `SELECT 1 FROM runs WHERE id = ?1 AND end_reason = 'done'
    AND EXISTS (SELECT 1 FROM files f JOIN rendering_parts ON part_file_id = f.id WHERE f.run_id = ?1)
    AND NOT EXISTS (SELECT 1 FROM captures WHERE url = ?2 AND run_id = ?1 AND request_digest IS ?3)`;
  return db.get(sql, run, url, requestDigest) !== undefined;
}

function firstCaptureFrom(db: Database, run: number): number | null {
  const sql = 'SELECT min(c.id) AS id FROM files f CROSS JOIN captures c ON c.file_id = f.id WHERE f.run_id >= ?';
  return db.get<{ id: number | null }>(sql, run)?.id ?? null;
}

/** Each URL's newest good page, or all of them, as of now: what a crawl adds later is left out. */
export class PageSelection {
  private readonly pattern: UrlPattern | null;
  private readonly lastId: number;
  /** The captures up to this one lie before the checkpoint. */
  private readonly skippedId: number;
  private readonly runsByTarget = new Map<string, number[]>();

  constructor(
    private readonly db: Database,
    private readonly scope: PageScope,
    readonly types: keyof typeof TYPE_SQL,
  ) {
    if ((scope.fromMs ?? -Infinity) > (scope.toMs ?? Infinity)) {
      throw new UsageError('The date range ends before it starts. Swap "from" and "to".');
    }
    checkExitFilter(db, scope);
    if (scope.run !== undefined) requireRunId(db, scope.run);
    this.pattern = scope.match ? compileUrlPattern(scope.match) : null;
    this.lastId = db.lastId('captures');
    const { since, run = 0 } = scope;
    this.skippedId = since && since.run <= run ? (firstCaptureFrom(db, since.run) ?? 1) - 1 : 0;
  }

  /** Oldest first, a window of ids at a time, so that no query is long however few captures match. */
  async *matching(signal?: AbortSignal): AsyncGenerator<MatchingPage[]> {
    const { db, scope, lastId, skippedId } = this;
    const [fromMs, toMs] = [scope.fromMs ?? Number.MIN_SAFE_INTEGER, scope.toMs ?? Number.MAX_SAFE_INTEGER];
    const isWanted = (alias: string): string => `${TYPE_SQL[this.types](alias)} AND ${knownByRunSql(alias, scope.run)}`;
    const [own, newer] = [exitFilterSql(scope), exitFilterSql(scope, 'n')];
    const isNewest = `NOT EXISTS (SELECT 1 FROM captures n WHERE n.url = c.url AND n.time_ms BETWEEN c.time_ms AND ?
      AND (n.time_ms > c.time_ms OR n.id > c.id) AND n.id <= ? AND n.request_digest IS c.request_digest
      AND ${isWanted('n')} AND ${newer.where})`;
    const sql = `SELECT id, run_id AS run, url, time_ms AS timeMs, target, kind, request_digest AS requestDigest,
      CASE WHEN ? THEN 1 ELSE ${isNewest} END AS isChosen FROM captures c
      WHERE ${isWanted('c')} AND time_ms BETWEEN ? AND ? AND ${own.where}`;
    const values = [scope.allCaptures ? 1 : 0, toMs, lastId, ...newer.values, fromMs, toMs, ...own.values];
    const windows: [where: string, ...values: (string | number)[]][] = [];
    if (skippedId > 0)
      windows.push([
        'url IN (SELECT value FROM json_each(?)) AND +id <= ?',
        JSON.stringify(scope.since?.urls),
        skippedId,
      ]);
    for (let afterId = skippedId; afterId < lastId; afterId += WINDOW_IDS)
      windows.push(['id > ? AND id <= ?', afterId, Math.min(lastId, afterId + WINDOW_IDS)]);
    for (const [where, ...bounds] of windows) {
      signal?.throwIfAborted();
      const rows = db.all<MatchingPage>(`${sql} AND ${where} ORDER BY id`, ...values, ...bounds);
      const pages = rows.filter(({ url }) => this.pattern?.test(url) ?? true);
      if (scope.current || scope.run !== undefined) {
        for (const page of pages)
          if (page.isChosen && this.hasSinceGone(page, scope.current ? undefined : scope.run)) page.isChosen = 0;
      }
      yield pages;
      await nextTurn();
    }
  }

  /**
   * Whether the last word on a page, up to a run, is that it is not found or redirects, or that nothing links to it.
   * A refusal, a failure or a run that never reached it says nothing.
   */
  hasSinceGone(page: SavedPage, byRun?: number): boolean {
    const { db } = this;
    const { url, target, requestDigest } = page;
    const exit = exitFilterSql(this.scope);
    const sql = `SELECT run_id AS run, verdict FROM captures c
      WHERE url = ? AND (time_ms, id) > (?, ?) AND id <= ? AND request_digest IS ? AND method IN ('GET', 'POST')
      AND (verdict IN ('ok', 'redirect') OR (verdict = 'client-error' AND (status IN (404, 410) OR reason GLOB 'A soft 404*')))
      AND ${knownByRunSql('c', byRun)} AND ${exit.where} ORDER BY time_ms DESC, id DESC LIMIT ${MAX_OUTCOMES}`;
    const values = [url, page.timeMs, page.id, this.lastId, requestDigest, ...exit.values];
    const last = db
      .all<Pick<CaptureRow, 'run' | 'verdict'>>(sql, ...values)
      // A redirect that ends at a login wall or a holding page is no outcome.
      .find(({ run, verdict }) => verdict !== 'redirect' || run === null || lastOutcome(db, run, url));
    if (last && last.verdict !== 'ok') return true;
    const { run: savedIn } = last ?? page;
    if (savedIn === null) return false;
    return this.runsOf(target).some(
      (run) =>
        run > savedIn &&
        run <= (byRun ?? Infinity) &&
        (page.kind === 'page' ? isUnlinked(db, url, savedIn, run) : isNoLongerRequested(db, url, requestDigest, run)),
    );
  }

  /** Newest first. */
  private runsOf(target: string): number[] {
    const sql = `SELECT DISTINCT run_id AS run FROM captures WHERE target = ? AND id > ? AND run_id IS NOT NULL ORDER BY 1 DESC`;
    const runs =
      this.runsByTarget.get(target) ?? this.db.all<{ run: number }>(sql, target, this.skippedId).map(({ run }) => run);
    this.runsByTarget.set(target, runs);
    return runs;
  }

  async count(signal?: AbortSignal): Promise<number> {
    let count = 0;
    for await (const window of this.matching(signal)) for (const { isChosen } of window) count += isChosen;
    return count;
  }

  async *batches(size: number, signal?: AbortSignal): AsyncGenerator<CaptureRow[]> {
    for await (const window of this.matching(signal)) {
      const ids = window.filter(({ isChosen }) => isChosen).map(({ id }) => id);
      for (let at = 0; at < ids.length; at += size) yield capturesByIds(this.db, ids.slice(at, at + size));
    }
  }
}

/** For a run that has ended. `since` stays if the run left too many pages unread to list them. */
export async function checkpointAt(db: Database, run: number, since?: Checkpoint): Promise<Checkpoint | undefined> {
  const urls = new Set<string>();
  for (const types of ['any', 'json'] as const) {
    for await (const window of new PageSelection(db, { run, since }, types).matching())
      for (const page of window) if (page.isChosen && page.run !== run) urls.add(page.url);
  }
  return urls.size > MAX_CARRIED_URLS ? since : { run, urls: [...urls] };
}
