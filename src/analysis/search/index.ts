export { removeSearchIndex } from './index-file.ts';
export { searchCaptures } from './search.ts';
export { updateSearchIndex } from './update.ts';
