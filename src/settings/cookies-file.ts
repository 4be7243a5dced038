import { readFileSync } from 'node:fs';
import { domainToASCII } from 'node:url';
import { codeOf, messageOf, UsageError } from '../protocol/errors.ts';
import { decodeTextFile, NOT_UTF8, UNREADABLE } from './text-file.ts';

export interface FileCookie {
  domain: string;
  hostOnly: boolean;
  path: string;
  secure: boolean;
  httpOnly?: boolean;
  /** Null for a session cookie. */
  expiresAtMs: number | null;
  key: string;
  value: string;
}

/** Editors turn the tabs into spaces and trim the one before an empty value, so any blanks separate. */
const LINE =
  /^(\S+)\s+(true|false)\s+(\/.*?)\s+(true|false)\s+(?:(-?\d+(?:\.\d*)?(?:e\+?\d+)?)(?: *\t *| +))?([^\t ]*)(?:[\t ]+([^\t]*))?$/i;
const FORMAT = 'Export it in the Netscape format: domain, TRUE or FALSE, path, TRUE or FALSE, expiry, name, value.';

/** Reads the Netscape format of curl, wget and browser extensions. No error quotes a line. */
export function parseCookiesFile(text: string): FileCookie[] {
  if (/^\s*[[{]/.test(text)) throw new Error(`It is JSON. ${FORMAT}`);
  return text.split('\n').flatMap((raw, index) => {
    const line = raw.trim().replace(/^#HttpOnly_/i, '');
    if (line === '' || /^(#|```)/.test(line)) return [];
    const [, host, subdomains = '', path = '/', secure = '', expiry, key = '', value = ''] = LINE.exec(line) ?? [];
    if (!host || /\p{Cc}/u.test(key + value)) throw new Error(`Line ${index + 1} is not a cookie. ${FORMAT}`);
    // wget writes the port after the host.
    const domain = host.replace(/^\./, '').replace(/^([^:]+):\d+$/, '$1');
    return {
      domain: domainToASCII(domain) || domain,
      hostOnly: !/true/i.test(subdomains) && !host.startsWith('.'),
      path,
      secure: /true/i.test(secure),
      ...(line !== raw.trim() && { httpOnly: true }),
      expiresAtMs: Number(expiry) > 0 ? Math.min(Number(expiry) * 1000, 8e15) : null,
      key,
      // A header is written as Latin-1, one character a byte.
      value: Buffer.from(value).toString('latin1'),
    };
  });
}

/** Whether a host is the target, or lies in its group. */
export function isOfTarget(host: string, target: string): boolean {
  const bare = host.replace(/\.$/, '');
  return target.startsWith('*.') ? `.${bare}`.endsWith(target.slice(1)) : bare === target;
}

/** The cookies in the file that this target can be sent. A file with none is a mistake. */
export function readCookiesFile(path: string, target: string): FileCookie[] {
  try {
    const applies = ({ domain, hostOnly }: FileCookie): boolean =>
      isOfTarget(domain, target) || (!hostOnly && isOfTarget(target, `*.${domain}`));
    const cookies = parseCookiesFile(decodeTextFile(readFileSync(path))).filter(applies);
    if (cookies.length === 0) throw new Error('It holds no cookie for this target. Export it again from that site.');
    if (cookies.some(({ key, path, value }) => `${key}${path}${Buffer.from(value, 'latin1')}`.includes(UNREADABLE))) {
      throw new Error(NOT_UTF8);
    }
    if (cookies.every(({ expiresAtMs }) => expiresAtMs !== null && expiresAtMs < Date.now())) {
      throw new Error('Its cookies for this target have all expired. Sign in and export it again.');
    }
    return cookies;
  } catch (error) {
    const cause = codeOf(error) === 'ENOENT' ? 'There is no such file. Check the path.' : messageOf(error);
    throw new UsageError(`The cookies of ${target} cannot be read from ${path}. ${cause}`);
  }
}
