import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { BuildOptions, Plugin } from 'esbuild';
import manifest from '../package.json' with { type: 'json' };

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

const common: BuildOptions = { absWorkingDir: ROOT, bundle: true, logLevel: 'warning' };

/** They are dependencies for the library's types (zod), for its example (cheerio), or for `lazyRequire`. */
const BUNDLED_DEPENDENCIES = ['zod', 'cheerio', 'htmlparser2'];

export const nodeBundles: BuildOptions = {
  ...common,
  entryPoints: {
    'engine-worker': 'src/engine/engine-worker.ts',
    'inspect-worker': 'src/inspect/worker.ts',
    'query-worker': 'src/analysis/worker.ts',
    'job-worker': 'src/engine/job-worker.ts',
    'extract-worker': 'src/analysis/extract/worker.ts',
    'text-worker': 'src/collection/search/worker.ts',
    'pdf-worker': 'src/inspect/pdf-worker.ts',
    index: 'src/index.ts',
    'electron-main': 'electron/main.ts',
    icon: 'electron/icon.png',
  },
  outdir: 'dist',
  platform: 'node',
  target: 'node20.19',
  format: 'esm',
  splitting: true,
  // Node reads less at each start. Names stay, for stack traces and profiles.
  minifyWhitespace: true,
  lineLimit: 160,
  // What every crawl loads is a devDependency and is bundled, which starts faster than hundreds of small files.
  external: ['electron', ...Object.keys(manifest.dependencies).filter((name) => !BUNDLED_DEPENDENCIES.includes(name))],
  // Cheerio's entry for Node adds only the fetching of URLs, with a second undici, and takes 0.3 s to load in each thread.
  alias: { cheerio: './node_modules/cheerio/dist/browser/index.js' },
  // Bundled CommonJS packages need `require` for Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  loader: { '.png': 'copy' },
};

/** esbuild leaves non-ASCII letters in patterns, and a single one doubles the time that Node takes to read a file. */
const escapeNonAscii: Plugin = {
  name: 'escape-non-ascii',
  setup: (build) =>
    build.onEnd(({ metafile }) => {
      const escaped = (letter: string): string => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`;
      for (const path of Object.keys(metafile?.outputs ?? {}).map((name) => join(ROOT, name)))
        writeFileSync(path, readFileSync(path, 'utf8').replace(/[\u0080-\uffff]/g, escaped));
    }),
};

/** In the form that `requireCached` takes. V8 caches the code of a script, and such a script cannot `import()`. */
export const commandsBundle: BuildOptions = {
  ...nodeBundles,
  entryPoints: { commands: 'src/cli/main.ts' },
  format: 'cjs',
  splitting: false,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename' },
  banner: { js: "(function (module, require, __filename) {'use strict';" },
  footer: { js: '})' },
  plugins: [escapeNonAscii],
};

export const executableBundle: BuildOptions = {
  ...nodeBundles,
  entryPoints: { cli: 'src/cli/start.ts' },
  splitting: false,
  banner: {},
};

/** A sandboxed preload has to be one CommonJS file. */
export const preloadBundle: BuildOptions = {
  ...common,
  entryPoints: ['electron/preload.ts'],
  outfile: 'dist/preload.cjs',
  format: 'cjs',
  external: ['electron'],
};

export function rendererBundle(mode: 'production' | 'development'): BuildOptions {
  return {
    ...common,
    entryPoints: ['renderer/main.tsx', 'renderer/index.html'],
    outdir: 'dist/renderer',
    format: 'esm',
    target: 'chrome140',
    minify: mode === 'production',
    sourcemap: mode === 'development' && 'inline',
    define: { 'process.env.NODE_ENV': JSON.stringify(mode) },
    loader: { '.html': 'copy', '.woff2': 'file' },
  };
}
