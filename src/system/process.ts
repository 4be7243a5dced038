// What concerns the process as a whole: its version, its warnings, its heap and the loading of packages.
import { createRequire } from 'node:module';
import manifest from '../../package.json' with { type: 'json' };

export const VERSION: string = manifest.version;
export const ELECTRON_VERSION: string = manifest.devDependencies.electron;
/** The name that robots.txt groups are matched against. */
export const PRODUCT_TOKEN = 'Andante';
/** Starts the app as a bare browser, for rendering and signing in. */
export const BROWSER_SWITCH = '--andante-browser';

/** Sites choose what URLs, titles and reasons say, and a terminal would obey their escape sequences. */
export function printable(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what is being replaced
  return text.replace(/[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
}

/** A word as it has to be typed in this system's shells: sh and PowerShell, or on Windows cmd and PowerShell. */
export function quoted(word: string): string {
  if (process.platform !== 'win32') return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  if (/^[\w./:\\-]+$/.test(word)) return word;
  // cmd has only double quotes, in which PowerShell expands these two. A last backslash would escape the quote.
  return /[$`]/.test(word) ? `'${word.replaceAll("'", "''")}'` : `"${word.replace(/\\$/, '\\.')}"`;
}

/** In a clone `andante` is not on the path, so the commands that a message suggests name the clone's script. */
export function runnable(message: string): string {
  const script = process.env.ANDANTE_SCRIPT;
  return script ? message.replace(/(?<="|: )andante(?= [a-z])/g, () => `node ${quoted(script)}`) : message;
}

export function warn(text: string): void {
  process.stderr.write(`${printable(runnable(text))}\n`);
}

/** Once a V8 flag is set, Node compiles its own modules afresh. So a command sets none until it has started. */
export const FLAGS_AFTER_MS = 300;
const setFlag = (flag: string): void => process.getBuiltinModule('node:v8').setFlagsFromString(flag);

/**
 * Where memory is plentiful, V8 lets a heap grow to four times what is live before it collects. With 10,000 targets
 * that is over 100 MB of garbage. This is for Andante's own processes, and not for a program that uses the library.
 */
export function limitHeapGrowth(): void {
  setFlag('--heap-growing-percent=70');
}

/**
 * A crawl runs some 600 functions often and none for long, so compiling them costs about as much as a thread of its own.
 * With a third of V8's usual inlining a short crawl takes less CPU, and one of 25,000 pages no more.
 */
export function limitInlining(): void {
  setFlag('--max-inlined-bytecode-size-cumulative=300');
}

const load = createRequire(import.meta.url);
/** The modules that Node had before a load that has not ended. */
let modulesBeforeLoad: Set<string> | null = null;

/** A page's time limit can stop a load half way, and Node would then hand out the half-made modules for good. */
function requireWhole(name: string): unknown {
  for (const path of modulesBeforeLoad ? Object.keys(load.cache) : [])
    if (!modulesBeforeLoad?.has(path)) delete load.cache[path];
  modulesBeforeLoad = new Set(Object.keys(load.cache));
  try {
    return load(name);
  } finally {
    // The time limit skips this, and an error does not.
    modulesBeforeLoad = null;
  }
}

/**
 * A package that is loaded when it is first used. Most commands need few of them, and each takes 20 to 80 ms.
 * It is not bundled, so it has to be in `dependencies`.
 */
export function lazyRequire<Package>(name: string): () => Package {
  let loaded: Package | undefined;
  return () => {
    loaded ??= requireWhole(name) as Package;
    return loaded;
  };
}
