export { cdxjOf } from './cdxj.ts';
export { exportCollection } from './export.ts';
