import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, statSync } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { renameFile } from './held-files.ts';
import { codeOf, messageOf, UsageError } from './protocol/errors.ts';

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

/** The file appears whole or not at all. By default only its owner can read it. */
export async function writeWhole<Result>(
  path: string,
  write: (file: FileHandle) => Promise<Result>,
  mode = 0o600,
): Promise<Result> {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`${path} is a folder. Name a file to write.`);
  }
  const partPath = `${path}.${randomBytes(4).toString('hex')}.part`;
  const file = await open(partPath, 'wx', mode).catch((error: unknown) => {
    const cause = codeOf(error) === 'ENOENT' ? 'its folder does not exist' : messageOf(error);
    throw new UsageError(`Cannot write ${path}: ${cause}. Choose a folder that you can write to.`);
  });
  try {
    const result = await write(file);
    await file.sync();
    await file.close();
    await renameFile(partPath, path);
    syncFolder(dirname(path));
    return result;
  } catch (error) {
    await file.close();
    await rm(partPath, { force: true });
    throw codeOf(error) === 'ENOSPC' ? new Error(`The disk is too full for ${path}. Free some space.`) : error;
  }
}

/** For a file that gets shared, and so has the usual permissions. */
export function writeSharedText(path: string, text: string): Promise<void> {
  return writeWhole(path, (file) => file.writeFile(text), 0o666);
}
