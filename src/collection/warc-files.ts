import { existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SeekableFile } from '../archive/seekable-file.ts';
import { codeOf } from '../protocol/errors.ts';
import { retryWhileLocked, syncFolder } from '../system/files.ts';
import type { Database } from './database.ts';
import { readMeta, writeMeta } from './meta.ts';

export const OPEN_SUFFIX = '.open';
const WARC_NAME = /\.warc(\.gz)?(\.open)?$/i;
/** Windows takes `aux.example.warc.gz` for a device, whatever follows the first dot. */
const WINDOWS_DEVICE = /^(con|prn|aux|nul|(?:com|lpt)[\d¹²³])\./i;

export function warcName(collectionName: string, time: Date, serial: number): string {
  const letters = collectionName
    .normalize()
    .replace(/[^\p{L}\p{N}._-]+/gu, '_')
    .replace(/^[.-]+/, '')
    .replace(WINDOWS_DEVICE, '$1_');
  // Cut between characters. Fifty of four bytes each still leave the name under the usual limit of 255 bytes.
  const prefix = [...letters].slice(0, 50).join('') || 'andante';
  return `${prefix}-${time.toISOString().replace(/\D/g, '').slice(0, 14)}-${String(serial).padStart(5, '0')}.warc.gz`;
}

/** The WARC files in a folder, whether or not an index knows them. */
export function warcNames(dir: string): string[] {
  if (!existsSync(dir) || !statSync(dir).isDirectory()) return [];
  // macOS writes a "._" file of attributes beside each file on a foreign disk.
  return readdirSync(dir)
    .filter((name) => WARC_NAME.test(name) && !name.startsWith('._'))
    .filter((name) => statSync(join(dir, name), { throwIfNoEntry: false })?.isFile())
    .sort();
}

/** Null for a file that Andante did not name. */
export function serialOf(name: string): number | null {
  const serial = /-\d{14}-(\d{5,9})\.warc\.gz(\.open)?$/.exec(name)?.[1];
  return serial === undefined ? null : Number(serial);
}

export const closedName = (name: string): string => name.replace(/\.open$/, '');

/** The name that a file has on disk right now. */
export function currentName(dir: string, name: string): string {
  return !existsSync(join(dir, name)) && existsSync(join(dir, name + OPEN_SUFFIX)) ? name + OPEN_SUFFIX : name;
}

/** A writer may rename the file at any moment, so both of its names are tried, and the first again. */
export function openWarc(dir: string, file: string, windowBytes?: number, sizeBytes?: number): SeekableFile {
  const name = closedName(file);
  for (const candidate of [name, name + OPEN_SUFFIX, name]) {
    try {
      return new SeekableFile(join(dir, candidate), windowBytes, { size: sizeBytes });
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
  throw new Error(`${name} is missing from ${dir}. Put the file back to read its captures.`);
}

/** Where a rewritten or imported WARC file waits. It is in the spool, so one that the index never took up is swept away. */
export function stagedPath(spoolDir: string, name: string): string {
  return join(spoolDir, `${name}.new`);
}

/** Completes the swap that the index has committed to. Safe to repeat after a kill at any point. */
export function finishSwap(db: Database, dir: string, spoolDir: string): void {
  const swap = readMeta(db, 'swap');
  if (!swap) return;
  for (const name of swap.names) {
    const waiting = stagedPath(spoolDir, name);
    if (swap.isEmpty) retryWhileLocked(() => rmSync(join(dir, name), { force: true }));
    else if (existsSync(waiting)) retryWhileLocked(() => renameSync(waiting, join(dir, name)));
  }
  syncFolder(dir);
  writeMeta(db, 'swap', null);
}
