// Plain JavaScript, because it runs before anything is installed.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { npmIn } from './npm.mjs';

const root = new URL('..', import.meta.url);
// Packages are loaded when first needed, by `require`, and some of them are ES modules.
if (!process.features.require_module) {
  console.error(
    `Andante needs Node 20.19, or 22.13 or newer, and this is ${process.version}. Upgrade Node and try again.`,
  );
  process.exit(1);
}

const stamp = new URL('node_modules/.andante-lock-digest', root);
const digest = createHash('sha256')
  .update(readFileSync(new URL('package-lock.json', root)))
  .digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== digest) {
  console.error('Installing dependencies…');
  npmIn(fileURLToPath(root), 'install --include=dev --no-save');
  writeFileSync(stamp, digest);
}
