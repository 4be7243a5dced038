import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { warn } from '../output.ts';
import { CONDA_ELECTRON_VERSION, canUseConda, makeElectronFromConda } from './conda-electron.ts';
import { installPackages, packagesMissingFor } from './system-packages.ts';

const DOWNLOAD_TIMEOUT_MS = 600_000;
const EXECUTABLES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'Electron.app/Contents/MacOS/Electron',
  win32: 'electron.exe',
};

export interface ElectronRuntime {
  dist: string;
  executable: string;
}

function runtimeAt(dist: string | null): ElectronRuntime | null {
  const executable = dist && join(dist, EXECUTABLES[process.platform] ?? 'electron');
  return dist && executable && existsSync(executable) ? { dist, executable } : null;
}

function npmPackageDir(): string | null {
  try {
    return dirname(createRequire(import.meta.url).resolve('electron/package.json'));
  } catch {
    return null;
  }
}

function locate(): ElectronRuntime {
  const override = process.env.ELECTRON_OVERRIDE_DIST_PATH;
  const overridden = runtimeAt(override ?? null);
  if (overridden) return overridden;
  if (override) warn(`ELECTRON_OVERRIDE_DIST_PATH is ${override}, which holds no Electron. Looking elsewhere.`);

  const packageDir = npmPackageDir();
  const official = packageDir && join(packageDir, 'dist');
  const cached = join(
    process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
    'andante',
    `electron-${CONDA_ELECTRON_VERSION}`,
  );
  const present = runtimeAt(official) ?? runtimeAt(cached);
  if (present) return present;

  if (packageDir) {
    warn('Downloading Electron…');
    spawnSync(process.execPath, [join(packageDir, 'install.js')], { stdio: 'ignore', timeout: DOWNLOAD_TIMEOUT_MS });
  }
  if (!runtimeAt(official) && canUseConda()) {
    warn(
      `Electron's own download is out of reach. Taking Electron ${CONDA_ELECTRON_VERSION} from conda-forge instead…`,
    );
    makeElectronFromConda(cached);
  }
  const runtime = runtimeAt(official) ?? runtimeAt(cached);
  if (runtime) return runtime;
  throw new Error(
    'Electron could not be downloaded. Check the network, or set ELECTRON_OVERRIDE_DIST_PATH to an unpacked copy.',
  );
}

/** An Electron that can run here, fetched and given its system libraries if need be. */
export function findElectron(): ElectronRuntime {
  const runtime = locate();
  if (!installPackages(packagesMissingFor(runtime.executable), 'Electron'))
    throw new Error('Electron is missing system libraries.');
  return runtime;
}
