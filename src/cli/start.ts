#!/usr/bin/env node
// The `andante` executable. The commands are in a bundle of their own, so that their compiled code can be cached.
import { join } from 'node:path';
import { requireCached } from '../system/code-cache.ts';
import { FLAGS_AFTER_MS, limitHeapGrowth } from '../system/process.ts';

const word = /^[a-z]+$/.exec(process.argv[2] ?? '')?.[0] ?? 'other';
const { exports, saveCache } = requireCached<typeof import('./main.ts')>(
  join(import.meta.dirname, 'commands.js'),
  word,
);
// The cache holds only the code that has run, so help and a usage error would leave a poor one.
if (exports.isCommand(word) && !process.argv.some((flag) => flag === '--help' || flag === '-h')) {
  process.once('exit', (code) => code === exports.EXIT.usage || saveCache());
  setTimeout(saveCache, FLAGS_AFTER_MS).unref();
}
setTimeout(limitHeapGrowth, FLAGS_AFTER_MS).unref();
await exports.main();
