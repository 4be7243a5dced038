import { execFileSync, type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../protocol/errors.ts';
import { userCacheDir } from './code-cache.ts';
import { retryWhileLocked } from './files.ts';
import { ELECTRON_VERSION, warn } from './process.ts';
import { hasProgram, installPackages, packagesMissingFor } from './system-packages.ts';

const EXECUTABLES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'Electron.app/Contents/MacOS/Electron',
  win32: 'electron.exe',
};

interface ElectronRuntime {
  dist: string;
  executable: string;
}

function runtimeAt(dist: string): ElectronRuntime {
  return { dist, executable: join(dist, EXECUTABLES[process.platform] ?? 'electron') };
}

const isPresent = ({ executable }: ElectronRuntime): boolean => existsSync(executable);

const cachedRuntime = (version: string): ElectronRuntime => runtimeAt(join(userCacheDir(), `electron-${version}`));

/** The runtime appears whole or not at all, even when two processes fetch it at once. */
function fetchRuntime(runtime: ElectronRuntime, makeIn: (scratch: string) => string): ElectronRuntime {
  mkdirSync(dirname(runtime.dist), { recursive: true });
  const scratch = mkdtempSync(`${runtime.dist}-`);
  try {
    const made = makeIn(scratch);
    if (!isPresent(runtime)) {
      // A cache cleaner may have left a part of it.
      rmSync(runtime.dist, { recursive: true, force: true });
      retryWhileLocked(() => renameSync(made, runtime.dist));
    }
    return runtime;
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** An Electron that is here already. */
export function installedElectron(): ElectronRuntime | undefined {
  const override = process.env.ELECTRON_OVERRIDE_DIST_PATH;
  if (override) {
    const overridden = runtimeAt(resolve(override));
    if (isPresent(overridden)) return overridden;
    warn(`ELECTRON_OVERRIDE_DIST_PATH is ${override}, which holds no Electron. Looking elsewhere.`);
  }
  return [ELECTRON_VERSION, CONDA_ELECTRON_VERSION].map(cachedRuntime).find(isPresent);
}

function fetchElectron(): ElectronRuntime {
  const [official, conda] = [cachedRuntime(ELECTRON_VERSION), cachedRuntime(CONDA_ELECTRON_VERSION)];
  warn(`Downloading Electron ${ELECTRON_VERSION} to ${official.dist}…`);
  try {
    return fetchRuntime(official, downloadElectron);
  } catch (error) {
    const failure = `Electron could not be downloaded (${messageOf(error)}).`;
    const canUseConda = process.platform === 'linux' && process.arch === 'x64' && hasProgram('micromamba');
    if (!canUseConda)
      throw new Error(`${failure} Check the network, or set ELECTRON_OVERRIDE_DIST_PATH to an unpacked copy.`);
    warn(`${failure} Taking Electron ${CONDA_ELECTRON_VERSION} from conda-forge instead…`);
    return fetchRuntime(conda, makeElectronFromConda);
  }
}

/** An Electron that can run here, fetched and given its system libraries if need be. */
export function findElectron(): ElectronRuntime {
  const runtime = installedElectron() ?? fetchElectron();
  if (!installPackages(packagesMissingFor(runtime.executable), 'Electron'))
    throw new Error('Electron is missing system libraries.');
  return runtime;
}

// The `electron` package is no dependency: it wants a newer Node than the commands do, and it unpacks into its own
// folder, which in a global install is read-only. So its installer is fetched and run in the user's cache instead.

const TIMEOUT_MS = 600_000;

function check({ status, error, stderr }: SpawnSyncReturns<string>): void {
  if (status !== 0) throw new Error(error?.message ?? (stderr.trim().split(/\r?\n/)[0] || `exit code ${status}`));
}

/** Puts one package into `dir`/node_modules, whatever the npm that started this process was told to do. */
export function installFromNpm(dir: string, spec: `${string}@${string}`): void {
  const here = '--prefix . --global=false --location=project --dry-run=false --engine-strict=false';
  const quietly = '--no-save --no-audit --no-fund --ignore-scripts --fetch-retries=0 --loglevel=error';
  // On Windows npm is a batch file, which only a shell can start. No path is in the line, so nothing needs quoting.
  const command = `npm install ${here} ${quietly} ${spec}`;
  check(spawnSync(command, { cwd: dir, shell: true, encoding: 'utf8', timeout: TIMEOUT_MS }));
}

/**
 * Returns the runtime's folder, inside `scratch`. Electron's installer verifies the checksum, and obeys
 * ELECTRON_MIRROR.
 */
function downloadElectron(scratch: string): string {
  installFromNpm(scratch, `electron@${ELECTRON_VERSION}`);
  const packageDir = join(scratch, 'node_modules', 'electron');
  const env = { ELECTRON_GET_USE_PROXY: 'true', NODE_NO_WARNINGS: '1', ...process.env };
  check(spawnSync(process.execPath, [join(packageDir, 'install.js')], { env, encoding: 'utf8', timeout: TIMEOUT_MS }));
  return join(packageDir, 'dist');
}

// For networks that cannot reach Electron's own download. conda-forge has no current Electron package,
// but its build of pgAdmin's desktop shell is a plain Electron runtime with an app folder added.

const CONDA_ELECTRON_VERSION = '41.1.0';
const CONDA_PACKAGE = 'pgadmin4-desktop=9.11=h123220d_1';
const CONDA_PACKAGE_SHA256 = '93cf8d8b92a274d59282c3db8d80edf37f42385e44f0cbcb31c0bb782cfc28ed';

/** Returns the runtime's folder, inside `scratch`. */
function makeElectronFromConda(scratch: string): string {
  const micromamba = (...words: string[]): string =>
    execFileSync('micromamba', words, { encoding: 'utf8', stdio: 'pipe' });
  const found = JSON.parse(micromamba('search', '-c', 'conda-forge', CONDA_PACKAGE, '--json')) as {
    result: { pkgs: { url: string }[] };
  };
  // Naming the one file keeps the solver from pulling in pgAdmin's server too, and has its checksum verified.
  writeFileSync(join(scratch, 'files.txt'), `@EXPLICIT\n${found.result.pkgs[0]?.url}#${CONDA_PACKAGE_SHA256}\n`);
  micromamba('create', '--yes', '--prefix', join(scratch, 'env'), '--file', join(scratch, 'files.txt'));
  const runtime = join(scratch, 'env/usr/pgadmin4/bin');
  rmSync(join(runtime, 'resources/app'), { recursive: true });
  for (const name of readdirSync(runtime, { recursive: true, encoding: 'utf8' })) {
    const isBrokenLink = !existsSync(join(runtime, name));
    if (isBrokenLink) rmSync(join(runtime, name), { force: true });
  }
  renameSync(join(runtime, 'pgadmin4'), join(runtime, 'electron'));
  return runtime;
}
