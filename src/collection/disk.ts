// What the disk under a collection can and cannot do.
import { existsSync, realpathSync, statfsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, sep } from 'node:path';
import { codeOf, messageOf } from '../protocol/errors.ts';

/** With less room than this, a write that SQLite could not make is put down to the disk's being full. */
const NEARLY_FULL_BYTES = 1024 * 1024;
const SYNCED_FOLDER =
  /[\\/](OneDrive|Dropbox|Google ?Drive|My Drive|iCloud ?Drive|Nextcloud|ownCloud|pCloudDrive|Library[\\/](?:Mobile Documents|CloudStorage))( [-(][^\\/]*)?([\\/]|$)/i;
/** Linux's numbers for NFS, SMB, CIFS, SMB2, AFS and Ceph. */
const NETWORK_FILE_SYSTEMS = [0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x5346414f, 0x00c36400];

export function freeBytesAt(dir: string): number {
  try {
    const { bavail, bsize } = statfsSync(dir);
    return bavail * bsize;
  } catch {
    // Some file systems cannot say. A write that fails still pauses the crawl.
    return Infinity;
  }
}

/** SQLite words a failing disk and some full ones alike, as an I/O error, so there the free space decides. */
export function isDiskFull(error: unknown, freeBytes: () => number): boolean {
  const message = messageOf(error);
  if (['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '') || /disk is full/.test(message)) return true;
  return /disk I\/O error/.test(message) && freeBytes() < NEARLY_FULL_BYTES;
}

export function isReadOnly(error: unknown): boolean {
  return ['EROFS', 'EACCES'].includes(codeOf(error) ?? '') || /readonly database|unable to open/.test(messageOf(error));
}

/** macOS syncs Documents and Desktop where they are, and shows that only by a link in iCloud's own folder. */
function isInICloud(path: string): boolean {
  const cloud = join(homedir(), 'Library', 'Mobile Documents', 'com~apple~CloudDocs');
  return ['Documents', 'Desktop'].some(
    (name) => path.startsWith(join(homedir(), name) + sep) && existsSync(join(cloud, name)),
  );
}

function isOnNetwork(path: string): boolean {
  if (process.platform === 'win32') return path.startsWith('\\\\');
  return process.platform === 'linux' && NETWORK_FILE_SYSTEMS.includes(statfsSync(path).type >>> 0);
}

/** Why this folder is a risky place to crawl into, if it is. */
export function folderWarning(dir: string): string | null {
  const advice = 'Crawl into a local folder, and copy the collection when the crawl has ended.';
  try {
    const path = realpathSync.native(dir);
    if (SYNCED_FOLDER.test(path) || isInICloud(path))
      return `This folder seems to be synced to the cloud, which can damage a database in use and uploads every saved page. ${advice}`;
    if (isOnNetwork(path))
      return `This folder is on a network drive, whose locks may not keep a second writer out or the database sound. ${advice}`;
  } catch {
    // Some file systems cannot say.
  }
  return null;
}
