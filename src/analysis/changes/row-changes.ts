// The rows of a recipe that differ between two runs, by key and field.
import { isDeepStrictEqual } from 'node:util';
import type { Collection } from '../../collection/collection.ts';
import { lastOutcome, lastWordOn } from '../../collection/comparison-queries.ts';
import type { Checkpoint } from '../../collection/page-selection.ts';
import type { Recipe, Value } from '../../protocol/analysis.ts';
import { type Change, type Comparison, type Trouble, valueText } from '../../protocol/changes.ts';
import { UsageError } from '../../protocol/errors.ts';
import { formatCount, plural } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { createYielder } from '../../system/threads.ts';
import { compileRecipe } from '../extract/field.ts';
import { isFilled } from '../extract/page-values.ts';
import { ExtractPool } from '../extract/pool.ts';
import { selectPages } from '../extract/run.ts';
import { rowKey } from '../extract/tally.ts';
import { capturesOfPair, groupBy, listingOf, type PagePair, pagePairs, type Runs } from './page-pairs.ts';
import { mostlyGone, reviewRun } from './trouble.ts';

const BATCH_PAGES = 32;
const NAMING_FIELD = /^(name|title|label|headline|product)$|[_ ](name|title)$/i;
/** A field that this share of the rows had is no optional one. */
const USUAL_SHARE = 0.8;

export interface Row {
  key: string;
  values: Value[];
  capture: Pick<CaptureRow, 'id' | 'url' | 'run'>;
}

/** Throws a `UsageError` for a recipe with a mistake, or whose rows cannot be told apart. */
export function keyOf(recipe: Recipe): string[] {
  compileRecipe(recipe);
  if (recipe.key?.length) return recipe.key;
  if (recipe.each === undefined) return ['url'];
  const example = recipe.fields[0]?.name;
  throw new UsageError(
    `The recipe needs a key: the field that identifies a row from run to run, as in "key: ${example}".`,
  );
}

/** The pages of a recipe as of one run, whatever dates or run it was saved with. */
export const asOfRun = (recipe: Recipe, run: number): Recipe => ({
  ...recipe,
  ...{ run, current: false, allCaptures: false, fromMs: null, toMs: null },
});

/** Leaves out rows that are empty or have no key. */
export function keyedRows(recipe: Recipe, key: string[], { id, url, run }: CaptureRow, rows: Value[][]): Row[] {
  const capture = { id, url, run };
  return rows
    .map((values) => ({ key: rowKey({ ...recipe, key }, url, values) ?? '', values, capture }))
    .filter((row) => row.key !== '' && row.values.some(isFilled));
}

interface ReadPair {
  url: string;
  before: Row[];
  after: Row[];
  /** The page is still there. */
  hasAfter: boolean;
}

async function readPairs(
  { db, dir }: Collection,
  recipe: Recipe,
  pairs: PagePair[],
): Promise<{ read: ReadPair[]; errors: string[] }> {
  const key = keyOf(recipe);
  const [read, errors]: [ReadPair[], string[]] = [[], []];
  const takeTurn = createYielder({});
  await using pool = new ExtractPool(dir, recipe);
  for (let at = 0; at < pairs.length; at += BATCH_PAGES) {
    await takeTurn();
    const batch = pairs.slice(at, at + BATCH_PAGES).map((pair) => ({ url: pair.url, ...capturesOfPair(db, pair) }));
    const captures = batch.flatMap(({ before, after, isSame }) => [before ?? [], isSame ? [] : (after ?? [])].flat());
    const pages = new Map((await pool.extract(captures)).map((page, index) => [captures[index], page]));
    for (const { url, before, after, isSame } of batch) {
      const [old, now] = [pages.get(before), pages.get(isSame ? before : after)];
      const error = old?.error ?? now?.error;
      if (error) errors.push(`${url} could not be compared: ${error}`);
      // A page that cannot be read on one side counts as unchanged.
      const rows = (capture: CaptureRow | undefined, page: typeof old): Row[] =>
        capture ? keyedRows(recipe, key, capture, (page?.error ? (page === old ? now : old) : page)?.rows ?? []) : [];
      read.push({ url, before: rows(before, old), after: rows(after, now), hasAfter: after !== undefined });
    }
  }
  return { read, errors };
}

function stoppedMatching({ fields }: Recipe, read: ReadPair[]): string | null {
  const [before, after] = [read.flatMap((pair) => pair.before), read.flatMap((pair) => pair.after)];
  const matched = read.filter((pair) => pair.before.length > 0 && pair.hasAfter);
  const emptied = matched.filter((pair) => pair.after.length === 0);
  if (emptied.length > matched.length / 2)
    return `${formatCount(emptied.length)} of the ${plural(matched.length, 'page')} that had rows now give none, such as ${emptied[0]?.url}.`;
  if (after.length === 0) return before.length === 0 ? 'No saved page gives a row with a key.' : null;
  const filled = (rows: Row[], index: number): number => rows.filter(({ values }) => isFilled(values[index])).length;
  const lost = fields.find((_, at) => filled(after, at) === 0 && filled(before, at) > before.length * USUAL_SHARE);
  return lost ? `The field "${lost.name}" is now empty in all ${plural(after.length, 'row')}.` : null;
}

