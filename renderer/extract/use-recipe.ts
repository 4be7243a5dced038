import { create } from 'zustand';
import { type Proposal, type Recipe, recipeSchema } from '../../src/protocol/analysis.ts';

export type Field = Recipe['fields'][number];

const STORAGE_KEY = 'recipe';
const FIRST_RECIPE: Recipe = {
  fields: [{ name: 'title', spec: 'title' }],
  match: null,
  fromMs: null,
  toMs: null,
  allCaptures: false,
  current: true,
};

/** The window shows the site as it is now, unless a recipe says otherwise or asks for the past. */
export function currentByDefault(recipe: Recipe): Recipe {
  const { allCaptures, toMs, run } = recipe;
  return { ...recipe, current: recipe.current ?? (!allCaptures && toMs === null && run === undefined) };
}

function remembered(): Recipe {
  try {
    return currentByDefault(recipeSchema.parse(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? '')));
  } catch {
    return FIRST_RECIPE;
  }
}

/** `loads` counts recipes read from files. `replaced` is what the last proposal took the place of. */
export const useRecipe = create<{ recipe: Recipe; loads: number; replaced: Recipe | null }>(() => ({
  recipe: remembered(),
  loads: 0,
  replaced: null,
}));

/** Without the rows that are still being filled in. */
export function usable(recipe: Recipe): Recipe {
  const fields = recipe.fields.filter(({ name, spec }) => name.trim() && spec.trim());
  const key = recipe.key?.filter((part) => part === 'url' || fields.some(({ name }) => name === part));
  const [each, locale] = [recipe.each?.trim() || undefined, recipe.locale?.trim() || undefined];
  return { ...recipe, fields, each, locale, key: key?.length ? key : undefined };
}

export function editRecipe(change: Partial<Recipe>): void {
  const recipe = { ...useRecipe.getState().recipe, ...change };
  useRecipe.setState({ recipe, replaced: null });
  localStorage.setItem(STORAGE_KEY, JSON.stringify(usable(recipe)));
}

export function applyProposal({ fields, each, key }: Pick<Proposal, 'fields' | 'each' | 'key'>): void {
  const replaced = useRecipe.getState().recipe;
  editRecipe({ fields, each, key });
  useRecipe.setState({ replaced });
}

export function addField({ name, ...rest }: Field): void {
  const { fields } = useRecipe.getState().recipe;
  const taken = ['url', 'time', ...fields.map((field) => field.name)];
  let unique = name;
  for (let copy = 2; taken.includes(unique); copy++) unique = `${name}${copy}`;
  editRecipe({ fields: [...fields, { name: unique, ...rest }] });
}
