import { codeOf, messageOf } from '../protocol/errors.ts';

/**
 * `timeout` and `network` are worth a retry; `permanent` is not. `private` is an address that we refuse to contact.
 * `ours` is this machine's fault, and `offline` may be. `stale` is a kept-alive connection that the server had already
 * closed.
 * `exit` is the proxy's own failure; `tunnel` is its failure to get through, which may be the site's.
 */
type FailureKind = 'timeout' | 'network' | 'permanent' | 'private' | 'offline' | 'stale' | 'exit' | 'tunnel' | 'ours';

export class FetchError extends Error {
  override name = 'FetchError';

  constructor(
    readonly kind: FailureKind,
    message: string,
    /** Node's code, for a failure of TLS. */
    readonly tlsCode = '',
  ) {
    super(message);
  }
}

const TRUST_HINT = 'Set caFile to trust its authority, or insecureTls for this target';
const KNOWN: Record<string, [FailureKind, string]> = {
  ENOTFOUND: ['network', 'DNS: the host name does not exist'],
  ENODATA: ['network', 'DNS: the host name has no address'],
  EAI_AGAIN: ['offline', 'DNS: the name server did not answer'],
  ENETUNREACH: ['offline', 'The network is unreachable'],
  ENETDOWN: ['offline', 'The network is down'],
  EHOSTUNREACH: ['network', 'The host is unreachable'],
  ECONNREFUSED: ['network', 'The connection was refused'],
  ECONNRESET: ['network', 'The server reset the connection'],
  EPIPE: ['network', 'The server closed the connection'],
  ETIMEDOUT: ['timeout', 'The connection timed out'],
  EMFILE: ['ours', 'This process has too many open files'],
  ENFILE: ['ours', 'This machine has too many open files'],
  UND_ERR_SOCKET: ['network', 'The server closed the connection'],
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: ['network', 'The server closed the connection'],
  UND_ERR_INVALID_ARG: ['permanent', 'The request cannot be written as HTTP'],
  CERT_HAS_EXPIRED: ['permanent', 'TLS: the certificate has expired. Set insecureTls for this target to accept it'],
  CERT_NOT_YET_VALID: ['permanent', "TLS: the certificate is not valid yet. Check this machine's clock"],
  ERR_TLS_CERT_ALTNAME_INVALID: [
    'permanent',
    'TLS: the certificate is for another host name. Set insecureTls for this target to accept it',
  ],
  DEPTH_ZERO_SELF_SIGNED_CERT: ['permanent', `TLS: the certificate is self-signed. ${TRUST_HINT}`],
  SELF_SIGNED_CERT_IN_CHAIN: ['permanent', `TLS: the certificate's authority is not trusted. ${TRUST_HINT}`],
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: ['permanent', `TLS: the certificate's issuer is unknown. ${TRUST_HINT}`],
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: ['permanent', `TLS: the certificate's issuer is unknown. ${TRUST_HINT}`],
  ERR_SSL_WRONG_VERSION_NUMBER: ['permanent', 'TLS: this port does not speak TLS. Try http:// instead'],
  ERR_SSL_PACKET_LENGTH_TOO_LONG: ['permanent', 'TLS: this port does not speak TLS. Try http:// instead'],
};

export function toFetchError(error: unknown): FetchError {
  if (error instanceof FetchError) return error;
  if (error instanceof AggregateError) {
    // One address family is often unreachable while the other tells the real story.
    const causes = error.errors.map(toFetchError);
    return (
      causes.find(({ kind }) => kind !== 'offline') ?? causes[0] ?? new FetchError('network', 'No address answered')
    );
  }
  const code = codeOf(error) ?? '';
  const known = KNOWN[code];
  if (known) return new FetchError(...known);
  if (/SSL|TLS|CERT|EPROTO/.test(code)) return new FetchError('permanent', `TLS: the handshake failed (${code})`, code);
  return new FetchError('network', messageOf(error));
}
