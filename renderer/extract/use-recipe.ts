import { create } from 'zustand';
import { type Recipe, recipeSchema } from '../../src/protocol/analysis.ts';

const STORAGE_KEY = 'recipe';
const FIRST_RECIPE: Recipe = {
  fields: [{ name: 'title', spec: 'title' }],
  match: null,
  fromMs: null,
  toMs: null,
  allCaptures: false,
};

function remembered(): Recipe {
  try {
    return recipeSchema.parse(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? ''));
  } catch {
    return FIRST_RECIPE;
  }
}

/** `loads` counts recipes read from files. */
export const useRecipe = create<{ recipe: Recipe; loads: number }>(() => ({ recipe: remembered(), loads: 0 }));

/** Without the rows that are still being filled in. */
export function usable(recipe: Recipe): Recipe {
  return { ...recipe, fields: recipe.fields.filter(({ name, spec }) => name.trim() && spec.trim()) };
}

export function editRecipe(change: Partial<Recipe>): void {
  const recipe = { ...useRecipe.getState().recipe, ...change };
  useRecipe.setState({ recipe });
  localStorage.setItem(STORAGE_KEY, JSON.stringify(usable(recipe)));
}

export function addField(name: string, spec: string): void {
  const { fields } = useRecipe.getState().recipe;
  const taken = ['url', 'time', ...fields.map((field) => field.name)];
  let unique = name;
  for (let copy = 2; taken.includes(unique); copy++) unique = `${name}${copy}`;
  editRecipe({ fields: [...fields, { name: unique, spec }] });
}
