import { type Command, Option } from 'commander';
import type { Extraction } from '../analysis/extract/tally.ts';
import { LATEST_MS } from '../collection/capture-index.ts';
import {
  type ExitFilter,
  FIELD_TYPES,
  formatOfPath,
  type Recipe,
  ROW_FORMATS,
  type RowFormat,
} from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatCount, formatShare, plural } from '../protocol/format.ts';
import { writeAtomically } from '../system/files.ts';
import { printable, warn } from '../system/process.ts';
import { parseBound, repeated, runNumber } from './flags.ts';
import { EXIT, writeOut } from './output.ts';
import { goodCapture, readingCommand, withCollection } from './reading.ts';

interface ExtractFlags extends ExitFilter {
  field?: string[];
  each?: string;
  type?: string[];
  list?: string[];
  pattern?: string[];
  key?: string[];
  locale?: string;
  run?: number;
  current?: boolean;
  recipe?: string;
  format?: RowFormat;
  out?: string;
  suggest?: string;
  match?: string;
  from?: number;
  to?: number;
  all?: boolean;
}

/** Applies --type, --list and --pattern to the fields that they name. */
function applyFieldFlags(fields: Recipe['fields'], flags: ExtractFlags): void {
  const named = (flag: string, name: string): Recipe['fields'][number] => {
    const field = fields.find((one) => one.name === name.trim());
    if (field) return field;
    throw new UsageError(`${flag}: "${name}" is not a field. Use one of ${fields.map((one) => one.name).join(', ')}.`);
  };
  const split = (text: string, example: string): [name: string, value: string] => {
    const [, name, value] = /^(.+?)=(.+)$/s.exec(text) ?? [];
    if (name && value) return [name, value];
    throw new UsageError(`"${text}" needs a field's name and a value, as in ${example}.`);
  };
  for (const text of flags.type ?? []) {
    const [name, value] = split(text, '--type price=number');
    const type = FIELD_TYPES.find((known) => known === value.trim().toLowerCase());
    if (!type) throw new UsageError(`--type: "${value}" is not a type. Use ${FIELD_TYPES.join(', ')}.`);
    named('--type', name).type = type;
  }
  for (const text of flags.pattern ?? []) {
    const [name, pattern] = split(text, String.raw`--pattern 'sku=SKU: (\w+)'`);
    named('--pattern', name).pattern = pattern;
  }
  for (const name of flags.list ?? []) named('--list', name).list = true;
}

/** Flags override a recipe file, and a field replaces the file's field of the same name. */
async function recipeFromFlags(flags: ExtractFlags): Promise<Recipe> {
  const { parseField } = await import('../analysis/extract/field.ts');
  const { readRecipeFile } = await import('../analysis/extract/recipe-file.ts');
  const saved = flags.recipe === undefined ? undefined : await readRecipeFile(flags.recipe);
  const typed = (flags.field ?? []).map(parseField);
  const fields = [...(saved?.fields ?? []).filter(({ name }) => typed.every((field) => field.name !== name)), ...typed];
  if (fields.length === 0)
    throw new UsageError('Nothing to extract. Add --field title=h1, or --recipe FILE. --suggest URL proposes recipes.');
  applyFieldFlags(fields, flags);
  return {
    fields,
    each: flags.each ?? saved?.each,
    key: flags.key ?? saved?.key,
    locale: flags.locale ?? saved?.locale,
    run: flags.run ?? saved?.run,
    current: flags.current ?? saved?.current,
    match: flags.match ?? saved?.match ?? null,
    fromMs: flags.from ?? saved?.fromMs ?? null,
    toMs: flags.to ?? saved?.toMs ?? null,
    allCaptures: flags.all ?? saved?.allCaptures ?? false,
    exit: flags.exit ?? saved?.exit,
    country: flags.country ?? saved?.country,
  };
}

/** A pipe or file gets the exact text. A terminal would obey what a page put in it. */
function writeRows(data: string | Uint8Array): Promise<void> {
  return writeOut(process.stdout.isTTY ? printable(String(data).replace(/^\ufeff|\r/g, '')) : data);
}

