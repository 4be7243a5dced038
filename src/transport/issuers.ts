// Completes a chain as browsers do: each certificate names where its issuer's can be fetched (AIA, RFC 5280).
import { X509Certificate } from 'node:crypto';
import QuickLRU from 'quick-lru';
import { FetchError, toFetchError } from './fetch-error.ts';
import { ifReadable, type Trust } from './trust.ts';

const MAX_FETCHES = 5;
/** Certificates whose issuer is looked for. It ends the search in authorities that sign each other. */
const MAX_STEPS = 12;
const MAX_CERTIFICATES_IN_FILE = 20;
const FAILURE_FRESH_MS = 60_000;
/** The DER of basicConstraints with a path length, which Node does not show. */
const PATH_LIMIT = /0603551d13(?:0101..)?040830060101..0201(..)/g;
/** serverAuth and anyExtendedKeyUsage. */
const SERVER_PURPOSES = ['1.3.6.1.5.5.7.3.1', '2.5.29.37.0'];

export type Download = (url: URL) => Promise<Buffer>;

/** The certificates in DER, PEM or PKCS #7. The last holds them as they are, so they are found by how they start. */
function certificatesIn(file: Buffer): X509Certificate[] {
  const blocks = [...file.toString('latin1').matchAll(/-----BEGIN [\w ]+-----([^-]+)/g)];
  const der = blocks.length > 0 ? Buffer.concat(blocks.map(([, text = '']) => Buffer.from(text, 'base64'))) : file;
  const starts = [...der.toString('latin1').matchAll(/0(?=\x82..0[\x81\x82])/gs)].slice(0, MAX_CERTIFICATES_IN_FILE);
  return starts.flatMap(({ index }) =>
    ifReadable(() => new X509Certificate(der.subarray(index, index + 4 + der.readUInt16BE(index + 2)))),
  );
}

const isCurrent = ({ validFrom, validTo }: X509Certificate): boolean =>
  Date.parse(validFrom) <= Date.now() && Date.now() <= Date.parse(validTo);

const hasSigned = (issuer: X509Certificate, subject: X509Certificate): boolean =>
  ifReadable(() => subject.checkIssued(issuer) && isCurrent(issuer) && subject.verify(issuer.publicKey))[0] ?? false;

/**
 * Whether it may stand above a server's certificate and `below` other authorities. OpenSSL would check this too, but
 * Electron's BoringSSL does not for a certificate that comes from the context.
 */
function mayIssue({ ca, keyUsage: purposes, raw }: X509Certificate, below: number): boolean {
  const pathLimits = [...raw.toString('hex').matchAll(PATH_LIMIT)].map(([, hex = '']) => Number.parseInt(hex, 16));
  return ca && (purposes?.some((oid) => SERVER_PURPOSES.includes(oid)) ?? true) && below <= Math.min(...pathLimits);
}

const issuerUrls = ({ infoAccess }: X509Certificate): URL[] =>
  [...(infoAccess ?? '').matchAll(/^CA Issuers - URI:(https?:\S+)/gim)].flatMap(([, url = '']) => URL.parse(url) ?? []);

export class Issuers {
  private readonly files = new QuickLRU<string, Promise<X509Certificate[]>>({ maxSize: 250, maxAge: 86_400_000 });

  constructor(private readonly trust: Trust) {}

  /**
   * The issuers from the first of `sent` up to an authority that was trusted already, as PEM. Only that last one is
   * self-signed, so no other can act as a root. The next handshake verifies it again, with the name.
   * Null if there is no such chain, and an error if a failed download may be why.
   */
  async chainFor(sent: X509Certificate[], download: Download): Promise<string[] | null> {
    let [fetches, steps] = [0, 0];
    let failure: FetchError | undefined;
    const above = async (subject: X509Certificate, below: number): Promise<X509Certificate[] | null> => {
      if (++steps > MAX_STEPS) return null;
      const issuers = this.trust.authorities().filter((authority) => hasSigned(authority, subject));
      const root = issuers.find((authority) => authority.subject === authority.issuer);
      if (root) return [root];
      const through = async (candidates: X509Certificate[]): Promise<X509Certificate[] | null> => {
        for (const issuer of candidates) {
          const isLink = issuer.subject !== issuer.issuer && mayIssue(issuer, below) && hasSigned(issuer, subject);
          const rest = isLink && (await above(issuer, below + 1));
          if (rest) return [issuer, ...rest];
        }
        return null;
      };
      let chain = await through([...issuers, ...sent]);
      for (const url of issuerUrls(subject)) {
        if (chain || ++fetches > MAX_FETCHES) break;
        const fetched = await this.fetch(url, download).catch((error: unknown) => {
          failure ??= unfetched(url, toFetchError(error));
          return [];
        });
        chain = await through(fetched);
      }
      return chain;
    };
    const chain = sent[0] && isCurrent(sent[0]) ? await above(sent[0], 0) : null;
    if (!chain && failure) throw failure;
    return chain?.map(String) ?? null;
  }

  private fetch(url: URL, download: Download): Promise<X509Certificate[]> {
    const known = this.files.get(url.href);
    if (known) return known;
    const file = download(url).then((bytes) => {
      const certificates = certificatesIn(bytes);
      if (certificates.length === 0) throw new FetchError('permanent', 'It is not a certificate');
      return certificates;
    });
    this.files.set(url.href, file);
    file.catch((error: unknown) => {
      if (toFetchError(error).kind === 'permanent') this.files.set(url.href, file, { maxAge: FAILURE_FRESH_MS });
      else this.files.delete(url.href);
    });
    return file;
  }
}

function unfetched(url: URL, { kind, message }: FetchError): FetchError {
  if (kind === 'exit' || kind === 'ours') return new FetchError(kind, message);
  return new FetchError(
    kind === 'permanent' || kind === 'private' ? 'permanent' : 'network',
    `TLS: the certificate's issuer is unknown, and cannot be fetched from ${url.href.slice(0, 200)}. ${message}. ` +
      'Or add the issuer to caFile',
  );
}
