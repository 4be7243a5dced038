export { extractRows as default } from './extract-rows.ts';
