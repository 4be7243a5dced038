export { removeSearchIndex, SEARCH_INDEX_NAME } from './index-file.ts';
export { searchCaptures } from './search.ts';
export { type IndexStatus, updateSearchIndex } from './update.ts';
