import { parseDocument, stringify, visit } from 'yaml';
import { FIELD_TYPES, type Recipe, recipeSchema } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { compileUrlPattern } from '../../settings/pattern.ts';
import { readUserFile } from '../../settings/text-file.ts';
import { writeSharedText } from '../../system/files.ts';
import { TIME_HINT, timeRange } from '../time-range.ts';
import { compileRecipe, type RecipeField } from './field.ts';

const FORMAT_VERSION = 1;
const KEYS = 'version fields each key locale match from to all run current exit country'.split(' ');
const FIELD_KEYS = ['select', 'type', 'list', 'pattern', 'locale'];
const QUOTE_HINT = 'Put a selector or pattern in single quotes if it starts with # [ * or @, or holds " #" or ": ".';

/** Maps keep the fields in their order, which objects do not for names such as "2". */
function parseRecipeText(pasted: string): unknown {
  // Copying from a web page or a chat brings code fences, and no-break spaces where YAML needs plain ones.
  const text = pasted
    .replace(/^```\w*[ \t]*$/gm, '')
    .replace(/^[ \u00a0]*(?:[^\n:]*:\u00a0+)?/gm, (start) => start.replaceAll('\u00a0', ' '));
  const isJson = /^\s*(\/\/.*\n\s*)*\{/.test(text);
  const document = parseDocument(isJson ? text.replace(/^[ \t]*\/\/.*$/gm, '').replace(/^[ \t]+/gm, ' ') : text);
  visit(document, {
    Scalar(_key, { type, value, comment }) {
      // YAML would silently read `div #price` as `div`.
      if (type !== 'PLAIN' || value === null || !/^[\w-]/.test(comment ?? '')) return;
      throw new Error(`"#${comment}" after "${value}" would be taken for a comment. ${QUOTE_HINT}`);
    },
  });
  const [error] = document.errors;
  if (!error) return document.toJS({ mapAsMap: true });
  const hints: Record<string, string> = { TAB_AS_INDENT: 'Indent with spaces.', DUPLICATE_KEY: 'Keep one of the two.' };
  throw new Error(`${error.message.split('\n')[0]?.replace(/:$/, '')}. ${hints[error.code] ?? QUOTE_HINT}`);
}

type Values = Map<unknown, unknown>;

function refuseUnknownKeys(values: Values, known: string[], owner: string): void {
  const unknown = [...values.keys()].find((key) => !known.includes(key as string));
  if (unknown === undefined) return;
  // Inside braces, YAML ends a value at its first comma.
  const hint = values.get(unknown) === null ? ' Put a value in single quotes if it holds a comma.' : '';
  throw new Error(`"${unknown}" is not part of ${owner}. Use ${known.join(', ')}.${hint}`);
}

function optionalText(values: Values, key: string): string | undefined {
  const text = values.get(key) ?? '';
  if (typeof text === 'object') throw new Error(`"${key}" is not one value. ${QUOTE_HINT}`);
  return String(text) || undefined;
}

/** As `optionalText`, where an empty value is most likely one that YAML took for a comment. */
function textIfNamed(values: Values, key: string): string | undefined {
  if (values.get(key) === null) throw new Error(`"${key}" is empty. ${QUOTE_HINT}`);
  return optionalText(values, key);
}

function isSet(values: Values, key: string): boolean {
  const text = String(values.get(key) ?? false);
  if (!/^(true|false|yes|no)$/i.test(text)) throw new Error(`"${key}: ${text}" is unclear. Write true or false.`);
  return /true|yes/i.test(text);
}

function parseFieldOptions(values: Values): Omit<RecipeField, 'name'> {
  refuseUnknownKeys(values, FIELD_KEYS, 'a field');
  const spec = textIfNamed(values, 'select')?.trim();
  if (!spec) throw new Error('It has no selector. Add one, as in "select: .price".');
  const named = optionalText(values, 'type');
  const type = FIELD_TYPES.find((known) => known === named?.trim().toLowerCase());
  if (named && !type)
    throw new Error(`"${named}" is not a type. Use ${FIELD_TYPES.join(', ')}; for a list, add "list: true".`);
  const [pattern, locale] = [textIfNamed(values, 'pattern'), optionalText(values, 'locale')];
  return { spec, type, list: isSet(values, 'list') || undefined, pattern, locale };
}

function parseFieldMap(value: unknown): RecipeField[] {
  if (!(value instanceof Map) || value.size === 0) {
    throw new Error('It names no fields. Under "fields:", write indented lines such as "title: h1".');
  }
  return [...value].map(([key, field]) => {
    const name = String(key).trim();
    if (typeof field === 'string') return { name, spec: field.trim() };
    if (!(field instanceof Map)) throw new Error(`Field "${name}" has no selector. ${QUOTE_HINT}`);
    try {
      return { name, ...parseFieldOptions(field) };
    } catch (error) {
      throw new Error(`Field "${name}": ${messageOf(error)}`);
    }
  });
}

