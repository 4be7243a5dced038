// A cookies.txt that a client has sent. It is a credential, so it is kept apart from every collection.
import { hash } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import { parseCookiesFile } from '../settings/cookies-file.ts';
import { decodeTextFile } from '../settings/text-file.ts';
import { defaultCollectionsFolder } from './folders.ts';

const folder = (): string => resolve(defaultCollectionsFolder(), '.cookies');

/** Returns the file's path, for the setting `cookiesFile`. */
export async function keepUploadedCookies(bytes: Uint8Array): Promise<string> {
  if (parseCookiesFile(decodeTextFile(bytes)).length === 0)
    throw new UsageError('That file holds no cookie. Sign in to the site, and export its cookies again.');
  const path = join(folder(), `${hash('sha256', bytes).slice(0, 32)}.txt`);
  await mkdir(folder(), { recursive: true, mode: 0o700 });
  await writeFile(path, bytes, { mode: 0o600 });
  return path;
}

export function isUploadedCookies(path: string): boolean {
  return dirname(path) === folder() && /^[\da-f]{32}\.txt$/.test(basename(path));
}
