// What an extraction has to tell besides its rows: fill rates, pages and values that could not be read, and hints.
import type { FillRate, Value } from '../../protocol/analysis.ts';
import { plural } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { ExtractedPage } from './extract-rows.ts';
import type { RowRecipe } from './field.ts';
import { isFilled } from './page-values.ts';

/** A missing WARC file fails every one of its pages. */
const MAX_LISTED_ERRORS = 1000;
const MAX_EXAMPLES = 5;
/** Keys are checked for repeats among this many rows, which bounds the memory. */
const MAX_CHECKED_KEYS = 500_000;

export interface Extraction {
  rows: number;
  /** Pages that were read, with or without rows. */
  pages: number;
  /** Pages that could not be read. `errors` names the first thousand. */
  failed: number;
  errors: { url: string; error: string }[];
  /** Rows from truncated captures. `warnings` names the first thousand pages. */
  truncated: number;
  warnings: { url: string; warning: string }[];
  /** For each field that has any, the values that are not of its type: their number, then the first few. */
  unreadable: string[];
  /** Signs that the recipe does not say what was meant, each with its fix. */
  hints: string[];
  /** Imported captures first, then the runs in order. */
  fill: FillRate[];
}

/** What identifies a row from one run to the next. Null if the recipe has no key, or the row no value for it. */
export function rowKey({ fields, key = [] }: RowRecipe, url: string, values: Value[]): string | null {
  const parts = key.map((name) => (name === 'url' ? url : values[fields.findIndex((field) => field.name === name)]));
  if (!parts.some(isFilled)) return null;
  return parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join(' / ');
}

export class RowTally {
  private readonly counts = { rows: 0, pages: 0, failed: 0, truncated: 0 };
  private readonly errors: Extraction['errors'] = [];
  private readonly warnings: Extraction['warnings'] = [];
  private readonly byRun = new Map<number | null, Required<FillRate>>();
  private readonly byField: {
    name: string;
    spec: string;
    repeated: number;
    outside: number;
    unreadable: number;
    examples: string[];
  }[];
  private readonly keys = { seen: new Set<string>(), missing: 0, repeated: 0, example: '' };

  constructor(private readonly recipe: RowRecipe & { allCaptures?: boolean }) {
    this.byField = recipe.fields.map((field) => ({ ...field, repeated: 0, outside: 0, unreadable: 0, examples: [] }));
  }

  add({ url, run }: CaptureRow, { rows, error, warning, unreadable, repeated, outside }: ExtractedPage): void {
    const { counts } = this;
    if (error !== null) {
      if (counts.failed++ < MAX_LISTED_ERRORS) this.errors.push({ url, error });
      return;
    }
    counts.pages++;
    counts.rows += rows.length;
    if (warning) counts.truncated += rows.length;
    if (warning && this.warnings.length < MAX_LISTED_ERRORS) this.warnings.push({ url, warning });
    const fill = this.byRun.get(run) ?? { run, pages: 0, rows: 0, filled: [] };
    this.byRun.set(run, fill);
    fill.pages++;
    fill.rows += rows.length;
    for (const [index, field] of this.byField.entries()) {
      fill.filled[index] = (fill.filled[index] ?? 0) + rows.filter((values) => isFilled(values[index])).length;
      field.repeated += Number(repeated.includes(index));
      field.outside += Number(outside.includes(index));
    }
    for (const { field: index, problem } of unreadable) {
      const field = this.byField[index];
      if (field && field.unreadable++ < MAX_EXAMPLES) field.examples.push(`${url}: ${field.name}: ${problem}`);
    }
    if (this.recipe.key && !this.recipe.allCaptures)
      for (const values of rows) this.addKey(rowKey(this.recipe, url, values));
  }

  get result(): Extraction {
    const { counts, errors, warnings } = this;
    const unreadable = this.byField.flatMap(({ name, unreadable, examples }) =>
      unreadable === 0
        ? []
        : [`${name}: ${plural(unreadable, 'value')} could not be read, and left empty.`, ...examples],
    );
    const fill = [...this.byRun.values()]
      .sort((a, b) => (a.run ?? 0) - (b.run ?? 0))
      .map(({ rows, ...rest }) => (rows === rest.pages ? rest : { ...rest, rows }));
    return { ...counts, errors, warnings, unreadable, hints: [...this.hints()], fill };
  }

  private addKey(key: string | null): void {
    const { keys } = this;
    if (key === null) keys.missing++;
    else if (keys.seen.has(key)) {
      keys.repeated++;
      keys.example ||= key.slice(0, 200);
    } else if (keys.seen.size < MAX_CHECKED_KEYS) keys.seen.add(key);
  }

  private *hints(): Generator<string> {
    const { counts, keys, recipe } = this;
    if (counts.pages > 0 && counts.rows === 0) {
      yield `${recipe.each ? `"each" (${recipe.each})` : 'The recipe'} matches nothing in ${plural(counts.pages, 'page')}.`;
    }
    for (const [index, { name, spec, repeated, outside }] of this.byField.entries()) {
      if (repeated > 0) {
        yield `"${name}" matches several times in ${plural(repeated, 'page')}, and only the first was taken. For a row for each item, name the element that repeats (--each); for all in one row, make it a list (--list ${name}).`;
      }
      if (outside > 0 && [...this.byRun.values()].every(({ filled }) => !filled[index])) {
        yield `"${name}" matches only outside the items. To take it from the page, write page:${spec}`;
      }
    }
    if (keys.missing > 0) yield `The key is empty in ${plural(keys.missing, 'row')}.`;
    if (keys.repeated > 0) {
      yield `The key is not unique: an earlier row's comes again in ${plural(keys.repeated, 'row')}, such as "${keys.example}".`;
    }
  }
}
