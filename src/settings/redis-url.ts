import { decodeUserInfo } from './proxy-url.ts';

/** The password runs to the last @, whatever it holds. */
const WITH_CREDENTIALS = /^([a-z]+:\/\/)?(?:([^:]*):)?(.*)@([^@]*)$/is;

/** A URL around its decoded password. Null when it has none. */
export function aroundPassword(url: string): { before: string; password: string; after: string } | null {
  const [, scheme = '', user = '', password, rest] = WITH_CREDENTIALS.exec(url.trim()) ?? [];
  return password ? { before: `${scheme}${user}:`, password: decodeUserInfo(password), after: `@${rest}` } : null;
}

export function isRedisUrl(url: string): boolean {
  const parts = aroundPassword(url);
  const bare = parts ? parts.before + parts.after : url;
  return /^rediss?:\/\/[^/]/i.test(bare) && URL.canParse(bare) && /^(\/\d*)?$/.test(new URL(bare).pathname);
}
