export { removeSearchIndex } from '../../collection/search-index.ts';
export { searchCaptures } from './search.ts';
export { updateSearchIndex } from './update.ts';
