// npm run bench:compare [-- --against DIR --only PART,PART --match REGEX --rounds N --size SHARE]
// This build beside another, in turns. --against names a built checkout; without it, the release is built from git.
// --match picks rows by their title, and --size 0.1 takes a tenth of the pages. docs/performance.md has the results.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ROOT } from '../../../scripts/bundles.ts';
import { hasProgram, installPackages } from '../../../src/system/system-packages.ts';
import { SITE_DIR } from '../crawl/nginx.ts';
import { printTable } from '../scale/support.ts';
import { compareOnGenerated, compareOnManual, compareStart } from './answers.ts';
import { Comparison } from './comparison.ts';
import { comparePruning, compareSeeding, compareStall } from './store.ts';

const RELEASE = 'c158273';
const PARTS: Record<string, (comparison: Comparison) => Promise<void>> = {
  start: compareStart,
  generated: compareOnGenerated,
  manual: compareOnManual,
  seeding: compareSeeding,
  stall: compareStall,
  pruning: comparePruning,
};

const { values } = parseArgs({
  options: {
    against: { type: 'string' },
    only: { type: 'string' },
    match: { type: 'string', default: '' },
    rounds: { type: 'string', default: '3' },
    size: { type: 'string', default: '1' },
  },
});
const options = { rounds: Number(values.rounds), size: Number(values.size), match: new RegExp(values.match) };
if (!(options.rounds >= 1 && options.size > 0)) throw new Error('Give numbers, such as --rounds 3 and --size 0.1.');
const names = values.only?.split(',') ?? Object.keys(PARTS);
const unknown = names.find((name) => !PARTS[name]);
if (unknown) throw new Error(`There is no "${unknown}". Choose from ${Object.keys(PARTS).join(', ')}.`);
if (values.against && !existsSync(join(values.against, 'dist/cli.js')))
  throw new Error(`${values.against} has no dist/cli.js. Run "npm ci" there.`);

const present = {
  'nginx-light': hasProgram('nginx') || existsSync('/usr/sbin/nginx'),
  'python3.11-doc': existsSync(SITE_DIR),
  time: existsSync('/usr/bin/time'),
};
const missing = Object.keys(present).filter((name) => !present[name]);
if (!installPackages(missing, 'This benchmark')) process.exit(1);

function buildRelease(dir: string) {
  mkdirSync(dir);
  execSync('tar -x', { cwd: dir, input: execSync(`git archive ${RELEASE}`, { cwd: ROOT, maxBuffer: 1e9 }) });
  execSync('npm ci --ignore-scripts && npx tsx scripts/build.ts', { cwd: dir, stdio: ['ignore', 2, 2] });
  return dir;
}

const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
try {
  const other = values.against ? resolve(values.against) : buildRelease(join(dir, 'release'));
  const setting = `${availableParallelism()} cores, Node ${process.version}, medians of ${options.rounds} rounds`;
  for (const name of names) {
    const comparison = new Comparison(join(dir, name), [other, ROOT], options);
    await PARTS[name](comparison);
    if (comparison.rows.length > 0)
      printTable(`${name}: ${values.against ?? RELEASE} → this build. ${setting}.`, comparison.rows);
    rmSync(comparison.dir, { recursive: true });
  }
} finally {
  rmSync(dir, { recursive: true, force: true });
}
