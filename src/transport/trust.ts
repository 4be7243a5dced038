// Which authorities are trusted. Node's own default leaves out the system's, and all others once one is added.
import { constants, X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import tls, { type SecureContext } from 'node:tls';
import { messageOf, UsageError } from '../protocol/errors.ts';

const CERTIFICATE = /-----BEGIN (?:TRUSTED )?CERTIFICATE-----[^-]+-----END (?:TRUSTED )?CERTIFICATE-----/g;
/** Debian, Fedora, openSUSE, and Alpine and the BSDs. The first that exists is the system's. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

export function readCaFile(caFile: string | null): string {
  if (caFile === null) return '';
  let pem: string;
  try {
    pem = readFileSync(caFile, 'utf8');
  } catch (error) {
    throw new UsageError(`caFile: cannot read ${caFile} (${messageOf(error)}). Check the path.`);
  }
  if (!pem.includes('-----BEGIN CERTIFICATE-----')) {
    throw new UsageError(`caFile: ${caFile} holds no certificate. Save it in PEM format.`);
  }
  return pem;
}

/** What `read` gives, as a list that is empty if it throws. */
export function ifReadable<Item>(read: () => Item | Item[]): Item[] {
  try {
    return [read()].flat() as Item[];
  } catch {
    return [];
  }
}

const textOf = (path = ''): string[] => ifReadable(() => readFileSync(path, 'latin1'));

function systemAuthorities(): string[] {
  const { SSL_CERT_FILE, SSL_CERT_DIR = '' } = process.env;
  const bundle = SSL_CERT_FILE || SYSTEM_BUNDLES.find((path) => textOf(path).length > 0);
  const inFolders = SSL_CERT_DIR.split(delimiter).flatMap((dir) =>
    ifReadable(() => readdirSync(dir).map((name) => join(dir, name))),
  );
  // Only Node 22.15 and later can ask the stores of macOS and Windows, which are not files.
  const native = process.platform === 'linux' ? [] : ifReadable(() => tls.getCACertificates('system'));
  return [...[bundle, ...inFolders].flatMap((path) => textOf(path)), ...native];
}

/** `withoutDhe` is for a server that prefers a weak Diffie-Hellman group, which browsers never see offered. */
export function contextOf(ca: string[], withoutDhe: boolean): SecureContext {
  const ciphers = withoutDhe ? `${tls.DEFAULT_CIPHERS}:!kDHE` : undefined;
  // Browsers accept a server without secure renegotiation; OpenSSL 3 by default does not.
  return tls.createSecureContext({ ca, ciphers, secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT });
}

/** Node's authorities, the system's, those of NODE_EXTRA_CA_CERTS and `caFile`'s. They are loaded at first need. */
export class Trust {
  private readonly ownPem: string;
  private pems: string[] | undefined;
  private parsed: X509Certificate[] | undefined;
  private readonly contexts: SecureContext[] = [];

  constructor(caFile: string | null) {
    this.ownPem = readCaFile(caFile);
  }

  context(withoutDhe = false): SecureContext {
    const index = Number(withoutDhe);
    this.contexts[index] ??= contextOf(this.load(), withoutDhe);
    return this.contexts[index];
  }

  authorities(): X509Certificate[] {
    this.parsed ??= this.load().flatMap((pem) => ifReadable(() => new X509Certificate(pem)));
    return this.parsed;
  }

  private load(): string[] {
    if (this.pems) return this.pems;
    const extra = textOf(process.env.NODE_EXTRA_CA_CERTS);
    const all = [...tls.rootCertificates, ...systemAuthorities(), ...extra, this.ownPem].join('\n');
    // The sources mostly repeat each other, and parsing is what takes the time.
    const distinct = new Map(all.match(CERTIFICATE)?.map((pem) => [pem.replace(/\s/g, ''), pem]));
    this.pems = [...distinct.values()];
    return this.pems;
  }
}
