import { load } from 'cheerio';
import type { Recipe } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';

export type RecipeField = Recipe['fields'][number];
export type Spec = { selector: string; attribute: string | null } | { jsonLdPath: string[] };

/** Every row starts with these. */
export const FIXED_COLUMNS = ['url', 'time'];
const JSON_LD_PREFIX = /^json-?ld:/i;
/** An @ inside a selector is either escaped or followed by a closing bracket or quote. */
const ATTRIBUTE_SUFFIX = /(?<!\\)@\s*([\p{L}_:][\p{L}\p{N}_:.-]*)$/u;

export function parseSpec(spec: string): Spec {
  const text = spec.trim();
  if (JSON_LD_PREFIX.test(text)) {
    const path = text.replace(JSON_LD_PREFIX, '').replace(/\[(\d+)\]/g, '.$1');
    return { jsonLdPath: path.split('.').map((step) => step.trim()) };
  }
  const suffix = ATTRIBUTE_SUFFIX.exec(text);
  return { selector: text.slice(0, suffix?.index).trim(), attribute: suffix?.[1] ?? null };
}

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

function checkField({ name, spec }: RecipeField): void {
  if (FIXED_COLUMNS.includes(name)) {
    throw new UsageError(`Every row already has "${name}". Give the field another name, such as page_${name}.`);
  }
  const parsed = parseSpec(spec);
  if ('jsonLdPath' in parsed) {
    if (!parsed.jsonLdPath.includes('')) return;
    throw new UsageError(`Field "${name}": "${spec}" has an empty step. Write a path such as jsonld:offers.price.`);
  }
  const problem = selectorProblem(parsed.selector);
  if (problem === null) return;
  throw new UsageError(
    `Field "${name}": "${parsed.selector}" is not a CSS selector (${problem}). Write one such as h1, .price or a.next@href.`,
  );
}

export function checkFields(fields: RecipeField[]): void {
  const names = new Set<string>();
  for (const field of fields) {
    checkField(field);
    if (names.has(field.name)) throw new UsageError(`Two fields are named "${field.name}". Rename one of them.`);
    names.add(field.name);
  }
}

/** Reads `NAME=SELECTOR`, `NAME=SELECTOR@ATTRIBUTE` or `NAME=jsonld:PATH`. */
export function parseField(text: string): RecipeField {
  const equals = text.indexOf('=');
  const name = text.slice(0, Math.max(0, equals)).trim();
  // In `meta[name=author]`, the first = belongs to the selector.
  if (name === '' || /\[[^\]]*$/.test(name)) {
    throw new UsageError(`The field "${text}" has no name. Write NAME=SELECTOR, such as title=h1 or link=a@href.`);
  }
  const field = { name, spec: text.slice(equals + 1).trim() };
  checkField(field);
  return field;
}
