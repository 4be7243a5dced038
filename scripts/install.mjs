// Plain JavaScript, because it runs before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('..', import.meta.url);
const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Andante needs Node 20.19 or newer, and this is ${process.version}. Upgrade Node and try again.`);
  process.exit(1);
}

const stamp = new URL('node_modules/.andante-lock-digest', root);
const digest = createHash('sha256')
  .update(readFileSync(new URL('package-lock.json', root)))
  .digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== digest) {
  console.error('Installing dependencies…');
  // No dependency needs its install script, and stdout is kept for the app's results.
  const { status } = spawnSync(
    'npm install --include=dev --ignore-scripts --no-save --no-audit --no-fund --loglevel=error',
    { cwd: fileURLToPath(root), stdio: ['ignore', 2, 2], shell: true },
  );
  if (status !== 0) process.exit(status ?? 1);
  writeFileSync(stamp, digest);
}
