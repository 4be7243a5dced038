import * as z from 'zod';
import { array, number, object, strictObject, string } from 'zod';
import { MAX_CHECKED_PAGES, replayCheckSchema } from './findings.ts';
import { linkFilterSchema } from './links.ts';
import { captureRowSchema, urlRowSchema } from './rows.ts';
import { URL_STATES } from './url.ts';

export const FIELD_TYPES = ['text', 'number', 'date', 'url'] as const;
const locale = string().min(1).max(100).optional();

export const fieldSchema = strictObject({
  name: string().min(1).max(200),
  /** `SELECTOR`, `SELECTOR@ATTRIBUTE`, or one of the forms with a prefix, such as `json:PATH`. */
  spec: string().min(1).max(2000),
  /** Without one, a value is text, or what it is in its JSON. */
  type: z.enum(FIELD_TYPES).optional(),
  /** Every match, and not only the first. */
  list: z.boolean().optional(),
  /** A regular expression. The value is its first group, or all that it matches. */
  pattern: string().min(1).max(2000).optional(),
  locale,
});

/** Where captures were made from: an exit's label, a country, or both. Empty: anywhere. */
const exitFilterShape = { exit: string().min(1).optional(), country: string().min(1).optional() };
export type ExitFilter = z.infer<z.ZodObject<typeof exitFilterShape>>;

export const recipeSchema = strictObject({
  fields: array(fieldSchema).min(1).max(200),
  /** What gives a row each, written as a field's `spec`. Without it, a page does. */
  each: string().min(1).max(2000).optional(),
  /** The fields that identify a row from one run to the next. */
  key: array(string()).min(1).optional(),
  /** Decides ambiguous numbers and dates, in place of the page's language. */
  locale,
  /** A regular expression for the URL. */
  match: string().nullable(),
  fromMs: number().nullable(),
  toMs: number().nullable(),
  /** Every good capture in the range, and not only each URL's newest. */
  allCaptures: z.boolean(),
  /** The site as it was known when this run ended. */
  run: number().int().min(1).optional(),
  /** Without the pages that have since gone or moved. */
  current: z.boolean().optional(),
  ...exitFilterShape,
});
export type Recipe = z.infer<typeof recipeSchema>;

export const ROW_FORMATS = ['csv', 'jsonl', 'parquet', 'sqlite'] as const;
export type RowFormat = (typeof ROW_FORMATS)[number];

export function formatOfPath(path: string): RowFormat {
  if (/\.(sqlite3?|db)$/i.test(path)) return 'sqlite';
  return /\.parquet$/i.test(path) ? 'parquet' : /\.(jsonl|ndjson)$/i.test(path) ? 'jsonl' : 'csv';
}

/** Part of a recipe that a page suggests, and how many rows it gives there. */
export const proposalSchema = recipeSchema
  .pick({ fields: true, each: true, key: true })
  .extend({ kind: z.enum(['list', 'table', 'jsonld', 'json']), label: string(), rows: number() });
export type Proposal = z.infer<typeof proposalSchema>;

/** The part of a recipe that says which pages to read. */
export const pageScopeSchema = recipeSchema
  .omit({ fields: true, each: true, key: true, locale: true, allCaptures: true })
  .partial();

/** A field's value. A date is in ISO 8601, and only a list or a path through JSON gives an array or an object. */
export type Value = string | number | boolean | null | Value[] | { [key: string]: Value };

export const extractedRowSchema = object({
  captureId: number(),
  url: string(),
  timeMs: number(),
  /** One for each field; null where nothing matched. */
  values: array(z.custom<Value>()),
  error: string().nullable(),
  warning: string().optional(),
  /** Values that are not of their field's type. */
  unreadable: array(object({ field: number(), problem: string() })).optional(),
});
export type ExtractedRow = z.infer<typeof extractedRowSchema>;

/** For one run (null: imported captures), how many rows had a value for each field. Without `rows`, a page gave one. */
export const fillRateSchema = object({
  run: number().nullable(),
  pages: number(),
  rows: number().optional(),
  filled: array(number()),
});
export type FillRate = z.infer<typeof fillRateSchema>;

/** The snippet is plain text in pieces, so that no markup has to cross to the window. */
export const searchHitSchema = object({
  capture: captureRowSchema,
  snippet: array(object({ text: string(), isMatch: z.boolean() })),
});
export type SearchHit = z.infer<typeof searchHitSchema>;

