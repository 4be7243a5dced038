// Where a collection's writer listens, and how messages cross that socket: one line of JSON each.
import { lstatSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { hasLiveWriter, LOCK_NAME } from '../../collection/collection.ts';

/** Not under TMPDIR, which differs between a service and a shell, nor XDG_RUNTIME_DIR, which is deleted at logout. */
const folderOf = (uid: number): string => `/tmp/andante-${uid}`;

function privateFolder(folder: string, uid: number): string | null {
  const found = lstatSync(folder, { throwIfNoEntry: false });
  if (!found) return null;
  if (found.isDirectory() && found.uid === uid && (found.mode & 0o077) === 0) return folder;
  throw new Error(`${folder} is not a folder that only you can open. Delete it.`);
}

const lockOf = (dir: string) => statSync(join(dir, LOCK_NAME), { bigint: true, throwIfNoEntry: false });

/**
 * The socket or named pipe of the collection's writer, or null if none can be there. It is named after the lock's
 * inode, so it is short, is the same by any path to the collection and after a move, and is another for a copy.
 */
export function socketAddress(dir: string, create = false): string | null {
  const lock = lockOf(dir);
  if (!lock) return null;
  const name = `${lock.dev}-${lock.ino}`;
  if (!process.geteuid) return `\\\\.\\pipe\\andante-${name}`;
  const uid = process.geteuid();
  if (create) mkdirSync(folderOf(uid), { recursive: true, mode: 0o700 });
  const folder = privateFolder(folderOf(uid), uid);
  return folder && join(folder, `${name}.sock`);
}

/**
 * The socket of a writer that has a /tmp of its own, as a service or a container may. Linux names the lock's holder,
 * and shows that process's files to its user and to root. Throws for anybody else.
 */
export function socketAddressByProcess(dir: string): string | null {
  const lock = lockOf(dir);
  if (process.platform !== 'linux' || !lock || !hasLiveWriter(dir)) return null;
  // Btrfs and overlays list another device than `stat` gives, so only the socket's name settles that.
  const holders = readFileSync('/proc/locks', 'utf8').matchAll(new RegExp(`WRITE +(\\d+) \\w+:\\w+:${lock.ino} `, 'g'));
  for (const [, pid] of holders) {
    const { uid } = statSync(`/proc/${pid}`);
    const folder = privateFolder(`/proc/${pid}/root${folderOf(uid)}`, uid);
    const address = folder && join(folder, `${lock.dev}-${lock.ino}.sock`);
    if (address && lstatSync(address, { throwIfNoEntry: false })) return address;
  }
  return null;
}

/** One message, as it crosses the socket. */
export const toLine = (message: object, replacer?: (key: string, value: unknown) => unknown): string =>
  `${JSON.stringify(message, replacer)}\n`;
