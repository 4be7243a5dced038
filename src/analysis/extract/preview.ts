import { setImmediate as nextTurn } from 'node:timers/promises';
import { capturesByIds } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { PageSelection } from '../../collection/page-selection.ts';
import type { ExtractedRow, FillRate, Recipe } from '../../protocol/analysis.ts';
import { FillCounter } from './extract-rows.ts';
import { checkFields } from './field.ts';
import { ExtractPool } from './pool.ts';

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
const lastSamples = new WeakMap<Collection, PageSample>();

async function samplePages(collection: Collection, recipe: Recipe, limit: number): Promise<PageSample> {
  const { db } = collection;
  const { fields: _fields, ...selecting } = recipe;
  const key = JSON.stringify([selecting, limit, db.revision()]);
  const last = lastSamples.get(collection);
  if (last?.key === key) return last;

  const shown = new EvenSample(Math.max(1, limit));
  const byRun = new Map<number, EvenSample>();
  let total = 0;
  for await (const window of new PageSelection(db, recipe, 'html').matching()) {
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
  lastSamples.set(collection, result);
  return result;
}

/**
 * Up to `limit` rows from across the selection, how many there are in all, and fill rates from a sample of each run.
 * Superseded captures are sampled too: a selector is seen to have broken only beside a run in which it worked.
 */
export async function previewRecipe(
  collection: Collection,
  recipe: Recipe,
  limit: number,
): Promise<{ rows: ExtractedRow[]; total: number; fill: FillRate[] }> {
  const { fields } = recipe;
  checkFields(fields);
  const { total, shownIds, sampledIds } = await samplePages(collection, recipe, limit);
  const rows: ExtractedRow[] = [];
  const fill = new FillCounter();
  const pool = new ExtractPool(collection.dir, fields, Infinity);
  try {
    for (const capture of capturesByIds(collection.db, [...shownIds, ...sampledIds])) {
      for (const row of await pool.extract([capture])) {
        if (shownIds.includes(capture.id)) rows.push(row);
        if (sampledIds.includes(capture.id)) fill.add(capture.run, row);
      }
      await nextTurn();
    }
  } finally {
    await pool.close();
  }
  return { rows, total, fill: fill.rates };
}