/** The versions of one row that differ, where several pages give it. Those from the same page belong together. */
function editedPairs(before: Row[], after: Row[]): [Row, Row][] {
  const textOf = ({ values }: Row): string => JSON.stringify(values);
  const placed = (row: Row): string => `${row.capture.url} ${textOf(row)}`;
  const without = (rows: Row[], others: Row[], by: (row: Row) => string): Row[] => {
    const known = new Set(others.map(by));
    return rows.filter((row) => !known.has(by(row)));
  };
  const [old, now] = [without(before, after, placed), without(after, before, placed)];
  const byUrl = groupBy(old, ({ capture }) => capture.url);
  const [lost, gained] = [without(old, now, textOf), without(now, old, textOf)];
  const pairs = gained.flatMap((row): [Row, Row][] => {
    const earlier = byUrl.get(row.capture.url)?.shift() ?? lost[0];
    return earlier ? [[earlier, row]] : [];
  });
  return [...new Map(pairs.map((pair) => [pair.map(textOf).join(), pair])).values()];
}

function compareRows({ db }: Collection, { fields }: Recipe, runs: Runs, read: ReadPair[]): Change[] {
  const byKey = (side: 'before' | 'after'): Map<string, Row[]> =>
    groupBy(
      read.flatMap((pair) => pair[side]),
      ({ key }) => key,
    );
  const [before, after] = [byKey('before'), byKey('after')];
  const naming = fields.findIndex(({ name }) => NAMING_FIELD.test(name));
  const about = ({ key, values, capture }: Row): Omit<Change, 'change' | 'beforeId' | 'afterId'> => ({
    url: capture.url,
    name: isFilled(values[naming]) ? valueText(values[naming]) : key,
    edits: [],
    key,
    row: Object.fromEntries(fields.map(({ name }, index) => [name, values[index] ?? null])),
  });
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key): Change[] => {
    const [old = [], now = []] = [before.get(key), after.get(key)];
    const { 0: first } = old.length > 0 ? old : now;
    const { capture } = first as Row;
    if (now.length === 0) {
      const afterId = lastWordOn(db, capture, runs[1])?.id ?? null;
      return [{ change: 'removed', ...about(first as Row), beforeId: capture.id, afterId }];
    }
    if (old.length === 0) {
      const beforeId = lastOutcome(db, runs[0], capture.url)?.id ?? null;
      return [{ change: 'added', ...about(first as Row), beforeId, afterId: capture.id }];
    }
    const changes = editedPairs(old, now).map(([was, is]): Change => {
      const edits = fields
        .map(({ name }, index) => ({ field: name, old: was.values[index] ?? null, new: is.values[index] ?? null }))
        .filter((edit) => !isDeepStrictEqual(edit.old, edit.new));
      return { change: 'changed', ...about(is), edits, beforeId: was.capture.id, afterId: is.capture.id };
    });
    const distinct = groupBy(changes, ({ edits }) => JSON.stringify(edits));
    return [...distinct.values()].map(([change]) => change as Change).filter(({ edits }) => edits.length > 0);
  });
}

export async function rowChanges(
  collection: Collection,
  runs: Runs,
  recipe: Recipe,
  since?: Checkpoint,
): Promise<Comparison> {
  const pairs = await pagePairs(runs, (run) => selectPages(collection, { ...asOfRun(recipe, run), since }));
  const { trouble: known, notes, missed } = reviewRun(collection.db, runs[1], pairs);
  const { read, errors } = await readPairs(collection, recipe, pairs);
  notes.push(...errors.slice(0, 1));
  if (errors.length > 1) notes.push(`${plural(errors.length, 'page')} in all could not be compared.`);
  const mismatch = stoppedMatching(recipe, read);
  if (mismatch) {
    const text = `The recipe does not match. ${mismatch}`;
    return { changes: [], trouble: { kind: 'recipe-stopped-matching', text, ...known, isInconclusive: true }, notes };
  }
  const repeating = read.find(({ after }) => new Set(after.map(({ key }) => key)).size < after.length);
  if (repeating) notes.push(`Rows share a key on ${repeating.url}. Add a field to the key to tell them apart.`);
  const changes = compareRows(collection, recipe, runs, read);

  // Rows shift from page to page of a list, so with one page missing nobody can tell what has come or gone.
  const listings = groupBy(read, ({ url }) => listingOf(url));
  const gap = missed.find((url) => listings.get(listingOf(url))?.some((other) => other.url !== url));
  if (gap && changes.some(({ change }) => change !== 'changed')) {
    const text = `A page of the list could not be read: ${gap}`;
    const trouble: Trouble = { kind: 'incomplete', text, ...known, isInconclusive: true };
    return { changes: changes.filter(({ change }) => change === 'changed'), trouble, notes };
  }
  const count = (side: 'before' | 'after'): number => read.reduce((sum, pair) => sum + pair[side].length, 0);
  const trouble = mostlyGone('row', count('before'), count('after'), known);
  return { changes: count('after') === 0 ? [] : changes, trouble, notes };
}
