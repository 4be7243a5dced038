// npm run bench:scale [-- --only frontier,ten-million,lookup,idle,soak --minutes N]
// All of it takes about an hour and 6 GB of disk, on Linux. docs/performance.md has the results.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { installPackages } from '../../../src/system/system-packages.ts';
import { measureFrontier } from './frontier.ts';
import { measureIdle } from './idle.ts';
import { measureLookup } from './lookup.ts';
import { measureSoak } from './soak.ts';

const { values } = parseArgs({ options: { only: { type: 'string' }, minutes: { type: 'string', default: '20' } } });
const PARTS: Record<string, (dir: string) => Promise<void>> = {
  frontier: (dir) =>
    measureFrontier(dir, [
      [100_000, 10_000],
      [1_000_000, 100],
      [1_000_000, 10_000],
    ]),
  'ten-million': (dir) => measureFrontier(dir, [[10_000_000, 10_000]]),
  lookup: measureLookup,
  idle: measureIdle,
  soak: (dir) => measureSoak(dir, Number(values.minutes)),
};

if (!installPackages(existsSync('/usr/bin/time') ? [] : ['time'], 'This benchmark')) process.exit(1);
for (const name of values.only?.split(',') ?? Object.keys(PARTS)) {
  if (!PARTS[name]) throw new Error(`There is no "${name}". Choose from ${Object.keys(PARTS).join(', ')}.`);
  const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
  await PARTS[name](dir).finally(() => rmSync(dir, { recursive: true, force: true }));
}
