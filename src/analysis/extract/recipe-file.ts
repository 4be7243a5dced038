import { parseDocument, stringify, visit } from 'yaml';
import { type Recipe, recipeSchema } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { compileUrlPattern } from '../../settings/pattern.ts';
import { readUserFile } from '../../settings/text-file.ts';
import { writeSharedText } from '../../system/files.ts';
import { TIME_HINT, timeRange } from '../time-range.ts';
import { checkFields, type RecipeField } from './field.ts';

const FORMAT_VERSION = 1;
const KEYS = ['version', 'fields', 'match', 'from', 'to', 'all', 'exit', 'country'];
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

function parseFieldMap(value: unknown): RecipeField[] {
  if (!(value instanceof Map) || value.size === 0) {
    throw new Error('It names no fields. Under "fields:", write indented lines such as "title: h1".');
  }
  return [...value].map(([name, spec]) => {
    if (typeof spec !== 'string') throw new Error(`Field "${name}" has no selector. ${QUOTE_HINT}`);
    return { name: String(name).trim(), spec: spec.trim() };
  });
}

function timeBound(values: Map<unknown, unknown>, key: 'from' | 'to'): number | null {
  const text = String(values.get(key) ?? '');
  if (text === '') return null;
  const range = timeRange(text);
  if (!range) throw new Error(`"${key}: ${text}" is not a time. ${TIME_HINT}`);
  return key === 'from' ? range.firstMs : range.lastMs;
}

function optionalName(values: Map<unknown, unknown>, key: 'exit' | 'country'): string | undefined {
  const name = values.get(key) ?? '';
  if (typeof name === 'object') throw new Error(`"${key}" is not one name. ${QUOTE_HINT}`);
  return String(name) || undefined;
}

function parseRecipe(values: unknown): Recipe {
  if (!(values instanceof Map)) throw new Error('It is not a recipe. Write "fields:", then lines such as "title: h1".');
  const version = values.get('version') ?? FORMAT_VERSION;
  if (Number(version) !== FORMAT_VERSION) {
    const fix = Number(version) > FORMAT_VERSION ? 'Upgrade Andante.' : `Write "version: ${FORMAT_VERSION}".`;
    throw new Error(`It is recipe format ${version}, and this Andante reads format ${FORMAT_VERSION}. ${fix}`);
  }
  const unknown = [...values.keys()].find((key) => !KEYS.includes(key));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not part of a recipe. Use ${KEYS.join(', ')}.`);
  const all = String(values.get('all') ?? false);
  if (!/^(true|false|yes|no)$/i.test(all)) throw new Error(`"all: ${all}" is unclear. Write true or false.`);
  const match = values.get('match') ?? null;
  if (match !== null && typeof match === 'object') throw new Error(`"match" is not one pattern. ${QUOTE_HINT}`);
  const parsed = recipeSchema.safeParse({
    fields: parseFieldMap(values.get('fields')),
    match: match === null ? null : String(match),
    fromMs: timeBound(values, 'from'),
    toMs: timeBound(values, 'to'),
    allCaptures: /true|yes/i.test(all),
    exit: optionalName(values, 'exit'),
    country: optionalName(values, 'country'),
  });
  if (!parsed.success) {
    throw new Error(parsed.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}.`).join(' '));
  }
  checkFields(parsed.data.fields);
  if (parsed.data.match) compileUrlPattern(parsed.data.match);
  return parsed.data;
}

export async function readRecipeFile(path: string): Promise<Recipe> {
  const text = await readUserFile(path);
  try {
    return parseRecipe(parseRecipeText(text));
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  }
}

function toJsonText(values: object, fields: RecipeField[]): string {
  const lines = fields.map(({ name, spec }) => `    ${JSON.stringify(name)}: ${JSON.stringify(spec)}`);
  const text = JSON.stringify({ ...values, fields: {} }, null, 2);
  return `${text.replace('"fields": {}', () => `"fields": {\n${lines.join(',\n')}\n  }`)}\n`;
}

/** JSON for a name that ends in .json, otherwise YAML. */
export async function writeRecipeFile(path: string, recipe: Recipe): Promise<void> {
  const { fields, match, fromMs, toMs, allCaptures, exit, country } = recipe;
  checkFields(fields);
  const values = {
    version: FORMAT_VERSION,
    fields: new Map(fields.map(({ name, spec }) => [name, spec])),
    match: match ?? undefined,
    from: fromMs === null ? undefined : new Date(fromMs).toISOString(),
    to: toMs === null ? undefined : new Date(toMs).toISOString(),
    all: allCaptures,
    exit,
    country,
  };
  await writeSharedText(path, /\.json$/i.test(path) ? toJsonText(values, fields) : stringify(values, { lineWidth: 0 }));
}
