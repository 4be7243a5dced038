import { createHash, type Hash, hash } from 'node:crypto';
import { base32 } from 'rfc4648';

const toBase32 = (bytes: Buffer): string => base32.stringify(bytes, { pad: false });

/** SHA-1 in Base32 is what web archives index by. */
export function newDigest(): Hash {
  return createHash('sha1');
}

export function finishDigest(digest: Hash): string {
  return `sha1:${toBase32(digest.digest())}`;
}

export function digestOf(bytes: Buffer): string {
  return `sha1:${toBase32(hash('sha1', bytes, 'buffer'))}`;
}

/**
 * Checks bytes against a stated digest, in any of the spellings that WARC writers use. Null when there is no digest, or
 * its algorithm is not one that we know.
 */
export function digestCheck(stated = ''): { update(bytes: Uint8Array): unknown; matches(): boolean } | null {
  const [, label, value] = /^(sha-?1|sha-?256|sha-?512|md5):(.+)$/i.exec(stated) ?? [];
  if (!label || !value) return null;
  const [digest, expected] = [createHash(label.replace('-', '').toLowerCase()), value.replace(/=+$/, '')];
  const matches = (): boolean => {
    const actual = digest.digest();
    const spellings = [toBase32(actual), actual.toString('hex').toUpperCase()];
    return spellings.includes(expected.toUpperCase()) || Buffer.from(expected, 'base64').equals(actual);
  };
  return { update: (bytes) => digest.update(bytes), matches };
}
