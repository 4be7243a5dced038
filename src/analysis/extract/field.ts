// What a recipe's selectors, paths and patterns mean, and whether they make sense.
import { load } from 'cheerio';
import { collapseSpace } from '../../inspect/text.ts';
import type { Recipe } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { lazyRequire } from '../../system/process.ts';
import { compileJsonPath, type JsonPath } from './json.ts';
import { knownLocale } from './numbers.ts';

const re2 = lazyRequire<typeof import('re2js')>('re2js');

export type RecipeField = Recipe['fields'][number];
/** The part of a recipe that says what to take from a page, and not from which pages. */
export type RowRecipe = Pick<Recipe, 'fields' | 'each' | 'key' | 'locale'>;

/** An empty selector is the item itself. */
export interface ElementSpec {
  selector: string;
  attribute: string | null;
}

export type Spec = { isOfPage: boolean } & (
  | ({ kind: 'css' } & ElementSpec)
  | { kind: 'column'; heading: string }
  /** Without a selector, the item or the page's main content. */
  | { kind: 'markdown'; selector: string }
  | { kind: 'jsonld'; path: string[] }
  | { kind: 'json'; path: JsonPath; holder: ElementSpec | null; selectsItems: boolean }
);

/** Every row starts with these. */
export const FIXED_COLUMNS = ['url', 'time'];
const JSON_LD_PREFIX = /^json-?ld:/i;
/** The exceptions are selectors for an element that has such a name. */
const NAMED_PREFIX =
  /^(page|column|markdown):(?!(?:nth|first|last|only)-(?:child|of|last)|(?:not|has|is|contains|eq)\()\s*/i;
/** A path, perhaps after the element that holds the JSON. */
const JSON_PATH = /^(?:(?:((?:[^"']|"[^"]*"|'[^']*')*?)\s+)??json:|(?=\$))\s*(.*)$/is;
/** An @ inside a selector is either escaped or followed by a closing bracket or quote. */
const ATTRIBUTE_SUFFIX = /(?<!\\)@\s*([\p{L}_:][\p{L}\p{N}_:.-]*)$/u;

function selectorProblem(selector: string): string | null {
  if (selector === '') return 'it is empty';
  // The selector engine accepts these two, and then matches nothing or the wrong thing.
  if (/(?<!\\)[>+~]$/.test(selector)) return 'it ends in a combinator';
  if (selector.startsWith('<')) return 'it is markup';
  try {
    load('<p>').root().find(selector);
    return null;
  } catch (error) {
    return messageOf(error).trim();
  }
}

function parseElementSpec(text: string, hasItem: boolean): ElementSpec {
  const suffix = ATTRIBUTE_SUFFIX.exec(text);
  const selector = text.slice(0, suffix?.index).trim();
  const attribute = suffix?.[1] ?? null;
  if (hasItem && text !== '' && /^(|\.|&|:scope)$/.test(selector)) return { selector: '', attribute };
  const problem = selectorProblem(selector);
  if (problem === null) return { selector, attribute };
  throw new Error(`"${selector}" is not a CSS selector (${problem}). Write one such as h1, .price or a.next@href.`);
}

function parseJsonPath(text: string): JsonPath {
  const path = /^[$@](?:$|[.[])/.test(text) ? `$${text.slice(1)}` : /^[.[]/.test(text) ? `$${text}` : `$.${text}`;
  try {
    return compileJsonPath(path);
  } catch (error) {
    const examples = `json:$.price, json:$.items[*] or json:$['@type']`;
    throw new Error(`"${text}" is not a JSONPath (${messageOf(error)}). Write one such as ${examples}.`);
  }
}

/** `each` is what the items are, if the recipe has any. Below a JSON item, a path needs no prefix. */
function parseSpec(spec: string, each: Spec | null): Spec {
  const [prefix = '', name] = NAMED_PREFIX.exec(spec.trim()) ?? [];
  const text = spec.trim().slice(prefix.length);
  if (name?.toLowerCase() === 'page') return parseSpec(text, null);
  const isOfPage = each === null;
  if (name?.toLowerCase() === 'markdown') {
    const { selector } = text === '' ? { selector: '' } : parseElementSpec(text, !isOfPage);
    return { isOfPage: each?.kind !== 'css', kind: 'markdown', selector };
  }
  if (name !== undefined) {
    if (each?.kind === 'css') return { isOfPage, kind: 'column', heading: collapseSpace(text) };
    throw new Error(`"${spec}" needs the rows of a table as its items. Set "each" to a selector such as table tr.`);
  }
  const [, holder, path] = JSON_PATH.exec(text) ?? [];
  if (JSON_LD_PREFIX.test(text) || (path === undefined && each?.kind === 'jsonld')) {
    const steps = text.replace(JSON_LD_PREFIX, '').replace(/\[(\d+)\]/g, '.$1');
    const trimmed = steps.split('.').map((step) => step.replace(/\[\*?\]/, '').trim());
    if (!trimmed.includes('')) return { isOfPage, kind: 'jsonld', path: trimmed };
    throw new Error(`"${spec}" has an empty step. Write a path such as jsonld:offers.price.`);
  }
  if (path === undefined && each?.kind !== 'json')
    return { isOfPage, kind: 'css', ...parseElementSpec(text, !isOfPage) };
  return {
    isOfPage: isOfPage || (holder !== undefined && each.kind !== 'css'),
    kind: 'json',
    path: parseJsonPath(path ?? text),
    selectsItems: /(?:\*|(?<!['"])\])$/.test(path ?? text),
    holder: holder === undefined ? null : parseElementSpec(holder, each?.kind === 'css'),
  };
}

/** Gives each match of a pattern in a text: its first group that took part, or the whole match. */
type Narrow = (text: string) => string[];

/** RE2 cannot hang. What it lacks, such as a look-behind, is left to the page's time limit. */
function compileNarrowing(pattern: string): Narrow {
  try {
    const compiled = re2().RE2JS.compile(pattern);
    return (text) => {
      const found: string[] = [];
      for (const matcher = compiled.matcher(text); matcher.find(); ) {
        const groups = Array.from({ length: matcher.groupCount() }, (_, index) => matcher.group(index + 1));
        found.push(groups.find((group) => group !== null) ?? matcher.group() ?? '');
      }
      return found;
    };
  } catch {
    try {
      const native = new RegExp(pattern, pattern.includes('\\p{') ? 'gu' : 'g');
      return (text) =>
        Array.from(text.matchAll(native), ([whole, ...groups]) => groups.find((group) => group !== undefined) ?? whole);
    } catch (error) {
      const cause = messageOf(error).split(': ').at(-1);
      throw new Error(`"${pattern}" is not a regular expression (${cause}). Write one such as SKU: (\\w+).`);
    }
  }
}

function parseLocale(tag: string | undefined): string | null {
  const locale = knownLocale(tag);
  if (tag === undefined || locale !== null) return locale;
  throw new Error(`"${tag}" is not a known locale. Write a language tag such as de, en-GB or pt-BR.`);
}

export interface CompiledField extends Pick<RecipeField, 'name' | 'type' | 'list'> {
  spec: Spec;
  narrow: Narrow | null;
  locale: string | null;
}

export interface CompiledRecipe {
  each: Spec | null;
  fields: CompiledField[];
}

function naming<Result>(subject: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new UsageError(`${subject}: ${messageOf(error)}`);
  }
}

function parseEach(text: string): Spec {
  const each = parseSpec(text, null);
  if (each.kind === 'markdown') throw new Error('Markdown has no items. Write it as a field.');
  if (each.kind !== 'css' || each.attribute === null) return each;
  throw new Error(
    `an item is an element, not an attribute. Write ${each.selector}, and @${each.attribute} as a field.`,
  );
}

/** Throws a `UsageError` that names the mistake and its fix. */
export function compileRecipe(recipe: RowRecipe): CompiledRecipe {
  const each = naming('"each"', () => (recipe.each === undefined ? null : parseEach(recipe.each)));
  const shared = naming('"locale"', () => parseLocale(recipe.locale));
  const names = new Set<string>();
  const fields = recipe.fields.map(({ name, spec, type, list, pattern, locale }) => {
    if (FIXED_COLUMNS.includes(name)) {
      throw new UsageError(`Every row already has "${name}". Give the field another name, such as page_${name}.`);
    }
    if (names.has(name)) throw new UsageError(`Two fields are named "${name}". Rename one of them.`);
    names.add(name);
    return naming(`Field "${name}"`, () => ({
      ...{ name, type, list },
      spec: parseSpec(spec, each),
      narrow: pattern === undefined ? null : compileNarrowing(pattern),
      locale: parseLocale(locale) ?? shared,
    }));
  });
  const unknown = recipe.key?.find((name) => name !== 'url' && !names.has(name));
  if (unknown === undefined) return { each, fields };
  throw new UsageError(`The key "${unknown}" is not a field. Use one of ${['url', ...names].join(', ')}.`);
}

/** Reads `NAME=SPEC`. */
export function parseField(text: string): RecipeField {
  const equals = text.indexOf('=');
  const name = text.slice(0, Math.max(0, equals)).trim();
  // In `meta[name=author]`, the first = belongs to the selector.
  if (name === '' || /\[[^\]]*$/.test(name)) {
    throw new UsageError(`The field "${text}" has no name. Write NAME=SELECTOR, such as title=h1 or link=a@href.`);
  }
  return { name, spec: text.slice(equals + 1).trim() };
}
