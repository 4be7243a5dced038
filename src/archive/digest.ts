import { createHash, type Hash, hash } from 'node:crypto';

const BASE32 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567';

function base32(bytes: Buffer): string {
  let [text, bits, pending] = ['', 0, 0];
  for (const byte of bytes) {
    pending = ((pending & 0x1f) << 8) | byte;
    for (bits += 8; bits >= 5; bits -= 5) text += BASE32[(pending >> (bits - 5)) & 0x1f];
  }
  return bits > 0 ? text + BASE32[(pending << (5 - bits)) & 0x1f] : text;
}

/** SHA-1 in Base32 is what web archives index by. */
export function newDigest(): Hash {
  return createHash('sha1');
}

export function finishDigest(digest: Hash): string {
  return `sha1:${base32(digest.digest())}`;
}

export function digestOf(bytes: Buffer): string {
  return `sha1:${base32(hash('sha1', bytes, 'buffer'))}`;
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
    const spellings = [base32(actual), actual.toString('hex').toUpperCase()];
    return spellings.includes(this.expected.toUpperCase()) || Buffer.from(this.expected, 'base64').equals(actual);
  }
}
