import { type Command, InvalidArgumentError, Option } from 'commander';
import type { RowFormat } from '../analysis/extract/run.ts';
import type { Extraction } from '../analysis/extract/tally.ts';
import { type ExitFilter, FIELD_TYPES, type Recipe } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatCount, formatShare, plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { parseBound, repeated } from './flags.ts';
import { EXIT, writeOut } from './output.ts';
import { readingCommand, withCollection } from './reading.ts';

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
  format: RowFormat;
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

export function parseRun(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a run's number, such as 2.");
  return Number(text);
}

/** Flags override a recipe file, and a field replaces the file's field of the same name. */
async function recipeFromFlags(flags: ExtractFlags): Promise<Recipe> {
  const { parseField } = await import('../analysis/extract/field.ts');
  const { readRecipeFile } = await import('../analysis/extract/recipe-file.ts');
  const saved = flags.recipe === undefined ? undefined : await readRecipeFile(flags.recipe);
  const typed = (flags.field ?? []).map(parseField);
  const fields = [...(saved?.fields ?? []).filter(({ name }) => typed.every((field) => field.name !== name)), ...typed];
  if (fields.length === 0) throw new UsageError('Nothing to extract. Add --field title=h1, or --recipe FILE.');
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
function writeRows(text: string): Promise<void> {
  return writeOut(process.stdout.isTTY ? printable(text.replace(/^\ufeff|\r/g, '')) : text);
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
    .addOption(new Option('--format <format>').choices(['csv', 'jsonl']).default('csv'))
    .option('--match <regex>', 'only URLs that match')
    .option('--from <time>', 'only captures from this time on (UTC)', (text) => parseBound(text, 'firstMs'))
    .option('--to <time>', 'only captures up to this time; a date includes its day', (text) =>
      parseBound(text, 'lastMs'),
    )
    .option('--run <number>', 'the site as of this run', parseRun)
    .option('--current', 'without pages that have since gone or moved')
    .option('--all', "every good capture, not only each URL's newest")
    .action(async (dir: string, flags: ExtractFlags) => {
      const recipe = await recipeFromFlags(flags);
      const { runRecipe } = await import('../analysis/extract/run.ts');
      report(recipe, await withCollection(dir, (collection) => runRecipe(collection, recipe, flags.format, writeRows)));
    });
}