/** What to compare: two run numbers, two exits' labels or two countries. */
export const sidesSchema = strictObject({ by: z.enum(['run', 'exit', 'country']), before: string(), after: string() });
export type Sides = z.infer<typeof sidesSchema>;

/** Between exits or countries, `gone` is a page saved from the first alone, and `new` from the second alone. */
export const pageChangeSchema = object({
  change: z.enum(['new', 'changed', 'gone']),
  url: string(),
  beforeId: number().nullable(),
  afterId: number().nullable(),
  /** Where a page that has changed now redirects to. */
  movedTo: string().optional(),
});
export type PageChange = z.infer<typeof pageChangeSchema>;

/** The one exit or country that has the page. Null if both have answered, and between runs. */
export function onlySide({ by, before, after }: Sides, change: PageChange['change']): string | null {
  return by === 'run' ? null : { gone: before, new: after, changed: null }[change];
}

export const textChangeSchema = object({ change: z.enum(['same', 'added', 'removed']), lines: array(string()) });
export type TextChange = z.infer<typeof textChangeSchema>;

export const captureFilterSchema = strictObject({
  target: string().nullable(),
  verdicts: array(captureRowSchema.shape.verdict),
  /** `pages` is by kind; the rest go by media type. */
  type: z.enum(['all', 'pages', 'html', 'images', 'styles', 'scripts', 'documents']),
  /** 2 for 2xx, and so on. */
  statusClass: number().int().nullable(),
  run: number().int().nullable(),
  fromMs: number().nullable(),
  toMs: number().nullable(),
  /** Part of the URL or title. */
  search: string(),
  ...exitFilterShape,
});
export type CaptureFilter = z.infer<typeof captureFilterSchema>;

export const ANY_CAPTURE: CaptureFilter = {
  target: null,
  verdicts: [],
  type: 'all',
  statusClass: null,
  run: null,
  fromMs: null,
  toMs: null,
  search: '',
};

/** The progress callback and cancel signal that long work is given. */
export interface Task {
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
}

/** Which captures to delete. Both conditions must hold. */
export const pruningSchema = strictObject({ olderThanDays: number().min(0).nullable(), match: string().nullable() });
export type Pruning = z.infer<typeof pruningSchema>;

export const urlFilterSchema = strictObject({
  state: z.enum(URL_STATES),
  target: string().nullable(),
  search: string(),
});

/** By default the last run, and all its targets. */
export const reportChoiceSchema = strictObject({ run: number().int().optional(), target: string().optional() });
export type ReportChoice = z.infer<typeof reportChoiceSchema>;

/** Long work on a collection. One runs at a time, on a thread of its own. */
export const jobSchema = z.discriminatedUnion('type', [
  strictObject({ type: z.literal('extract'), recipe: recipeSchema, path: string() }),
  strictObject({ type: z.literal('export'), path: string() }),
  strictObject({ type: z.literal('exportMarkdown'), scope: pageScopeSchema, path: string() }),
  /** `rows` stands in for the query where the database does not have them: those in flight. */
  strictObject({
    type: z.literal('exportUrls'),
    filter: urlFilterSchema.extend({ rows: array(urlRowSchema).optional() }),
    path: string(),
  }),
  strictObject({ type: z.literal('exportLinks'), filter: linkFilterSchema, path: string() }),
  reportChoiceSchema.extend({ type: z.literal('report'), path: string() }),
  strictObject({ type: z.literal('import'), paths: array(string()).min(1) }),
  /** Changes nothing. Its one problem, if any, says how many of these captures the retention policy would delete. */
  strictObject({ type: z.literal('previewImport'), paths: array(string()).min(1) }),
  strictObject({ type: z.literal('prune'), pruning: pruningSchema }),
  strictObject({ type: z.literal('reindex') }),
  strictObject({ type: z.literal('verify') }),
  strictObject({ type: z.literal('checkReplay'), pages: number().int().min(1).max(MAX_CHECKED_PAGES) }),
]);
export type Job = z.infer<typeof jobSchema>;

/** Such a job needs the writer's lock, so it cannot run beside a crawl. */
export function changesCollection({ type }: Job): boolean {
  return type === 'import' || type === 'prune' || type === 'reindex';
}

export const jobResultSchema = object({
  message: string(),
  problems: array(string()),
  /** What was repaired or deleted first. */
  notes: array(string()).optional(),
  fill: array(fillRateSchema).optional(),
  replay: replayCheckSchema.optional(),
});
export type JobResult = z.infer<typeof jobResultSchema>;
