import { closeSync, existsSync, fsyncSync, openSync, readdirSync, statSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../protocol/errors.ts';

export const OPEN_SUFFIX = '.open';
const WARC_NAME = /\.warc(\.gz)?(\.open)?$/i;

export function warcName(collectionName: string, time: Date, serial: number): string {
  const prefix =
    collectionName
      .replace(/[^\p{L}\p{N}._-]+/gu, '_')
      .replace(/^[.-]+/, '')
      .slice(0, 60) || 'andante';
  return `${prefix}-${time.toISOString().replace(/\D/g, '').slice(0, 14)}-${String(serial).padStart(5, '0')}.warc.gz`;
}

/** The WARC files in a folder, whether or not an index knows them. */
export function warcNames(dir: string): string[] {
  if (!existsSync(dir) || !statSync(dir).isDirectory()) return [];
  return readdirSync(dir)
    .filter((name) => WARC_NAME.test(name))
    .sort();
}

/** The name that a file has on disk right now. */
export function currentName(dir: string, name: string): string {
  return existsSync(join(dir, name + OPEN_SUFFIX)) ? name + OPEN_SUFFIX : name;
}

/** Makes a new or renamed file's name survive a power cut. */
export function syncFolder(dir: string): void {
  if (process.platform === 'win32') return;
  const folder = openSync(dir, 'r');
  try {
    fsyncSync(folder);
  } catch {
    // Some network file systems cannot sync a folder.
  } finally {
    closeSync(folder);
  }
}

/** On Windows a virus scanner or an indexer can hold a file for a moment. */
export async function renameFile(from: string, to: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (attempt === 10 || (codeOf(error) !== 'EPERM' && codeOf(error) !== 'EBUSY')) throw error;
      await sleep(100 * attempt);
    }
  }
}
