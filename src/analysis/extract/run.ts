import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Collection } from '../../collection/collection.ts';
import { type PageScope, PageSelection } from '../../collection/page-selection.ts';
import type { Recipe, RowFormat, Task, Value } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { ExtractedPage } from './extract-rows.ts';
import { compileRecipe } from './field.ts';
import { type Column, type Write, writeRows } from './formats.ts';
import { readsJson } from './page-values.ts';
import { ExtractPool, INLINE_PAGES } from './pool.ts';
import { type Extraction, RowTally } from './tally.ts';

const BATCH_PAGES = 16;

export interface PageRows extends ExtractedPage {
  capture: CaptureRow;
}

/** The captures that a recipe reads. Throws a `UsageError` for a recipe with a mistake. */
export function selectPages({ db }: Collection, recipe: Recipe & PageScope): PageSelection {
  return new PageSelection(db, recipe, readsJson(compileRecipe(recipe)) ? 'may-hold-json' : 'html');
}

/** The rows of each selected capture, oldest first. Rejects with the signal's reason when it is cancelled. */
export async function* extractPages(
  collection: Collection,
  recipe: Recipe,
  { signal, onProgress }: Task = {},
): AsyncGenerator<PageRows> {
  const selection = selectPages(collection, recipe);
  const total = onProgress ? await selection.count(signal) : 0;
  const { batches, isLong } = await lookAhead(selection.batches(BATCH_PAGES, signal));
  await using pool = new ExtractPool(collection.dir, recipe, isLong ? 0 : INLINE_PAGES);
  let done = 0;
  onProgress?.(done, total);
  for await (const { captures, pages } of startBatches(pool, batches)) {
    signal?.throwIfAborted();
    for (const [index, page] of (await pages).entries()) yield { ...page, capture: captures[index] as CaptureRow };
    done += captures.length;
    onProgress?.(done, total);
    await nextTurn();
  }
}

/** Tells whether there are pages enough for threads, which then get them all and warm up the sooner. */
async function lookAhead(
  rest: AsyncGenerator<CaptureRow[]>,
): Promise<{ batches: AsyncIterable<CaptureRow[]>; isLong: boolean }> {
  const first: CaptureRow[][] = [];
  const isLong = (): boolean => first.flat().length > INLINE_PAGES;
  while (!isLong()) {
    const { done, value } = await rest.next();
    if (done) break;
    first.push(value);
  }
  async function* batches(): AsyncGenerator<CaptureRow[]> {
    yield* first;
    yield* rest;
  }
  return { batches: batches(), isLong: isLong() };
}

interface StartedBatch {
  captures: CaptureRow[];
  pages: Promise<ExtractedPage[]>;
}

/** Keeps the pool busy, and yields its batches in their order. */
async function* startBatches(pool: ExtractPool, batches: AsyncIterable<CaptureRow[]>): AsyncGenerator<StartedBatch> {
  const inFlight: StartedBatch[] = [];
  for await (const captures of batches) {
    const pages = pool.extract(captures);
    // A failure is reported when this batch's turn comes.
    pages.catch(() => {});
    inFlight.push({ captures, pages });
    if (inFlight.length >= pool.maxJobsInFlight) yield inFlight.shift() as StartedBatch;
  }
  yield* inFlight;
}

/** Writes the rows of `extractPages`, and tells how that went. */
export async function runRecipe(
  collection: Collection,
  recipe: Recipe,
  format: RowFormat,
  write: Write,
  task: Task = {},
): Promise<Extraction & { fromGonePages: number }> {
  const selection = selectPages(collection, recipe);
  const columns: Column[] = [{ name: 'url' }, { name: 'time', type: 'date' }, ...recipe.fields];
  const tally = new RowTally(recipe);
  let fromGonePages = 0;
  async function* cells(): AsyncGenerator<Value[][]> {
    for await (const page of extractPages(collection, recipe, task)) {
      const { capture, rows } = page;
      tally.add(capture, page);
      if (rows.length > 0 && !recipe.current && selection.hasSinceGone(capture)) fromGonePages += rows.length;
      const time = new Date(capture.timeMs).toISOString();
      yield rows.map((values) => [capture.url, time, ...values]);
    }
  }
  await writeRows(format, columns, cells(), write, task);
  return { ...tally.result, fromGonePages };
}
