// The `electron` package is no dependency: it wants a newer Node than the commands do, and it unpacks into its own
// folder, which in a global install is read-only. So its installer is fetched and run in the user's cache instead.
import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ELECTRON_VERSION } from './process.ts';

const TIMEOUT_MS = 600_000;

function check({ status, error, stderr }: SpawnSyncReturns<string>): void {
  if (status !== 0) throw new Error(error?.message ?? (stderr.trim().split(/\r?\n/)[0] || `exit code ${status}`));
}

/** Puts one package into `dir`/node_modules, whatever the npm that started this process was told to do. */
export function installFromNpm(dir: string, spec: `${string}@${string}`): void {
  const here = '--prefix . --global=false --location=project --dry-run=false --engine-strict=false';
  const quietly = '--no-save --no-audit --no-fund --ignore-scripts --fetch-retries=0 --loglevel=error';
  // On Windows npm is a batch file, which only a shell can start. No path is in the line, so nothing needs quoting.
  check(
    spawnSync(`npm install ${here} ${quietly} ${spec}`, {
      cwd: dir,
      shell: true,
      encoding: 'utf8',
      timeout: TIMEOUT_MS,
    }),
  );
}

/**
 * Returns the runtime's folder, inside `scratch`. Electron's installer verifies the checksum, and obeys
 * ELECTRON_MIRROR.
 */
export function downloadElectron(scratch: string): string {
  installFromNpm(scratch, `electron@${ELECTRON_VERSION}`);
  const packageDir = join(scratch, 'node_modules', 'electron');
  const env = { ELECTRON_GET_USE_PROXY: 'true', NODE_NO_WARNINGS: '1', ...process.env };
  check(spawnSync(process.execPath, [join(packageDir, 'install.js')], { env, encoding: 'utf8', timeout: TIMEOUT_MS }));
  return join(packageDir, 'dist');
}
