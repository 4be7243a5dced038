// A recipe tried on a sample of its pages, for the window.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { capturesByIds } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { PageSelection } from '../../collection/page-selection.ts';
import type { ExtractedRow, Recipe } from '../../protocol/analysis.ts';
import type { Output } from '../../protocol/requests.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { ExtractedPage } from './extract-rows.ts';
import { ExtractPool } from './pool.ts';
import { selectPages } from './run.ts';
import { RowTally } from './tally.ts';

const MAX_ROWS_PER_PAGE = 100;
const MAX_SAMPLED_RUNS = 12;
const MAX_SAMPLED_PAGES = 144;
const MAX_PAGES_PER_RUN = 48;

/** Ids spread evenly over a sequence whose length is not known beforehand. */
class EvenSample {
  private ids: number[] = [];
  private stride = 1;
  private seen = 0;

  constructor(private readonly capacity: number) {}

  offer(id: number): void {
    if (this.seen++ % this.stride === 0) this.ids.push(id);
    if (this.ids.length < this.capacity * 2) return;
    this.ids = this.ids.filter((_, index) => index % 2 === 0);
    this.stride *= 2;
  }

  take(count = this.capacity): number[] {
    const length = Math.min(count, this.ids.length);
    return Array.from({ length }, (_, index) => this.ids[Math.floor((index * this.ids.length) / length)] as number);
  }
}

interface PageSample {
  key: string;
  total: number;
  shownIds: number[];
  sampledIds: number[];
}

/** Fields are edited far more often than what selects the pages, and only that needs a new sample. */
const lastSamples = new WeakMap<Collection, Record<string, PageSample>>();

async function samplePages(
  collection: Collection,
  recipe: Recipe,
  types: PageSelection['types'],
  limit: number,
): Promise<PageSample> {
  const { db } = collection;
  const { fields: _fields, each: _each, ...selecting } = recipe;
  const key = JSON.stringify([selecting, limit, db.revision()]);
  const last = lastSamples.get(collection)?.[types];
  if (last?.key === key) return last;

  const shown = new EvenSample(Math.max(1, limit));
  const byRun = new Map<number, EvenSample>();
  let total = 0;
  for await (const window of new PageSelection(db, recipe, types).matching()) {
    for (const { id, run, isChosen } of window) {
      const sample = byRun.get(run ?? 0) ?? new EvenSample(MAX_PAGES_PER_RUN);
      byRun.set(run ?? 0, sample);
      sample.offer(id);
      if (isChosen) shown.offer(id);
      total += isChosen;
    }
  }
  const runs = [...byRun].sort(([a], [b]) => a - b).slice(-MAX_SAMPLED_RUNS);
  const pagesPerRun = Math.min(MAX_PAGES_PER_RUN, Math.floor(MAX_SAMPLED_PAGES / runs.length));
  const sampledIds = runs.flatMap(([, sample]) => sample.take(pagesPerRun));
  const result = { key, total, shownIds: shown.take(limit), sampledIds };
  lastSamples.set(collection, { ...lastSamples.get(collection), [types]: result });
  return result;
}

function previewRows({ id, url, timeMs }: CaptureRow, page: ExtractedPage, fieldCount: number): ExtractedRow[] {
  const { error, warning, unreadable } = page;
  const rows = error === null ? page.rows.slice(0, MAX_ROWS_PER_PAGE) : [Array(fieldCount).fill(null)];
  return rows.map((values, index) => {
    const own = unreadable.filter(({ row }) => row === index).map(({ field, problem }) => ({ field, problem }));
    return { captureId: id, url, timeMs, values, error, warning, unreadable: own.length > 0 ? own : undefined };
  });
}

/**
 * The rows of up to `limit` pages from across the selection, how many pages there are in all, and fill rates from a
 * sample of each run. Superseded captures are sampled too: a selector is seen to have broken only beside a run in which
 * it worked.
 */
export async function previewRecipe(
  collection: Collection,
  recipe: Recipe,
  limit: number,
): Promise<Output<'previewRecipe'>> {
  const { types } = selectPages(collection, recipe);
  // The same pages are offered whatever the recipe reads, so that the one on show stays while the recipe changes.
  const [html, json] = [
    await samplePages(collection, recipe, 'html', limit),
    await samplePages(collection, recipe, 'json', limit),
  ];
  // Counted last, or during a crawl more could be shown than there are.
  const { total, sampledIds } = await samplePages(collection, recipe, types, limit);
  const offeredIds = [...html.shownIds, ...json.shownIds];
  const shownIds = types === 'html' ? html.shownIds : offeredIds;
  const pages = capturesByIds(collection.db, offeredIds).map(({ id, url, timeMs }) => ({ captureId: id, url, timeMs }));
  const rows: ExtractedRow[] = [];
  const [sampled, shown] = [new RowTally(recipe), new RowTally(recipe)];
  await using pool = new ExtractPool(collection.dir, recipe, Infinity);
  for (const capture of capturesByIds(collection.db, [...shownIds, ...sampledIds])) {
    const [page] = (await pool.extract([capture])) as [ExtractedPage];
    if (sampledIds.includes(capture.id)) sampled.add(capture, page);
    if (shownIds.includes(capture.id)) {
      shown.add(capture, page);
      rows.push(...previewRows(capture, page, recipe.fields.length));
    }
    await nextTurn();
  }
  return { rows, pages, read: shownIds.length, total, fill: sampled.result.fill, hints: shown.result.hints };
}
