// The URLs of proxies and of Redis.
// Not `URL`: lists spell proxies in ways that it refuses, and it would misread a password that holds / ? or #.
import { decodeLeniently } from '../protocol/url.ts';

type ProxyScheme = 'http' | 'https' | 'socks5';

export interface ProxyAddress {
  scheme: ProxyScheme;
  /** An IPv6 address has its brackets. */
  host: string;
  port: number;
  user: string;
  password: string;
}

const SCHEMES: Record<string, ProxyScheme> = {
  http: 'http',
  https: 'https',
  socks: 'socks5',
  socks5: 'socks5',
  socks5h: 'socks5',
};
const DEFAULT_PORTS: Record<ProxyScheme, number> = { http: 80, https: 443, socks5: 1080 };
const HOST = String.raw`(\[[\da-fA-F:.]+\]|[\p{L}\p{N}_.-]+)`;
const HOST_AND_PORT = new RegExp(String.raw`^${HOST}(?::(\d{1,5}))?/?$`, 'u');
const CREDENTIALS_LAST = new RegExp(String.raw`^${HOST}:(\d{1,5})([:@])([^:]+):(.*)$`, 'u');
const CREDENTIALS_FIRST = new RegExp(String.raw`^([^:]+):(.*):${HOST}:(\d{1,5})$`, 'u');
const PLACEHOLDER = /(\$\{[A-Za-z_]\w*\}|\{country\}|\{session\})/;
const SPELLING = 'Write it as http://user:password@host:port, host:port or host:port:user:password.';

function encodeUserInfo(text: string): string {
  const parts = text.split(PLACEHOLDER);
  return parts.map((part, index) => (index % 2 ? part : encodeURIComponent(Buffer.from(part).toString()))).join('');
}

const looksLikeHost = (text = ''): boolean => /[.[]|^localhost$/i.test(text);

type Parts = [host: string | undefined, port: string | undefined, user?: string, password?: string];

function proxyPartsOf(text: string): Parts | null {
  const at = text.lastIndexOf('@');
  const [, host, port] = HOST_AND_PORT.exec(text.slice(at + 1)) ?? [];
  const last = CREDENTIALS_LAST.exec(text);
  // In host:port:user:p@ss, what follows the @ only looks like a host.
  if (host && !(last && looksLikeHost(last[1]) && !(port && looksLikeHost(host)))) {
    const [user = '', ...password] = text.slice(0, Math.max(0, at)).split(':');
    return [host, port, decodeLeniently(user), decodeLeniently(password.join(':'))];
  }
  const first = CREDENTIALS_FIRST.exec(text);
  if (first && looksLikeHost(first[3]) && !looksLikeHost(last?.[1])) return [first[3], first[4], first[1], first[2]];
  return last && [last[1], last[2], last[4], last[5]];
}

/** A problem never quotes the text, which may hold a password. */
export function parseProxyUrl(text: string): ProxyAddress | { problem: string } {
  const [, written, rest = ''] = /^(?:([a-z][a-z\d]{1,7}):\/\/)?(.*)$/is.exec(text.trim()) ?? [];
  const name = written?.toLowerCase() ?? 'http';
  const scheme = Object.hasOwn(SCHEMES, name) ? SCHEMES[name] : undefined;
  if (!scheme) return { problem: 'This kind of proxy is not supported. Use http://, https:// or socks5://.' };
  const [host, port, user = '', password = ''] = proxyPartsOf(rest) ?? [];
  if (!host || !URL.parse(`http://${host}`)) return { problem: `This is not a proxy's address. ${SPELLING}` };
  // Without a port, user:1234 and the like would pass for an address.
  if (!port && !written) return { problem: `It has no port. ${SPELLING}` };
  const portNumber = port ? Number(port) : DEFAULT_PORTS[scheme];
  if (portNumber < 1 || portNumber > 65_535) return { problem: 'Its port must be from 1 to 65535.' };
  return { scheme, host: new URL(`http://${host}`).hostname, port: portNumber, user, password };
}

/** The one spelling that is stored. */
export function formatProxyUrl({ scheme, host, port, user, password }: ProxyAddress): string {
  const credentials = user || password ? `${encodeUserInfo(user)}:${encodeUserInfo(password)}@` : '';
  return `${scheme}://${credentials}${host}:${port}`;
}

/** The password runs to the last @, whatever it holds. */
const WITH_CREDENTIALS = /^([a-z]+:\/\/)?(?:([^:]*):)?(.*)@([^@]*)$/is;

/** A URL around its decoded password. Null when it has none. */
export function splitAtPassword(url: string): { before: string; password: string; after: string } | null {
  const [, scheme = '', user = '', password, rest] = WITH_CREDENTIALS.exec(url.trim()) ?? [];
  return password ? { before: `${scheme}${user}:`, password: decodeLeniently(password), after: `@${rest}` } : null;
}

export function isRedisUrl(url: string): boolean {
  const parts = splitAtPassword(url);
  const bare = parts ? parts.before + parts.after : url;
  return /^rediss?:\/\/[^/]/i.test(bare) && /^(\/\d*)?$/.test(URL.parse(bare)?.pathname ?? 'invalid');
}
