// Written by hand because exports stream gigabytes. Given a stream, write-file-atomic 6 writes "[object Object]", and
// atomically 2.1 never settles if the stream fails. Neither removes the part file of a process that was killed.
import { hash, randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, readdirSync, rmSync, statSync } from 'node:fs';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';

/** Makes a new or renamed file's name survive a power cut. */
export function syncFolder(dir: string): void {
  if (process.platform === 'win32') return;
  const folder = openSync(dir, 'r');
  try {
    fsyncSync(folder);
  } catch (error) {
    // Some network file systems cannot sync a folder.
    if (!['EINVAL', 'ENOTSUP', 'ENOSYS', 'EBADF', 'EISDIR', 'EPERM'].includes(codeOf(error) ?? '')) throw error;
  } finally {
    closeSync(folder);
  }
}

export async function syncFile(path: string): Promise<void> {
  const file = await open(path, 'r+');
  await file.sync().finally(() => file.close());
}

const MACHINE = hash('sha1', hostname()).slice(0, 6);
const OWN_PART = new RegExp(`\\.andante-${MACHINE}-(\\d+)-[\\da-f]{8}\\.part$`);

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}

/** A name for unfinished work beside `path`. It holds the process's id, by which killed processes' parts are removed. */
export function newPartPath(path: string): string {
  try {
    for (const name of readdirSync(dirname(path))) {
      const pid = OWN_PART.exec(name)?.[1];
      if (pid && !isRunning(Number(pid))) rmSync(join(dirname(path), name), { recursive: true, force: true });
    }
  } catch {
    // A folder that cannot be listed may still take the file, and otherwise the write says why not.
  }
  return `${path}.andante-${MACHINE}-${process.pid}-${randomBytes(4).toString('hex')}.part`;
}

/** For `await using`: deletes the file or folder, if it is there, when the block ends. */
export function removedAfterUse(path: string): AsyncDisposable {
  return { [Symbol.asyncDispose]: () => rm(path, { recursive: true, force: true }) };
}

/** The file appears whole or not at all. By default only its owner can read it. */
export async function writeAtomically<Result>(
  path: string,
  write: (file: FileHandle) => Promise<Result>,
  mode = 0o600,
): Promise<Result> {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`${path} is a folder. Name a file to write.`);
  }
  const partPath = newPartPath(path);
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
  return writeAtomically(path, (file) => file.writeFile(text), 0o666);
}

// Windows refuses to replace or delete a file that anybody has open, as a virus scanner or a reader may for a moment.

const WAITS_MS = [10, 20, 50, 100, 200, 400, 800, 1400, 2000];

function isLocked(error: unknown): boolean {
  const code = codeOf(error);
  // Elsewhere the other two mean a lack of permission, which no wait mends.
  return code === 'EBUSY' || (process.platform === 'win32' && (code === 'EPERM' || code === 'EACCES'));
}

/** Waits up to five seconds for whoever holds either file. */
export async function renameFile(from: string, to: string): Promise<void> {
  for (const waitMs of WAITS_MS) {
    try {
      return await rename(from, to);
    } catch (error) {
      if (!isLocked(error)) throw error;
      await sleep(waitMs);
    }
  }
  await rename(from, to);
}

/** The same retries for a synchronous rename or deletion. It blocks the thread while it waits. */
export function retryWhileLocked(change: () => void): void {
  for (const waitMs of WAITS_MS) {
    try {
      change();
      return;
    } catch (error) {
      if (!isLocked(error)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, waitMs);
    }
  }
  change();
}
