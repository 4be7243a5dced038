import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Collection } from '../../collection/collection.ts';
import { PageSelection } from '../../collection/page-selection.ts';
import type { ExtractedRow, FillRate, Recipe, Task } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { csvHead, csvLine } from '../csv.ts';
import { FillCounter } from './extract-rows.ts';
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
  const pool = new ExtractPool(dir, fields);
  onProgress?.(0, total);
  if (format === 'csv') await write(csvHead(columns));
  try {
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
  } finally {
    await pool.close();
  }
  return { ...result, fill: fill.rates };
}