function report({ fields }: Recipe, result: Extraction & { fromGonePages: number }): void {
  const { failed, errors, truncated, warnings, fromGonePages } = result;
  for (const { run, pages, rows, filled } of result.fill) {
    const shares = fields.map(({ name }, index) => `${name} ${formatShare((filled[index] ?? 0) / (rows ?? pages))}`);
    const counts = `${plural(pages, 'page')}${rows === undefined ? '' : `, ${plural(rows, 'row')}`}`;
    warn(`${run === null ? 'Imported' : `Run ${run}`}, ${counts}${rows === 0 ? '' : `: ${shares.join(', ')}`}`);
  }
  if (result.pages + failed === 0)
    warn('No saved HTML page fits. "andante ls" lists the pages; check --match and the dates.');
  for (const hint of result.hints) warn(`hint: ${hint}`);
  if (fromGonePages > 0) {
    warn(
      `note: ${plural(fromGonePages, 'row')} came from pages that have since gone or moved. --current leaves those out.`,
    );
  }
  for (const text of result.unreadable) warn(`warning: ${text}`);
  for (const { url, warning } of warnings) warn(`warning: ${url}: ${warning}`);
  if (truncated > warnings.length) warn(`warning: ${plural(truncated, 'row')} in all came from truncated captures.`);
  for (const { url, error } of errors) warn(`error: ${url}: ${error}`);
  if (failed === 0) return;
  const listed = failed > errors.length ? ` The first ${formatCount(errors.length)} are named above.` : '';
  warn(`${plural(failed, 'page')} could not be read and got no row.${listed}`);
  process.exitCode = EXIT.failed;
}

async function extract(dir: string, flags: ExtractFlags): Promise<void> {
  const { out, format = formatOfPath(out ?? '') } = flags;
  if (out === undefined && process.stdout.isTTY && (format === 'parquet' || format === 'sqlite')) {
    throw new UsageError(`That format is not text. Send it to a file, by adding "--out rows.${format}".`);
  }
  const recipe = await recipeFromFlags(flags);
  const { runRecipe } = await import('../analysis/extract/run.ts');
  const result = await withCollection(dir, (collection) =>
    out === undefined
      ? runRecipe(collection, recipe, format, writeRows)
      : writeAtomically(out, (file) => runRecipe(collection, recipe, format, (data) => file.appendFile(data))),
  );
  report(recipe, result);
}

async function suggest(dir: string, url: string, { exit, country }: ExitFilter): Promise<void> {
  const { offerRecipes } = await import('../analysis/extract/propose.ts');
  const { recipeText } = await import('../analysis/extract/recipe-file.ts');
  const offers = await withCollection(dir, async (collection) =>
    offerRecipes(collection, await goodCapture(collection, url, LATEST_MS, { exit, country })),
  );
  const texts = offers.map(({ label, rows, fields, each, key }) => {
    const recipe = { fields, each, key, match: null, fromMs: null, toMs: null, allCaptures: false };
    return `# ${label.replace(/\s+/g, ' ')} (${plural(rows, 'row')})\n${recipeText(recipe, 'yaml')}`;
  });
  await writeRows(texts.join('---\n'));
  warn(
    offers.length > 0
      ? 'Save one of these to a file, and give that as --recipe.'
      : 'That page has no list, table, JSON-LD or JSON. Write fields such as --field title=h1.',
  );
}

export function addExtract(program: Command): void {
  readingCommand(program, 'extract')
    .description('write a row for each saved page or item, with fields picked by CSS selector or JSONPath')
    .option(
      '--field <name=selector>',
      'NAME=SELECTOR, NAME=SELECTOR@ATTRIBUTE, NAME=json:$.PATH or NAME=jsonld:PATH; repeatable',
      repeated,
    )
    .option(
      '--each <selector>',
      'a row for each match, such as li.product or json:$.items[*]; fields are inside it, unless they start with page:',
    )
    .option('--type <name=type>', `make a field ${FIELD_TYPES.join(', ')}; repeatable`, repeated)
    .option('--list <name>', "keep all of a field's matches; repeatable", repeated)
    .option('--pattern <name=regex>', "keep only the first group of a field's text; repeatable", repeated)
    .option('--key <name>', 'the field that identifies a row; repeatable', repeated)
    .option('--locale <tag>', "decides 1.299 and 01/02/2026, in place of the page's language")
    .option('--recipe <file>', 'a saved recipe, in YAML or JSON')
    .addOption(new Option('--format <format>', 'by default csv, or what --out ends in').choices(ROW_FORMATS))
    .option('-o, --out <file>', 'write to this file, and not to stdout')
    .option('--suggest <url>', "print recipes for a saved page's lists, tables, JSON-LD and JSON")
    .option('--match <regex>', 'only URLs that match')
    .option('--from <time>', 'only captures from this time on (UTC)', (text) => parseBound(text, 'firstMs'))
    .option('--to <time>', 'only captures up to this time; a date includes its day', (text) =>
      parseBound(text, 'lastMs'),
    )
    .option('--run <number>', 'the site as of this run', runNumber)
    .option('--current', 'without pages that have since gone or moved')
    .option('--all', "every good capture, not only each URL's newest")
    .action((dir: string, flags: ExtractFlags) =>
      flags.suggest === undefined ? extract(dir, flags) : suggest(dir, flags.suggest, flags),
    );
}
