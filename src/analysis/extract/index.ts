export { checkFields, parseField } from './field.ts';
export { previewRecipe } from './preview.ts';
export { readRecipeFile, writeRecipeFile } from './recipe-file.ts';
export { type Extraction, type RowFormat, runRecipe } from './run.ts';
