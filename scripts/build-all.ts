import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import { build } from 'esbuild';
import { Database } from '../src/collection/database.ts';
import { isBuilt, STAMP, sourceDigest } from './build-stamp.mjs';
import { commandsBundle, executableBundle, nodeBundles, preloadBundle, ROOT, rendererBundle } from './bundles.ts';

export function clean(): void {
  rmSync(join(ROOT, 'dist'), { recursive: true, force: true });
}

/** Leaves a current build alone, since a crawl in another terminal may be running from it. */
export async function buildAll(): Promise<void> {
  const digest = sourceDigest();
  if (isBuilt(digest)) return;
  // Of commands that start together, one builds and the others wait. SQLite's lock ends with its process.
  using lock = new Database(join(ROOT, 'node_modules', '.andante-build-lock'));
  lock.exec('PRAGMA busy_timeout = 120000; BEGIN EXCLUSIVE');
  if (isBuilt(digest)) return;
  clean();
  const bundles = [nodeBundles, commandsBundle, executableBundle, preloadBundle, rendererBundle('production')];
  const built = await Promise.all(bundles.map((options) => build({ ...options, metafile: true })));
  // The text of East Asian PDFs needs these. PDF.js is bundled, since as a dependency it would bring 40 MB and a canvas.
  cpSync(join(ROOT, 'node_modules/pdfjs-dist/cmaps'), join(ROOT, 'dist/cmaps'), { recursive: true });
  writeFileSync(join(ROOT, 'dist', 'third-party-licences.txt'), notices(built.map(({ metafile }) => metafile)));
  writeFileSync(STAMP, digest);
}

function noticeOf(packageDir: string): string {
  const read = (name: string): string => readFileSync(join(ROOT, packageDir, name), 'utf8').trim();
  const { name, version, license } = JSON.parse(read('package.json')) as Record<string, string>;
  const texts = readdirSync(join(ROOT, packageDir)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map(read)].join('\n\n');
}

/** The licences of the packages inside the bundles, which ask to travel with every copy. */
function notices(bundles: Metafile[]): string {
  const inputs = bundles.flatMap((bundle) => Object.keys(bundle.inputs));
  const packageDirs = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  return `${[...packageDirs]
    .sort()
    .map(noticeOf)
    .join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
