// What is too slow for CI: npm run check:release [node20] [node22] [node24] [installs] [soaks] [user [FILE…]]. Linux only.
import { execFileSync, type SpawnSyncOptions, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { findElectron } from '../src/system/find-electron.ts';
import { isRoot } from '../src/system/system-packages.ts';
import { ROOT } from './bundles.ts';
import { copyCheckout, linkTree, NOBODY } from './support.ts';

/** The commands' own suites, and those that run them through the parts of Node that differ: threads, TLS, zlib. */
const COMMAND_SUITES = [
  'test/cli/',
  'test/library.',
  'test/remote/command.',
  'test/watch/shop.',
  'test/browser/rendering.',
  'test/analysis/rows.',
  'test/analysis/jobs.',
  'test/collection/released.',
  'test/transport/http2.',
];

const words = process.argv.slice(2);
const files = words.filter((word) => word.includes('/'));
const scratch = mkdtempSync(join(tmpdir(), 'andante-check-'));

function runTests(modes: string[], suites: string[], options: SpawnSyncOptions): boolean {
  const statuses = modes.map((mode) => {
    const args = ['--import', 'tsx', 'scripts/test.ts', `--mode=${mode}`, '--passWithNoTests', ...suites];
    return spawnSync('node', args, { cwd: ROOT, stdio: 'inherit', ...options }).status;
  });
  return statuses.every((status) => status === 0);
}

/** A warning from any process or thread is a failure too, since users would see it. */
function onNode(major: number): boolean {
  const prefix = join(ROOT, 'node_modules', '.cache', `node-${major}`);
  const isRunning = process.versions.node.startsWith(`${major}.`);
  if (!isRunning && !existsSync(join(prefix, 'bin/node')))
    execFileSync('micromamba', ['create', '--yes', '--prefix', prefix, '-c', 'conda-forge', `nodejs=${major}`]);
  const warnings = join(scratch, `warnings-${major}.txt`);
  const PATH = isRunning ? process.env.PATH : `${join(prefix, 'bin')}${delimiter}${process.env.PATH}`;
  const env = { ...process.env, PATH, NODE_OPTIONS: `--redirect-warnings="${warnings}"` };
  execFileSync('node', ['--version'], { env, stdio: 'inherit' });
  const hasPassed = runTests(['test', 'long'], files.length > 0 ? files : COMMAND_SUITES, { env });
  if (existsSync(warnings)) console.error(`Node ${major} warned:\n${readFileSync(warnings, 'utf8')}`);
  return hasPassed && !existsSync(warnings);
}

/** The window's tests with Chromium's sandbox on. Root runs them as nobody, in a copy that nobody can read. */
function asOrdinaryUser(): boolean {
  const suites = files.length > 0 ? files : ['test/e2e/', 'test/browser/'];
  // With CI set, a suite that cannot open a window fails and is not skipped.
  const strict = { CI: 'true', ANDANTE_NO_SANDBOX: '' };
  if (!isRoot) return runTests(['test', 'long'], suites, { env: { ...process.env, ...strict } });
  // It installs the programs that the tests need, which takes root.
  runTests(['test'], ['no/such/file'], { stdio: 'ignore' });
  const [cwd, electron, home] = [join(scratch, 'clone'), join(scratch, 'electron'), join(scratch, 'home')];
  chmodSync(scratch, 0o755);
  copyCheckout(cwd);
  linkTree(findElectron().dist, electron);
  mkdirSync(home);
  // Folders only, since the files are hard links to root's own.
  execFileSync('find', [cwd, home, '-type', 'd', '-exec', 'chown', `${NOBODY}:${NOBODY}`, '{}', '+']);
  const PATH = process.env.PATH?.split(delimiter).filter((dir) => !dir.startsWith('/root/'));
  const env = {
    ...strict,
    PATH: PATH?.join(delimiter),
    HOME: home,
    TMPDIR: home,
    ELECTRON_OVERRIDE_DIST_PATH: electron,
  };
  return runTests(['test', 'long'], suites, { cwd, env, uid: NOBODY, gid: NOBODY });
}

const CHECKS: Record<string, () => boolean> = {
  node20: () => onNode(20),
  node22: () => onNode(22),
  node24: () => onNode(24),
  installs: () => runTests(['long'], ['test/ship/'], { env: { ...process.env, ANDANTE_TEST_RELEASE: '1' } }),
  soaks: () => runTests(['soak'], files, {}),
  user: asOrdinaryUser,
};

try {
  const named = words.filter((word) => !files.includes(word));
  const unknown = named.find((name) => !Object.hasOwn(CHECKS, name));
  if (unknown) throw new Error(`"${unknown}" is no check. The checks are ${Object.keys(CHECKS).join(', ')}.`);
  const chosen = Object.entries(CHECKS).filter(([name]) => named.length === 0 || named.includes(name));
  const results = chosen.map(([name, check]) => ({ name, hasPassed: check() }));
  for (const { name, hasPassed } of results) console.log(`${name}: ${hasPassed ? 'passed' : 'FAILED'}`);
  process.exitCode = results.every(({ hasPassed }) => hasPassed) ? 0 : 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
