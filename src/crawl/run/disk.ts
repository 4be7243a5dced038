import { statfsSync } from 'node:fs';
import { codeOf, messageOf } from '../../protocol/errors.ts';

export function freeBytesAt(dir: string): number {
  try {
    const { bavail, bsize } = statfsSync(dir);
    return bavail * bsize;
  } catch {
    // Some file systems cannot say. A write that fails still pauses the crawl.
    return Infinity;
  }
}

export function isDiskFull(error: unknown): boolean {
  return (
    ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '') || /disk is full|disk I\/O error/.test(messageOf(error))
  );
}

export function isReadOnly(error: unknown): boolean {
  return ['EROFS', 'EACCES'].includes(codeOf(error) ?? '') || /readonly database|unable to open/.test(messageOf(error));
}
