// The flags by which `diff` and `watch` are told what to compare.
import type { Command } from 'commander';
import type { Subject } from '../protocol/watch.ts';
import { repeated } from './flags.ts';

export interface SubjectFlags {
  recipe?: string;
  select?: string[];
  ignore?: string[];
}

export function addSubjectFlags(command: Command): Command {
  return command
    .option('--select <selector>', 'compare only this content: a CSS selector or json:PATH; repeatable', repeated)
    .option('--ignore <selector>', 'leave out this content: a CSS selector or json:PATH; repeatable', repeated)
    .option('--recipe <file>', "compare a recipe's rows, by key and field");
}

export async function subjectFromFlags({ recipe, select = [], ignore = [] }: SubjectFlags): Promise<Subject> {
  const { readRecipeFile } = await import('../analysis/extract/recipe-file.ts');
  return {
    recipe: recipe ? await readRecipeFile(recipe) : null,
    select: select.filter(Boolean),
    ignore: ignore.filter(Boolean),
  };
}