/** One name, a list, or names with commas between them. */
function parseKey(value: unknown, fields: RecipeField[]): string[] | undefined {
  if (value === undefined || value === null) return undefined;
  const isOneName = fields.some(({ name }) => name === value);
  return (Array.isArray(value) || isOneName ? [value].flat() : String(value).split(',')).map((name) =>
    String(name).trim(),
  );
}

function timeBound(values: Values, key: 'from' | 'to'): number | null {
  const text = String(values.get(key) ?? '');
  if (text === '') return null;
  const range = timeRange(text);
  if (!range) throw new Error(`"${key}: ${text}" is not a time. ${TIME_HINT}`);
  return key === 'from' ? range.firstMs : range.lastMs;
}

function parseRecipe(values: unknown): Recipe {
  if (!(values instanceof Map)) throw new Error('It is not a recipe. Write "fields:", then lines such as "title: h1".');
  const version = values.get('version') ?? FORMAT_VERSION;
  if (Number(version) !== FORMAT_VERSION) {
    const fix = Number(version) > FORMAT_VERSION ? 'Upgrade Andante.' : `Write "version: ${FORMAT_VERSION}".`;
    throw new Error(`It is recipe format ${version}, and this Andante reads format ${FORMAT_VERSION}. ${fix}`);
  }
  refuseUnknownKeys(values, KEYS, 'a recipe');
  const match = values.get('match') ?? null;
  if (match !== null && typeof match === 'object') throw new Error(`"match" is not one pattern. ${QUOTE_HINT}`);
  const fields = parseFieldMap(values.get('fields'));
  const run = optionalText(values, 'run');
  const parsed = recipeSchema.safeParse({
    fields,
    each: textIfNamed(values, 'each')?.trim(),
    key: parseKey(values.get('key'), fields),
    locale: optionalText(values, 'locale'),
    match: match === null ? null : String(match),
    fromMs: timeBound(values, 'from'),
    toMs: timeBound(values, 'to'),
    allCaptures: isSet(values, 'all'),
    run: run && Number(run),
    current: values.has('current') ? isSet(values, 'current') : undefined,
    exit: optionalText(values, 'exit'),
    country: optionalText(values, 'country'),
  });
  if (!parsed.success) {
    throw new Error(parsed.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}.`).join(' '));
  }
  compileRecipe(parsed.data);
  if (parsed.data.match) compileUrlPattern(parsed.data.match);
  return parsed.data;
}

/** Reads a recipe in YAML or JSON. `source` names it in errors. */
export function readRecipeText(text: string, source: string): Recipe {
  try {
    return parseRecipe(parseRecipeText(text));
  } catch (error) {
    throw new UsageError(`${source}: ${messageOf(error)}`);
  }
}

export async function readRecipeFile(path: string): Promise<Recipe> {
  return readRecipeText(await readUserFile(path), path);
}

function fieldValue({ name: _name, spec, list, ...rest }: RecipeField): string | object {
  const options = { ...rest, list: list || undefined };
  return Object.values(options).some((option) => option !== undefined) ? { select: spec, ...options } : spec;
}

function toJsonText(values: object, fields: RecipeField[]): string {
  const lines = fields.map((field) => `    ${JSON.stringify(field.name)}: ${JSON.stringify(fieldValue(field))}`);
  const text = JSON.stringify({ ...values, fields: {} }, null, 2);
  return `${text.replace('"fields": {}', () => `"fields": {\n${lines.join(',\n')}\n  }`)}\n`;
}

export function recipeText(recipe: Recipe, format: 'yaml' | 'json'): string {
  const { fields, each, key, locale, match, fromMs, toMs, allCaptures, run, current, exit, country } = recipe;
  const values = {
    version: FORMAT_VERSION,
    each,
    key: key?.length === 1 ? key[0] : key,
    locale,
    fields: new Map(fields.map((field) => [field.name, fieldValue(field)])),
    match: match ?? undefined,
    from: fromMs === null ? undefined : new Date(fromMs).toISOString(),
    to: toMs === null ? undefined : new Date(toMs).toISOString(),
    all: allCaptures,
    run,
    current,
    exit,
    country,
  };
  return format === 'json' ? toJsonText(values, fields) : stringify(values, { lineWidth: 0 });
}

/** JSON for a name that ends in .json, otherwise YAML. */
export async function writeRecipeFile(path: string, recipe: Recipe): Promise<void> {
  compileRecipe(recipe);
  await writeSharedText(path, recipeText(recipe, /\.json$/i.test(path) ? 'json' : 'yaml'));
}
