const MARK = '[redacted]';
/** A shorter value would be found by chance in headers that have nothing to do with it. */
const MIN_SECRET_CHARS = 8;
/** Headers without which the archive cannot be read or followed. */
const NEVER_REDACTED = /^(content-(type|length|encoding)|transfer-encoding|location|host)$/i;

/** The credentials that a request carried. */
export interface Redactions {
  /** Headers that are secret as a whole, in lower case. */
  names: string[];
  /** Values to look for in the other headers, where a site may echo them. */
  values: string[];
}

interface RedactedHead {
  bytes: Buffer;
  /** The headers that were changed. */
  names: string[];
}

/**
 * A request's or response's head without the user's credentials. Every cookie goes, whoever set it: one that a site
 * gives to a signed-in visitor opens the account just as well.
 */
export function redactHead(head: Buffer, redactions: Redactions | null): RedactedHead {
  if (!redactions) return { bytes: head, names: [] };
  const secrets = redactions.values.filter(({ length }) => length >= MIN_SECRET_CHARS);
  const redact = (name: string, value: string): string => {
    if (/^cookie$/i.test(name)) return value.replace(/(^ |; ?)([^=;]*=)?[^;]*/g, `$1$2${MARK}`);
    if (/^set-cookie2?$/i.test(name)) return value.replace(/^(\s*(?:[^=;]*=)?)[^;]*/, `$1${MARK}`);
    if (redactions.names.includes(name.toLowerCase())) return ` ${MARK}`;
    return NEVER_REDACTED.test(name) ? value : secrets.reduce((text, secret) => text.replaceAll(secret, MARK), value);
  };
  const names = new Set<string>();
  const field = /(?<=\n)([^:\r\n]+):([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)/g;
  const text = head.toString('latin1').replace(field, (_line, name: string, value: string) => {
    const kept = redact(name.trim(), value);
    if (kept !== value) names.add(name.trim());
    return `${name}:${kept}`;
  });
  return { bytes: Buffer.from(text, 'latin1'), names: [...names] };
}
