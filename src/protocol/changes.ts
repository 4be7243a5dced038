// Changes that matter between two runs: of pages' content, or of a recipe's rows.
import * as z from 'zod';
import { array, number, object, strictObject, string } from 'zod';
import { plural } from './format.ts';

const selectors = array(string().min(1).max(2000)).max(100);

/** Each is a CSS selector or `json:PATH`. With any in `select`, nothing else is compared. */
export const contentFilterSchema = strictObject({ select: selectors, ignore: selectors });
export type ContentFilter = z.infer<typeof contentFilterSchema>;

/** `field` is a recipe's field, a path in JSON, or `text`, `title`, `file` or `address`. Null stands for no value. */
const editSchema = object({ field: string(), old: z.unknown(), new: z.unknown() });
export type Edit = z.infer<typeof editSchema>;

export const changeSchema = object({
  /** A page is new, changed, moved or gone. A row is added, changed or removed. */
  change: z.enum(['new', 'changed', 'moved', 'gone', 'added', 'removed']),
  url: string(),
  /** The page's title, or what the row is called. */
  name: string(),
  edits: array(editSchema),
  /** For a row: its key, and all its fields as last seen. */
  key: string().optional(),
  row: z.record(string(), z.unknown()).optional(),
  /** The captures that show it. For what has gone, the later one is the 404 or the page that no longer lists it. */
  beforeId: number().nullable(),
  afterId: number().nullable(),
});
export type Change = z.infer<typeof changeSchema>;

/** What kept a run from seeing the site as it is. */
export const troubleSchema = object({
  kind: z.enum(['blocked', 'login-lost', 'recipe-stopped-matching', 'incomplete', 'failed']),
  text: string(),
  /** The changes cannot be relied on either, so a watch keeps them back until a later run. */
  isInconclusive: z.boolean(),
});
export type Trouble = z.infer<typeof troubleSchema>;

export const comparisonSchema = object({
  changes: array(changeSchema),
  trouble: troubleSchema.nullable(),
  /** What was left out, in words. */
  notes: array(string()),
});
export type Comparison = z.infer<typeof comparisonSchema>;

export const seriesPointSchema = object({ run: number(), timeMs: number(), value: number().nullable() });
export type SeriesPoint = z.infer<typeof seriesPointSchema>;

/** A capture, as scripts and alerts are told of it. */
export interface CaptureLink {
  run: number | null;
  url: string;
  time: string;
  /** The capture in the monitor, where that has an address, and otherwise its record in the WARC file. */
  link: string;
  file: string;
  offset: number;
}

export interface ReportedChange extends Omit<Change, 'beforeId' | 'afterId'> {
  /** Such as "Teapot, price: 13 → 9.5", with a line for each edit. */
  text: string;
  before: CaptureLink | null;
  after: CaptureLink | null;
}

/** A number, or the text of one, as structured data often gives a price. */
export function asNumber(value: unknown): number | null {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : null;
}

const MAX_SHOWN_CHARS = 200;
const CONTEXT_CHARS = 60;

export function valueText(value: unknown): string {
  if (value === null || value === undefined || value === '') return '(none)';
  return (typeof value === 'string' ? value : JSON.stringify(value)).replace(/\s+/g, ' ');
}

/** Both values as short text. Of long ones, it keeps the stretch in which they begin to differ. */
export function editTexts(edit: Edit): [old: string, now: string] {
  const [old, now] = [valueText(edit.old), valueText(edit.new)];
  let common = 0;
  while (common < old.length && old[common] === now[common]) common++;
  const isLong = Math.max(old.length, now.length) > MAX_SHOWN_CHARS;
  const from = isLong && common > CONTEXT_CHARS ? common - CONTEXT_CHARS : 0;
  const cut = (text: string): string =>
    `${from > 0 ? '…' : ''}${text.slice(from, from + MAX_SHOWN_CHARS)}${text.length > from + MAX_SHOWN_CHARS ? '…' : ''}`;
  return [cut(old), cut(now)];
}

export function changeLines({ change, name, edits }: Pick<Change, 'change' | 'name' | 'edits'>): string[] {
  const subject = valueText(name).slice(0, MAX_SHOWN_CHARS);
  if (edits.length === 0) return [`${subject}: ${change}`];
  return edits.map((edit) => `${subject}, ${valueText(edit.field)}: ${editTexts(edit).join(' → ')}`);
}

/** Such as "1 row changed, 2 removed". */
export function countChanges(changes: Pick<Change, 'change' | 'key'>[]): string {
  const noun = changes[0]?.key ? 'row' : 'page';
  const counts = changeSchema.shape.change.options
    .map((kind) => ({ kind, count: changes.filter(({ change }) => change === kind).length }))
    .filter(({ count }) => count > 0);
  const parts = counts.map(({ kind, count }, index) => `${index === 0 ? plural(count, noun) : count} ${kind}`);
  return parts.join(', ') || 'No change';
}
