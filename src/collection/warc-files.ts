import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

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
