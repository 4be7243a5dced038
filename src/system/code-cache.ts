import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { Script } from 'node:vm';

// Importing these would load all that they offer lazily, such as streams.
const { mkdirSync, readFileSync, renameSync, writeFileSync } = process.getBuiltinModule('node:fs');
const { crc32 } = process.getBuiltinModule('node:zlib');

const CHECKSUM_BYTES = 4;

/** Andante's folder for what it can fetch or make again. */
export function userCacheDir(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = (): string =>
    join(process.getBuiltinModule('node:os').homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(XDG_CACHE_HOME || (process.platform === 'win32' && LOCALAPPDATA) || usual(), 'andante');
}

/**
 * Loads a bundle with the code that V8 compiled for it in an earlier run, which takes a third off a short command.
 * Node has such a cache only from 22.8 on. The file is in ASCII, and holds one function of `module`, `require` and
 * `__filename`. `saveCache` has to come before any V8 flag is set, since V8 refuses code made under other flags.
 */
export function requireCached<Exports>(path: string, cacheName: string): { exports: Exports; saveCache(): void } {
  const source = readFileSync(path);
  const cachePath = (): string => join(userCacheDir(), `code-${process.getuid?.() ?? 'user'}`, cacheName);
  // V8 checks only the length of the source, and would crash on damaged code.
  const checksumOf = (code: Buffer): number => crc32(code, crc32(source));
  let cachedData: Buffer | undefined;
  try {
    const stored = readFileSync(cachePath());
    const code = stored.subarray(CHECKSUM_BYTES);
    if (stored.readUInt32LE() === checksumOf(code)) cachedData = code;
  } catch {
    // There is none yet.
  }
  const script = new Script(source.toString('latin1'), { filename: path, cachedData });
  const module = { exports: {} as Exports };
  script.runInThisContext()(module, createRequire(path), path);

  let isSaved = cachedData !== undefined && !script.cachedDataRejected;
  const saveCache = (): void => {
    if (isSaved) return;
    isSaved = true;
    try {
      const temporary = `${cachePath()}.${process.pid}`;
      mkdirSync(dirname(temporary), { recursive: true, mode: 0o700 });
      const [checksum, code] = [Buffer.alloc(CHECKSUM_BYTES), script.createCachedData()];
      checksum.writeUInt32LE(checksumOf(code));
      writeFileSync(temporary, Buffer.concat([checksum, code]));
      renameSync(temporary, cachePath());
    } catch {
      // Without a cache folder, commands only start more slowly.
    }
  };
  return { exports: module.exports, saveCache };
}
