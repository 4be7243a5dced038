export { exportCollection } from './export.ts';
