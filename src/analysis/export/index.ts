export { cdxjOf } from './cdxj.ts';
export { type Export, exportCollection } from './export.ts';
