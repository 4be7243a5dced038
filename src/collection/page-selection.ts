import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Recipe } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { compileUrlPattern, type UrlPattern } from '../settings/pattern.ts';
import { capturesByIds, goodPageSql } from './capture-index.ts';
import { checkExitFilter, exitFilterSql } from './capture-queries.ts';
import type { Database } from './database.ts';

const WINDOW_IDS = 5000;

/** A good page within the pattern, dates, exit and country. It is not chosen when a newer capture supersedes it. */
interface MatchingPage {
  id: number;
  run: number | null;
  url: string;
  isChosen: 0 | 1;
}

/** Each URL's newest good page, or all of them, as of now: what a crawl adds later is left out. */
export class PageSelection {
  private readonly pattern: UrlPattern | null;
  private readonly lastId: number;

  constructor(
    private readonly db: Database,
    private readonly scope: Partial<Omit<Recipe, 'fields'>>,
    private readonly types: 'html' | 'any',
  ) {
    if ((scope.fromMs ?? -Infinity) > (scope.toMs ?? Infinity)) {
      throw new UsageError('The date range ends before it starts. Swap "from" and "to".');
    }
    checkExitFilter(db, scope);
    this.pattern = scope.match ? compileUrlPattern(scope.match) : null;
    this.lastId = db.lastId('captures');
  }

  /** Oldest first, a window of ids at a time, so that no query is long however few captures match. */
  async *matching(signal?: AbortSignal): AsyncGenerator<MatchingPage[]> {
    const { db, scope, lastId } = this;
    const [fromMs, toMs] = [scope.fromMs ?? Number.MIN_SAFE_INTEGER, scope.toMs ?? Number.MAX_SAFE_INTEGER];
    const isWanted = (alias: string): string =>
      this.types === 'html' ? `${goodPageSql(alias)} AND ${alias}.mime LIKE '%html%'` : goodPageSql(alias);
    const [own, newer] = [exitFilterSql(scope), exitFilterSql(scope, 'n')];
    const isNewest = `NOT EXISTS (SELECT 1 FROM captures n WHERE n.url = c.url AND n.time_ms BETWEEN c.time_ms AND ?
      AND (n.time_ms > c.time_ms OR n.id > c.id) AND n.id <= ? AND ${isWanted('n')} AND ${newer.where})`;
    const sql = `SELECT id, run_id AS run, url, CASE WHEN ? THEN 1 ELSE ${isNewest} END AS isChosen FROM captures c
      WHERE ${isWanted('c')} AND time_ms BETWEEN ? AND ? AND ${own.where} AND id > ? AND id <= ? ORDER BY id`;
    const values = [scope.allCaptures ? 1 : 0, toMs, lastId, ...newer.values, fromMs, toMs, ...own.values];
    for (let afterId = 0; afterId < lastId; afterId += WINDOW_IDS) {
      signal?.throwIfAborted();
      const rows = db.all<MatchingPage>(sql, ...values, afterId, Math.min(lastId, afterId + WINDOW_IDS));
      yield rows.filter(({ url }) => this.pattern?.test(url) ?? true);
      await nextTurn();
    }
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
