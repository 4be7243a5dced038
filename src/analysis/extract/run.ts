import { setImmediate as nextTurn } from 'node:timers/promises';
import { capturesByIds } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { PageSelection } from '../../collection/page-selection.ts';
import type { ExtractedRow, FillRate, Recipe, Task } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { csvHead, csvLine } from '../csv.ts';
import { checkFields, FIXED_COLUMNS } from './field.ts';
import { ExtractPool } from './pool.ts';

const BATCH_PAGES = 16;
/** A missing WARC file fails every one of its pages. */
const MAX_LISTED_ERRORS = 1000;

export type RowFormat = 'csv' | 'jsonl';

export interface Extraction {
  rows: number;
  /** Pages that could not be read. `errors` names the first thousand. */
  failed: number;
  errors: { url: string; error: string }[];
  /** Rows from truncated captures. `warnings` names the first thousand. */
  truncated: number;
  warnings: { url: string; warning: string }[];
  fill: FillRate[];
}

interface StartedBatch {
  captures: CaptureRow[];
  rows: Promise<ExtractedRow[]>;
}

/** Counts, for each run, the pages read and the fields that had a value. */
class FillCounter {
  private readonly byRun = new Map<number | null, FillRate>();

  add(run: number | null, { values, error }: ExtractedRow): void {
    if (error !== null) return;
    const { pages = 0, filled = [] } = this.byRun.get(run) ?? {};
    const counts = values.map((value, index) => (filled[index] ?? 0) + (value ? 1 : 0));
    this.byRun.set(run, { run, pages: pages + 1, filled: counts });
  }

  /** Imported captures first, then the runs in order. */
  get rates(): FillRate[] {
    return [...this.byRun.values()].sort((a, b) => (a.run ?? 0) - (b.run ?? 0));
  }
}

function formatRow(format: RowFormat, columns: string[], { url, timeMs, values }: ExtractedRow): string {
  const cells = [url, new Date(timeMs).toISOString(), ...values];
  if (format === 'csv') return csvLine(cells);
  return `${JSON.stringify(Object.fromEntries(columns.map((name, index) => [name, cells[index]])))}\n`;
}

/** Keeps the pool busy, and yields its batches in their order. */
async function* startBatches(pool: ExtractPool, batches: AsyncIterable<CaptureRow[]>): AsyncGenerator<StartedBatch> {
  const inFlight: StartedBatch[] = [];
  for await (const captures of batches) {
    const rows = pool.extract(captures);
    // A failure is reported when this batch's turn comes.
    rows.catch(() => {});
    inFlight.push({ captures, rows });
    if (inFlight.length >= pool.maxJobsInFlight) yield inFlight.shift() as StartedBatch;
  }
  yield* inFlight;
}

/** Writes a row for each selected capture, oldest first. Rejects with the signal's reason when it is cancelled. */
export async function runRecipe(
  { db, dir }: Collection,
  recipe: Recipe,
  format: RowFormat,
  write: (text: string) => Promise<void>,
  { signal, onProgress }: Task = {},
): Promise<Extraction> {
  const { fields } = recipe;
  checkFields(fields);
  const selection = new PageSelection(db, recipe, 'html');
  const total = onProgress ? await selection.count(signal) : 0;
  const columns = [...FIXED_COLUMNS, ...fields.map(({ name }) => name)];
  const result: Omit<Extraction, 'fill'> = { rows: 0, failed: 0, errors: [], truncated: 0, warnings: [] };
  const fill = new FillCounter();
  await using pool = new ExtractPool(dir, fields);
  onProgress?.(0, total);
  if (format === 'csv') await write(csvHead(columns));
  for await (const { captures, rows } of startBatches(pool, selection.batches(BATCH_PAGES, signal))) {
    signal?.throwIfAborted();
    let text = '';
    for (const [index, row] of (await rows).entries()) {
      fill.add(captures[index]?.run ?? null, row);
      const { url, warning } = row;
      if (warning && result.truncated++ < MAX_LISTED_ERRORS) result.warnings.push({ url, warning });
      if (row.error === null) {
        text += formatRow(format, columns, row);
        result.rows++;
      } else if (result.failed++ < MAX_LISTED_ERRORS) result.errors.push({ url, error: row.error });
    }
    if (text !== '') await write(text);
    onProgress?.(result.rows + result.failed, total);
    await nextTurn();
  }
  return { ...result, fill: fill.rates };
}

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
  await using pool = new ExtractPool(collection.dir, fields, Infinity);
  for (const capture of capturesByIds(collection.db, [...shownIds, ...sampledIds])) {
    for (const row of await pool.extract([capture])) {
      if (shownIds.includes(capture.id)) rows.push(row);
      if (sampledIds.includes(capture.id)) fill.add(capture.run, row);
    }
    await nextTurn();
  }
  return { rows, total, fill: fill.rates };
}
