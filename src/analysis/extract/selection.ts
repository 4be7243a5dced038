import { setImmediate as breathe } from 'node:timers/promises';
import { requireVantage, vantageSql } from '../../collection/capture-filter.ts';
import { SELECT_CAPTURES } from '../../collection/capture-index.ts';
import type { Database } from '../../collection/database.ts';
import type { Recipe } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { compileUrlPattern, type UrlPattern } from '../../settings/pattern.ts';

const WINDOW_IDS = 5000;

const isGoodPage = (alias: string): string =>
  `${alias}.verdict = 'ok' AND ${alias}.kind = 'page' AND ${alias}.mime LIKE '%html%'`;
const isNewest = (
  among: string,
): string => `NOT EXISTS (SELECT 1 FROM captures n WHERE n.url = c.url AND n.time_ms BETWEEN c.time_ms AND ?
  AND (n.time_ms > c.time_ms OR n.id > c.id) AND n.id <= ? AND ${isGoodPage('n')} AND ${among})`;

/** A good page within a recipe's pattern, dates and vantage point. It is not chosen when a newer capture supersedes it. */
interface Candidate {
  id: number;
  run: number | null;
  url: string;
  isChosen: 0 | 1;
}

export function capturesByIds(db: Database, ids: number[]): CaptureRow[] {
  return db.all(`${SELECT_CAPTURES} WHERE c.id IN (SELECT value FROM json_each(?)) ORDER BY c.id`, JSON.stringify(ids));
}

/** The captures that a recipe covers, as of now: what a crawl adds later is left out. */
export class Selection {
  private readonly pattern: UrlPattern | null;
  private readonly lastId: number;

  constructor(
    private readonly db: Database,
    private readonly recipe: Recipe,
  ) {
    if ((recipe.fromMs ?? -Infinity) > (recipe.toMs ?? Infinity)) {
      throw new UsageError('The date range ends before it starts. Swap "from" and "to".');
    }
    requireVantage(db, recipe);
    this.pattern = recipe.match ? compileUrlPattern(recipe.match) : null;
    this.lastId = db.lastId('captures');
  }

  /** Oldest first, a window of ids at a time, so that no query is long however few captures match. */
  async *candidates(signal?: AbortSignal): AsyncGenerator<Candidate[]> {
    const fromMs = this.recipe.fromMs ?? Number.MIN_SAFE_INTEGER;
    const toMs = this.recipe.toMs ?? Number.MAX_SAFE_INTEGER;
    const [own, newer] = [vantageSql(this.recipe), vantageSql(this.recipe, 'n')];
    const sql = `SELECT id, run_id AS run, url, CASE WHEN ? THEN 1 ELSE ${isNewest(newer.where)} END AS isChosen FROM captures c
      WHERE id > ? AND id <= ? AND ${isGoodPage('c')} AND time_ms BETWEEN ? AND ? AND ${own.where} ORDER BY id`;
    for (let afterId = 0; afterId < this.lastId; afterId += WINDOW_IDS) {
      signal?.throwIfAborted();
      const window = [afterId, Math.min(this.lastId, afterId + WINDOW_IDS), fromMs, toMs];
      const rows = this.db.all<Candidate>(
        sql,
        Number(this.recipe.allCaptures),
        toMs,
        this.lastId,
        ...newer.values,
        ...window,
        ...own.values,
      );
      yield rows.filter(({ url }) => this.pattern?.test(url) ?? true);
      await breathe();
    }
  }

  async count(signal?: AbortSignal): Promise<number> {
    let count = 0;
    for await (const window of this.candidates(signal)) for (const { isChosen } of window) count += isChosen;
    return count;
  }

  async *batches(size: number, signal?: AbortSignal): AsyncGenerator<CaptureRow[]> {
    for await (const window of this.candidates(signal)) {
      const ids = window.filter(({ isChosen }) => isChosen).map(({ id }) => id);
      for (let at = 0; at < ids.length; at += size) yield capturesByIds(this.db, ids.slice(at, at + size));
    }
  }
}
