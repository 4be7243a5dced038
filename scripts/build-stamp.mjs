// Plain JavaScript, so that a start with a current build loads no compiler.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
export const STAMP = join(ROOT, 'dist', '.source-digest');

export function sourceDigest() {
  const hash = createHash('sha256');
  for (const name of ['package.json', 'package-lock.json', 'scripts/bundles.ts'])
    hash.update(readFileSync(join(ROOT, name)));
  for (const folder of ['src', 'electron', 'renderer']) {
    for (const entry of readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })) {
      if (entry.isFile()) hash.update(entry.name).update(readFileSync(join(entry.parentPath, entry.name)));
    }
  }
  return hash.digest('hex');
}

export const isBuilt = (digest = sourceDigest()) => existsSync(STAMP) && readFileSync(STAMP, 'utf8') === digest;
