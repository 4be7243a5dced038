import { type Command, Option } from 'commander';
import type { Extraction, RowFormat } from '../analysis/extract/run.ts';
import type { ExitFilter, Recipe } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatCount, formatShare, plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { parseBound, repeated } from './flags.ts';
import { EXIT, writeOut } from './output.ts';
import { readingCommand, withCollection } from './reading.ts';

interface ExtractFlags extends ExitFilter {
  field?: string[];
  recipe?: string;
  format: RowFormat;
  match?: string;
  from?: number;
  to?: number;
  all?: boolean;
}

/** Flags override a recipe file, and a field replaces the file's field of the same name. */
async function recipeFromFlags(flags: ExtractFlags): Promise<Recipe> {
  const { parseField } = await import('../analysis/extract/field.ts');
  const { readRecipeFile } = await import('../analysis/extract/recipe-file.ts');
  const saved = flags.recipe === undefined ? undefined : await readRecipeFile(flags.recipe);
  const typed = (flags.field ?? []).map(parseField);
  const fields = [...(saved?.fields ?? []).filter(({ name }) => typed.every((field) => field.name !== name)), ...typed];
  if (fields.length === 0) throw new UsageError('Nothing to extract. Add --field title=h1, or --recipe FILE.');
  return {
    fields,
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

function report({ fields }: Recipe, { rows, failed, errors, truncated, warnings, fill }: Extraction): void {
  for (const { run, pages, filled } of fill) {
    const shares = fields.map(({ name }, index) => `${name} ${formatShare((filled[index] ?? 0) / pages)}`);
    warn(`${run === null ? 'Imported' : `Run ${run}`}, ${plural(pages, 'page')}: ${shares.join(', ')}`);
  }
  if (rows + failed === 0) warn('No saved HTML page fits. "andante ls" lists the pages; check --match and the dates.');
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
    .description('write a row for each saved page, with fields picked by CSS selector')
    .option(
      '--field <name=selector>',
      'NAME=SELECTOR, NAME=SELECTOR@ATTRIBUTE or NAME=jsonld:PATH; repeatable',
      repeated,
    )
    .option('--recipe <file>', 'a saved recipe, in YAML or JSON')
    .addOption(new Option('--format <format>').choices(['csv', 'jsonl']).default('csv'))
    .option('--match <regex>', 'only URLs that match')
    .option('--from <time>', 'only captures from this time on (UTC)', (text) => parseBound(text, 'firstMs'))
    .option('--to <time>', 'only captures up to this time; a date includes its day', (text) =>
      parseBound(text, 'lastMs'),
    )
    .option('--all', "every good capture, not only each URL's newest")
    .action(async (dir: string, flags: ExtractFlags) => {
      const recipe = await recipeFromFlags(flags);
      const { runRecipe } = await import('../analysis/extract/run.ts');
      report(recipe, await withCollection(dir, (collection) => runRecipe(collection, recipe, flags.format, writeRows)));
    });
}
