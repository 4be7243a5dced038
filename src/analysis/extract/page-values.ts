// The rows of one page.
import type { Cheerio, CheerioAPI } from 'cheerio';
import type { Document } from 'domhandler';
import { collapseSpace } from '../../inspect/text.ts';
import { parseDocument, type TreeLimits, TreeTooLarge, withCheerio } from '../../inspect/tree.ts';
import type { Value } from '../../protocol/analysis.ts';
import { formatCount } from '../../protocol/format.ts';
import { mainContent } from '../content/main-content.ts';
import { toMarkdown } from '../content/markdown.ts';
import { readDate } from './dates.ts';
import { amountText, CODE_ELEMENTS, type DomElement, lineage, TableGrid, textOf } from './dom.ts';
import type { CompiledField, CompiledRecipe, ElementSpec, Spec } from './field.ts';
import { JsonLd, jsonInScript, parseJsonBody } from './json.ts';
import { knownLocale, readNumber, UnreadableValue } from './numbers.ts';
import { selectInside } from './select.ts';

const MAX_QUOTED_CHARS = 60;
const JSON_LD_SCRIPTS = 'script[type*="ld+json" i]';
/** As in `+ dd a`. The selector engine would search all later siblings for each item: minutes for 8,000 of them. */
const NEXT_SIBLING = /^\+\s*((?:[^\s>+~,[(]|\[[^\]]*\]|\([^()]*\))+)(?:(?=[\s>+~])\s*([^,]*))?$/;

export interface PageSource {
  url: string;
  mime: string;
  text: string;
  /** The Content-Language header. */
  language?: string;
}

export interface PageLimits extends TreeLimits {
  /** Of all the page's rows together, which nested items or a long value in each row can make far larger than it. */
  maxRowChars: number;
}

export interface PageValues {
  /** A value for each field. Null where nothing matched, or where what matched is not of the field's type. */
  rows: Value[][];
  /** Values that are not of their field's type. */
  unreadable: { row: number; field: number; problem: string }[];
  /** Fields that took the first of several matches, in a recipe without `each`. */
  repeated: number[];
  /** Fields that match nothing in any item, and something outside them. */
  outside: number[];
}

/** A match or an item: an element, with the attribute that is wanted of it, or a part of some JSON. */
type Match = { element: DomElement; attribute: string | null } | { json: Value };

function rawValue(match: Match): Value {
  if ('json' in match) return match.json;
  const { element, attribute } = match;
  if (attribute === null) return textOf(element);
  return element.attribs[attribute] ?? element.attribs[attribute.toLowerCase()] ?? null;
}

const asText = (value: Value): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** A page or a JSON response, in which specs are looked up. */
export class ParsedPage {
  readonly json: Value | undefined;
  private readonly document: Document;
  private readonly grids = new Map<DomElement, TableGrid>();
  private readonly found: {
    $?: CheerioAPI;
    jsonLd?: JsonLd;
    embedded?: Value[];
    base?: string;
    locale?: string | null;
  } = {};

  constructor(
    private readonly source: PageSource,
    limits: TreeLimits,
    mayBeJson: boolean,
  ) {
    // APIs are often labelled as HTML or plain text.
    this.json = mayBeJson ? parseJsonBody(source.text) : undefined;
    this.document = parseDocument(this.json === undefined && source.mime.includes('html') ? source.text : '', limits);
  }

  get $(): CheerioAPI {
    this.found.$ ??= withCheerio(this.document);
    return this.found.$;
  }

  get jsonLd(): JsonLd {
    this.found.jsonLd ??= new JsonLd(
      this.json === undefined ? this.inside(null, JSON_LD_SCRIPTS).map(textOf) : [this.source.text],
    );
    return this.found.jsonLd;
  }

  /** The response itself, or the JSON in the page's scripts. */
  get documents(): Value[] {
    this.found.embedded ??=
      this.json === undefined ? this.inside(null, 'script').map(textOf).flatMap(jsonInScript) : [this.json];
    return this.found.embedded;
  }

  /** The table that a row is in. */
  gridOf(row: DomElement): TableGrid | undefined {
    const table = [...lineage(row)].find(({ name }) => name === 'table');
    if (table && !this.grids.has(table)) this.grids.set(table, new TableGrid(table));
    return table && this.grids.get(table);
  }

  /** It may stop looking once it has `enough` matches. */
  find(spec: Spec, item: Match | null, enough = Infinity): Match[] {
    const element = item && 'element' in item ? item.element : null;
    const json = item && 'json' in item ? [item.json] : undefined;
    switch (spec.kind) {
      case 'css':
        return this.select(spec, element, enough);
      case 'column': {
        const cell = element && this.gridOf(element)?.cell(element, spec.heading);
        return cell ? [{ element: cell, attribute: null }] : [];
      }
      case 'markdown': {
        const { $ } = this;
        const copyOf = (part: DomElement): Cheerio<DomElement> => {
          const copy = ($('<div>') as Cheerio<DomElement>).append($(part).clone());
          copy.find([...CODE_ELEMENTS].join()).remove();
          return copy;
        };
        const parts =
          spec.selector === '' && !element ? [mainContent($)] : this.elements(spec.selector, element).map(copyOf);
        return parts.map((part) => ({ json: toMarkdown($, part, this.base) }));
      }
      case 'jsonld': {
        const own = element ? this.inside(element, JSON_LD_SCRIPTS).map(textOf) : [];
        return (own.length > 0 ? new JsonLd(own) : this.jsonLd).find(spec.path, json).map((json) => ({ json }));
      }
      case 'json': {
        const holder = spec.holder ?? (element && { selector: 'script', attribute: null });
        const held = holder && this.select(holder, element).flatMap((match) => jsonInScript(asText(rawValue(match))));
        return (held ?? json ?? this.documents).flatMap(spec.path).map((json) => ({ json }));
      }
    }
  }

  /** The language of the nearest element that names one, or else of the page. */
  localeOf(match: Match): string | null {
    const own = 'element' in match ? [...lineage(match.element)].find(({ attribs }) => attribs.lang) : undefined;
    if (own) return knownLocale(own.attribs.lang);
    if (this.found.locale === undefined) {
      const html = this.$('html');
      const meta = this.$('meta[http-equiv="content-language" i], meta[property="og:locale"]').attr('content');
      this.found.locale = knownLocale(html.attr('lang') || html.attr('xml:lang') || meta || this.source.language);
    }
    return this.found.locale;
  }

  get base(): string {
    const { url } = this.source;
    this.found.base ??= URL.parse(this.inside(null, 'base[href]', 1)[0]?.attribs.href ?? '', url)?.href ?? url;
    return this.found.base;
  }

  absolute(reference: string): string {
    const absolute = URL.parse(reference, this.base);
    if (!absolute) throw new UnreadableValue('is not a URL');
    return absolute.href;
  }

  private select({ selector, attribute }: ElementSpec, item: DomElement | null, enough = Infinity): Match[] {
    const found = this.elements(selector, item, enough);
    // An item's own attribute comes before that of a variant or a reply inside it.
    const hasOwn =
      item && attribute !== null && attribute in item.attribs && found[0] !== item && this.is(item, selector);
    return (hasOwn ? [item, ...found] : found).map((element) => ({ element, attribute }));
  }

  private is(item: DomElement, selector: string): boolean {
    return selector === '' || (!/^[>+~]/.test(selector) && this.$(item).is(selector));
  }

  /** Within an item, the item itself counts when nothing inside it matches. */
  private elements(selector: string, item: DomElement | null, enough = Infinity): DomElement[] {
    const [, step, rest = ''] = (item && NEXT_SIBLING.exec(selector)) ?? [];
    if (item && step) {
      const next = this.$(item).next(step).toArray();
      return rest === '' ? next : next.flatMap((sibling) => this.elements(rest, sibling));
    }
    const inside = selector === '' ? [] : this.inside(item, selector, enough);
    return inside.length === 0 && item && this.is(item, selector) ? [item] : inside;
  }

  private inside(item: DomElement | null, selector: string, enough = Infinity): DomElement[] {
    const scope = item ?? this.document;
    return selectInside(scope, selector, enough) ?? this.$(scope).find(selector).toArray();
  }
}

/** The items of an array count as matches, so that `$.items` does for `$.items[*]`. */
const spread = (matches: Match[]): Match[] =>
  matches.flatMap((match) =>
    'json' in match && Array.isArray(match.json) ? match.json.map((json) => ({ json })) : match,
  );

function typedValue(page: ParsedPage, { type, locale, spec }: CompiledField, raw: Value, match: Match): Value {
  if (type === undefined && (spec.kind === 'json' || spec.kind === 'markdown')) return raw;
  if (type === 'number' && typeof raw === 'number') return raw;
  const text = collapseSpace(asText(raw));
  if (type === undefined || type === 'text') return text;
  if (text === '') return null;
  if (typeof raw === 'object') throw new UnreadableValue('is not a single value. Use a longer path, or a list');
  if (type === 'url') return page.absolute(text);
  return (type === 'number' ? readNumber : readDate)(text, () => locale ?? page.localeOf(match));
}

/** What a field reads of a match. Unless an attribute is named, its type says where an element keeps the value. */
function sourceValue(page: ParsedPage, { type, narrow }: CompiledField, match: Match): Value {
  if ('json' in match || match.attribute !== null || type === undefined) return rawValue(match);
  const { element } = match;
  const { href, src, 'data-src': lazySrc, datetime, content } = element.attribs;
  if (element.name === 'meta') return content ?? null;
  if (type === 'url') return href || lazySrc || src || textOf(element);
  // A pattern is written for the text as it is shown.
  if (narrow || type === 'text') return textOf(element);
  if (type === 'number') return amountText(page.$, element);
  return /^\d{4}-\d\d-\d\d/.test(datetime ?? '') ? (datetime as string) : textOf(element);
}

function readField(page: ParsedPage, field: CompiledField, matches: Match[]): { value: Value; problems: string[] } {
  const { list, narrow } = field;
  const values: Value[] = [];
  const problems: string[] = [];
  for (const match of list ? spread(matches) : matches) {
    const raw = sourceValue(page, field, match);
    if (raw === null && !list && !narrow) break;
    for (const part of raw === null ? [] : (narrow?.(collapseSpace(asText(raw))).filter(Boolean) ?? [raw])) {
      let value: Value = null;
      try {
        value = typedValue(page, field, part, match);
      } catch (error) {
        if (!(error instanceof UnreadableValue)) throw error;
        const text = collapseSpace(asText(part));
        problems.push(
          `"${text.slice(0, MAX_QUOTED_CHARS)}${text.length > MAX_QUOTED_CHARS ? '…' : ''}" ${error.message}.`,
        );
      }
      if (!list) return { value, problems };
      if (value !== null && value !== '') values.push(value);
    }
  }
  return { value: list ? values : null, problems };
}

function itemsOf(page: ParsedPage, { each, fields }: CompiledRecipe): (Match | null)[] {
  if (each === null) return [null];
  const items = page.find(each, null);
  if (each.kind === 'json') return items.length === 1 && !each.selectsItems ? spread(items) : items;
  if (each.kind === 'jsonld' && items.length === 0) return page.jsonLd.findNested(each.path).map((json) => ({ json }));
  const columns = fields.flatMap(({ spec }) => (spec.kind === 'column' ? [spec] : []));
  if (columns.length === 0) return items;
  // The rows of a head, and of tables that have none of the columns, are no items.
  return items.flatMap((item) => {
    if (!('element' in item)) return [];
    const { element } = item;
    const rows = [...(element.name === 'table' ? (page.gridOf(element)?.body.keys() ?? []) : [element])];
    return rows
      .filter((row) => columns.some(({ heading }) => page.gridOf(row)?.cell(row, heading)))
      .map((row) => ({ element: row, attribute: null }));
  });
}

export const isFilled = (value: Value | undefined): boolean =>
  value !== null && value !== undefined && value !== '' && !(Array.isArray(value) && value.length === 0);

export const readsJson = ({ each, fields }: CompiledRecipe): boolean =>
  each ? each.kind === 'json' : fields.some(({ spec }) => spec.kind === 'json');

export function pageValues(source: PageSource, recipe: CompiledRecipe, limits: PageLimits): PageValues {
  const page = new ParsedPage(source, limits, readsJson(recipe));
  if (page.json === undefined && /[/+]json$/.test(source.mime) && /^\s*[[{]/.test(source.text)) {
    throw new Error('The response is not valid JSON.');
  }
  return rowsOf(page, recipe, limits);
}

export function rowsOf(page: ParsedPage, recipe: CompiledRecipe, limits: PageLimits): PageValues {
  const { each, fields } = recipe;
  const result: PageValues = { rows: [], unreadable: [], repeated: [], outside: [] };
  const matched = new Set<number>();
  const ofPage: ReturnType<typeof readField>[] = [];
  let chars = 0;
  for (const [row, item] of itemsOf(page, recipe).entries()) {
    const values = fields.map((field, index) => {
      let read = ofPage[index];
      if (!read) {
        // A field of one value reads its first match, and tells whether there is a second.
        const enough = field.list || field.narrow ? Infinity : each ? 1 : 2;
        const matches = page.find(field.spec, field.spec.isOfPage ? null : item, enough);
        if (matches.length > 0) matched.add(index);
        if (!each && matches.length > 1 && !field.list && !field.narrow && field.spec.kind !== 'jsonld') {
          result.repeated.push(index);
        }
        read = readField(page, field, matches);
        if (field.spec.isOfPage) ofPage[index] = read;
      }
      for (const problem of read.problems) result.unreadable.push({ row, field: index, problem });
      chars += asText(read.value).length;
      if (chars <= limits.maxRowChars) return read.value;
      throw new TreeTooLarge(`The page's rows have over ${formatCount(limits.maxRowChars)} characters`);
    });
    result.rows.push(values);
  }
  if (each && result.rows.length > 0) {
    result.outside = fields.flatMap(({ spec }, index) =>
      !matched.has(index) && page.find(spec, null, 1).length > 0 ? [index] : [],
    );
  }
  // A recipe for an API says nothing of the site's other responses, nor one for pages of its API.
  const isForeign =
    !each && readsJson(recipe) && (page.json !== undefined || fields.every(({ spec }) => spec.kind === 'json'));
  return isForeign && matched.size === 0 ? { ...result, rows: [] } : result;
}
