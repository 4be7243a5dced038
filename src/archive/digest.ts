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

/** Checks bytes against a stated digest, in any of the spellings that WARC writers use. */
export class DigestCheck {
  private constructor(
    private readonly hash: Hash,
    private readonly expected: string,
  ) {}

  /** Null when there is no digest, or its algorithm is not one that we know. */
  static of(stated: string | undefined): DigestCheck | null {
    const match = /^(sha-?1|sha-?256|sha-?512|md5):(.+)$/i.exec(stated ?? '');
    if (!match) return null;
    const [, label = '', value = ''] = match;
    return new DigestCheck(createHash(label.replace('-', '').toLowerCase()), value.replace(/=+$/, ''));
  }

  update(bytes: Uint8Array): void {
    this.hash.update(bytes);
  }

  matches(): boolean {
    const actual = this.hash.digest();
    const spellings = [toBase32(actual), actual.toString('hex').toUpperCase()];
    return spellings.includes(this.expected.toUpperCase()) || Buffer.from(this.expected, 'base64').equals(actual);
  }
}
