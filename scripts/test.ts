// Builds, gets the programs that the tests drive, and runs Vitest. Arguments go to Vitest.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../src/protocol/errors.ts';
import { findElectron, installFromNpm } from '../src/system/find-electron.ts';
import { requireSandbox } from '../src/system/sandbox.ts';
import { hasProgram, installPackages } from '../src/system/system-packages.ts';
import { buildAll } from './build-all.ts';
import { ROOT } from './bundles.ts';
import { onVirtualDisplay } from './support.ts';

await buildAll();

const isLinux = process.platform === 'linux';
if (isLinux) {
  const present: Record<string, boolean> = {
    xvfb: hasProgram('xvfb-run'),
    xauth: hasProgram('xauth'),
    wget: hasProgram('wget'),
    zstd: hasProgram('zstd'),
    openssl: hasProgram('openssl'),
    'redis-server': hasProgram('redis-server'),
    'tinyproxy-bin': hasProgram('tinyproxy'),
    microsocks: hasProgram('microsocks'),
    chromium: hasProgram('chromium'),
    'python3.11-doc': existsSync('/usr/share/doc/python3.11/html/index.html'),
  };
  // One at a time, so that a package which this distribution lacks does not hold back the others.
  for (const name of Object.keys(present)) if (!present[name]) installPackages([name], 'One test suite');
}

// axe and ReplayWeb.page are under copyleft licences, so they are fetched as test programs and are no dependencies.
const toolsDir = join(ROOT, 'node_modules', '.cache', 'test-tools');
const axePath = join(toolsDir, 'node_modules', 'axe-core', 'axe.min.js');
if (!existsSync(axePath)) {
  mkdirSync(toolsDir, { recursive: true });
  try {
    installFromNpm(toolsDir, 'axe-core@4');
  } catch (error) {
    console.error(`axe could not be installed: ${messageOf(error)}`);
  }
}

// Its package holds the built site, so it is unpacked without the dependencies of its source.
if (!existsSync(join(toolsDir, 'replaywebpage', 'sw.js'))) {
  const cwd = join(toolsDir, 'replaywebpage');
  mkdirSync(cwd, { recursive: true });
  const command =
    'npm pack --loglevel=error --fetch-retries=0 replaywebpage@2.5.3 && tar -xzf replaywebpage-2.5.3.tgz --strip-components=1';
  const { status, stderr } = spawnSync(command, { cwd, shell: true, encoding: 'utf8' });
  if (status !== 0) console.error(`ReplayWeb.page could not be fetched: ${stderr}`);
}

const env: NodeJS.ProcessEnv = { ...process.env, ANDANTE_TEST_AXE: axePath };
try {
  const { executable } = findElectron();
  requireSandbox(executable);
  env.ANDANTE_TEST_ELECTRON = executable;
} catch (error) {
  console.error(messageOf(error));
}

const vitest = [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', ...process.argv.slice(2)];
const [program, args] =
  isLinux && hasProgram('xvfb-run') ? onVirtualDisplay([process.execPath, ...vitest]) : [process.execPath, vitest];
process.exitCode = spawnSync(program, args, { cwd: ROOT, stdio: 'inherit', env }).status ?? 1;
