import { spawnSync } from 'node:child_process';

// An npm that runs a script hands its own flags down in the environment, `--global` among them.
const HERE = '--prefix . --global=false --location=project --dry-run=false --package-lock-only=false';
// No dependency needs its install script.
const QUIETLY = '--ignore-scripts --no-audit --no-fund --loglevel=error';

/** Runs an npm command on the package in `dir`, and exits if it fails. Stdout is kept for the app's results. */
export function npmIn(dir, command) {
  const { status } = spawnSync(`npm ${command} ${HERE} ${QUIETLY}`, { cwd: dir, stdio: ['ignore', 2, 2], shell: true });
  if (status !== 0) process.exit(status ?? 1);
}
