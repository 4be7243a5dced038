// Recipes that a page suggests by itself, or for an element that was clicked.
import type { Collection } from '../../collection/collection.ts';
import { collapseSpace } from '../../inspect/text.ts';
import type { Proposal, Value } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isRecord } from '../../protocol/patch.ts';
import { requireCapture } from '../choose-capture.ts';
import { childElements, type DomElement, lineage, TableGrid, textOf } from './dom.ts';
import { PAGE_LIMITS, readSource, withinPageTime } from './extract-rows.ts';
import { compileRecipe, FIXED_COLUMNS, type RecipeField } from './field.ts';
import { isFilled, ParsedPage, rowsOf } from './page-values.ts';
import { candidateFields, eachFor, fieldFor, groupOf, partsOf, repeatingAround, selectorFor } from './propose-items.ts';

/** Proposals are made on the thread that answers every query, so they take smaller pages than extraction does. */
const LIMITS = { ...PAGE_LIMITS.large, maxElements: 100_000, maxDepth: 500 };
const MAX_FIELDS = 40;
const MAX_TABLES = 40;
const MAX_JSON_LISTS = 8;
const MAX_JSON_DEPTH = 6;
const SAMPLED_ITEMS = 20;
const MIN_FILL = 0.2;
const AMOUNT = /^(?:\D{0,3}\p{Sc}|[A-Z]{3} )? ?[-−+]?(?!0\d)\d[\d.,' ]*(?: ?(?:\p{Sc}|%|kr|zł)| [A-Z]{3})?$/u;
const DATE = /^(?=.{8,40}$).*(?<!\d)(?:19|20)\d\d(?!\d)/;
const ID_NAME = /(?:^|[-_ ])(?:sku|id|asin|isbn|gtin\d*|ean|upc|mpn|code|zip|phone|version)$|[a-z]Id$/i;

interface ElementProposal {
  field: RecipeField;
  items: Proposal | null;
}

type Draft = Omit<Proposal, 'rows' | 'key'>;

function withUniqueNames(fields: RecipeField[]): RecipeField[] {
  const taken = new Set(FIXED_COLUMNS);
  return fields.map((field) => {
    const wanted = ({ url: 'link', time: 'date' }[field.name.toLowerCase()] ?? field.name).slice(0, 60);
    let name = wanted;
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${wanted}${copy}`;
    taken.add(name.toLowerCase());
    return { ...field, name };
  });
}

function guessType({ name, type }: RecipeField, values: Value[]): RecipeField['type'] {
  const texts = values.flat().filter(isFilled);
  const all = (pattern: RegExp): boolean =>
    texts.length > 0 && texts.every((text) => typeof text === 'string' && pattern.test(text));
  if (type !== undefined || ID_NAME.test(name)) return type;
  return all(AMOUNT)
    ? 'number'
    : all(/^https?:\/\/\S+$|^\/\S+$/)
      ? 'url'
      : all(DATE) && all(/^\S+( \S+){0,5}$/)
        ? 'date'
        : undefined;
}

/** For an element that has no name of its own. */
function guessName({ type }: RecipeField, texts: string[]): string {
  if (type === 'number') return texts.some((text) => /\p{Sc}/u.test(text)) ? 'price' : 'number';
  return type ?? (new Set(texts).size === texts.length && texts.every(({ length }) => length < 80) ? 'name' : 'text');
}

/** Tries a draft on its page. It keeps the fields that tell something, and gives them the types that all their values have. */
function refine(page: ParsedPage, draft: Draft): Proposal[] {
  const read = (fields: RecipeField[]): ReturnType<typeof rowsOf> =>
    rowsOf(page, compileRecipe({ ...draft, fields }), LIMITS);
  const candidates = withUniqueNames(draft.fields.slice(0, MAX_FIELDS * 3));
  const { rows } = read(candidates);
  const seen: string[][] = [];
  const kept = candidates
    .flatMap((candidate, index) => {
      const values = rows.map((row) => row[index] ?? null);
      const texts = values.map((value) => (isFilled(value) ? String(value) : ''));
      const isNew = !seen.some((other) => texts.every((text, row) => text === '' || text === other[row]));
      seen.push(texts);
      const isTelling = isNew && values.filter(isFilled).length >= rows.length * MIN_FILL;
      const field = { ...(draft.fields[index] as RecipeField), type: guessType(candidate, values) };
      if (draft.kind === 'list' && field.name === 'text') field.name = guessName(field, texts);
      return (draft.kind === 'list' ? isTelling : values.some(isFilled)) ? [{ field, values }] : [];
    })
    .slice(0, MAX_FIELDS);
  if (kept.length === 0) return [];
  const typed = withUniqueNames(kept.map(({ field }) => field));
  const untypable = new Set(read(typed).unreadable.map(({ field }) => field));
  const fields = typed.map((field, index) => (untypable.has(index) ? { ...field, type: undefined } : field));
  const distinct = fields.filter(
    (_, index) => new Set(kept[index]?.values.filter(isFilled).map(String)).size === rows.length,
  );
  const key = distinct.find(({ name }) => ID_NAME.test(name)) ?? distinct.find(({ name }) => name === 'link');
  return [{ ...draft, fields, key: key && draft.each ? [key.name] : undefined, rows: rows.length }];
}

function tableDraft(page: ParsedPage, table: DomElement): Draft[] {
  const { $ } = page;
  const { headings, body } = new TableGrid(table);
  const isLayout = table.attribs.role === 'presentation' || $(table).find('table').length > 0;
  if (isLayout || headings.length < 2 || body.size < (headings.some(Boolean) ? 1 : 2)) return [];
  const fields = headings.map((heading, index) => {
    const isUsable =
      heading !== '' &&
      heading.length < 200 &&
      headings.findIndex((other) => other.toLowerCase() === heading.toLowerCase()) === index;
    return { name: heading || `column${index + 1}`, spec: `column:${isUsable ? heading : index + 1}` };
  });
  const caption = collapseSpace(childElements(table, 'caption').map(textOf).join(' '));
  const label = `Table: ${caption || headings.filter(Boolean).join(', ') || `${headings.length} columns`}`;
  return [{ kind: 'table', label, each: `${selectorFor($, table, null, true)} tr`, fields }];
}

function listDraft({ $ }: ParsedPage, repeating: DomElement): Draft {
  const each = eachFor($, repeating);
  return { kind: 'list', label: `List: ${each}`, each, fields: candidateFields($, $.root().find(each).toArray()) };
}

/** The lists that hold the most text, outside the navigation. */
function listDrafts(page: ParsedPage): Draft[] {
  const { $ } = page;
  const lists = $('body *')
    .toArray()
    .flatMap((parent) => {
      const children = childElements(parent);
      const middle = children[children.length >> 1];
      if (children.length < 3 || !middle || !/^(?:li|div|article|section|a|dl|figure|\w+-.*)$/.test(middle.name))
        return [];
      if (partsOf(middle) < 2 || $(parent).closest('nav, header, footer, aside, [role=navigation]').length > 0)
        return [];
      const group = groupOf(middle);
      return group.length < 3 ? [] : [{ middle, size: group.length * Math.min(partsOf(middle), 6) }];
    });
  const drafts = lists
    .sort((a, b) => b.size - a.size)
    .slice(0, 4)
    .map(({ middle }) => listDraft(page, middle));
  return drafts.filter(({ each }, index) => drafts.findIndex((other) => other.each === each) === index);
}

/** The paths to the plain values of some objects. With `entersLists`, also those in the first object of a list. */
function leavesOf(objects: Value[], entersLists: boolean): { path: string[]; list?: true }[] {
  const leaves = new Map<string, { path: string[]; list?: true }>();
  const visit = (value: Value | undefined, path: string[]): void => {
    const first = Array.isArray(value) ? value[0] : value;
    if (first === null || first === undefined) return;
    if (typeof first !== 'object') leaves.set(JSON.stringify(path), { path, ...(first !== value && { list: true }) });
    else if (path.length < 3 && isRecord(first) && (first === value || entersLists)) {
      for (const [key, inner] of Object.entries(first).slice(0, MAX_FIELDS * 3)) visit(inner as Value, [...path, key]);
    }
  };
  for (const object of objects.slice(0, SAMPLED_ITEMS)) visit(object, []);
  return [...leaves.values()].filter(({ path }) => path.length > 0 && path.join().length < 200);
}

function jsonLdDrafts({ jsonLd }: ParsedPage): Draft[] {
  const fieldsOf = (nodes: Value[], prefix: string[]): RecipeField[] =>
    leavesOf(nodes, true)
      .filter(({ path }) => path.every((step) => /^\w+$/.test(step)))
      .map(({ path, list }) => {
        const name = path
          .filter((step, depth) => depth === path.length - 1 || !/^(?:offers|item)$/.test(step))
          .join('_');
        return { name, spec: `jsonld:${[...prefix, ...path].join('.')}`, list };
      });
  const types = new Set(
    jsonLd.nodes.map((node) => String([node['@type']].flat()[0])).filter((type) => /^[A-Z]\w{0,60}$/.test(type)),
  );
  return [...types].map((type) => {
    const [nodes, entries] = [jsonLd.find([type]), jsonLd.find([type, 'itemListElement'])];
    const label = `JSON-LD: ${type}`;
    if (entries.length > 0)
      return { kind: 'jsonld', label, each: `jsonld:${type}.itemListElement`, fields: fieldsOf(entries, []) };
    if (nodes.length > 1) return { kind: 'jsonld', label, each: `jsonld:${type}`, fields: fieldsOf(nodes, []) };
    return { kind: 'jsonld', label, fields: fieldsOf(nodes, [type]) };
  });
}

const jsonPath = (steps: string[]): string =>
  `$${steps.map((step) => (/^[a-z_]\w*$/i.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`)).join('')}`;

/** The lists of objects in a response or a page's scripts, longest first. A response with none is one row. */
function jsonDrafts({ documents, json }: ParsedPage): Draft[] {
  const fieldsOf = (objects: Value[]): RecipeField[] =>
    leavesOf(objects, false).map(({ path, list }) => ({
      name: path.join('_') || 'value',
      spec: `json:${jsonPath(path)}`,
      list,
    }));
  const lists = new Map<string, Value[]>();
  const visit = (value: Value, path: string[]): void => {
    if (Array.isArray(value) && isRecord(value[0])) lists.set(`${jsonPath(path)}[*]`, value);
    if (!isRecord(value) || path.length > MAX_JSON_DEPTH || (json === undefined && '@context' in value)) return;
    for (const [key, inner] of Object.entries(value)) if (key.length < 200) visit(inner as Value, [...path, key]);
  };
  for (const document of documents) visit(document, []);
  const drafts = [...lists]
    .sort(([, a], [, b]) => b.length - a.length)
    .slice(0, MAX_JSON_LISTS)
    .map(
      ([path, items]): Draft => ({
        kind: 'json',
        label: `JSON: ${path}`,
        each: `json:${path}`,
        fields: fieldsOf(items),
      }),
    );
  return isRecord(json)
    ? [...drafts, { kind: 'json', label: 'JSON: the whole response', fields: fieldsOf([json as Value]) }]
    : drafts;
}

/** What a page offers without any selector: its tables, JSON-LD, lists and JSON. */
export function offersOf(page: ParsedPage): Proposal[] {
  const all = page
    .$('table')
    .not('#header, #footer, nav *')
    .toArray()
    .slice(0, MAX_TABLES)
    .flatMap((table) => tableDraft(page, table));
  // Many tables without headings are a page's layout.
  const headless = all.filter(({ fields }) => fields.every(({ name }) => /^column\d+$/.test(name)));
  const tables = headless.length > 3 ? all.filter((draft) => !headless.includes(draft)) : all;
  const jsonLd = page.json === undefined ? jsonLdDrafts(page) : [];
  return [listDrafts(page), tables, jsonLd, jsonDrafts(page)].flatMap((drafts) =>
    drafts.flatMap((draft) => refine(page, draft)),
  );
}

/** The field for a clicked element, and the items around it unless it is in one of those that `each` already gives. */
export function proposeFor(page: ParsedPage, selector: string, each: string | undefined): ElementProposal {
  const { $ } = page;
  const [element] = $.root().find(selector);
  if (!element) throw new UsageError('That element is not in the saved page. It may be inside a frame.');
  const eachSpec = compileRecipe({ each, fields: [] }).each;
  const items = new Set(eachSpec?.kind === 'css' ? $.root().find(eachSpec.selector) : []);
  const ancestors = [...lineage(element)];
  const item = ancestors.find((node) => items.has(node));
  if (item) return { field: fieldFor($, element, item), items: null };
  const own = fieldFor($, element, null);
  const field = each === undefined ? own : { ...own, spec: `page:${own.spec}` };
  const repeating = repeatingAround(element);
  const table = ancestors.find(({ name }) => name === 'table');
  const isInCell = table && !(repeating && ancestors.indexOf(repeating) > ancestors.indexOf(table));
  const draft = (isInCell ? tableDraft(page, table)[0] : undefined) ?? (repeating && listDraft(page, repeating));
  return { field, items: (draft && refine(page, draft)[0]) ?? null };
}

async function withPage<Result>(
  collection: Collection,
  id: number,
  use: (page: ParsedPage) => Result,
): Promise<Result> {
  const source = await readSource(collection.dir, requireCapture(collection, id), 'large');
  return withinPageTime(() => use(new ParsedPage(source, LIMITS, true)), 'Write the selectors by hand.');
}

export const offerRecipes = (collection: Collection, { id }: { id: number }): Promise<Proposal[]> =>
  withPage(collection, id, offersOf);

export const proposeForElement = (
  collection: Collection,
  { id, selector, each }: { id: number; selector: string; each?: string },
): Promise<ElementProposal> => withPage(collection, id, (page) => proposeFor(page, selector, each));
