import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { messageOf } from '../protocol/errors.ts';
import { CONDA_ELECTRON_VERSION, canUseConda, makeElectronFromConda } from './conda-electron.ts';
import { retryWhileLocked } from './files.ts';
import { downloadElectron } from './official-electron.ts';
import { ELECTRON_VERSION, warn } from './process.ts';
import { installPackages, packagesMissingFor } from './system-packages.ts';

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

function cachedRuntime(version: string): ElectronRuntime {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  const cacheDir = XDG_CACHE_HOME || (process.platform === 'win32' && LOCALAPPDATA) || usual;
  return runtimeAt(resolve(cacheDir, 'andante', `electron-${version}`));
}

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

function locate(): ElectronRuntime {
  const override = process.env.ELECTRON_OVERRIDE_DIST_PATH;
  if (override) {
    const overridden = runtimeAt(resolve(override));
    if (isPresent(overridden)) return overridden;
    warn(`ELECTRON_OVERRIDE_DIST_PATH is ${override}, which holds no Electron. Looking elsewhere.`);
  }
  const [official, conda] = [cachedRuntime(ELECTRON_VERSION), cachedRuntime(CONDA_ELECTRON_VERSION)];
  const present = [official, conda].find(isPresent);
  if (present) return present;

  warn(`Downloading Electron ${ELECTRON_VERSION} to ${official.dist}…`);
  try {
    return fetchRuntime(official, downloadElectron);
  } catch (error) {
    const failure = `Electron could not be downloaded (${messageOf(error)}).`;
    if (!canUseConda())
      throw new Error(`${failure} Check the network, or set ELECTRON_OVERRIDE_DIST_PATH to an unpacked copy.`);
    warn(`${failure} Taking Electron ${CONDA_ELECTRON_VERSION} from conda-forge instead…`);
    return fetchRuntime(conda, makeElectronFromConda);
  }
}

/** An Electron that can run here, fetched and given its system libraries if need be. */
export function findElectron(): ElectronRuntime {
  const runtime = locate();
  if (!installPackages(packagesMissingFor(runtime.executable), 'Electron'))
    throw new Error('Electron is missing system libraries.');
  return runtime;
}
