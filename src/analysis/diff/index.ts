export { diffSides, pageChanges } from './page-changes.ts';
export { diffCaptures } from './text-changes.ts';
export { unifiedLines } from './unified.ts';
