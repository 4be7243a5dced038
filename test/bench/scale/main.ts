// npm run bench:scale [-- --only frontier,lookup,bodies,idle,watch,soak --minutes N --runs N --max-urls N]
// All of it takes about an hour and 10 GB of disk, on Linux. docs/performance.md has the results.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { installPackages } from '../../../src/system/system-packages.ts';
import { measureBodies } from './bodies.ts';
import { measureFrontier } from './frontier.ts';
import { measureIdle } from './idle.ts';
import { measureLookup } from './lookup.ts';
import { measureSoak } from './soak.ts';
import { measureWatch } from './watch.ts';

const { values } = parseArgs({
  options: {
    only: { type: 'string' },
    minutes: { type: 'string', default: '20' },
    runs: { type: 'string', default: '1000' },
    'max-urls': { type: 'string', default: 'Infinity' },
  },
});
const PARTS: Record<string, (dir: string) => Promise<void>> = {
  frontier: (dir) => measureFrontier(dir, Number(values['max-urls'])),
  lookup: measureLookup,
  bodies: measureBodies,
  idle: measureIdle,
  watch: (dir) => measureWatch(dir, Number(values.runs)),
  soak: (dir) => measureSoak(dir, Number(values.minutes)),
};

if (!installPackages(existsSync('/usr/bin/time') ? [] : ['time'], 'This benchmark')) process.exit(1);
for (const name of values.only?.split(',') ?? Object.keys(PARTS)) {
  if (!PARTS[name]) throw new Error(`There is no "${name}". Choose from ${Object.keys(PARTS).join(', ')}.`);
  const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
  await PARTS[name](dir).finally(() => rmSync(dir, { recursive: true, force: true }));
}
