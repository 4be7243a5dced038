// Where a collection's writer listens, and how messages cross that socket: one line of JSON each.
import { lstatSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LOCK_NAME } from '../../collection/collection.ts';

/** Not under TMPDIR, which differs between a service and a shell, nor XDG_RUNTIME_DIR, which is deleted at logout. */
function privateFolder(uid: number, create: boolean): string | null {
  const folder = `/tmp/andante-${uid}`;
  if (create) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = lstatSync(folder, { throwIfNoEntry: false });
  if (!found) return null;
  if (found.isDirectory() && found.uid === uid && (found.mode & 0o077) === 0) return folder;
  throw new Error(`${folder} is not a folder that only you can open. Delete it.`);
}

/**
 * The socket or named pipe of the collection's writer, or null if none can be there. It is named after the lock's
 * inode, so it is short, is the same by any path to the collection and after a move, and is another for a copy.
 */
export function socketAddress(dir: string, create = false): string | null {
  const lock = statSync(join(dir, LOCK_NAME), { bigint: true, throwIfNoEntry: false });
  if (!lock) return null;
  const name = `${lock.dev}-${lock.ino}`;
  if (!process.geteuid) return `\\\\.\\pipe\\andante-${name}`;
  const folder = privateFolder(process.geteuid(), create);
  return folder && join(folder, `${name}.sock`);
}

/** Bytes, such as a replayed body, go as base64. */
export function toLine(message: object): string {
  const withBytes = function (this: Record<string, unknown>, key: string, value: unknown): unknown {
    const own = this[key];
    return own instanceof Uint8Array ? Buffer.from(own).toString('base64') : value;
  };
  return `${JSON.stringify(message, 'result' in message ? withBytes : undefined)}\n`;
}
